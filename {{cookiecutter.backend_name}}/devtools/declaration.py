"""The tensors that the C++ source declares, as `run_pipeline --describe` reports them."""

import functools
import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .build_tree import Backend
from .config_file import ConfigFile
from .errors import DevError
from .project import Project

_FORMAT = 1


@dataclass(frozen=True)
class DeclaredTensor:
    name: str
    data_type: str
    dims: tuple[int, ...]
    """Without the batch dim; empty for a scalar."""
    optional: bool = False


@dataclass(frozen=True)
class Declaration:
    name: str
    batched: bool
    inputs: Sequence[DeclaredTensor]
    outputs: Sequence[DeclaredTensor]


def describe(project: Project, backend: Backend | None = None) -> list[Declaration]:
    command = [str(project.built((backend or project.backends()[0]).program)), "--describe"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise DevError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    # A linked library may print a banner as it loads.
    start = done.stdout.find('{"format"')
    described = json.JSONDecoder().raw_decode(done.stdout, start)[0] if start >= 0 else {}
    if described.get("format") != _FORMAT:
        raise DevError(f"`{' '.join(command)}` is not format {_FORMAT}; rebuild, or `cruft update`")
    return [
        Declaration(p["name"], p["batched"], _tensors(p["inputs"]), _tensors(p["outputs"]))
        for p in described["pipelines"]
    ]


def declared_configs(
    project: Project, models: Sequence[str]
) -> Iterator[tuple[ConfigFile, Declaration]]:
    """Every config of `models` that uses the project's code, with what that code declares."""
    described = functools.cache(functools.partial(describe, project))
    for model in models:
        for config in project.own_configs(model):
            yield config, declaration_for(config, described(project.backend_of(config)))


def declaration_for(config: ConfigFile, declarations: Sequence[Declaration]) -> Declaration:
    wanted = config.parameters().get("pipeline")
    found = [declaration for declaration in declarations if wanted in {None, declaration.name}]
    if len(found) != 1:
        names = ", ".join(declaration.name for declaration in declarations)
        got = "has none" if wanted is None else f'has "{wanted}"'
        raise DevError(f'{config.path}: the parameter "pipeline" must be one of {names}; it {got}')
    return found[0]


def _tensors(entries: Sequence[dict[str, Any]]) -> list[DeclaredTensor]:
    return [
        DeclaredTensor(e["name"], e["data_type"], tuple(e["dims"]), e.get("optional", False))
        for e in entries
    ]
