"""Finds the cause, and the user's own line, in what a crash or a sanitizer has printed."""

import functools
import os
import re
from pathlib import Path

from ..project import Project

_CAUSES = re.compile(
    r"^[^\n]*: runtime error: (?P<undefined>.*)"
    r"|Assertion (?P<assertion>[`'].*') failed"
    r"|ERROR: AddressSanitizer: (?P<signal>ABRT|BUS|FPE|ILL|SEGV) "
    r"|ERROR: AddressSanitizer: (?P<address>.*?)(?: on | \(|:|$)"
    r"|^========= (?P<device>Invalid .*)"
    r"|^E [^:\n]+: the pipeline (?P<death>(?:died of|called exit).*?) in (?:a|run|init|final)",
    re.MULTILINE,
)
_WORDS = {
    "undefined": "has undefined behaviour: {}",
    "assertion": "fails the assertion {}",
    "signal": "died of SIG{}",
    "address": "has a memory error: {}",
    "device": "has an error on the GPU: {}",
    "death": "{}",
}
_SANITIZER_BANNER = re.compile(r"=+|AddressSanitizer:DEADLYSIGNAL")
_LAST_LINES, _LINE_LENGTH = 4, 300
_PLACE = re.compile(r"(?:^|\s)((?:/[^:\n]*|[^\s:]+)\.\w+):(\d+)")
_NOT_THE_USERS = re.compile(r"^/usr/|/include/c\+\+/|/runtime/(src|include)/")
_NOT_SOURCES = {"runtime", "devtools", "build"}


def cause(log: str) -> tuple[str, str]:
    """What follows "the pipeline", and the log from there on. Empty where it tells of none."""
    if not (found := _CAUSES.search(log)):
        return "", ""
    kind = str(found.lastgroup)
    return _WORDS[kind].format(found[kind]), log[found.start() :]


def names_a_fault(log: str) -> bool:
    """Whether it says what the code did wrong, and not only how the process ended."""
    found = _CAUSES.search(log)
    return found is not None and found.lastgroup not in ("signal", "death")


def last_lines(log: str) -> list[str]:
    """What the pipeline and its libraries wrote before the report of the crash."""
    if found := _CAUSES.search(log):
        log = log[: log.rfind("\n", 0, found.start()) + 1]
    lines = [line for line in map(str.strip, log.splitlines()) if line]
    own = [line[:_LINE_LENGTH] for line in lines if not _SANITIZER_BANNER.fullmatch(line)]
    return own[-_LAST_LINES:]


def users_line(report: str, project: Project) -> str | None:
    """The innermost frame that is in neither the runtime nor the standard library."""
    for name, line in _PLACE.findall(report):
        path = Path(os.path.normpath(project.build_dir / name))
        if not (os.sep in name and path.is_file()):  # the runtime's report has no folders
            path = _sources(project.root).get(name, path)
        if path.is_file() and not _NOT_THE_USERS.search(str(path)):
            is_inside = path.is_relative_to(project.root)
            return f"{path.relative_to(project.root) if is_inside else path}:{line}"
    return None


@functools.cache
def _sources(root: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for place, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name[0] != "." and name not in _NOT_SOURCES]
        found = {name: Path(place, name) for name in names} | found
    return found
