"""Small Python models, so that the tools are tested on a real server without a C++ build."""

TYPES = [
    "BOOL",
    "UINT8",
    "UINT16",
    "UINT32",
    "UINT64",
    "INT8",
    "INT16",
    "INT32",
    "INT64",
    "FP16",
    "FP32",
    "FP64",
    "STRING",
]

ECHO = """
import triton_python_backend_utils as pb

class TritonPythonModel:
    def execute(self, requests):
        return [
            pb.InferenceResponse([pb.Tensor("OUT_" + t.name(), t.as_numpy()) for t in r.inputs()])
            for r in requests
        ]
"""

COUNT = """
import numpy as np
import triton_python_backend_utils as pb

class TritonPythonModel:
    def execute(self, requests):
        for request in requests:
            sender = request.get_response_sender()
            count = int(request.inputs()[0].as_numpy()[0])
            for i in range(abs(count)):
                sender.send(pb.InferenceResponse([pb.Tensor("I", np.array([i], np.int32))]))
            if count < 0:
                sender.send(pb.InferenceResponse([], pb.TritonError("negative count")))
            sender.send(flags=pb.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
"""

TOTAL = """
import numpy as np
import triton_python_backend_utils as pb

class TritonPythonModel:
    def initialize(self, args):
        self.totals = {}

    def execute(self, requests):
        (request,) = requests
        key = request.correlation_id()
        if request.flags() & pb.TRITONSERVER_REQUEST_FLAG_SEQUENCE_START:
            self.totals[key] = 0
        self.totals[key] += int(request.inputs()[0].as_numpy().sum())
        total = pb.Tensor("TOTAL", np.array([self.totals[key]], np.int32))
        seen = pb.Tensor("SEEN", np.array([request.parameters()], object))
        return [pb.InferenceResponse([total, seen])]
"""


def tensor(kind, name, datatype, dims, extra=""):
    return f'{kind} {{ name: "{name}" data_type: TYPE_{datatype} dims: {dims} {extra} }}\n'


def echo_config(name, datatype, dims, extra=""):
    return tensor("input", name, datatype, dims, extra) + tensor(
        "output", f"OUT_{name}", datatype, dims
    )


def add_model(repository, name, config, source=ECHO):
    (repository / name / "1").mkdir(parents=True)
    (repository / name / "1/model.py").write_text(source)
    (repository / name / "config.pbtxt").write_text(f'backend: "python"\n{config}')
    return repository


def add_examples(repository):
    add_model(repository, "hits", echo_config("HITS", "FP32", [-1, 3]))
    every_type = "".join(echo_config(name, name, [-1], "optional: true") for name in TYPES)
    add_model(repository, "types", "max_batch_size: 4\n" + every_type)
    count = tensor("input", "N", "INT32", [1]) + tensor("output", "I", "INT32", [1])
    add_model(repository, "count", count + "model_transaction_policy { decoupled: true }", COUNT)
    total = (
        tensor("input", "X", "INT32", [-1])
        + tensor("output", "TOTAL", "INT32", [1])
        + tensor("output", "SEEN", "STRING", [1])
        + "sequence_batching { max_sequence_idle_microseconds: 60000000 }"
    )
    add_model(repository, "total", total, TOTAL)
    return repository


MIRROR = """
cmake_minimum_required(VERSION 3.22)
project(hits NONE)
add_custom_target(mirror ALL
  COMMAND ${CMAKE_COMMAND} -P ${CMAKE_SOURCE_DIR}/step.cmake
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_SOURCE_DIR}/model_repository model_repository)
"""


def add_project(root):
    """A project whose build runs step.cmake and copies its models; "hits" is its own."""
    (root / "model_repository").mkdir(parents=True, exist_ok=True)
    (root / "CMakeLists.txt").write_text(MIRROR)
    (root / "step.cmake").write_text("")
    return root
