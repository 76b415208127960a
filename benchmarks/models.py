"""Builds every contender, and writes the one model repository that holds them all."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from devtools.cmake.building import build
from examples.generate import EXAMPLES, generate

_HERE = Path(__file__).parent
_PEERS = _HERE / "peers"
_ECHO_CONFIG = """\
backend: "{backend}"
max_batch_size: {max_batch_size}
input [{{ name: "INPUT0" data_type: TYPE_INT32 dims: [-1] }}]
output [{{ name: "OUTPUT0" data_type: TYPE_INT32 dims: [-1] }}]
instance_group [{{ kind: KIND_CPU count: 1 }}]
"""
MAX_BATCH_SIZE = 16
FRAGILE = "restart_worker"


def echo_peers() -> tuple[str, ...]:
    """The usual style needs an installed copy of NVIDIA's utilities."""
    usual = ("usual",) if os.environ.get("TRITON_UTILS_PREFIX") else ()
    return ("ours", "floor", *usual, "python")


def model_name(job: str, peer: str) -> str:
    return f"{job}_{peer}"


def serve_only(models: Iterable[str]) -> list[str]:
    """Arguments for the server."""
    return ["--model-control-mode=explicit", *(f"--load-model={model}" for model in models)]


def build_project(overlay: Path, work: Path) -> Path:
    """Generate and build as a user does, with the defaults. Returns the build folder."""
    shutil.rmtree(work / overlay.name, ignore_errors=True)
    project = generate(overlay, work)
    build(project)
    return project / "build"


def add_echo_models(repository: Path, work: Path) -> None:
    """The jobs `echo` and `batched`, for each peer."""
    ours = build_project(_HERE / "echo", work) / "libtriton_echo.so"
    shutil.rmtree(work / "peers", ignore_errors=True)
    build(_PEERS, work / "peers")
    for peer in echo_peers():
        backend, code = {
            "ours": ("echo", ours),
            "python": ("python", _PEERS / "echo.py"),
        }.get(peer, (peer, work / "peers" / f"libtriton_{peer}.so"))
        for job, batched in ("echo", False), ("batched", True):
            config = _ECHO_CONFIG.format(backend=backend, max_batch_size=MAX_BATCH_SIZE * batched)
            if batched:
                config += "dynamic_batching {}\n"
            if peer == "ours":
                config += _parameters({"pipeline": "BatchedEcho" if batched else "Echo"})
            if peer == "ours" and batched:
                unjoined = config + _parameters({"join_requests": "false"})
                _add_model(repository / model_name(job, "unjoined"), unjoined, code)
                config += _parameters({"join_requests": "true"})
            _add_model(repository / model_name(job, peer), config, code)


def add_isolation_models(repository: Path, work: Path) -> None:
    """The job `isolation`, and FRAGILE. This follows `add_echo_models`, and uses its project."""
    project = work / "echo"
    isolated = project / "build" / "isolated"
    configure = ["cmake", "-S", str(project), "-B", str(isolated)]
    options = ["-DTRITON_PIPELINE_ISOLATION=process", "-DBUILD_TESTING=OFF"]
    subprocess.run([*configure, *options], check=True, stdout=subprocess.DEVNULL)
    build(project, isolated)
    worker = isolated / "libtriton_echo.so", isolated / "triton_echo_worker"
    config = _ECHO_CONFIG.format(backend="echo", max_batch_size=0)
    echo = config + _parameters({"pipeline": "Echo"})
    _add_model(repository / model_name("isolation", "worker"), echo, *worker)
    _add_model(repository / FRAGILE, config + _parameters({"pipeline": "FragileEcho"}), *worker)
    for peer in "ours", "python":
        folder = repository / model_name("isolation", peer)
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(repository / model_name("echo", peer), folder)


def add_jet_models(repository: Path, library: Path) -> None:
    """The job `jets`: the example's `library` and the Python backend, on the example's config."""
    lines = (EXAMPLES / "jets/model_repository/jets/config.pbtxt").read_text().splitlines()
    config = "".join(f"{line}\n" for line in lines if not line.startswith("name:"))
    _add_model(repository / model_name("jets", "ours"), config, library)
    config = config.replace('backend: "jets"', 'backend: "python"')
    _add_model(repository / model_name("jets", "python"), config, _PEERS / "jets.py")


def _parameters(values: Mapping[str, str]) -> str:
    return "".join(
        f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}\n'
        for key, value in values.items()
    )


def _add_model(folder: Path, config: str, *files: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "1").mkdir(parents=True)
    (folder / "config.pbtxt").write_text(config)
    for code in files:
        shutil.copy(code, folder / "1" / ("model.py" if code.suffix == ".py" else code.name))
