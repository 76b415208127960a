"""The `run_pipeline` command line that matches a model's config."""

from pathlib import Path

from .config_file import ConfigFile
from .project import Project


def command(project: Project, model: str, input_dir: Path) -> list[str]:
    path = project.config_path(model)
    config = ConfigFile.read(path)
    arguments = [str(project.built("run_pipeline")), str(input_dir)]
    for key, value in config.parameters().items():
        arguments += ["--pipeline", value] if key == "pipeline" else ["--param", f"{key}={value}"]
    arguments += ["--model-dir", str(_version_folder(path.parent, config))]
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
