"""Finds the cause of a failed start among Triton's start-up messages."""

import json
import re

_RECORD = re.compile(r"^([IWE])\d{4} [\d:.]+ \d+ [^\s\]]+\] ", re.MULTILINE)
_CAUSE = re.compile(r"failed to (load|start)|Poll failed|Invalid (model|argument)|ensemble")
_SYNTAX_ERROR = re.compile(r"Error parsing text-format inference.ModelConfig: .*")
# The dynamic loader says this of a worker, on standard error.
_LOADER_ERROR = re.compile(r"^/.*: (?:error while loading|symbol lookup|version `).*", re.MULTILINE)
_NO_GPU = re.compile(r"no GPUs are available|invalid or unsupported gpu id")
# The runtime writes a crash's report itself, since Triton's logger is not safe in a signal.
_REPORT = re.compile(r"^E [^:\n]+: .*(?:\n(?![IWE]\d{4} ).+)*", re.MULTILINE)
_UNREAD = re.compile(r'request parameter "(.*)" was sent, but the pipeline has not read it')
_TAIL_LINES = 15


def lost_port(log: str) -> bool:
    return bool(re.search(r"Socket '[^']*' already in use", log))


def met_a_name_twice(log: str) -> bool:
    return "not unique across all model repositories" in log


def saw_no_gpu(log: str) -> bool:
    return bool(re.search(r"CUDA driver version is insufficient|no CUDA-capable device", log))


def lacks_gpu(reason: str) -> bool:
    """Whether each model that failed did so by asking for a GPU that is not there."""
    failures = [line for line in reason.splitlines() if _CAUSE.search(line)]
    return bool(failures) and all(_NO_GPU.search(line) for line in failures)


def crash_report(log: str) -> str:
    """The first in `log`, with its frames; empty if there is none."""
    found = _REPORT.search(log)
    return found[0] if found else ""


def failure_reason(log: str) -> str:
    """A crash's report and the errors that name a model or a service, or else the log's end."""
    errors = _messages(log, "E")
    causes = [*filter(None, [crash_report(log)]), *filter(_CAUSE.search, errors)]
    if causes:
        return "\n".join(
            dict.fromkeys([*causes, *_SYNTAX_ERROR.findall(log), *_LOADER_ERROR.findall(log)])
        )
    # A bad option is followed by the whole of --help.
    lines = log.partition("Usage: tritonserver")[0].strip().splitlines()
    return "\n".join(lines[-_TAIL_LINES:])


def unread_parameters(log: str) -> dict[str, str]:
    """By key, the runtime's warning about each request parameter that a pipeline has not read."""
    return {found[1]: text for text in _messages(log, "W") if (found := _UNREAD.search(text))}


def _messages(log: str, level: str) -> list[str]:
    _, *parts = _RECORD.split(log)
    return [_unquote(text) for of, text in zip(parts[::2], parts[1::2], strict=True) if of == level]


def _unquote(message: str) -> str:
    """Releases from 24.05 on write each message as a JSON string."""
    try:
        text, _ = json.JSONDecoder().raw_decode(message)
    except ValueError:
        text = message
    return (text if isinstance(text, str) else message).strip()
