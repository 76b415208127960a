"""What a CMake build tree says of itself: whose it is, and where it puts each backend's files."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..text_files import read_if_there

_CACHE = "CMakeCache.txt"
_RECORDS = "triton_pipeline"
_ENTRY = re.compile(r"^([^#/\n][^=\n]*):(\w+)=(.*)$", re.MULTILINE)
_ADD_BACKEND = re.compile(r'^\s*triton_pipeline_add_backend\s*\(\s*"?([^\s")]+)', re.I | re.M)
_PROJECT = re.compile(r'^\s*project\s*\(\s*"?([^\s")]+)', re.I | re.M)
# A tree that is made anew keeps these beside the user's settings.
_IDENTITY = {"CMAKE_GENERATOR", "CMAKE_HOME_DIRECTORY", "CMAKE_CACHEFILE_DIR"}


@dataclass(frozen=True)
class Backend:
    """One call of `triton_pipeline_add_backend`."""

    name: str
    source: Path
    """The folder whose CMakeLists.txt makes the call."""
    models: Path
    repository: Path
    """The build's copy of `models`, with the library beside each model."""
    library: Path
    program: Path
    targets: tuple[str, ...] = ()
    config: str = ""
    worker: Path | None = None
    """The program that holds the pipeline, where the library is only its proxy."""

    @property
    def binaries(self) -> list[Path]:
        """What the build puts beside each model."""
        return [self.library, self.worker] if self.worker else [self.library]

    @classmethod
    def assumed(cls, source: Path, build_dir: Path) -> Backend:
        """For a tree that has no record, such as one that is not yet configured."""
        names = [*backend_names(source), *_project_names(source)]
        name = next((name for name in names if "$" not in name), source.name)
        models, library = "model_repository", build_dir / f"libtriton_{name}.so"
        program = build_dir / "run_pipeline"
        return cls(name, source, source / models, build_dir / models, library, program)


class BuildTree:
    """A build folder as it is now. It may be empty or absent."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._entries = _ENTRY.findall(read_if_there(self.path / _CACHE))
        self.cache: dict[str, str] = {name: value for name, _, value in self._entries}
        self.made_in = Path(self.cache.get("CMAKE_CACHEFILE_DIR", self.path))
        home = self.cache.get("CMAKE_HOME_DIRECTORY")
        self.made_for = Path(home) if home else None

    @property
    def is_configured(self) -> bool:
        # A failed configure leaves a cache behind, but no build file.
        files = ("Makefile", "build.ninja")
        return bool(self.cache) and any((self.path / name).is_file() for name in files)

    @property
    def config(self) -> str:
        """The build type. Left to itself, a generator that has several would take Debug."""
        chosen = self.cache.get("CMAKE_BUILD_TYPE", "")
        if "Multi-Config" not in self.cache.get("CMAKE_GENERATOR", ""):
            return chosen
        offered = self.cache.get("CMAKE_CONFIGURATION_TYPES", "Release").split(";")
        wanted = [self.cache.get("CMAKE_DEFAULT_BUILD_TYPE", ""), chosen, "Release"]
        return next((name for name in wanted if name in offered), offered[0])

    def settings(self) -> list[tuple[str, str, str]]:
        """The name, type and value of each that would hold for another tree too."""
        return [
            (name, kind, value)
            for name, kind, value in self._entries
            if kind not in {"INTERNAL", "STATIC"} and not Path(value).is_relative_to(self.made_in)
        ]

    def backends(self, project: Path) -> list[Backend]:
        """Those that `project` adds, in this tree's build type, or else in one that was built."""
        ours = [backend for backend in self._records() if _is_inside(backend.source, project)]
        chosen = [backend for backend in ours if backend.config == self.config]
        built = [backend for backend in ours if backend.program.exists()]
        if built and not any(backend in built for backend in chosen):
            return [backend for backend in built if backend.config == built[0].config]
        return chosen

    def source_for(self, project: Path) -> Path | None:
        """The top of the sources to build here for `project`; None if the tree is another's."""
        if self.made_for is None:
            return project
        moved = not same_folder(self.made_in, self.path)
        # Sources that were copied or moved along with the tree lie as they did, seen from it.
        along = Path(os.path.normpath(self.path / os.path.relpath(self.made_for, self.made_in)))
        tops = [along, self.made_for] if moved else [self.made_for]
        tops = [top for top in tops if (top / "CMakeLists.txt").is_file()]
        # A failed configure leaves no records, but the cache still has each project()'s folder.
        sources = [str(backend.source) for backend in self._records()] + [
            value
            for name, kind, value in self._entries
            if kind == "STATIC" and name.endswith("_SOURCE_DIR")
        ]
        for top in tops:
            added = [self._rebased(source, top) for source in sources]
            if same_folder(top, project) or any(same_folder(Path(a), project) for a in added):
                return top
        names = _project_names(project)
        left_behind = not tops and self.cache.get("CMAKE_PROJECT_NAME") in names
        return project if left_behind or (moved and _is_inside(self.path, project)) else None

    def was_made_elsewhere(self, source: Path) -> bool:
        """If so, building it would compile the sources that it was made for, not `source`."""
        return self.made_for is not None and not (
            same_folder(self.made_for, source) and same_folder(self.made_in, self.path)
        )

    def renew(self, source: Path) -> None:
        """Remove what CMake made, and keep its settings, such as the build type, for `source`."""
        for backend in [*self._records(), Backend.assumed(source, self.made_in)]:
            for made in backend.repository, *backend.binaries, backend.program:
                if made.is_relative_to(self.made_in):
                    _remove(self.path / made.relative_to(self.made_in))
        for folder, subfolders, _ in os.walk(self.path):
            if "CMakeFiles" in subfolders:
                for name in "CMakeFiles", "Makefile", "build.ninja", ".ninja_deps", ".ninja_log":
                    _remove(Path(folder, name))
            # A tree inside this one, such as a preset's, is renewed when it is used.
            nested = {name for name in subfolders if Path(folder, name, _CACHE).exists()}
            for name in nested:
                if name.endswith("-subbuild"):  # FetchContent's, which no user names
                    _remove(Path(folder, name))
            subfolders[:] = set(subfolders) - nested
        for record in self.path.glob(f"{_RECORDS}/*.txt"):
            _write(record, self._rebased(read_if_there(record), source))
        entries = [
            (name, kind, self._rebased(value, source))
            for name, kind, value in self._entries
            if kind not in {"INTERNAL", "STATIC"} or name in _IDENTITY
        ]
        lines = [
            f"{name}:{kind}={value}\n"
            for name, kind, value in entries
            # On another machine, or in a container, the compiler may lie elsewhere.
            if kind != "FILEPATH" or Path(value).exists() or shutil.which(value)
        ]
        _write(self.path / _CACHE, "".join(lines))

    def _rebased(self, text: str, source: Path) -> str:
        """`text`, with the paths of the tree and its sources as they are now."""
        now = {str(self.made_for): str(source), str(self.made_in): str(self.path)}
        old = "|".join(map(re.escape, sorted(now, key=len, reverse=True)))
        return re.sub(rf"(?:{old})(?![\w.+-])", lambda match: now[match[0]], text)

    def _records(self) -> list[Backend]:
        backends = []
        for path in sorted(self.path.glob(f"{_RECORDS}/*.txt")):
            found = dict(re.findall(r"^(\w+)=(.*)$", read_if_there(path), re.MULTILINE))
            paths = ("source", "models", "repository", "library", "program")
            if found.get("format") == "1" and {"name", "targets", "config", *paths} <= set(found):
                source, models, repository, library, program = (Path(found[key]) for key in paths)
                backends.append(
                    Backend(
                        *(found["name"], source, models, repository, library, program),
                        targets=tuple(found["targets"].split()),
                        config=found["config"],
                        worker=Path(found["worker"]) if found.get("worker") else None,
                    )
                )
        return backends


def backend_names(source: Path) -> list[str]:
    """As CMakeLists.txt spells them, so a name may hold a variable."""
    return _ADD_BACKEND.findall(read_if_there(source / "CMakeLists.txt"))


def same_folder(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def _project_names(source: Path) -> list[str]:
    return _PROJECT.findall(read_if_there(source / "CMakeLists.txt"))


def _is_inside(path: Path, folder: Path) -> bool:
    return any(same_folder(each, folder) for each in [path, *path.parents])


def _write(path: Path, text: str) -> None:
    path.unlink()  # a copy made with hard links shares the file with its original
    path.write_bytes(os.fsencode(text))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
