"""Whether a library's needs are met inside a given server's process, or a worker's beside it."""

import re
from collections.abc import Mapping
from pathlib import Path

from . import preload
from .elf import Loader
from .installation import Installation


def problems(
    library: Path,
    server: Installation,
    preloaded: Mapping[str, Path] | None = None,
    home: str = "it",
) -> list[str]:
    """Looks from where the server runs. `home` says where the user's own files go beside it."""
    loader = Loader(server.prefix([library.parent]))
    ours, theirs = Loader().inspect(library), loader.inspect(server.executable)
    if ours.machine != theirs.machine:
        return [
            f"it is built for {ours.machine}, the server for {theirs.machine}; rebuild it there"
        ]
    in_server = {} if ours.is_program else preload.in_server(server, loader)
    in_server |= preloaded or {}
    wanted = loader.resolve(library)
    found = [f"the server itself cannot find {name}" for name in in_server if not in_server[name]]
    # What the server has loaded already wins over the library's own search path.
    loaded = wanted | in_server
    found += [
        f"it needs {name}, which is not found; put that beside {home}, or start the server with "
        + server.setting("LD_LIBRARY_PATH", "<its folder>")
        for name in wanted
        if not loaded[name]
    ]
    users = {"it": ours} | {
        f"its dependency {name}": loader.inspect(path)
        for name, path in wanted.items()
        if path and name not in in_server
    }
    for name in sorted({name for binary in users.values() for name in binary.needs}):
        if not (path := loaded.get(name)):
            continue
        provided = loader.inspect(path).provides
        lacking = {user: each.needs.get(name, set()) - provided for user, each in users.items()}
        if not (versions := set().union(*lacking.values())):
            continue
        own = wanted.get(name)
        if any(version.startswith("GLIBC_") for version in versions):
            remedy = "build where the server runs (as the Dockerfile does), or use a newer server"
        elif own and versions <= loader.inspect(own).provides:
            ours_too = {name: own, **preload.needed([library], server, loader)}
            paths = [*preload.already(server, loader.env), *ours_too.values()]
            remedy = f"start the server with {preload.setting(server, paths)}"
        elif ours.is_program:
            remedy = f"put the {name} that it was built with beside {home}"
        else:
            where = server.setting("LD_PRELOAD", "<that copy>")
            remedy = f"copy the {name} that it was built with, and start the server with {where}"
        found += [
            f"{_too_new(user, lacking[user], path, provided)}; {remedy}"
            for user in users
            if lacking[user]
        ]
    return found


def _too_new(user: str, lacking: set[str], path: Path, provided: set[str]) -> str:
    newest = max(lacking, key=_version_order)
    family = re.escape(newest.rpartition("_")[0])
    kin = [version for version in provided if re.fullmatch(rf"{family}_[\d.]+", version)]
    has = f"stops at {max(kin, key=_version_order)}" if kin else "has no such version"
    return f"{user} needs {newest}, but the server's {path} {has}"


def _version_order(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
