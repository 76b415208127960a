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
        *("--model-dir", str(_version_folder(config.path.parent, config))),
        *([] if dump else _settings(config)),
    ]


def _settings(config: ConfigFile) -> list[str]:
    arguments = []
    for key, value in config.parameters().items():
        arguments += ["--pipeline", value] if key == "pipeline" else ["--param", f"{key}={value}"]
    if config.message.model_transaction_policy.decoupled:
        arguments.append("--stream")
    if config.message.HasField("sequence_batching"):
        arguments.append("--sequence")
    return arguments


def _version_folder(model_dir: Path, config: ConfigFile) -> Path:
    """The version that a request naming none would get."""
    allowed = config.message.version_policy.specific.versions
    versions = [int(p.name) for p in model_dir.iterdir() if p.is_dir() and p.name.isdecimal()]
    served = [version for version in versions if version in allowed or not allowed]
    return model_dir / str(max(served)) if served else model_dir
