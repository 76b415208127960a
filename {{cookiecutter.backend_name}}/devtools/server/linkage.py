"""Whether a library's needs are met inside a given server's process, or a worker's beside it."""

import io
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection

from ..errors import DevError
from .installation import Installation

_LDD_LINE = re.compile(r"^\s*(\S+) => (?:not found|(.+) \(0x[0-9a-f]+\))$", re.MULTILINE)
_WEAK = 0x2


@dataclass(frozen=True)
class _Binary:
    machine: str
    needs: Mapping[str, set[str]]
    """The symbol versions that it needs, by library."""
    provides: set[str]
    is_program: bool


def problems(library: Path, server: Installation) -> list[str]:
    """Looks from where the server runs, so inside its image if it has one."""
    prefix = server.prefix([library.parent])
    ours, theirs = _inspect([], library), _inspect(prefix, server.executable)
    if ours.machine != theirs.machine:
        return [
            f"it is built for {ours.machine}, the server for {theirs.machine}; rebuild it there"
        ]
    in_server = {} if ours.is_program else _resolve(prefix, server.executable)
    wanted = _resolve(prefix, library)
    found = [f"the server itself cannot find {name}" for name in in_server if not in_server[name]]
    # What the server has loaded already wins over the library's own search path.
    loaded = wanted | in_server
    found += [
        f"it needs {name}, which is not found; put that beside it, or on the server's "
        "LD_LIBRARY_PATH"
        for name in wanted
        if not loaded[name]
    ]
    users = {"it": ours} | {
        f"its dependency {name}": _inspect(prefix, path)
        for name, path in wanted.items()
        if path and name not in in_server
    }
    needed = {name for binary in users.values() for name in binary.needs}
    provided = {
        name: _inspect(prefix, path).provides for name in needed if (path := loaded.get(name))
    }
    for user, binary in users.items():
        for name, versions in binary.needs.items():
            if name in provided and (lacking := versions - provided[name]):
                found.append(_too_new(user, lacking, str(loaded[name]), provided[name]))
    return found


def _too_new(user: str, lacking: set[str], path: str, provided: set[str]) -> str:
    newest = max(lacking, key=_version_order)
    family = re.escape(newest.rpartition("_")[0])
    kin = [version for version in provided if re.fullmatch(rf"{family}_[\d.]+", version)]
    has = f"stops at {max(kin, key=_version_order)}" if kin else "has no such version"
    return (
        f"{user} needs {newest}, but the server's {path} {has}; build where the server runs "
        "(as the Dockerfile does), or use a newer server"
    )


def _version_order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _resolve(prefix: Sequence[str], path: Path) -> dict[str, Path | None]:
    done = subprocess.run([*prefix, "ldd", path], capture_output=True, text=True, check=False)
    lines = _LDD_LINE.findall(done.stdout)
    if done.returncode != 0 and not lines:
        raise DevError(f"ldd cannot list what {path} needs: {done.stderr.strip()}")
    return {name: Path(found) if found else None for name, found in lines}


def _inspect(prefix: Sequence[str], path: Path) -> _Binary:
    done = subprocess.run([*prefix, "cat", path], capture_output=True, check=False)
    if done.returncode != 0:
        raise DevError(f"cannot read {path}: {done.stderr.decode(errors='replace').strip()}")
    needs: dict[str, set[str]] = {}
    provides: set[str] = set()
    try:
        elf = ELFFile(io.BytesIO(done.stdout))
        is_program = elf.get_section_by_name(".interp") is not None
        for section in elf.iter_sections():
            if isinstance(section, GNUVerNeedSection):
                for file, versions in section.iter_versions():
                    needs[str(file.name)] = {v.name for v in versions if not v["vna_flags"] & _WEAK}
            elif isinstance(section, GNUVerDefSection):
                provides = {next(names).name for _, names in section.iter_versions()}
    except ELFError as error:
        raise DevError(f"{path} is not an ELF program or library: {error}") from None
    return _Binary(elf.get_machine_arch(), needs, provides, is_program)
