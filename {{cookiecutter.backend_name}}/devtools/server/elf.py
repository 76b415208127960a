"""What a program or library needs and provides, seen from where a server runs."""

import io
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection

from ..errors import DevError

_LDD_LINE = re.compile(r"^\s*(\S+) => (?:not found|(.+) \(0x[0-9a-f]+\))$", re.MULTILINE)
_WEAK = 0x2


@dataclass(frozen=True)
class Binary:
    machine: str
    needs: Mapping[str, set[str]]
    """The symbol versions that it needs, by library."""
    provides: set[str]
    is_program: bool
    thread_local_bytes: int


@dataclass(frozen=True)
class Loader:
    """The dynamic loader behind `prefix`, which enters a server's image if it has one."""

    prefix: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=lambda: os.environ)

    def resolve(self, path: Path) -> dict[str, Path | None]:
        """Each library that `path` would load by itself, by name; None if it is not found."""
        done = self._run("ldd", path)
        lines = _LDD_LINE.findall(os.fsdecode(done.stdout))
        if done.returncode != 0 and not lines:
            raise DevError(f"ldd cannot list what {path} needs: {_said(done)}")
        return {name: Path(found) if found else None for name, found in lines}

    def unresolved(self, path: Path) -> set[str]:
        """The symbols that `path` leaves to whoever opens it."""
        done = self._run("ldd", "-r", path)
        return set(
            re.findall(r"undefined symbol: ([\w.$]+)", os.fsdecode(done.stdout + done.stderr))
        )

    def inspect(self, path: Path) -> Binary:
        needs: dict[str, set[str]] = {}
        provides: set[str] = set()
        try:
            elf = self._open(path)
            is_program = elf.get_section_by_name(".interp") is not None
            for section in elf.iter_sections():
                if isinstance(section, GNUVerNeedSection):
                    for file, versions in section.iter_versions():
                        strong = (each for each in versions if not each["vna_flags"] & _WEAK)
                        needs[str(file.name)] = {each.name for each in strong}
                elif isinstance(section, GNUVerDefSection):
                    provides = {next(names).name for _, names in section.iter_versions()}
            thread_local = sum(segment["p_memsz"] for segment in elf.iter_segments("PT_TLS"))
        except ELFError as error:
            raise DevError(f"{path} is not an ELF program or library: {error}") from None
        return Binary(elf.get_machine_arch(), needs, provides, is_program, thread_local)

    def _open(self, path: Path) -> ELFFile:
        done = self._run("cat", path)
        if done.returncode != 0:
            raise DevError(f"cannot read {path}: {_said(done)}")
        return ELFFile(io.BytesIO(done.stdout))

    def _run(self, *command: str | Path) -> subprocess.CompletedProcess[bytes]:
        # What is preloaded is for the server, and may not suit these tools.
        env = {name: value for name, value in self.env.items() if not name.endswith("LD_PRELOAD")}
        return subprocess.run([*self.prefix, *command], env=env, capture_output=True, check=False)


def _said(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip()
