"""The generated repository that a command works on."""

import contextlib
import fcntl
import re
from dataclasses import dataclass
from pathlib import Path

from . import building
from .config_file import ConfigFile
from .errors import DevError

_ADD_BACKEND = re.compile(r'^\s*triton_pipeline_add_backend\s*\(\s*"?([^\s")]+)', re.I | re.M)
_PROJECT = re.compile(r'^\s*project\s*\(\s*"?([^\s")]+)', re.I | re.M)


@dataclass(frozen=True)
class Project:
    root: Path
    build_dir: Path

    @classmethod
    def find(cls, start: Path | None = None, build_dir: Path | None = None) -> "Project":
        """The project around `start`, or else the one that holds this package."""
        start = (start or Path.cwd()).absolute()
        for folder in start, *start.parents, Path(__file__).parent.parent:
            if (folder / "CMakeLists.txt").is_file() and (folder / "model_repository").is_dir():
                return cls(folder, build_dir.absolute() if build_dir else folder / "build")
        raise DevError(
            f"{start} is not inside a backend project, which has CMakeLists.txt and "
            "model_repository/; change to one"
        )

    @property
    def backend(self) -> str:
        text = (self.root / "CMakeLists.txt").read_text(errors="replace")
        added, project = _ADD_BACKEND.search(text), _PROJECT.search(text)
        if added and "$" not in added[1]:
            return added[1]
        return project[1] if project else self.root.name

    @property
    def repository(self) -> Path:
        """The model repository that the build makes, with the library beside each model."""
        return self.built("model_repository")

    def built(self, name: str) -> Path:
        path = self.build_dir / name
        if not path.exists():
            raise DevError(f"{path} does not exist; build first, or name another --build-dir")
        return path

    def build(self) -> None:
        """One at a time: `dev serve --watch` may be building as another command starts."""
        self.build_dir.mkdir(parents=True, exist_ok=True)
        with (self.build_dir / "dev-build.lock").open("w") as lock:
            with contextlib.suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                building.build(self.root, self.build_dir)
            except building.BuildError as error:
                raise DevError(str(error)) from error

    def config_path(self, model: str) -> Path:
        return self.root / "model_repository" / model / "config.pbtxt"

    def models(self) -> list[str]:
        """The models that use this project's backend."""
        paths = sorted(self.root.glob("model_repository/*/config.pbtxt"))
        return [path.parent.name for path in paths if self._owns(ConfigFile.read(path))]

    def own_config(self, model: str) -> ConfigFile:
        config = ConfigFile.read(self.config_path(model))
        if not self._owns(config):
            got = f'"{config.message.backend}"' if config.message.backend else "none"
            raise DevError(f'{config.path}: expected backend: "{self.backend}", got {got}')
        return config

    def _owns(self, config: ConfigFile) -> bool:
        # With no backend in the config, Triton takes it from a folder named <model>.<backend>.
        named = config.message.backend or config.path.parent.name.partition(".")[2]
        return bool(named == self.backend)

    def default_model(self) -> str:
        if (self.root / "model_repository" / self.backend).is_dir():
            return self.backend
        models = self.models()
        if len(models) != 1:
            raise DevError(
                f'expected one model with backend "{self.backend}" in {self.root}/model_repository'
                f", found {', '.join(models) or 'none'}; name the model"
            )
        return models[0]
