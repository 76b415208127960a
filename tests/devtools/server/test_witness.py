"""Telling a server that is ending from one that runs, where HTTP does not answer."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from devtools.server import Server
from devtools.server.ports import LOOPBACK, Address
from devtools.server.witness import Witness


@pytest.fixture
def listener():
    """A port whose connections only the kernel takes, as when its process does not run."""
    with socket.create_server((LOOPBACK, 0)) as listening:
        yield listening


def witness_of(listener, status):
    address = Address(grpc_url=f"{LOOPBACK}:{listener.getsockname()[1]}")
    return Witness(address, "triton", log_path="", poll=lambda: status)


def test_a_port_that_has_yet_to_close_is_no_sign_of_life(listener):
    with ThreadPoolExecutor() as pool:
        death = pool.submit(witness_of(listener, 70).death)
        assert select.select([listener], [], [], 60)[0]
        listener.close()
        assert death.result() == "tritonserver exited with status 70"


def test_nor_is_a_connection_that_was_never_reset(listener):
    with ThreadPoolExecutor() as pool:
        death = pool.submit(witness_of(listener, 70).death)
        listener.settimeout(60)
        with listener.accept()[0]:
            listener.close()
            assert death.result() == "tritonserver exited with status 70"


def test_a_server_that_a_debugger_has_stopped_has_not_ended(listener):
    assert witness_of(listener, None).death() is None


def test_a_server_without_http_runs_until_it_ends(tmp_path):
    with Server(
        tmp_path, "2.51", ["--model-control-mode=explicit", "--allow-http=false"]
    ) as server:
        witness = server.witness()
        assert witness.death() is None
    assert witness.death() == "tritonserver exited with status 0"
    witness.close()
