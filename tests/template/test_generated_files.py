"""What is written, without building it."""

import ast
import json
import re
import sys

import pytest
import yaml

from devtools.scaffold.answers import canonical_answers
from tests.template.support import (
    CONFIGS,
    PROJECT_FOLDER,
    ROOT,
    check_cpp_format,
    check_python_style,
    config_of,
    files_of,
    new,
    readme_client,
)

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

AWKWARD = """say "hi" \\n C:\\dir */ ${x} $(y) `z`; it's #1: naïve 粒子 🙂 }} \\"""


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("serving", ["request", "stream", "sequence", "stream_sequence"])
def test_each_kind_of_project(bake, device, serving):
    project = bake(device=device, serving=serving, max_batch_size="8")
    config = config_of(project)
    (group,) = config.instance_group
    assert group.kind == (group.KIND_GPU if device == "cuda" else group.KIND_CPU)
    assert config.max_batch_size == 8
    assert config.model_transaction_policy.decoupled == ("stream" in serving)
    scheduler = "sequence_batching" if "sequence" in serving else "dynamic_batching"
    assert config.WhichOneof("scheduling_choice") == scheduler
    kernels = ["kernels.cu", "kernels.h"] if device == "cuda" else []
    assert sorted(path.name for path in project.glob("src/*")) == [*kernels, "pipeline.cc"]
    assert ("CUDA" in (project / "CMakeLists.txt").read_text()) == (device == "cuda")
    assert len((project / "src/pipeline.cc").read_text().splitlines()) <= 60
    check_cpp_format(project)
    check_python_style(project)


@pytest.mark.parametrize(
    "start", [["max_batch_size=8"], ["--from-config", CONFIGS / "classifier.pbtxt"]]
)
def test_a_batched_project_tells_of_joining(start, tmp_path):
    assert new("--no-input", "-o", tmp_path, *start, "backend_name=m").exit_code == 0
    project = tmp_path / "m"
    assert "join_requests" in (project / "src/pipeline.cc").read_text()
    assert "join_requests" not in config_of(project).parameters
    path = project / "model_repository/m/config.pbtxt"
    path.write_text(
        path.read_text().replace('# parameters { key: "join', 'parameters { key: "join')
    )
    assert config_of(project).parameters["join_requests"].string_value == "true"


def test_an_unbatched_project_does_not(bake):
    project = bake()
    assert "join_requests" not in (project / "src/pipeline.cc").read_text()
    assert "join" not in (project / "model_repository/my_backend/config.pbtxt").read_text()


@pytest.mark.parametrize(("answer", "default"), [("builtin", "OFF"), ("nvidia", "ON")])
def test_backend_utils_is_the_option_s_default(bake, answer, default):
    cmake = (bake(backend_utils=answer) / "CMakeLists.txt").read_text()
    assert re.search(rf'option\(TRITON_BACKEND_UTILS ".*" {default}\)', cmake)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_no_jinja_is_left(bake, device):
    for name, data in files_of(bake(device=device)).items():
        assert "{" not in name
        if not name.startswith(("runtime/", "devtools/")):
            # GitHub's ${{ x }} and Apptainer's {{ X }} are meant to be there.
            left = re.findall(r"cookiecutter\.\w+|\{%|(?<!\$)\{\{ (?![A-Z_]+ \}\})", data.decode())
            assert left == [], name


def test_our_code_and_github_s_expressions_come_out_byte_for_byte(bake):
    project, template = bake(), ROOT / PROJECT_FOLDER
    for folder in ("runtime", "devtools"):
        ours = {k: v for k, v in files_of(template / folder).items() if "__pycache__" not in k}
        assert files_of(project / folder) == ours

    def expressions(root):
        text = b"".join(files_of(root / ".github").values())
        return set(re.findall(rb"\$\{\{.*?\}\}", text))

    assert expressions(project) == expressions(template) != set()


def test_awkward_text_stays_text(bake):
    tensors = canonical_answers({"inputs": f"{json.dumps(AWKWARD)}:fp32[2]"})["inputs"]
    project = bake(description=AWKWARD, inputs=tensors, outputs=tensors)
    pyproject = tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8"))
    assert pyproject["project"]["description"] == AWKWARD
    assert config_of(project).input[0].name == AWKWARD
    for code in (readme_client(project), (project / "tests/test_model.py").read_text()):
        assert AWKWARD in [getattr(node, "value", None) for node in ast.walk(ast.parse(code))]
    for name, data in files_of(project).items():
        if name.endswith((".yml", ".yaml")):
            assert list(yaml.safe_load_all(data)), name
        elif name.endswith(".json"):
            assert json.loads(re.sub(rb"(?m)^\s*//.*", b"", data)), name
    check_cpp_format(project)
    check_python_style(project)


def test_the_model_has_a_version_folder_that_git_keeps(bake):
    assert (bake(backend_name="my-backend") / "model_repository/my-backend/1/.gitkeep").is_file()
