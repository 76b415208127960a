"""The answers reach the deployment files, as text, and nothing else in them is rendered."""

import json
import re

import pytest
import yaml

from tests.deploy import dockerfile
from tests.deploy.images.projects import CONDA_LINES, PRELOAD_LINE
from tests.deploy.support import generate
from tests.template.support import ROOT

TEMPLATE = ROOT / "{{cookiecutter.backend_name}}"
HOSTILE = (
    '%post "quoted" it\'s C:\\new\\ ${HOME} $(id) `id` */ ; # a: b <&> na\u00efve \U0001f680 \\'
)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("hostile"), description=HOSTILE)


def test_actions_expressions_come_out_byte_for_byte(project):
    def expressions(top):
        workflows = sorted(top.glob(".github/workflows/*.yml"))
        return [line for path in workflows for line in re.findall(r".*\${.*", path.read_text())]

    assert "      PRESET: ${{ matrix.preset }}" in expressions(project)
    assert expressions(project) == expressions(TEMPLATE)


def test_apptainer_arguments_survive_and_have_defaults(project):
    stages = (project / "deploy/apptainer.def").read_text().split("\nBootstrap: ")[1:]
    assert len(stages) == 2
    for stage in stages:
        used = set(re.findall(r"{{ (\w+) }}", stage))
        assert "BASE_IMAGE" in used
        assert used == set(re.findall(r"^    ([A-Z_]+)=\S", stage, re.MULTILINE))


def test_apptainer_builds_with_the_dockerfiles_commands(project):
    steps = dockerfile.instructions(project / "Dockerfile")
    build = next(rest for keyword, rest in steps if keyword == "RUN" and "cmake" in rest)
    definition = (project / "deploy/apptainer.def").read_text()
    commands = [part.strip() for part in build.split("&&")]
    assert "\n    ".join(commands).replace("${CMAKE_ARGS}", "{{ CMAKE_ARGS }}") in definition
    for source in re.findall(r"^    (\S+) /source/", definition, re.MULTILINE):
        assert (project / source).exists()


def test_a_project_is_told_the_lines_for_conda_that_the_image_tests_build(project):
    readme = (project / "deploy/README.md").read_text()
    assert CONDA_LINES in readme
    assert PRELOAD_LINE in readme


def test_apptainer_is_writable_wherever_it_is_given_a_gpu(projects):
    for name in "README.md", "apptainer.def":
        text = (projects["awkward"] / "deploy" / name).read_text()
        assert text.count("--nv") == text.count("apptainer run --nv --writable-tmpfs") == 1


def test_the_description_stays_text_in_the_image_label(hostile):
    labels = dict(dockerfile.instructions(hostile / "Dockerfile"))["LABEL"]
    # Docker ends the value at a bare quote, and expands a bare dollar.
    value = re.search(r'description="((?:\\["$\\]|[^"$\\])*)"$', labels)[1]
    assert re.sub(r"\\(.)", r"\1", value) == HOSTILE


def test_the_description_stays_text_in_kubernetes(hostile):
    _, service = yaml.safe_load_all((hostile / "deploy/kserve.yaml").read_text())
    assert service["metadata"]["annotations"]["kubernetes.io/description"] == HOSTILE


def test_the_description_opens_no_apptainer_section(projects, hostile):
    plain, awkward = (
        (top / "deploy/apptainer.def").read_text() for top in (projects["plain"], hostile)
    )
    sections = re.compile(r"^\s*%\w+", re.MULTILINE)
    assert sections.findall(awkward) == sections.findall(plain)
    assert HOSTILE in awkward.partition("\n%help\n")[2]


def test_every_image_is_the_chosen_release(projects):
    for name in "Dockerfile", ".devcontainer/Dockerfile", "deploy/apptainer.def":
        text = (projects["awkward"] / name).read_text()
        assert set(re.findall(r"tritonserver:(\S+)", text)) == {"24.10-py3"}


def test_only_cuda_projects_ask_for_a_gpu(projects):
    files = [
        ".devcontainer/devcontainer.json",
        ".github/workflows/build.yml",
        "Dockerfile",
        "deploy/README.md",
        "deploy/apptainer.def",
        "deploy/kserve.yaml",
        "deploy/supersonic.yaml",
    ]
    for kind, expected in ("plain", []), ("awkward", files):
        asking = [f for f in files if re.search("gpu|--nv", (projects[kind] / f).read_text())]
        assert asking == expected


def test_the_dev_container_has_the_user_that_it_names(project):
    settings = json.loads((project / ".devcontainer/devcontainer.json").read_text())
    steps = dict(dockerfile.instructions(project / ".devcontainer/Dockerfile"))
    assert settings["remoteUser"] == steps["USER"] != "root"
    assert f"{steps['USER']} ALL=" in steps["RUN"]
    context = project / ".devcontainer" / settings["build"]["context"]
    assert (context / steps["COPY"].split()[0]).is_file()
