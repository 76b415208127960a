"""The C++ runtime that a server must start with.

A process has one library of each name, and the server's are there first. So the newer ones that a
backend was linked against, such as conda's, count only if they are preloaded.
"""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import DevError
from .elf import Loader
from .installation import Installation

_CXX_RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")


def binaries_in(repositories: Iterable[Path], backends: Path | None = None) -> list[Path]:
    """Workers too, since they inherit what the server preloads."""
    places = [(folder, depth) for folder in repositories for depth in ("*", "*/[0-9]*")]
    found = [
        path
        for folder, depth in [*places, *([(backends, "*")] if backends else [])]
        for name in ("libtriton_*.so", "triton_*_worker")
        for path in sorted(folder.glob(f"{depth}/{name}"))
        if path.is_file()
    ]
    return list({(path.stat().st_dev, path.stat().st_ino): path for path in found}.values())


def already(server: Installation, env: Mapping[str, str]) -> list[Path]:
    """What the environment `env` has that server preload."""
    (variable,) = server.variables({"LD_PRELOAD": ""})
    return [Path(word) for word in re.findall(r"[^ :]+", env.get(variable, ""))]


def in_server(server: Installation, loader: Loader) -> dict[str, Path | None]:
    """The libraries that the server has before it opens a backend."""
    loaded = loader.resolve(server.executable)
    for path in reversed(already(server, loader.env)):
        stem = path.name.partition(".so")[0]
        if path.is_absolute():
            loaded[next((n for n in loaded if n.partition(".so")[0] == stem), path.name)] = path
    return loaded


def needed(binaries: Sequence[Path], server: Installation, loader: Loader) -> dict[str, Path]:
    """By name, the newest of those that `binaries` use, where the server's own is older."""
    wanted = {}
    for binary in binaries:
        with contextlib.suppress(DevError):  # the server will say what is wrong with it
            wanted[binary] = loader.resolve(binary)
    try:
        loaded = in_server(server, loader) if wanted else {}
    except DevError:  # a script, which must see to this itself
        return {}
    chosen = {}
    for name in _CXX_RUNTIME:
        offers = {binary: path for binary, found in wanted.items() if (path := found.get(name))}
        if not (own := loaded.get(name)) or set(offers.values()) <= {own}:
            continue
        provides = {path: loader.inspect(path).provides for path in {own, *offers.values()}}
        newer = {binary: path for binary, path in offers.items() if provides[path] > provides[own]}
        if any(not binary.name.endswith("_worker") for binary in newer):
            newest = max(newer.values(), key=lambda path: len(provides[path]))
            chosen[name] = newest.parent.resolve() / newest.name
    return chosen


def setting(server: Installation, libraries: Iterable[Path]) -> str:
    return server.setting("LD_PRELOAD", ":".join(map(str, libraries)))
