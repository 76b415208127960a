import contextlib
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from devtools.cli import main
from devtools.server import Server
from tests.client.support import Caller, needs_grpc
from tests.runtime.building import BUILD, RUNTIME, locked
from tests.template.support import quick_builds, run


@pytest.fixture(scope="session")
def built():
    """The build of tests/client/project, which pytest's workers share."""
    needs_grpc()
    folder = BUILD.with_name(f"{BUILD.name}-client")
    options = [f"-DRUNTIME={RUNTIME}", "-DTRITON_PIPELINE_CLIENT=ON"]
    environment = os.environ | quick_builds(folder) | {"CXXFLAGS": "-DNDEBUG"}
    source, cores = Path(__file__).with_name("project"), len(os.sched_getaffinity(0))
    with locked(folder):
        run("cmake", "-S", source, "-B", folder, *options, env=environment)
        run("cmake", "--build", folder, "--parallel", cores, env=environment)
    return folder


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def servers(built):
    with contextlib.ExitStack() as stack:
        pair = [stack.enter_context(Server(built / "model_repository")) for _ in range(2)]
        yield pair
        assert [server.poll() for server in pair] == [None, None]
        for server in pair:
            server.stop(timeout=0)


@pytest.fixture
def start_server(built, stack):
    def start(*args):
        server = Server(built / "model_repository", args=args).start()
        stack.callback(server.stop, timeout=0)
        return server

    return start


@pytest.fixture
def dev(monkeypatch):
    """Runs a command in tests/client/project, and gives what it printed."""
    monkeypatch.chdir(Path(__file__).with_name("project"))

    def dev(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return dev


@pytest.fixture
def connect(built, stack):
    def connect(*urls, **options):
        return stack.enter_context(Caller(built / "call", ",".join(urls), options))

    return connect
