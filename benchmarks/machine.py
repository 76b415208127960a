"""What this machine has."""

from pathlib import Path

HAS_GPU = any(Path("/dev").glob("nvidia[0-9]*"))
