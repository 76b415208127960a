"""The Dockerfile, built by buildah from a stand-in for NVIDIA's image, and the image served."""

import re
import shutil

import pytest

from devtools.server import ServerError
from tests.deploy.images import projects
from tests.deploy.images.engines import process_of, serving
from tests.deploy.support import generate, program, replaced, run
from tests.runtime.hosts.process import processes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def plain(buildah, base, tmp_path_factory):
    project = generate(tmp_path_factory.mktemp("plain"))
    image = buildah.build(project, base)
    shutil.rmtree(project)
    return image


@pytest.fixture(scope="module")
def inside(buildah, plain):
    return buildah.prefix(plain)


def test_it_serves_as_uid_1000_through_the_entry_point(buildah, plain, inside, tmp_path):
    with serving([*inside, *buildah.command(plain)], tmp_path) as server:
        assert projects.answer_of(server, 7) == 7
        assert "the entry point wrote its link" in server.log()
        for name in "tritonserver", "triton_my_backend_worker":
            assert processes.status(process_of(server, name), "Uid") == "1000"


def test_the_health_check_follows_the_server(buildah, plain, inside, tmp_path):
    _, *options, url = buildah.config(plain)["Healthcheck"]["Test"]
    with serving([*inside, *buildah.command(plain)], tmp_path) as server:
        check = [*inside, *options, replaced(url, {"localhost:8000": server.http_url})]
        run(*check)
    assert run(*check, check=False).returncode != 0


def test_it_has_what_a_crash_report_needs_and_nothing_of_the_build(inside):
    wanted = "for name in addr2line c++ cmake; do command -v $name; done; ls -d /source || true"
    found = run(*inside, "sh", "-c", wanted).stdout
    assert re.findall(r"^/\S+", found, re.MULTILINE) == ["/usr/bin/addr2line"]


def test_condas_libraries_serve_in_the_server_once_preloaded(buildah, base, tmp_path_factory):
    # The test has no registry, so the machine's own program stands for that image.
    name = re.search(r"--from=(\S+)", projects.CONDA_LINES)[1]
    buildah.assemble(name, [(program("micromamba"), "/bin/micromamba")], "--workingdir=/")
    folder = tmp_path_factory.mktemp("conda")
    project = projects.with_onnx_runtime(folder, isolation="none")
    projects.edit(project / "Dockerfile", {"COPY . .\n": f"{projects.CONDA_LINES}COPY . .\n"})
    projects.append(project / "Dockerfile", projects.PRELOAD_LINE)
    image = buildah.build(project, base)
    inside, command = buildah.prefix(image), buildah.command(image)

    with serving([*inside, *command], folder) as server:
        assert projects.answer_of(server, 7) == 7
        assert projects.folders_of_conda_libraries(process_of(server, "tritonserver")) == {
            "libonnxruntime": "/opt/backend/lib",
            "libstdc++": "/opt/backend/lib",
        }
    with pytest.raises(ServerError, match=r"(GLIBCXX|CXXABI)_[\d.]+' not found"):
        serving([*inside, "env", "--unset=LD_PRELOAD", *command], folder).start()
