"""What the commands that send requests share: where to send, and how."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import click
from click import option

from ..client import PROTOCOLS, Client
from ..client.sender import Sender
from ..compare.old_model import Hosting
from ..project.attach import find_or_start
from ..server.ports import Address
from ..tensors import Signature
from .command import refuse_with
from .input_options import OUTPUTS, InputOptions
from .options import COUNT, ServerOptions, model_param
from .remote_options import RemoteOptions

PROTOCOL = click.Choice(PROTOCOLS, case_sensitive=False)
_SETUP = "server", "repositories", "build_dir", "model_config_name", "model_parameters"


@dataclass(frozen=True)
class RequestOptions(RemoteOptions, InputOptions, ServerOptions):
    model_parameters: Annotated[Mapping[str, str], model_param()]

    @contextlib.contextmanager
    def address(self, args: Sequence[str] = (), other_url: str = "") -> Iterator[Address]:
        """`other_url` is another server of the command's, which the certificates may be for."""
        with self.reaching(other_url):
            if self.url is not None:
                refuse_with("--url", *_SETUP)
                yield Address(self.url, self.url)
            else:
                with find_or_start(self.setup(args), self.parameters) as address:
                    yield address

    def hosting(self) -> Hosting:
        return Hosting(
            self.server, self.repositories, self.model_config_name, self.model_parameters
        )

    def client(self, address: Address, protocol: str, timeout: float = 120) -> Client:
        return self.remote_client(address.url(protocol), protocol, timeout)

    def signature(self, client: Client, model: str, version: str = "") -> Signature:
        config = client.config(model, version)
        if self.url is not None:
            return Signature.of(config)
        return Signature.of(config, lambda: self.project().dim_names(model))


@dataclass(frozen=True)
class SendOptions(RequestOptions):
    """For the commands that send the events themselves."""

    model: Annotated[str | None, option("-m", "--model", help="Default: the project's.")]
    model_version: Annotated[
        str, option("--model-version", default="", help="Default: the latest.")
    ]
    protocol: Annotated[str, option("--protocol", type=PROTOCOL, default="grpc")]
    concurrency: Annotated[
        int,
        option(
            "-c",
            "--concurrency",
            type=COUNT,
            default=8,
            show_default=True,
            help="Requests at once.",
        ),
    ]
    outputs: Annotated[Sequence[str], OUTPUTS]
    timeout: Annotated[
        float,
        option("--timeout", type=click.FloatRange(0, min_open=True), default=120, help="Seconds."),
    ]

    @contextlib.contextmanager
    def sender(self, other_url: str = "") -> Iterator[Sender]:
        with (
            self.address(other_url=other_url) as address,
            self.client(address, self.protocol, self.timeout) as client,
        ):
            model, version = self.model or self.project().default_model(), self.model_version
            signature = self.signature(client, model, version).with_outputs(self.outputs)
            options = {"outputs": self.outputs, "parameters": self.parameters, "version": version}
            yield Sender(client, model, signature, self.concurrency, options)
