"""The generated repository that a command works on."""

import contextlib
import fcntl
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..cmake import building
from ..cmake.build_tree import Backend, BuildTree, backend_names
from ..config.declaration import Declaration, declaration_for, describe
from ..config.file import ConfigFile
from ..config.model_folder import ModelFolder, models_in
from ..errors import DevError, say
from ..tensors import DimNames

_LOCK = "dev-build.lock"


@dataclass(frozen=True)
class Project:
    root: Path
    build_dir: Path

    @classmethod
    def find(cls, start: Path | None = None, build_dir: Path | None = None) -> "Project":
        """The project around `start`, or else the one that holds this package."""
        start = (start or Path.cwd()).absolute()
        for folder in start, *start.parents, Path(__file__).parents[2]:
            has_models = (folder / "model_repository").is_dir()
            if (folder / "CMakeLists.txt").is_file() and (has_models or backend_names(folder)):
                return cls(folder, build_dir.absolute() if build_dir else _usual_build(folder))
        raise DevError(
            f"{start} is not inside a backend project, which has CMakeLists.txt and "
            "model_repository/; change to one"
        )

    def backends(self) -> list[Backend]:
        """As the build recorded them, the first that CMakeLists.txt names first."""
        assumed = Backend.assumed(self.root, self.build_dir)
        recorded = BuildTree(self.build_dir).backends(self.root)
        return sorted(recorded, key=lambda backend: backend.name != assumed.name) or [assumed]

    @property
    def backend(self) -> str:
        return self.backends()[0].name

    @property
    def repositories(self) -> list[Path]:
        """The model repositories that the build makes, with the library beside each model."""
        return list(dict.fromkeys(self.built(backend.repository) for backend in self.backends()))

    def built(self, name: str | Path) -> Path:
        building.check_last_build(self.root, self.build_dir)
        path = self.build_dir / name
        if not path.exists():
            raise DevError(f"{path} does not exist; build first, or name another --build-dir")
        return path

    def build(self, only: Sequence[str] = (), needs_tests: bool = False) -> None:
        """One at a time: `dev serve --watch` may be building as another command starts."""
        building.source_of(BuildTree(self.build_dir), self.root)  # before anything is written
        models = self.build_dir / "model_repository"
        marks = [self.build_dir / name for name in (_LOCK, "CMakeFiles", "CMakeCache.txt")]
        if models.exists() and not any(mark.exists() for mark in marks):
            raise DevError(
                f"no build made {models}, and building there would replace its models; "
                "name another --build-dir, or serve them as they are with --no-build"
            )
        self.build_dir.mkdir(parents=True, exist_ok=True)
        with (self.build_dir / _LOCK).open("w") as lock:
            with contextlib.suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                building.build(self.root, self.build_dir, only)
            except building.BrokenTestError:
                if needs_tests:
                    raise
                say("a C++ test does not build, as shown above; going on with the backend")

    def model(self, name: str) -> ModelFolder:
        folders = [backend.models / name for backend in self.backends()]
        return ModelFolder(next(filter(Path.is_dir, folders), folders[0]))

    def models(self) -> list[str]:
        """The models that use one of this project's backends, in any of their configs."""
        names = sorted({path.name for path in models_in(each.models for each in self.backends())})
        return [name for name in names if any(map(self._owner, self.model(name).configs()))]

    def models_with_config(self, name: str | None) -> list[str]:
        """The models whose configs/NAME.pbtxt, or with no name config.pbtxt, is for our code."""
        return [
            model
            for model in self.models()
            if name in (None, *self.model(model).config_names())
            and self._owner(self.model(model).config(name))
        ]

    def own_configs(self, model: str) -> list[ConfigFile]:
        """Each config under which `model` uses one of this project's backends."""
        return list(filter(self._owner, self.model(model).configs())) or [self.own_config(model)]

    def own_config(self, model: str, config_name: str | None = None) -> ConfigFile:
        """The config that a server with that --model-config-name would use."""
        config = self.model(model).config(config_name)
        self.backend_of(config)
        return config

    def declared_configs(self, models: Sequence[str]) -> Iterator[tuple[ConfigFile, Declaration]]:
        """Every config of `models` that uses the project's code, with what that code declares."""
        described = functools.cache(describe)
        for model in models:
            for config in self.own_configs(model):
                yield config, declaration_for(config, described(self.program_for(config)))

    def dim_names(self, model: str) -> DimNames:
        """None for a model that is not ours, or not built here."""
        with contextlib.suppress(DevError, OSError):
            return next(self.declared_configs([model]))[1].dim_names
        return {}

    def program_for(self, config: ConfigFile) -> Path:
        """The run_pipeline of that config's backend."""
        return self.built(self.backend_of(config).program)

    def backend_of(self, config: ConfigFile) -> Backend:
        if backend := self._owner(config):
            return backend
        if not config.path.exists():
            names = ", ".join(ModelFolder.of(config).config_names())
            advice = f"choose one of {names} with --model-config-name" if names else "add it"
            raise DevError(f"{config.path} does not exist; {advice}")
        expected = " or ".join(f'"{backend.name}"' for backend in self.backends())
        got = f'"{config.message.backend}"' if config.message.backend else "none"
        raise DevError(f"{config.path}: expected backend: {expected}, got {got}")

    def _owner(self, config: ConfigFile) -> Backend | None:
        # With no backend in the config, Triton takes it from a folder named <model>.<backend>.
        named = config.message.backend or ModelFolder.of(config).path.name.partition(".")[2]
        return next((backend for backend in self.backends() if backend.name == named), None)

    def default_model(self) -> str:
        if self.model(self.backend).path.is_dir():
            return self.backend
        models = self.models()
        if len(models) != 1:
            raise DevError(
                f'expected one model with backend "{self.backend}" in {self.backends()[0].models}'
                f", found {', '.join(models) or 'none'}; name the model"
            )
        return models[0]


def _usual_build(root: Path) -> Path:
    """The project's own build/, unless only a larger project that adds it has one."""
    for folder in root, *root.parents:
        with contextlib.suppress(PermissionError):
            tree = BuildTree(folder / "build")
            if tree.made_for and (folder == root or _is_for_more_than(tree, root)):
                return tree.path
    return root / "build"


def _is_for_more_than(tree: BuildTree, root: Path) -> bool:
    return tree.source_for(root) not in {None, root}
