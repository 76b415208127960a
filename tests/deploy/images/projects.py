"""A project that links conda's ONNX Runtime, and the manual's lines for its image."""

import re

from devtools.client import Client
from tests.deploy.support import documented, generate, replaced
from tests.runtime.hosts.process import processes

CONDA_LINES = documented("deployment.md", "Conda's libraries")
PRELOAD_LINE = documented("deployment.md", "Conda's libraries with `isolation=none`")
LINKING = """
find_path(ONNX_HEADERS onnxruntime_cxx_api.h REQUIRED
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNX_LIBRARY onnxruntime REQUIRED)
target_include_directories(pipeline PRIVATE ${ONNX_HEADERS})
target_link_libraries(pipeline PUBLIC ${ONNX_LIBRARY})
"""
USING = """
#include <onnxruntime_cxx_api.h>
const auto providers = Ort::GetAvailableProviders();
"""


def edit(path, changes):
    path.write_text(replaced(path.read_text(), changes))


def append(path, text):
    path.write_text(path.read_text() + text)


def with_onnx_runtime(folder, **answers):
    project = generate(folder, **answers)
    backend = "\n# Makes the backend's library"
    edit(project / "CMakeLists.txt", {backend: LINKING + backend})
    append(project / "src/pipeline.cc", USING)
    return project


def answer_of(server, value):
    with Client(server.grpc_url) as client:
        return client.infer("my_backend", {"INPUT0": [value]})["OUTPUT0"].item()


def folders_of_conda_libraries(pid):
    """Where that process has them from, inside its container."""
    found = re.findall(
        r"(/\w+/[\w-]+/[\w-]+)/(libonnxruntime|libstdc\+\+)\.so", processes.mappings(pid)
    )
    return {name: folder for folder, name in found}
