"""Plans the files that add a model, with a pipeline of its own, to the project's library."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .. import scaffold
from ..cmake.build_tree import Backend
from ..config.declaration import describe
from ..config.file import ConfigFile
from ..errors import DevError
from ..text_files import read_if_there
from .project import Project

Files = dict[Path, bytes]

_LISTS = "CMakeLists.txt"
_COMMENT = re.compile(r"#.*")


def check_room(project: Project, model: scaffold.Project) -> None:
    """Refuse what needs no build to be refused."""
    backend = project.backends()[0]
    taken = [project.model(model.name).path, *_templates(backend, model, f"{model.name}_kernels")]
    for path in taken:
        if os.path.lexists(path):
            raise DevError(f"{os.path.relpath(path)} already exists; give the model another name")
    lists = _COMMENT.sub("", read_if_there(backend.source / _LISTS))
    _pipeline_target(backend, lists)
    if model.cuda and "CUDA" not in lists:
        raise DevError(
            f"device=cuda needs a project that builds CUDA; put set(TRITON_PIPELINE_CUDA ON) in "
            f"{_LISTS}, above include(runtime/runtime.cmake)"
        )


def planned_files(project: Project, model: scaffold.Project) -> Files:
    """What each new or changed file is to hold. The project must be built."""
    backend = project.backends()[0]
    pipelines = [each.name for each in describe(project.built(backend.program))]
    folder = backend.models / model.name
    place = scaffold.Place.added(
        model.name, backend.name, os.path.relpath(folder, backend.source), pipelines
    )
    new = _templates(backend, model, place.kernels)
    files = {path: scaffold.render(name, model, place).encode() for path, name in new.items()}
    files[folder / "1/.gitkeep"] = b""
    files |= [_cmake_lists(backend, model.name, list(new))]
    if len(pipelines) == 1:  # which nothing has had to name so far
        files |= _configs_naming(project, backend, pipelines[0])
    if len(models := project.models()) == 1 and not project.model(backend.name).path.is_dir():
        files |= [_conftest_naming(backend, models[0])]
    return files


def _templates(backend: Backend, model: scaffold.Project, kernels: str) -> dict[Path, str]:
    source, name = backend.source, model.name
    found = {
        source / f"src/{name}.cc": "pipeline.cc",
        source / f"tests/{name}_test.cc": "pipeline_test.cc",
        source / f"tests/test_{re.sub('[.-]', '_', name)}.py": "test_model.py",
        backend.models / name / "config.pbtxt": "config.pbtxt",
    }
    if model.cuda:
        found |= {source / f"src/{kernels}.{end}": f"kernels.{end}" for end in ("cu", "h")}
    return found


def _pipeline_target(backend: Backend, lists: str) -> str:
    call = r"(?i:triton_pipeline_add_backend)\s*\([^)]*?\bPIPELINE\s+([^\s)]+)"
    if found := re.search(call, _COMMENT.sub("", lists)):
        return found[1]
    raise DevError(
        f"{backend.source / _LISTS} has no triton_pipeline_add_backend(NAME PIPELINE TARGET), so "
        "there is no telling where a source belongs; add the model by hand"
    )


def _cmake_lists(backend: Backend, name: str, new: list[Path]) -> tuple[Path, bytes]:
    path = backend.source / _LISTS
    target = _pipeline_target(backend, read_if_there(path))
    code = [each for each in new if each.suffix in {".cc", ".cu"} and each.parent.name == "src"]
    return path, _appended(
        path,
        f"# The model {name}.",
        f"target_sources({target} PRIVATE {' '.join(f'src/{each.name}' for each in code)})",
        f"triton_pipeline_add_test({name}_test PIPELINE {target} SOURCES tests/{name}_test.cc)",
    )


def _configs_naming(
    project: Project, backend: Backend, pipeline: str
) -> Iterator[tuple[Path, bytes]]:
    line = f'parameters {{ key: "pipeline" value {{ string_value: {scaffold.quote(pipeline)} }} }}'
    for config in (each for model in project.models() for each in project.own_configs(model)):
        if project.backend_of(config) == backend and "pipeline" not in config.parameters():
            _check_readable(config)
            comment = "# Which of the library's pipelines this model runs."
            yield config.path, _appended(config.path, comment, line)


def _check_readable(config: ConfigFile) -> None:
    if config.unreadable_form:
        raise DevError(
            f"{config.path} is saved with {config.unreadable_form}, which Triton cannot read; "
            "run `dev config --write` first"
        )


def _conftest_naming(backend: Backend, model: str) -> tuple[Path, bytes]:
    """The `model` fixture finds a model that is not named like the backend only if it is alone."""
    path = backend.source / "tests/conftest.py"
    return path, _appended(
        path,
        "",
        "def pytest_collection(session):",
        "    option = session.config.option",
        f"    option.triton_model = option.triton_model or {scaffold.python_string(model)}",
    )


def _appended(path: Path, *lines: str) -> bytes:
    """The file, a blank line and `lines`, with the line ends that the file has."""
    text = read_if_there(path)
    newline = "\r\n" if "\r\n" in text else "\n"
    before = [text.rstrip("\r\n"), ""] if text else []
    return os.fsencode(newline.join([*before, *lines, ""]))
