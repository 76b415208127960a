"""The `run_pipeline` command line that matches a model's config."""

from pathlib import Path

from .config_file import ConfigFile
from .project import Project
from .request_dump import read_dump


def command(project: Project, model: str | None, input_dir: Path) -> list[str]:
    """A dump replays with the settings that it was saved with, unless `model` is named."""
    dump = None if model else read_dump(input_dir)
    if dump and project.config_path(dump.model).is_file():
        model = dump.model
    config = project.own_config(model or project.default_model())
    return [
        *(str(project.built("run_pipeline")), str(input_dir)),
        *("--model-dir", str(config.path.parent)),
        *([] if dump else _settings(config)),
    ]


def _settings(config: ConfigFile) -> list[str]:
    arguments = ["--model-version", str(_served_version(config))]
    for key, value in config.parameters().items():
        arguments += ["--pipeline", value] if key == "pipeline" else ["--param", f"{key}={value}"]
    if config.message.model_transaction_policy.decoupled:
        arguments.append("--stream")
    if config.message.HasField("sequence_batching"):
        arguments.append("--sequence")
    return arguments


def _served_version(config: ConfigFile) -> int:
    """The version that a request naming none would get."""
    allowed = config.message.version_policy.specific.versions
    entries = config.path.parent.iterdir()
    versions = [int(path.name) for path in entries if path.is_dir() and path.name.isdecimal()]
    return max((version for version in versions if version in allowed or not allowed), default=1)
