"""The pytest plugin: `triton_server`, `triton_client` and `model`."""

import contextlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from . import server_log
from .client import PROTOCOLS, Client, Response
from .errors import DevError
from .project import Project
from .running import Address, find_running
from .server import Server, ServerError
from .serving import ServeOptions
from .tensors import Array

_OWN_SERVER = pytest.StashKey[Server]()
_LOG_SHOWN = pytest.StashKey[int]()


@dataclass(frozen=True)
class Model:
    """A client bound to one model. `options` are those of `Client.infer`."""

    client: Client
    name: str

    def infer(self, inputs: Mapping[str, Any], **options: Any) -> Response:
        return self.client.infer(self.name, inputs, **options)

    def stream(self, inputs: Mapping[str, Any], **options: Any) -> list[Response]:
        return self.client.stream(self.name, inputs, **options)

    def random_inputs(
        self, shapes: Mapping[str, Sequence[int]] | None = None, seed: int = 0
    ) -> dict[str, Array]:
        return self.client.random_inputs(self.name, shapes, seed)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("triton").addoption
    add("--triton-attach", action="store_true", help="use the project's running `dev serve`")
    add("--triton-url", metavar="HOST:PORT", help="use the server that runs there")
    add("--triton-protocol", choices=PROTOCOLS, default="grpc", help="default: grpc")
    add("--triton-server", metavar="PATH", help="as for `dev serve --server`")
    add("--triton-model", metavar="NAME", help="the `model` fixture's model")
    add("--triton-build-dir", metavar="DIR", type=Path, help="default: build")
    add("--triton-no-build", action="store_true", help="serve the last build")
    parser.addini("triton_repositories", "more model repositories to serve", type="paths")
    parser.addini("triton_args", "more arguments for tritonserver", type="args")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Show, under a failed test, what the server logged while it ran."""
    report = yield
    stash = item.config.stash
    if server := stash.get(_OWN_SERVER, None):
        log = server.log_bytes(stash.get(_LOG_SHOWN, 0))
        stash[_LOG_SHOWN] = stash.get(_LOG_SHOWN, 0) + len(log)
        if report.failed and log:
            report.sections.append(("Captured tritonserver log", log.decode(errors="replace")))
    return report


@pytest.fixture(scope="session")
def triton_server(pytestconfig: pytest.Config) -> Iterator[Server | Address]:
    """Builds the project and serves it, unless told to attach to a running server."""
    option = pytestconfig.getoption
    if url := option("triton_url"):
        yield Address(**{f"{option('triton_protocol')}_url": url})
        return
    with _reported():
        project = _project(pytestconfig)
        if option("triton_attach"):
            if (address := find_running(project)) is None:
                raise DevError(f"--triton-attach: no `dev serve` is running in {project.root}")
            yield address
            return
        options = ServeOptions(
            project,
            option("triton_server"),
            pytestconfig.getini("triton_repositories"),
            pytestconfig.getini("triton_args"),
            build=not option("triton_no_build"),
        )
        with options.prepare() as server:
            pytestconfig.stash[_OWN_SERVER] = server
            yield server


@pytest.fixture(scope="session")
def triton_client(pytestconfig: pytest.Config, triton_server: Server | Address) -> Iterator[Client]:
    """For calling any model in the server."""
    protocol = pytestconfig.getoption("triton_protocol")
    url = triton_server.http_url if protocol == "http" else triton_server.grpc_url
    with Client(url, protocol) as client:
        yield client


@pytest.fixture(scope="session")
def model(pytestconfig: pytest.Config, triton_client: Client) -> Model:
    """The project's model."""
    with _reported():
        name = pytestconfig.getoption("triton_model") or _project(pytestconfig).default_model()
    return Model(triton_client, name)


def _project(config: pytest.Config) -> Project:
    return Project.find(config.rootpath, config.getoption("triton_build_dir"))


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    """Our traceback would only bury the message."""
    try:
        yield
    except DevError as error:
        if isinstance(error, ServerError) and server_log.lacks_gpu(error.reason):
            raise pytest.skip.Exception(f"needs a GPU: {error.reason}") from None
        raise pytest.fail.Exception(str(error), pytrace=False) from None
