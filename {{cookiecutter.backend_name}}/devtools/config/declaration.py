"""The tensors that the C++ source declares, as `run_pipeline --describe` reports them."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import DevError
from ..tensors import DimNames, Tensor
from .file import ConfigFile

_FORMAT = 1


@dataclass(frozen=True)
class Declaration:
    name: str
    batched: bool
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    any_inputs: bool = False
    """If so, the config declares them, and `inputs` is empty."""
    any_outputs: bool = False
    dim_names: DimNames = field(default_factory=dict)

    def declared_sides(self) -> dict[str, Sequence[Tensor]]:
        """The tensors that C++ is the source of truth for, by the config's field."""
        sides = ("input", self.inputs, self.any_inputs), ("output", self.outputs, self.any_outputs)
        return {kind: tensors for kind, tensors, is_any in sides if not is_any}


def describe(program: Path) -> list[Declaration]:
    command = [str(program), "--describe"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        raise DevError(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
    # A linked library may print a banner as it loads.
    start = done.stdout.find('{"format"')
    described = json.JSONDecoder().raw_decode(done.stdout, start)[0] if start >= 0 else {}
    if described.get("format") != _FORMAT:
        raise DevError(f"`{' '.join(command)}` is not format {_FORMAT}; rebuild, or `cruft update`")
    return [
        Declaration(
            each["name"],
            each["batched"],
            _tensors(each, "inputs"),
            _tensors(each, "outputs"),
            each["any_inputs"],
            each["any_outputs"],
            {entry["name"]: entry.get("dim_names", ()) for entry in each["inputs"]},
        )
        for each in described["pipelines"]
    ]


def declaration_for(config: ConfigFile, declarations: Sequence[Declaration]) -> Declaration:
    wanted = config.parameters().get("pipeline")
    found = [declaration for declaration in declarations if wanted in {None, declaration.name}]
    if len(found) != 1:
        names = ", ".join(declaration.name for declaration in declarations)
        got = "has none" if wanted is None else f'has "{wanted}"'
        raise DevError(f'{config.path}: the parameter "pipeline" must be one of {names}; it {got}')
    return found[0]


def _tensors(pipeline: dict[str, Any], side: str) -> list[Tensor]:
    return [
        Tensor(
            entry["name"],
            entry["data_type"],
            tuple(entry["dims"]),
            entry["optional"],
            entry["batched"],
        )
        for entry in pipeline[side]
    ]
