"""What Linux says of a process's use of the cores."""

import os
from pathlib import Path


def seconds_used(pid: int) -> float:
    """By all its threads; 0 once it has ended."""
    user_and_system = _stat(Path(f"/proc/{pid}"))[11:13]
    return sum(map(int, user_and_system)) / os.sysconf("SC_CLK_TCK")


def wants_a_core(pid: int) -> bool:
    """One of its threads is running, or would be if a core were free."""
    try:
        threads = list(Path(f"/proc/{pid}/task").iterdir())
    except OSError:
        return False
    return any(_stat(thread)[:1] == [b"R"] for thread in threads)


def _stat(folder: Path) -> list[bytes]:
    """The fields after the name, which may have spaces."""
    try:
        return (folder / "stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []
