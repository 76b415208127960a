"""The options for a server elsewhere: its address, and what it wants to see of us."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import click
from click import option
from tritonclient.utils import InferenceServerException

from ..client import Client, Tls
from ..client.headers import TOKEN_VARIABLE, Headers, parse_headers, token_from
from ..client.tls import SCHEME
from ..errors import DevError
from .options import FILE, repeatable

_HUNG_UP = re.compile(
    "Socket closed|Connection reset|no answer from|does not answer as|TSI_|[Hh]andshake"
)
_UNTRUSTED = re.compile(
    "CERTIFICATE_VERIFY_FAILED|certificate verify failed|Hostname Verif|Peer name"
)
_UNAUTHORIZED = ("StatusCode.UNAUTHENTICATED", "StatusCode.PERMISSION_DENIED", "401", "403")


@dataclass(frozen=True)
class RemoteOptions:
    url: Annotated[
        str | None,
        option("--url", metavar="HOST:PORT", help="A server elsewhere; with https:// for TLS."),
    ]
    tls_ca: Annotated[
        Path | None, option("--tls-ca", type=FILE, help="Who signed the server's certificate.")
    ]
    tls_cert: Annotated[
        Path | None, option("--tls-cert", type=FILE, help="Ours, if the server asks for one.")
    ]
    tls_key: Annotated[Path | None, option("--tls-key", type=FILE, help="Its private key.")]
    token_file: Annotated[
        Path | None,
        option("--token-file", type=FILE, help=f"Has a bearer token. Default: ${TOKEN_VARIABLE}."),
    ]
    headers: Annotated[
        Mapping[str, str],
        repeatable(
            "--header",
            "headers",
            form="NAME=VALUE",
            parse=lambda _, __, values: parse_headers(values),
            help="Sent with every call; NAME=@FILE for a secret.",
        ),
    ]

    def tls_for(self, url: str) -> Tls | None:
        return Tls(self.tls_ca, self.tls_cert, self.tls_key) if url.startswith(SCHEME) else None

    def all_headers(self) -> Headers:
        return Headers(token_from(self.token_file), self.headers)

    def remote_client(self, url: str, protocol: str = "grpc", timeout: float = 120) -> Client:
        access = self.all_headers().keywords()
        return Client(url, protocol, timeout, tls=self.tls_for(url), **access)

    @contextlib.contextmanager
    def reaching(self, other_url: str = "") -> Iterator[None]:
        """Adds advice to a failure. The certificates may also be for `other_url`."""
        if (self.tls_ca or self.tls_cert or self.tls_key) and not any(
            map(self.tls_for, [self.url or "", other_url])
        ):
            raise click.UsageError("certificates are for an address that starts with https://")
        try:
            yield
        except InferenceServerException as error:
            if error.status() in _UNAUTHORIZED:
                advice = "The server wants another --token-file or --header."
            elif _UNTRUSTED.search(str(error)):
                advice = (
                    "The server's certificate must name the host in its address, and come from a "
                    "public authority or the one in --tls-ca."
                )
            elif (self.url or other_url) and _HUNG_UP.search(str(error)):
                advice = (
                    "If the server has crashed, its log says why. One behind TLS needs https:// "
                    "in its address, and may want --tls-cert."
                )
            else:
                raise
            raise DevError(f"{error}\n{advice}") from error
