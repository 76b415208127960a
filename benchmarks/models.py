"""Builds the echoes, and writes them into the one model repository that holds all contenders."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from devtools.cmake.building import BuildError, build
from examples.generate import generate

_HERE = Path(__file__).parent
PEERS = _HERE / "peers"
_TENSORS = """\
input [{ name: "INPUT0" data_type: TYPE_INT32 dims: [-1] }]
output [{ name: "OUTPUT0" data_type: TYPE_INT32 dims: [-1] }]
"""
_ENSEMBLE = """\
platform: "ensemble"
ensemble_scheduling {{ step {{
  model_name: "{callee}" model_version: -1
  input_map {{ key: "INPUT0" value: "INPUT0" }} output_map {{ key: "OUTPUT0" value: "OUTPUT0" }}
}} }}
"""
MAX_BATCH_SIZE = 16
FRAGILE = "restart_worker"
FAN_OUT, SLOW, SLOW_INSTANCES = "fan_out", "slow_echo", 4
GPU_JOBS = {f"gpu{instances}": instances for instances in range(1, 5)}


def echo_peers() -> tuple[str, ...]:
    """The usual style needs an installed copy of NVIDIA's utilities."""
    usual = ("usual",) if os.environ.get("TRITON_UTILS_PREFIX") else ()
    return ("ours", "floor", *usual, "python")


def model_name(job: str, peer: str) -> str:
    return f"{job}_{peer}"


def serve_only(models: Iterable[str]) -> list[str]:
    """Arguments for the server."""
    return ["--model-control-mode=explicit", *(f"--load-model={model}" for model in models)]


def build_project(overlay: Path, work: Path, *options: str) -> Path:
    """Generate, and build to run in the server's process. Returns the build folder."""
    shutil.rmtree(work / overlay.name, ignore_errors=True)
    project = generate(overlay, work)
    return _build(project, project / "build", "-DTRITON_PIPELINE_ISOLATION=none", *options)


def build_isolated(project: Path, *options: str) -> list[Path]:
    """The same project with `isolation=process`. Returns its library and its worker."""
    isolation = "-DTRITON_PIPELINE_ISOLATION=process", "-DBUILD_TESTING=OFF"
    built = _build(project, project / "build/isolated", *isolation, *options)
    return [built / f"libtriton_{project.name}.so", built / f"triton_{project.name}_worker"]


def add_echo_models(repository: Path, work: Path) -> None:
    """The jobs `echo` and `batched`, for each peer."""
    ours = build_project(_HERE / "echo", work) / "libtriton_echo.so"
    _build(PEERS, work / "peers")
    for peer in echo_peers():
        backend, code = {
            "ours": ("echo", ours),
            "python": ("python", PEERS / "echo.py"),
        }.get(peer, (peer, work / "peers" / f"libtriton_{peer}.so"))
        for job, batched in ("echo", False), ("batched", True):
            config = _echo_config(backend)
            if batched:
                config += f"max_batch_size: {MAX_BATCH_SIZE}\ndynamic_batching {{}}\n"
            if peer == "ours":
                config += parameters({"pipeline": "BatchedEcho" if batched else "Echo"})
            if peer == "ours" and batched:
                add_model(repository / model_name(job, "unjoined"), config, code)
                config += parameters({"join_requests": "true"})
            add_model(repository / model_name(job, peer), config, code)


def add_isolation_models(repository: Path, work: Path) -> None:
    """The jobs `isolation`, `queued` and `relay`, and FRAGILE. This follows `add_echo_models`."""
    worker, config = build_isolated(work / "echo"), _echo_config("echo")
    echo = config + parameters({"pipeline": "Echo"})
    add_model(repository / model_name("isolation", "worker"), echo, *worker)
    add_model(repository / FRAGILE, config + parameters({"pipeline": "FragileEcho"}), *worker)
    relay = config + parameters({"pipeline": "Infer", "callee": model_name("echo", "ours")})
    add_model(repository / model_name("relay", "worker"), relay, *worker)
    in_python = _echo_config("python")
    add_model(repository / model_name("relay", "python"), in_python, PEERS / "relay.py")
    queued = (repository / model_name("batched", "unjoined") / "config.pbtxt").read_text()
    add_model(repository / model_name("queued", "worker"), queued, *worker)
    for original, copy in (
        (model_name("echo", "ours"), model_name("isolation", "ours")),
        (model_name("echo", "python"), model_name("isolation", "python")),
        (model_name("batched", "unjoined"), model_name("queued", "ours")),
        (model_name("batched", "python"), model_name("queued", "python")),
    ):
        shutil.rmtree(repository / copy, ignore_errors=True)
        shutil.copytree(repository / original, repository / copy)


def add_recording_models(repository: Path, work: Path) -> None:
    """The job `recording`, in workers. This follows `add_isolation_models`."""
    shutil.rmtree(work / "recorded", ignore_errors=True)
    for peer, more in ("ours", {}), ("recording", {"record_requests": str(work / "recorded")}):
        folder = repository / model_name("recording", peer)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(repository / model_name("isolation", "worker"), folder)
        with (folder / "config.pbtxt").open("a") as config:
            config.write(parameters(more))


def add_call_models(repository: Path, work: Path) -> None:
    """The job `calls`, FAN_OUT and SLOW. This follows `add_echo_models`, and uses its project."""
    library, echo = work / "echo/build/libtriton_echo.so", model_name("echo", "ours")
    for model, pipeline, callee, instances in (
        (model_name("calls", "infer"), "Infer", echo, 1),
        (model_name("calls", "infer4"), "Infer", echo, 4),
        (model_name("calls", "stream"), "Stream", echo, 1),
        (FAN_OUT, "FanOut", SLOW, 1),
    ):
        config = _echo_config("echo", instances)
        config += parameters({"pipeline": pipeline, "callee": callee})
        add_model(repository / model, config, library)
    slow = _echo_config("echo", SLOW_INSTANCES) + parameters({"pipeline": "SlowEcho"})
    add_model(repository / SLOW, slow, library)
    ensemble = _TENSORS + _ENSEMBLE.format(callee=echo)
    add_model(repository / model_name("calls", "ensemble"), ensemble)


def add_gpu_models(repository: Path, work: Path) -> None:
    """GPU_JOBS, on the first GPU."""
    ours = build_project(_HERE / "cuda_echo", work) / "libtriton_cuda_echo.so"
    floor = _build(PEERS, work / "cuda_peers", "-DWITH_CUDA=ON") / "libtriton_cuda_floor.so"
    for job, instances in GPU_JOBS.items():
        for peer, backend, code in ("ours", "cuda_echo", ours), ("floor", "cuda_floor", floor):
            config = _echo_config(backend, instances, "KIND_GPU gpus: [0]")
            add_model(repository / model_name(job, peer), config, code)


def _build(source: Path, folder: Path, *options: str) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    configure = ["cmake", "-S", str(source), "-B", str(folder), *options]
    if subprocess.run(configure, check=False, stdout=subprocess.DEVNULL).returncode != 0:
        raise BuildError(f"CMake could not configure {source}; fix the first error above")
    build(source, folder)
    return folder


def _echo_config(backend: str, instances: int = 1, kind: str = "KIND_CPU") -> str:
    group = f"instance_group [{{ kind: {kind} count: {instances} }}]"
    return f'backend: "{backend}"\n{_TENSORS}{group}\n'


def parameters(values: Mapping[str, str]) -> str:
    return "".join(
        f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}\n'
        for key, value in values.items()
    )


def add_model(folder: Path, config: str, *files: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "1").mkdir(parents=True)
    (folder / "config.pbtxt").write_text(config)
    for code in files:
        shutil.copy(code, folder / "1" / ("model.py" if code.suffix == ".py" else code.name))
