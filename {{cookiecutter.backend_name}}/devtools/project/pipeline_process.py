"""A `run_pipeline` that takes its events from sockets."""

import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import json_format
from tritonclient.grpc import model_config_pb2

from ..config.file import ConfigFile
from ..config.model_folder import ModelFolder, served_version
from ..errors import DevError
from ..server.guarded_process import describe_exit
from .event_socket import EventSocket


def model_arguments(config: ConfigFile) -> list[str]:
    """For it to run that model as a server would, for a request that names no version."""
    folder, version = ModelFolder.of(config).path, served_version(config)
    named = ["--config", str(config.path)] if config.path.exists() else []
    return ["--model-dir", str(folder), *named, "--model-version", str(version)]


class PipelineProcess:
    """Each instance has one of the `sockets`. `options` are those of `subprocess.Popen`."""

    def __init__(
        self,
        command: Sequence[str],
        instances: int = 1,
        calls: EventSocket | None = None,
        **options: Any,
    ) -> None:
        self.sockets = [EventSocket() for _ in range(instances)]
        flags = dict.fromkeys(self.sockets, "--events") | ({calls: "--calls"} if calls else {})
        words = [f"{flag}={each.other_end.fileno()}" for each, flag in flags.items()]
        ends = [each.other_end for each in flags]
        try:
            self.popen = subprocess.Popen(
                [*command, *words], pass_fds=[end.fileno() for end in ends], **options
            )
        except OSError as error:
            raise DevError(f"cannot run {command[0]}: {error.strerror}") from error
        finally:
            for end in ends:
                end.close()
        self._name = Path(command[0]).name
        threading.Thread(target=self._hang_up_at_the_end, args=[flags], daemon=True).start()

    def greeting(self) -> tuple[Any, Mapping[str, Any]]:
        """Waits until the pipeline has started. Gives a `ModelConfig`, and all that it said."""
        header, _ = self.sockets[0].receive()
        return _config(header["config"], header["stream"]), header

    def stop(self) -> int:
        """Lets it finish, and gives its exit status."""
        for each in self.sockets:
            each.close()
        return self.popen.wait()

    def ending(self, status: int) -> str:
        return f"{self._name} {describe_exit(status)}"

    def _hang_up_at_the_end(self, sockets: Sequence[EventSocket]) -> None:
        """A child that the pipeline has forked holds the other ends open, even after a crash."""
        self.popen.wait()
        for each in sockets:
            each.hang_up()


def _config(config: Mapping[str, Any], streams: bool) -> Any:
    """Of these fields only, as the others may be spelt in ways that only the text format allows."""

    def tensor(entry: Mapping[str, Any]) -> dict[str, Any]:
        kept = {key: entry[key] for key in ("name", "data_type", "dims", "reshape") if key in entry}
        return {**kept, "optional": bool(entry.get("optional"))}

    fields = {
        **{side: list(map(tensor, config.get(side) or ())) for side in ("input", "output")},
        "max_batch_size": config["max_batch_size"],
        "model_transaction_policy": {"decoupled": streams},
    }
    if (batching := config.get("sequence_batching")) is not None:
        fields["sequence_batching"] = {
            "iterative_sequence": bool(batching.get("iterative_sequence"))
        }
    message = model_config_pb2.ModelConfig()
    return json_format.ParseDict(fields, message, ignore_unknown_fields=True)
