"""The pytest plugin: `triton_server`, `triton_client` and `model`."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from .client import PROTOCOLS, Client, Tls
from .client.headers import Headers, parse_headers, token_from
from .compare.old_model import Hosting
from .errors import DevError
from .model_fixture import SETUPS, Model, reported
from .project import Project, serve_record
from .project.attach import why_unfit
from .project.server_setup import ServerSetup
from .server import Server
from .server.ports import Address
from .server_reports import ServerReports, summarise_deaths

_TLS_FILES = ("ca", "cert", "key")
_SETUP = pytest.StashKey[ServerSetup]()
_REPORTS = pytest.StashKey[ServerReports]()
# A server that is already running cannot follow these options.
_OVERRIDES = {
    "--triton-url": ("--triton-attach", "--triton-server", "--triton-build-dir", "--triton-param"),
    "--triton-attach": ("--triton-server", "--triton-param"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("triton").addoption
    add("--triton-attach", action="store_true", help="use the project's running `dev serve`")
    add("--triton-url", metavar="HOST:PORT", help="use the server that runs there")
    add("--triton-protocol", choices=PROTOCOLS, default="grpc", help="default: grpc")
    add("--triton-server", metavar="PATH", help="as for `dev serve --server`")
    add("--triton-model", metavar="NAME", help="the `model` fixture's model")
    add("--triton-build-dir", metavar="DIR", type=Path, help="default: build")
    add("--triton-no-build", action="store_true", help="serve the last build")
    add("--triton-param", metavar="KEY=VALUE", action="append", help="as for `dev serve --param`")
    for file in _TLS_FILES:
        add(f"--triton-tls-{file}", metavar="FILE", type=Path, help=f"as `dev infer --tls-{file}`")
    add("--triton-token-file", metavar="FILE", type=Path, help="as `dev infer --token-file`")
    add("--triton-header", metavar="NAME=VALUE", action="append", help="as `dev infer --header`")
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
    with reported():
        setup = ServerSetup(
            _project(pytestconfig),
            option("triton_server"),
            build=not option("triton_no_build"),
            names_build_dir=option("triton_build_dir") is not None,
            parameters=_parameters(pytestconfig),
        )
        ini = pytestconfig.getini
        whole = replace(setup, repositories=ini("triton_repositories"), args=ini("triton_args"))
        pytestconfig.stash[_SETUP] = whole
        if option("triton_attach"):
            serve = _attached(setup)
            project = replace(setup.project, build_dir=serve.build_dir)
            pytestconfig.stash[_SETUP] = replace(whole, project=project)
            with _following(pytestconfig, ServerReports(serve.witness())):
                yield serve.address
            return
        with (
            whole.prepare() as server,
            _following(pytestconfig, ServerReports(server.witness(), server)),
        ):
            yield server


@pytest.fixture(scope="session")
def triton_client(pytestconfig: pytest.Config, triton_server: Server | Address) -> Iterator[Client]:
    """For calling any model in the server."""
    protocol = pytestconfig.getoption("triton_protocol")
    url = triton_server.http_url if protocol == "http" else triton_server.grpc_url
    files = [pytestconfig.getoption(f"triton_tls_{file}") for file in _TLS_FILES]
    with reported():
        given = parse_headers(pytestconfig.getoption("triton_header") or ())
        access = Headers(token_from(pytestconfig.getoption("triton_token_file")), given).keywords()
    with (
        reported(),
        Client(url, protocol, tls=Tls(*files) if any(files) else None, **access) as client,
    ):
        if reports := pytestconfig.stash.get(_REPORTS, None):
            reports.after_restart.append(client.close)  # gRPC waits after a refused connection
        with contextlib.suppress(DevError):  # --triton-url needs no project
            client.dim_names = _project(pytestconfig).dim_names
        SETUPS[client] = pytestconfig.stash.get(_SETUP, None)
        yield client


@pytest.fixture(scope="session")
def model(pytestconfig: pytest.Config, triton_client: Client) -> Model:
    """The project's model."""
    with reported():
        name = pytestconfig.getoption("triton_model") or _project(pytestconfig).default_model()
    server = pytestconfig.getoption("triton_server")
    more = pytestconfig.getini("triton_repositories")
    return Model(triton_client, name, Hosting(server, more, None, _parameters(pytestconfig)))


def _parameters(config: pytest.Config) -> dict[str, str]:
    pairs = config.getoption("triton_param") or ()
    if wrong := [pair for pair in pairs if "=" not in pair[1:]]:
        raise DevError(f"--triton-param: expected KEY=VALUE, got {wrong[0]}")
    return dict(pair.split("=", 1) for pair in pairs)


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
