"""Writes a CMake project that has a typed C++ client, and no pipeline."""

import json
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import DevError
from ..tensors import Signature, Tensor
from .project import Project

Description = Mapping[str, Any]
"""As from `run_pipeline --describe-models`."""
_MODELS = "models.json"
_RUNTIME = Path(__file__).parents[2] / "runtime"
_CMAKE = """\
# A client for the models in models.json, which `dev client` wrote. In your own project:
#
#   add_subdirectory(path/to/this/folder)
#   target_link_libraries(your_program PRIVATE {name}::client)
#
# and then #include <{name}/client.h>. It needs gRPC and protobuf, and nothing of the server's.
cmake_minimum_required(VERSION 3.22)
project({name}_client LANGUAGES CXX)

include(runtime/cmake/TritonPipeline.cmake)
triton_pipeline_add_client({name} MODELS models.json)
"""


def describe_served(signatures: Mapping[str, Signature]) -> Description:
    def entries(tensors: Mapping[str, Tensor]) -> Sequence[Mapping[str, Any]]:
        return [
            {"name": t.name, "data_type": t.config_type, "dims": t.dims, "optional": t.optional}
            for t in tensors.values()
        ]

    models = [
        {
            "name": name,
            "batched": signature.max_batch_size > 0,
            "inputs": entries(signature.inputs),
            "outputs": entries(signature.outputs),
        }
        for name, signature in signatures.items()
    ]
    return {"format": 1, "models": models}


def describe_own(project: Project, names: Sequence[str] = ()) -> Description:
    """With no `names`, every model of the project."""
    found: dict[str, Any] = {}
    for backend in project.backends():
        command = [str(project.built(backend.program)), "--describe-models", str(backend.models)]
        done = subprocess.run(command, capture_output=True, check=False)
        if done.returncode != 0:
            raise DevError(done.stderr.decode(errors="replace").removeprefix("error: ").strip())
        found |= {model["name"]: model for model in json.loads(done.stdout)["models"]}
    if not found or set(names) - set(found):
        raise DevError(
            f"the models that this project's code serves are: {', '.join(found) or 'none'}; for "
            "any other, give the --url of a server that has it"
        )
    return {"format": 1, "models": [found[name] for name in names or found]}


def check_folder(folder: Path) -> None:
    """It may be new, empty, or an earlier client."""
    cmake = folder / "CMakeLists.txt"
    is_client = (folder / _MODELS).exists() and cmake.exists()
    is_client = is_client and b"triton_pipeline_add_client(" in cmake.read_bytes()
    if folder.exists() and any(folder.iterdir()) and not is_client:
        raise DevError(f"{folder} is not empty, and is no client; name a new folder")
    if folder.resolve().is_relative_to(_RUNTIME.resolve()):
        raise DevError(f"{folder} is inside the runtime, which it copies; name another folder")


def write(folder: Path, name: str, description: Description) -> None:
    """An earlier client keeps its CMakeLists.txt."""
    name = re.sub(r"[^\w.-]|^[.-]", "_", name, flags=re.ASCII)
    shutil.rmtree(folder / "runtime", ignore_errors=True)
    shutil.copytree(_RUNTIME, folder / "runtime")
    (folder / _MODELS).write_text(json.dumps(description, indent=2) + "\n")
    if not (cmake := folder / "CMakeLists.txt").exists():
        cmake.write_text(_CMAKE.format(name=name))
