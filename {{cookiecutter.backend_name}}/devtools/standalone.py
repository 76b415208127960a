"""The `run_pipeline` command line that matches a model's config."""

import sys
from pathlib import Path

from .config_file import ConfigFile
from .model_folder import ModelFolder, check_config_name
from .project import Project
from .request_dump import read_dump


def command(
    project: Project, model: str | None, input_dir: Path, config_name: str | None = None
) -> list[str]:
    """A dump replays with the settings that it was saved with, unless a config is named."""
    dump = None if model else read_dump(input_dir)
    if dump and project.model(dump.model).path.is_dir():
        model = dump.model
    elif dump:
        print(f'This project has no model "{dump.model}"; using its own', file=sys.stderr)
    model = model or project.default_model()
    if config_name is not None:
        check_config_name(config_name, [project.model(model).path])
        dump = None
    config = project.own_configs(model)[0] if dump else project.own_config(model, config_name)
    return [
        *(str(project.built(project.backend_of(config).program)), str(input_dir)),
        *("--model-dir", str(project.model(model).path)),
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
    entries = ModelFolder.of(config).path.iterdir()
    versions = [int(path.name) for path in entries if path.is_dir() and path.name.isdecimal()]
    return max((version for version in versions if version in allowed or not allowed), default=1)
