"""Two servers behind the documented HAProxy configuration, and one of them leaves under load."""

import contextlib
import csv
import itertools
import os
import signal
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
from tritonclient.grpc import service_pb2_grpc

from tests.deploy.protocol import grpc_answer, grpc_request, http_transpose
from tests.deploy.support import documented, program, replaced, wait_until

CLIENTS = 6


class Balancer:
    def __init__(self, stack, protocol, servers):
        self.protocol = protocol
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # a short socket path
        self.admin = folder / "admin"
        listeners = {
            name: stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            for name in ("http", "grpc")
        }
        self.url = "{}:{}".format(*listeners[protocol].getsockname())
        changes = {
            "/run/haproxy/admin.sock": self.admin,
            "bind 127.0.0.1:8000": f"bind fd@{listeners['http'].fileno()}",
            "bind 127.0.0.1:8001": f"bind fd@{listeners['grpc'].fileno()}",
        }
        for name, server in servers.items():
            check = server.http_url.partition(":")[2]
            changes[f"node-{name}:8000"] = server.http_url
            changes[f"node-{name}:8001 check port 8000"] = f"{server.grpc_url} check port {check}"
        config = folder / "haproxy.cfg"
        config.write_text(replaced(documented("deployment.md", "HAProxy"), changes))
        descriptors = [listener.fileno() for listener in listeners.values()]
        process = subprocess.Popen([program("haproxy"), "-f", config], pass_fds=descriptors)
        stack.enter_context(process)
        stack.callback(process.kill)
        wait_until(self._answers)

    def _answers(self):
        with contextlib.suppress(OSError):
            return self._ask("show info")

    def _ask(self, command):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.admin))
            connection.sendall(f"{command}\n".encode())
            with connection.makefile() as reply:
                return reply.read()

    def set_state(self, server, state):
        assert not self._ask(f"set server {self.protocol}/{server} state {state}").strip()

    def count(self, server, column):
        """`scur` is the requests that a server holds now, and `lbtot` all that it was given."""
        rows = csv.DictReader(self._ask("show stat").splitlines())
        wanted = self.protocol, server
        return next(int(r[column]) for r in rows if (r["# pxname"], r["svname"]) == wanted)

    def check_one_request(self, number, delay_ms):
        """Neither the clients nor the configuration send a request a second time."""
        hits = np.arange(3 * (number % 5 + 1), dtype=np.float32).reshape(-1, 3) + number
        if self.protocol == "http":
            answer = http_transpose(self.url, hits, delay_ms)
        else:
            with grpc.insecure_channel(self.url, [("grpc.enable_retries", 0)]) as channel:
                stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
                answer = grpc_answer(stub.ModelInfer(grpc_request(hits, delay_ms=delay_ms), 60))
        np.testing.assert_array_equal(answer, hits.T, strict=True)


@pytest.fixture
def resume(image):
    file = image.prefix / "model_repository/my_backend/resume"
    yield file.touch
    file.unlink(missing_ok=True)


def leave_under_load(protocol, image, staying, resume, ending):
    """Raises if any request fails or gets a wrong answer. Gives the leaver's exit status."""
    numbers, done = itertools.count(1), threading.Event()

    def keep_asking():
        while not done.is_set():
            balancer.check_one_request(next(numbers), delay_ms=5)

    def serves_more(name):
        before = balancer.count(name, "lbtot")
        wait_until(lambda: done.is_set() or balancer.count(name, "lbtot") >= before + 25)

    with contextlib.ExitStack() as stack:
        leaving = stack.enter_context(image.serve())
        balancer = Balancer(stack, protocol, {"a": leaving, "b": staying})
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS + 1))
        stack.callback(resume)
        stack.callback(done.set)

        # One request stays inside the leaving server until after the signal.
        balancer.set_state("b", "drain")
        held = pool.submit(balancer.check_one_request, 0, delay_ms=60_000)
        wait_until(lambda: balancer.count("a", "scur") == 1)
        balancer.set_state("b", "ready")
        clients = [pool.submit(keep_asking) for _ in range(CLIENTS)]
        for client in clients:
            client.add_done_callback(lambda _: done.set())
        serves_more("a")

        balancer.set_state("a", "drain")
        wait_until(lambda: balancer.count("a", "scur") == 1)
        os.kill(leaving.pid, ending)
        wait_until(lambda: leaving.poll() is not None or ": Found 1 " in leaving.log())
        resume()
        held.result()
        serves_more("b")
        done.set()
        for client in clients:
            client.result()
        wait_until(lambda: leaving.poll() is not None)
        return leaving.poll()


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_graceful_stop_loses_no_request(protocol, image, server, resume):
    assert leave_under_load(protocol, image, server, resume, signal.SIGTERM) == 0


def test_a_kill_loses_one(image, server, resume):
    with pytest.raises(grpc.RpcError):
        leave_under_load("grpc", image, server, resume, signal.SIGKILL)
