"""The certificates for a server behind TLS."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import DevError

SCHEME = "https://"


@dataclass(frozen=True)
class Tls:
    """PEM files. With no `ca`, the server's certificate must come from a public authority."""

    ca: Path | None = None
    cert: Path | None = None
    """Ours, for a server that asks for one."""
    key: Path | None = None
    """Default: it is in `cert`."""

    @property
    def key_file(self) -> Path | None:
        return self.key or self.cert

    def context(self) -> ssl.SSLContext:
        """Also a check of the files, of which gRPC would say only that it cannot connect."""
        if self.key and not self.cert:
            raise DevError(f"the key {self.key} needs its certificate; name that too")
        try:
            context = ssl.create_default_context(cafile=self.ca)
        except OSError as error:
            raise DevError(f"{self.ca}: expected certificates in PEM form ({error})") from None
        try:
            if self.cert:
                context.load_cert_chain(self.cert, self.key, password="")
        except OSError as error:
            raise DevError(
                f"{self.cert} and {self.key_file}: expected a certificate and its key, in PEM form "
                f"and with no password ({error})"
            ) from None
        return context

    def client_options(self, protocol: str) -> dict[str, Any]:
        """For tritonclient's `InferenceServerClient`."""
        if protocol == "grpc":
            files = {"certificate_chain": self.cert, "private_key": self.key_file}
            return {"ssl": True, "root_certificates": self.ca, **files}
        from gevent import ssl as cooperative  # the HTTP client's sockets are gevent's

        def context(**_: object) -> Any:
            made = cooperative.create_default_context(cafile=self.ca)
            if self.cert:
                made.load_cert_chain(self.cert, self.key)
            return made

        return {"ssl": True, "ssl_context_factory": context}
