"""Serves test pipelines from a real tritonserver."""

import contextlib
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.server import Server
from tests.runtime import building
from tests.runtime.sanitizers import reporting

NEWEST, OLDEST = "2.51", "2.33"
VERSIONS = [NEWEST, "2.44", "2.39", OLDEST]
DECOUPLED = "model_transaction_policy { decoupled: true }"
OPT_IN = 'parameters { key: "join_requests" value { string_value: "true" } }\n'


def waiting_for(rows):
    """A config whose batcher waits until it has exactly this many rows."""
    return f"max_batch_size: {rows} dynamic_batching {{ max_queue_delay_microseconds: 50000000 }}\n"


def in_process(difference):
    """Marks a test of something that docs/isolation.md lists as different in a worker."""
    return pytest.mark.skipif(building.ISOLATION == "process", reason=f"in a worker, {difference}")


@dataclass(frozen=True)
class Model:
    """The class `pipeline` of pipelines/<library>.cc. The runtime fills in the tensors.

    With no library it is another backend's model, which `config` and `files` describe.
    """

    library: str = ""
    pipeline: str = ""
    config: str = ""
    parameters: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    isolation: str = building.ISOLATION

    def write(self, folder, mover="builtin"):
        (folder / "1").mkdir(parents=True, exist_ok=True)
        lines = [f'backend: "{self.library}"'] if self.library else []
        chosen = {"pipeline": self.pipeline} if self.pipeline else {}
        for key, value in (chosen | self.parameters).items():
            quoted = json.dumps(str(value), ensure_ascii=False)
            lines.append(f'parameters {{ key: "{key}" value {{ string_value: {quoted} }} }}')
        (folder / "config.pbtxt").write_text("\n".join([*lines, self.config, ""]))
        for name, text in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        link = folder / f"libtriton_{self.library}.so"
        if not self.library or link.exists():
            return
        if self.isolation == "process":
            link.symlink_to(building.built(f"proxy_{self.library}_{mover}"))
            worker = building.built(f"worker_{self.library}")
            (folder / f"triton_{self.library}_worker").symlink_to(worker)
        else:
            link.symlink_to(building.backend(self.library, mover))


class Served:
    def __init__(self, server, repository, version, mover):
        self.server = server
        self.repository = repository
        self.version = version
        self.mover = mover
        self.grpc = Client(server.grpc_url, timeout=60)
        self.http = Client(server.http_url, "http", timeout=60)

    def client(self, protocol):
        return {"grpc": self.grpc, "http": self.http}[protocol]

    def load(self, name, model):
        """Raises InferenceServerException with the reason, where the load fails."""
        model.write(self.repository / name, self.mover)
        self.grpc.triton.load_model(name, client_timeout=60)

    def statistics(self, name):
        return self.grpc.triton.get_inference_statistics(name).model_stats[0]

    def logs(self, text):
        def found():  # newer servers write each message as a JSON string
            return text in (log := self.server.log()) or text in log.replace('\\"', '"')

        wait_for(found, f"{text!r} in the server's log")


@contextlib.contextmanager
def serve(models, version=NEWEST, mover="builtin", args=(), env=None, exit_status=0):
    """A server with these models, by name, that can load more. It must live, and exit cleanly."""
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models.items():
            model.write(Path(folder, name), mover)
        control = ["--model-control-mode=explicit", *(f"--load-model={name}" for name in models)]
        with Server(folder, version, [*control, *args], reporting.preloading(env)) as server:
            served = Served(server, Path(folder), version, mover)
            with served.grpc, served.http:
                yield served
            assert exit_status != 0 or server.poll() is None, server.log()[-6000:]
            assert exit_status in (server.stop(), None), server.log()[-6000:]


@contextlib.contextmanager
def refused(message, code=None):
    """Expects an error that matches `message`, with this gRPC status name if one is given."""
    with pytest.raises(InferenceServerException, match=message) as caught:
        yield caught
    if code is not None:
        assert caught.value.status() == f"StatusCode.{code}"


def small_disk(folder, limit):
    """A server's wrapper, under which this new folder is a tmpfs with that limit."""
    folder.mkdir()
    mount = f'mount -t tmpfs -o {limit} none "{folder}" && exec "$@"'
    wrapper = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*wrapper, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this machine allows no private mounts")
    return wrapper


def at_once(*calls):
    """Each call's result, or the message of its error."""

    def outcome(call):
        try:
            return call()
        except InferenceServerException as error:
            return error.message()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(outcome, calls))


def wait_for(condition, what, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result
