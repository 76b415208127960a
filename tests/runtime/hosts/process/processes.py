"""What /proc says of a server and its workers."""

import contextlib
import re
from pathlib import Path


def status(pid, field):
    return re.search(rf"^{field}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def is_running(pid):
    with contextlib.suppress(OSError):
        return status(pid, "State") not in "ZX"
    return False


def having(field, value):
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [int(folder.name)] * (status(folder.name, field) == str(value))
    return found


def children(pid):
    return having("PPid", pid)


def descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def mappings(pid):
    return Path(f"/proc/{pid}/maps").read_text()
