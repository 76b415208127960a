"""The pytest plugin: `triton_server`, `triton_client` and `model`."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from .client import PROTOCOLS, Client, Response, together
from .client.comparison import Tolerance
from .errors import DevError
from .project import Project, serve_record
from .project.attach import why_unfit
from .project.server_setup import ServerSetup
from .server import Server, ServerError, startup_log
from .server.ports import Address
from .server_reports import ServerReports, summarise_deaths
from .tensors import Array

_REPORTS = pytest.StashKey[ServerReports]()
# A server that is already running cannot follow these options.
_OVERRIDES = {
    "--triton-url": ("--triton-attach", "--triton-server", "--triton-build-dir"),
    "--triton-attach": ("--triton-server",),
}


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

    def assert_together_equals_alone(
        self,
        requests: Sequence[Mapping[str, Any]] | None = None,
        *,
        rtol: float | None = Tolerance.rtol,
        atol: float = Tolerance.atol,
        **options: Any,
    ) -> None:
        """Fail unless each of `requests` (default: random) gets in a batch what it gets alone."""
        if reason := together.why_never_batched(
            self.client.config(self.name, options.get("version", ""))
        ):
            pytest.skip(f'Triton never batches the requests of "{self.name}": {reason}')
        with _reported():
            together.check(self.client, self.name, requests, Tolerance(rtol, atol), **options)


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


def pytest_configure(config: pytest.Config) -> None:
    for option, overridden in _OVERRIDES.items():
        for other in overridden:
            if _is_given(config, option) and _is_given(config, other):
                raise pytest.UsageError(
                    f"{other} would have no effect with {option}; leave one of them out"
                )


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    summarise_deaths(terminalreporter)
    settings = [name for name in ("triton_repositories", "triton_args") if config.getini(name)]
    if settings and any(_is_given(config, option) for option in _OVERRIDES):
        terminalreporter.line(f"The server was running, so not applied: {', '.join(settings)}")


def _is_given(config: pytest.Config, option: str) -> bool:
    return config.getoption(option) not in (None, False)


@pytest.fixture(scope="session")
def triton_server(pytestconfig: pytest.Config) -> Iterator[Server | Address]:
    """Builds the project and serves it, unless told to attach to a running server."""
    option = pytestconfig.getoption
    if (url := option("triton_url")) is not None:
        yield Address(**{f"{option('triton_protocol')}_url": url})
        return
    with _reported():
        setup = ServerSetup(
            _project(pytestconfig),
            option("triton_server"),
            build=not option("triton_no_build"),
            names_build_dir=option("triton_build_dir") is not None,
        )
        if option("triton_attach"):
            serve = _attached(setup)
            with _following(pytestconfig, ServerReports(serve.witness())):
                yield serve.address
            return
        ini = pytestconfig.getini
        setup = replace(setup, repositories=ini("triton_repositories"), args=ini("triton_args"))
        with (
            setup.prepare() as server,
            _following(pytestconfig, ServerReports(server.witness(), server)),
        ):
            yield server


@pytest.fixture(scope="session")
def triton_client(pytestconfig: pytest.Config, triton_server: Server | Address) -> Iterator[Client]:
    """For calling any model in the server."""
    protocol = pytestconfig.getoption("triton_protocol")
    url = triton_server.http_url if protocol == "http" else triton_server.grpc_url
    with _reported(), Client(url, protocol) as client:
        if reports := pytestconfig.stash.get(_REPORTS, None):
            reports.after_restart.append(client.close)  # gRPC waits after a refused connection
        yield client


@pytest.fixture(scope="session")
def model(pytestconfig: pytest.Config, triton_client: Client) -> Model:
    """The project's model."""
    with _reported():
        name = pytestconfig.getoption("triton_model") or _project(pytestconfig).default_model()
    return Model(triton_client, name)


def _attached(setup: ServerSetup) -> serve_record.ServeRecord:
    if (serve := serve_record.read(setup.project)) is None:
        raise DevError(f"--triton-attach: no `dev serve` is running in {setup.project.root}")
    if reason := why_unfit(serve, setup):
        raise DevError(f"--triton-attach: {reason}")
    return serve


@contextlib.contextmanager
def _following(config: pytest.Config, reports: ServerReports) -> Iterator[None]:
    config.stash[_REPORTS] = reports
    config.pluginmanager.register(reports)
    with contextlib.closing(reports):
        yield


def _project(config: pytest.Config) -> Project:
    return Project.find(config.rootpath, config.getoption("triton_build_dir"))


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    """Our traceback would only bury the message."""
    try:
        yield
    except DevError as error:
        if isinstance(error, ServerError) and startup_log.lacks_gpu(error.reason):
            raise pytest.skip.Exception(f"needs a GPU: {error.reason}") from None
        raise pytest.fail.Exception(str(error), pytrace=False) from None
