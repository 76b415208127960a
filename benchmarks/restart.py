"""How long a client waits when its request crashes a worker."""

import time
from dataclasses import dataclass

import numpy as np
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.server import Server

from .echo_call import WrongAnswerError, check_echo
from .models import FRAGILE

_VALUES = np.arange(1, 17, dtype=np.int32)


@dataclass(frozen=True)
class Restart:
    """In seconds from sending the request that crashes. The next is sent at its error."""

    error: float
    answer: float


def measure_restarts(server: Server, count: int) -> list[Restart]:
    with Client(server.grpc_url) as client:
        _echo(client)
        return [_restart(client) for _ in range(count)]


def _restart(client: Client) -> Restart:
    start = time.perf_counter()
    try:
        client.infer(FRAGILE, {"INPUT0": -_VALUES})
    except InferenceServerException as error:
        failed = time.perf_counter()
        if "SIGSEGV" not in str(error):
            raise WrongAnswerError(f'"{FRAGILE}": expected a crash, got {error}') from None
    else:
        raise WrongAnswerError(f'"{FRAGILE}": expected a crash, got an answer')
    _echo(client)
    return Restart(failed - start, time.perf_counter() - start)


def _echo(client: Client) -> None:
    check_echo(FRAGILE, _VALUES, client.infer(FRAGILE, {"INPUT0": _VALUES})["OUTPUT0"])
