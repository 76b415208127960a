"""A per-user cache of unpacked wheels, kept apart from the project's own environment."""

import csv
import fcntl
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import DevError, say

# Part of every path, so that projects made from different template versions can share a cache.
_LAYOUT = "v1"
WHEEL_RECORD = "*.dist-info/RECORD"


def cache_root() -> Path:
    if chosen := os.environ.get("TRITON_PIPELINE_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "triton-pipeline"


def cached(name: str, fill: Callable[[Path], None], needs: Sequence[str] = ()) -> Path:
    """The cache folder `name`, made by `fill` on first use, and again if files have gone from it.

    `needs` are patterns of files that it must hold. The files of a wheel count as well.
    """
    # Clusters share one home folder between architectures.
    folder = cache_root() / _LAYOUT / platform.machine() / name
    if folder.is_dir() and not _missing(folder, needs):
        return folder
    partial = folder.with_name(f"{name}.partial")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if folder.is_dir():
                if not (missing := _missing(folder, needs)):
                    return folder
                say(f"{folder} has lost {missing}; filling it again")
            shutil.rmtree(partial, ignore_errors=True)  # left by a killed install
            partial.mkdir()
            try:
                fill(partial)
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    except OSError as error:
        raise DevError(
            f"cannot fill {folder}: {error}; set TRITON_PIPELINE_CACHE to a folder with room"
        ) from error
    return folder


def _missing(folder: Path, needs: Sequence[str]) -> str | None:
    """A file that has gone, as when a scratch disk's cleaner removes those not read of late."""
    for pattern in needs:
        if not any(folder.glob(pattern)):
            return pattern
    for record in folder.glob(WHEEL_RECORD):
        for name, *_ in filter(None, csv.reader(record.read_text("utf-8").splitlines())):
            # pip lists scripts under a path that it does not put them at.
            if not (name.startswith("..") or name.endswith(".pyc") or (folder / name).exists()):
                return name
    return None


def unpack_wheel(
    requirement: str, target: Path, python_version: str | None = None, alone: bool = True
) -> None:
    """Install a wheel, `alone` or with its dependencies, through the user's configured index."""
    say(f"Installing {requirement} into {cache_root()} (once)")
    scratch = target / ".installer"
    command = [*_installer(scratch), "--quiet", "--only-binary=:all:"]
    if alone:
        command.append("--no-deps")
    if python_version:
        command.append(f"--python-version={python_version}")
    command += [f"--target={target}", requirement]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    shutil.rmtree(scratch, ignore_errors=True)
    if done.returncode != 0:
        raise DevError(f"could not install {requirement}:\n{done.stderr.strip()}")


def _installer(scratch: Path) -> list[str]:
    has_pip = _has_pip()
    # `uv run` sets UV; its users keep their index settings in uv's files, not pip's.
    uv = shutil.which(os.environ.get("UV") or "uv")
    if uv and ("UV" in os.environ or not has_pip):
        return [uv, "pip", "install", f"--python={sys.executable}", "--link-mode=copy"]
    python = sys.executable
    if not has_pip:
        made = subprocess.run([python, "-m", "venv", scratch], capture_output=True, check=False)
        if made.returncode != 0:
            raise DevError(
                f"{python} has neither pip nor ensurepip, and uv is not on PATH; add one"
            )
        python = str(scratch / "bin" / "python")
    return [python, "-m", "pip", "install", "--no-compile", "--no-user"]


def _has_pip() -> bool:
    return importlib.util.find_spec("pip") is not None
