"""The allocators that a server can start with in place of glibc's."""

import subprocess
from collections.abc import Sequence

from ..errors import DevError

# The library, which the loader finds by name on any architecture, and its Debian package.
ALLOCATORS = {
    "tcmalloc": ("libtcmalloc_minimal.so.4", "libtcmalloc-minimal4"),
    "jemalloc": ("libjemalloc.so.2", "libjemalloc2"),
}


def library_of(allocator: str, prefix: Sequence[str] = ()) -> str:
    """What to preload. The loader would only warn of a missing one, and carry on without."""
    library, package = ALLOCATORS[allocator]
    command = [*prefix, "env", f"LD_PRELOAD={library}", "cat", "/proc/self/maps"]
    if library.encode() not in subprocess.run(command, capture_output=True, check=False).stdout:
        raise DevError(
            f"{allocator} is not installed where the server runs: there is no {library}. "
            f"Install it (`apt install {package}`), or add its folder to LD_LIBRARY_PATH"
        )
    return library
