"""A model's folder, and the configs that Triton may read from it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import DevError
from .file import ConfigFile, parse

_DEFAULT = "config.pbtxt"


@dataclass(frozen=True)
class ModelFolder:
    path: Path

    @classmethod
    def of(cls, config: ConfigFile) -> "ModelFolder":
        folder = config.path.parent
        return cls(folder.parent if folder.name == "configs" else folder)

    def config_names(self) -> list[str]:
        """What --model-config-name can choose."""
        return sorted(path.stem for path in self.path.glob("configs/[!.]*.pbtxt"))

    def config_path(self, name: str | None = None) -> Path:
        """Like Triton, this falls back on config.pbtxt."""
        chosen = f"configs/{name}.pbtxt" if name in self.config_names() else _DEFAULT
        return self.path / chosen

    def config(self, name: str | None = None) -> ConfigFile:
        """Where there is no file, Triton starts from an empty config."""
        if not self.path.is_dir():
            known = ", ".join(model.name for model in models_in([self.path.parent]))
            raise DevError(f"there is no model {self.path}; name one of: {known or 'none'}")
        path = self.config_path(name)
        if path.exists() or path.is_symlink():
            return ConfigFile.read(path)
        return ConfigFile(path, "", parse("", path), "\n", None)

    def configs(self) -> list[ConfigFile]:
        return [self.config(name) for name in [None, *self.config_names()]]


def models_in(repositories: Iterable[Path]) -> list[Path]:
    return [path for each in repositories for path in sorted(each.glob("[!.]*")) if path.is_dir()]


def config_names(models: Iterable[Path]) -> list[str]:
    return sorted({name for model in models for name in ModelFolder(model).config_names()})


def check_config_name(name: str, models: Sequence[Path]) -> None:
    """Triton takes a misspelt name in silence, and serves every model's config.pbtxt."""
    if name not in (known := config_names(models)):
        where = ", ".join(model.name for model in models)
        raise DevError(
            f"--model-config-name: there is no configs/{name}.pbtxt in {where}; "
            + (f"name one of: {', '.join(known)}" if known else "add that file")
        )


def served_version(config: ConfigFile) -> int:
    """The version that a request naming none would get."""
    allowed = config.message.version_policy.specific.versions
    entries = ModelFolder.of(config).path.iterdir()
    versions = [int(path.name) for path in entries if path.is_dir() and path.name.isdecimal()]
    return max((version for version in versions if version in allowed or not allowed), default=1)
