"""Finds the cause of a failed start among Triton's start-up messages."""

import json
import re

_RECORD = re.compile(r"^([IWE])\d{4} [\d:.]+ \d+ [^\s\]]+\] ", re.MULTILINE)
_CAUSE = re.compile(r"failed to (load|start)|Poll failed|Invalid (model|argument)|ensemble")
_SYNTAX_ERROR = re.compile(r"Error parsing text-format inference.ModelConfig: .*")
_NO_GPU = re.compile(r"no GPUs are available|invalid or unsupported gpu id")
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


def failure_reason(log: str) -> str:
    """The errors that name a model or a service, or else the end of the log."""
    _, *parts = _RECORD.split(log)
    errors = [
        _unquote(text) for level, text in zip(parts[::2], parts[1::2], strict=True) if level == "E"
    ]
    causes = dict.fromkeys(error for error in errors if _CAUSE.search(error))
    if causes:
        return "\n".join([*causes, *dict.fromkeys(_SYNTAX_ERROR.findall(log))])
    # A bad option is followed by the whole of --help.
    lines = log.partition("Usage: tritonserver")[0].strip().splitlines()
    return "\n".join(lines[-_TAIL_LINES:])


def _unquote(message: str) -> str:
    """Releases from 24.05 on write each message as a JSON string."""
    try:
        text, _ = json.JSONDecoder().raw_decode(message)
    except ValueError:
        text = message
    return (text if isinstance(text, str) else message).strip()
