"""The Apptainer definition, built for a project that links conda's libraries, and served."""

import tempfile
from pathlib import Path

import pytest

from devtools.server import Server, installation
from tests.deploy import dockerfile
from tests.deploy.images import projects
from tests.deploy.images.engines import BUILD_SECONDS, as_root, process_of, serving
from tests.deploy.support import program, run

pytestmark = pytest.mark.slow

USER = "65534:65534"  # nobody, since Apptainer looks its user up


@pytest.fixture(scope="module")
def apptainer():
    return program("apptainer")


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory() as name:  # pytest's folders are closed to other users
        yield Path(name)


@pytest.fixture(scope="module")
def sif(apptainer, buildah, base, home):
    """Built with no privileges, as on a cluster."""
    project = projects.with_onnx_runtime(home)
    first_file, mark = "    CMakeLists.txt /source/", "any library that has no package.\n"
    changes = {
        first_file: f"    {program('micromamba')} /usr/local/bin/micromamba\n{first_file}",
        mark: f"{mark}    {projects.CONDA_LINES.partition('RUN ')[2]}",
    }
    projects.edit(project / "deploy/apptainer.def", changes)
    archive = f"docker-archive:{home / 'base.tar'}"
    buildah("push", base, archive)
    run("chown", "-R", USER, home)

    def as_user(*arguments, **options):
        command = [*dockerfile.as_user(USER), apptainer, *arguments]
        return run(*command, cwd=project, env={"HOME": str(home)}, **options)

    as_user("build", "--sandbox", home / "base", archive)
    if (tried := as_user("exec", home / "base", "true", check=False)).returncode:
        pytest.skip(f"Apptainer cannot run a container here: {tried.stdout.strip()}")
    start = ["--build-arg=BOOTSTRAP=localimage", f"--build-arg=BASE_IMAGE={home / 'base'}"]
    as_user("build", *start, home / "my_backend.sif", "deploy/apptainer.def", timeout=BUILD_SECONDS)
    return home / "my_backend.sif"


def test_a_worker_has_condas_libraries_with_nothing_preloaded(apptainer, sif, tmp_path):
    with serving([*as_root(apptainer, "run"), sif], tmp_path) as server:
        assert projects.answer_of(server, 7) == 7
        worker = process_of(server, "triton_my_backend_worker")
        assert projects.folders_of_conda_libraries(worker) == {
            "libonnxruntime": "/opt/backend/lib",
            "libstdc++": "/opt/backend/lib",
        }
        assert server.stop() == 0


@pytest.mark.parametrize(
    ("options", "outcome"), [([], "could not write"), (["--writable-tmpfs"], "wrote its link")]
)
def test_the_entry_point_needs_a_writable_image(apptainer, sif, tmp_path, options, outcome):
    with serving([*as_root(apptainer, "run"), *options, sif], tmp_path) as server:
        assert f"the entry point {outcome}" in server.log()


@pytest.mark.parametrize("has_gpu", [False, True])
def test_dev_serves_from_it_and_beside_a_gpu_uses_the_entry_point(
    apptainer, sif, tmp_path, monkeypatch, has_gpu
):
    copy = ["cp", "-r", "/opt/backend/model_repository", tmp_path / "models"]
    run(*as_root(apptainer, "exec"), f"--bind={tmp_path}", sif, *copy)
    monkeypatch.setattr(installation, "_GPU_DRIVER", sif if has_gpu else tmp_path / "absent")
    with Server(tmp_path / "models", sif) as server:
        assert projects.answer_of(server, 7) == 7
        assert ("the entry point wrote its link" in server.log()) == has_gpu
