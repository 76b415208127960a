"""What the user's arguments to `tritonserver` say."""

from dataclasses import dataclass

from .ports import LOOPBACK


@dataclass(frozen=True)
class ServerArgs:
    words: tuple[str, ...]

    def option(self, name: str) -> str | None:
        """The last value of `--name=value` or `--name value`, which is the one Triton keeps."""
        value = None
        for word, following in zip(self.words, [*self.words[1:], None], strict=False):
            key, equals, attached = word.partition("=")
            if key == f"--{name}":
                value = attached if equals else following
        return value

    def port(self, service: str) -> str | None:
        return self.option(f"{service}-port")

    def host(self, service: str) -> str:
        """Where a client on this machine reaches `service`."""
        address = self.option(f"{service}-address")
        if address is None and service == "metrics":
            return self.host("http")
        return LOOPBACK if address is None or address == "0.0.0.0" else address

    def enables(self, service: str) -> bool:
        return (self.option(f"allow-{service}") or "true").lower() in {"true", "on", "1"}

    def loads_models_later(self) -> bool:
        return self.option("model-control-mode") in {"explicit", "poll"}
