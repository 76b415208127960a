"""Two simulated GPUs, for any program that links the shared CUDA runtime."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.runtime import building
from tests.runtime.cuda.preloading import Preloaded

HERE = Path(__file__).parent
PINNED_POOL_BYTES, GPU_POOL_BYTES = 4 << 20, 1 << 20
_LAUNCH = re.compile(r"([\w:]+)\s*<<<.*?>>>", re.DOTALL)


class SimulatedGpus(Preloaded):
    """Give `env` to the program, and if it is a server, `args` too."""

    args = (
        "--allow-gpu-metrics=false",
        f"--pinned-memory-pool-byte-size={PINNED_POOL_BYTES}",
        *(f"--cuda-memory-pool-byte-size={gpu}:{GPU_POOL_BYTES}" for gpu in (0, 1)),
    )

    def __init__(self, folder, kernels, also):
        super().__init__(folder, "cuda_double", *also)
        self.env["NVTX_INJECTION64_PATH"] = str(building.built("cuda_double"))
        self.env["CUDA_DOUBLE_TWINS"] = ":".join(str(_twin(Path(source))) for source in kernels)


@contextlib.contextmanager
def simulated_gpus(kernels=(), also=()):
    """Fails where CUDA was misused. `kernels` are .cu files, `also` more targets to preload."""
    with tempfile.TemporaryDirectory() as folder:
        gpus = SimulatedGpus(folder, kernels, also)
        yield gpus
        violations = gpus.events("violation")
        assert not violations, "\n".join(map(" ".join, violations))


@functools.cache
def toolkit(variable):
    """A folder of the CUDA toolkit, as CMake found it."""
    building.configure()
    (found,) = building.BUILD.glob("CMakeFiles/*/CMakeCUDACompiler.cmake")
    return Path(re.search(rf'set\({variable} "([^";]*)', found.read_text())[1])


@functools.cache
def _twin(source):
    """The kernels of a .cu file, compiled for the host."""
    text = _LAUNCH.sub(r"cuda_double::twinOf<\1>()", source.read_text())
    folder = building.BUILD / "twins" / hashlib.sha256(text.encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    includes = [
        source.parent,
        building.RUNTIME / "include",
        toolkit("CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES"),
    ]
    compiler = [*filter(None, [shutil.which("ccache")]), os.environ.get("CXX", "c++")]
    flags = ["-std=c++17", "-fPIC", "-w", "-include", HERE / "twin.h"]
    with building.locked():
        (folder / "twin.cc").write_text(text)
        for command in (
            [*flags, *(f"-I{each}" for each in includes), "-c", "twin.cc"],
            ["-shared", "-Wl,-z,lazy", "twin.o", "-o", "new.so"],
        ):
            subprocess.run([*compiler, *command], cwd=folder, check=True)
        return (folder / "new.so").replace(folder / "twin.so")
