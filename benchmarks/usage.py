"""What a running process takes of the machine."""

import os
import re
from pathlib import Path


def resident_bytes(pid: int) -> int:
    return 1024 * _status(pid, "VmRSS")


def peak_bytes(pid: int) -> int:
    return 1024 * _status(pid, "VmHWM")


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def threads(pid: int) -> int:
    return _status(pid, "Threads")


def cpu_seconds(pid: int) -> float:
    """Of all its threads, in steps of a clock tick."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _status(pid: int, field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])
