"""What to do about the load failures that only the dynamic loader meets."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import DevError
from .elf import Loader
from .installation import Installation

_NO_ROOM = re.compile(r'([^\s:"]+): cannot allocate memory in static TLS block')
_UNDEFINED = re.compile(r'([^\s:"]+): undefined symbol: ([\w.$]+)')
# For what the libraries' alignments waste, and whatever they open in turn.
_SPARE_TLS_BYTES = 4096


def for_failure(log: str, binaries: Sequence[Path], server: Installation) -> list[str]:
    """`binaries` are the backend's, as they lie beside its models."""
    loader = Loader(server.prefix(binary.parent for binary in binaries))
    found = []
    if full := _NO_ROOM.search(log):
        size = _SPARE_TLS_BYTES + _thread_local_bytes([*binaries, Path(full[1])], loader)
        setting = server.setting("GLIBC_TUNABLES", f"glibc.rtld.optional_static_tls={size}")
        found.append(
            f"The server has no room left for the thread-local variables of {full[1]}. Start it "
            f"with {setting} (glibc 2.32 or newer), or configure with "
            "-DTRITON_PIPELINE_ISOLATION=process."
        )
    for plugin, symbol in dict.fromkeys(_UNDEFINED.findall(log)):
        if symbol in _defined(binaries) | _defined(_with_needs(binaries, loader), "--dynamic"):
            found.append(_export(plugin, [symbol]))
        else:
            found.append(
                f"{plugin} needs {_demangled([symbol])[0]}, which neither the backend nor its "
                "libraries define. Link it with the library that does."
            )
    return found


def for_plugins(binary: Path, plugins: Iterable[Path], server: Installation) -> list[str]:
    """A plugin that is opened for a request fails only then, so its needs are read instead."""
    loader = Loader(server.prefix([binary.parent]))
    hidden = _defined([binary]) - _defined([binary], "--dynamic")
    wanted = {plugin: loader.unresolved(plugin) & hidden for plugin in plugins}
    return [_export(plugin.name, sorted(names)) for plugin, names in wanted.items() if names]


def _defined(files: Sequence[Path], *options: str) -> set[str]:
    return set(re.findall(r"^[0-9a-f]+ \w ([\w.$]+)", _binutils("nm", *options, *files), re.M))


def _binutils(name: str, *arguments: str | Path) -> str:
    # conda gives its programs longer names, and says which in these variables.
    program = os.environ.get(name.upper().replace("+", "X"), name)
    try:
        return os.fsdecode(subprocess.run([program, *arguments], capture_output=True).stdout)
    except OSError as error:
        raise DevError(f"cannot run {program}: {error.strerror}; install binutils") from error


def _export(plugin: str, symbols: Sequence[str]) -> str:
    spelled = _demangled(symbols)
    names = " ".join(dict.fromkeys(map(_name_in, spelled)))
    return (
        f"{plugin} needs {', '.join(spelled)}, which the backend keeps to itself. In "
        f"CMakeLists.txt, add `EXPORT {names}` to triton_pipeline_add_backend."
    )


def _name_in(signature: str) -> str:
    """`a::B` of `vtable for a::B`, and `a::f` of `int a::f<int>(char)`."""
    head = re.split(r"[(<\[]|(?:::)?\boperator\b|::~", signature)[0]
    return head.split()[-1] if head.strip() else "operator"


def _demangled(symbols: Sequence[str]) -> list[str]:
    return _binutils("c++filt", *symbols).splitlines()


def _with_needs(binaries: Iterable[Path], loader: Loader) -> list[Path]:
    found: list[Path] = []
    for binary in binaries:
        with contextlib.suppress(DevError):  # a name that the loader has shortened
            found += [*filter(None, loader.resolve(binary).values()), binary]
    return list(dict.fromkeys(found))


def _thread_local_bytes(binaries: Iterable[Path], loader: Loader) -> int:
    return sum(loader.inspect(path).thread_local_bytes for path in _with_needs(binaries, loader))
