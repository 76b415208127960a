"""Instructions per request, counted by callgrind. Unlike times, they hardly depend on load."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from devtools.client import Client
from devtools.server import Server

from .echo_call import echo_call
from .models import model_name, serve_only

_EXECUTE = "TRITONBACKEND_ModelInstanceExecute"
# Callgrind writes its counts and starts anew whenever a client lists the repository.
_MARKER = "TRITONSERVER_ServerModelIndex"
_WARM_UP = 10
# gRPC's threads spin on locks, for as long as valgrind happens to leave the holder waiting.
_SPINNING = re.compile(r"absl::.*Mutex")


@dataclass(frozen=True)
class Count:
    """Instructions per request. Each figure includes the next."""

    peer: str
    size: int
    transport: str
    server: float
    execute: float
    """In the backend's Execute, with the calls that it makes to Triton and to libc."""
    library: float
    """In the backend's own code."""


def count_instructions(
    repository: Path,
    peers: Sequence[str],
    cases: Iterable[tuple[int, str]],
    profiles: Path,
    requests: int,
) -> list[Count]:
    """Sends one request at a time, and leaves a profile of each case in `profiles`."""
    shutil.rmtree(profiles, ignore_errors=True)
    profiles.mkdir(parents=True)
    callgrind = [
        *("valgrind", "--tool=callgrind", "--compress-strings=no", "--compress-pos=no"),
        f"--dump-before={_MARKER}",
        f"--callgrind-out-file={profiles / 'dump'}",
    ]
    only = serve_only(model_name("echo", peer) for peer in peers)
    counts = []
    with Server(repository, args=only, wrapper=callgrind) as server:
        for size, transport in cases:
            for peer in peers:
                with echo_call(server, model_name("echo", peer), size, transport) as call:
                    for repeats in _WARM_UP, requests:
                        for _ in range(repeats):
                            call()
                        profile = _dump(server, profiles)
                        profile = profile.replace(profiles / f"{peer}-{size}-{transport}.callgrind")
                totals = read_profile(profile.read_text(errors="replace").splitlines())
                counts.append(Count(peer, size, transport, *(n / requests for n in totals)))
        server.stop(timeout=0)
    return counts


def read_profile(lines: Iterable[str]) -> tuple[int, int, int]:
    """Instructions in the whole process, under Execute, and in a backend's own library."""
    whole = execute = library = 0
    in_backend = after_call = False
    function = callee = ""
    for line in lines:
        key, _, value = line.partition("=")
        if key == "ob":
            in_backend = Path(value).name.startswith("libtriton_")
        elif key == "fn":
            function = value
        elif key == "cfn":
            callee = value
        elif key == "calls":
            after_call = True
        elif line[:1].isdigit():
            cost = sum(map(int, line.split()[1:2]))
            if after_call:  # the line holds the whole cost of the callee
                execute += cost * (callee == _EXECUTE)
            elif not _SPINNING.match(function):
                whole += cost
                library += cost * in_backend
            after_call = False
    return whole, execute, library


def _dump(server: Server, profiles: Path) -> Path:
    with Client(server.grpc_url) as client:
        client.triton.get_model_repository_index()
    return max(profiles.glob("dump.*"), key=lambda path: int(path.suffix[1:]))
