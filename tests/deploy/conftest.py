import multiprocessing
import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from devtools.server import Server, wheels
from tests.deploy import dockerfile
from tests.deploy.support import generate, run

# Between them, these take every branch in the deployment files.
ANSWERS = {
    "plain": {},
    "awkward": {
        "backend_name": "3D.Track_Finder-" + "x" * 47,
        "description": 'Finds "tracks" in C:\\hits for $0',
        "device": "cuda",
        "serving": "stream_sequence",
        "backend_utils": "nvidia",
        "triton_release": "24.10",
    },
}


@pytest.fixture(scope="session")
def projects(tmp_path_factory):
    return {
        kind: generate(tmp_path_factory.mktemp(kind), **answers)
        for kind, answers in ANSWERS.items()
    }


@pytest.fixture(params=ANSWERS)
def project(request, projects):
    return projects[request.param]


@pytest.fixture(scope="session")
def in_kserve_process():
    if find_spec("kserve") is None:
        pytest.skip("the kserve package does not support this version of Python")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result(timeout=120)


@dataclass(frozen=True)
class Image:
    stage: dockerfile.Stage
    tritonserver: Path

    @property
    def prefix(self):
        return self.stage.path(dockerfile.PREFIX)

    def serve(self, command=None):
        """Runs a container's command as the image's user, but on free loopback ports."""
        words = list(map(self.stage.moved, command or self.stage.command))
        start = words.index("tritonserver")
        repository, *options = words[start + 1 :]
        return Server(
            repository.removeprefix("--model-repository="),
            self.tritonserver,
            args=[option for option in options if "-port=" not in option],
            env={"LD_LIBRARY_PATH": ""},
            wrapper=[*dockerfile.as_user(self.stage.user), *words[:start]],
        )


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """What the Dockerfile makes of a project that links a third-party library."""
    context = generate(tmp_path_factory.mktemp("context"))
    _finish_project(context)
    with tempfile.TemporaryDirectory() as name:  # pytest's folders are closed to other users
        folder = Path(name)
        folder.chmod(0o755)
        stage = dockerfile.build(context, folder, prepare=_install_library)
        shutil.rmtree(context)
        yield Image(stage, _server_for_everyone(folder / "triton"))


@pytest.fixture(scope="session")
def server(image):
    with image.serve() as running:
        yield running


def _finish_project(project):
    shutil.copy(Path(__file__).parent / "project/pipeline.cc", project / "src")
    with (project / "CMakeLists.txt").open("a") as file:
        file.write("find_library(CALIBRATION calibration REQUIRED)\n")
        file.write("target_link_libraries(pipeline PUBLIC ${CALIBRATION})\n")
    for model, pipeline in {"my_backend": "Transpose", "echo": "Echo"}.items():
        folder = project / "model_repository" / model
        (folder / "1").mkdir(parents=True, exist_ok=True)
        (folder / "config.pbtxt").write_text(
            'backend: "my_backend"\n'
            "instance_group { count: 4 kind: KIND_CPU }\n"
            f'parameters {{ key: "pipeline" value {{ string_value: "{pipeline}" }} }}\n'
        )
    private = project / "model_repository/my_backend/1/geometry.txt"
    private.write_text("checked out under umask 077\n")
    private.chmod(0o600)


def _install_library(stage):
    library = stage.path(dockerfile.PREFIX) / "lib/libcalibration.so"
    library.parent.mkdir(parents=True)
    options = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-x", "c++"]
    source = 'extern "C" float calibrated(float value) { return value; }'
    run("c++", *options, "-o", library, "-", input=source)


def _server_for_everyone(folder):
    """The cached server is under a home folder, which uid 1000 may not be able to enter."""
    executable = wheels.install()
    wheel = executable.parents[3]
    same_disk = wheel.stat().st_dev == folder.parent.stat().st_dev
    shutil.copytree(
        wheel, folder, symlinks=True, copy_function=os.link if same_disk else shutil.copy
    )
    folder.chmod(0o755)
    return folder / executable.relative_to(wheel)
