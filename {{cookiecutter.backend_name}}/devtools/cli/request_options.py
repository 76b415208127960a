"""What the commands that send requests share: where to send, and how."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import option
from tritonclient.utils import InferenceServerException

from ..client import PROTOCOLS, Client, Tls
from ..client.sender import Sender
from ..client.tls import SCHEME
from ..compare.old_model import Hosting
from ..errors import DevError
from ..project.attach import find_or_start
from ..server.ports import Address
from ..tensors import Signature
from .command import refuse_with
from .input_options import OUTPUTS, InputOptions
from .options import COUNT, FILE, ServerOptions, model_param

PROTOCOL = click.Choice(PROTOCOLS, case_sensitive=False)
_HUNG_UP = re.compile(
    "Socket closed|Connection reset|no answer from|does not answer as|TSI_|[Hh]andshake"
)
_UNTRUSTED = re.compile(
    "CERTIFICATE_VERIFY_FAILED|certificate verify failed|Hostname Verif|Peer name"
)
_SETUP = "server", "repositories", "build_dir", "model_config_name", "model_parameters"


@dataclass(frozen=True)
class RequestOptions(InputOptions, ServerOptions):
    model_parameters: Annotated[Mapping[str, str], model_param()]
    url: Annotated[
        str | None,
        option(
            "--url",
            metavar="HOST:PORT",
            help="With https:// for TLS. Default: the project's `dev serve`.",
        ),
    ]
    tls_ca: Annotated[
        Path | None, option("--tls-ca", type=FILE, help="Who signed the server's certificate.")
    ]
    tls_cert: Annotated[
        Path | None, option("--tls-cert", type=FILE, help="Ours, if the server asks for one.")
    ]
    tls_key: Annotated[Path | None, option("--tls-key", type=FILE, help="Its private key.")]

    @contextlib.contextmanager
    def address(self, args: Sequence[str] = (), other_url: str = "") -> Iterator[Address]:
        """`other_url` is another server of the command's, which the certificates may be for."""
        if (self.tls_ca or self.tls_cert or self.tls_key) and not any(
            map(self.tls_for, [self.url or "", other_url])
        ):
            raise click.UsageError("certificates are for an address that starts with https://")
        with _with_advice(bool(self.url or other_url)):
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

    def tls_for(self, url: str) -> Tls | None:
        return Tls(self.tls_ca, self.tls_cert, self.tls_key) if url.startswith(SCHEME) else None

    def client(self, address: Address, protocol: str, timeout: float = 120) -> Client:
        url = address.url(protocol)
        return Client(url, protocol, timeout, tls=self.tls_for(url))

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


@contextlib.contextmanager
def _with_advice(is_remote: bool) -> Iterator[None]:
    try:
        yield
    except InferenceServerException as error:
        if _UNTRUSTED.search(str(error)):
            advice = (
                "The server's certificate must name the host in its address, and come from a "
                "public authority or the one in --tls-ca."
            )
        elif is_remote and _HUNG_UP.search(str(error)):
            advice = (
                "If the server has crashed, its log says why. One behind TLS needs https:// in "
                "its address, and may want --tls-cert."
            )
        else:
            raise
        raise DevError(f"{error}\n{advice}") from error
