"""Text that is written back as it was read."""

import os
from pathlib import Path


def read_if_there(path: Path) -> str:
    """Empty where there is no file. `os.fsencode` gives its bytes back."""
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""
