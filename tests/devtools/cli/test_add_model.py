"""`dev add-model`, in one project that gains a model with each test."""

import os
import sys

import pytest

from tests.template.support import (
    check_cpp_format,
    check_python_style,
    quick_builds,
    render,
    run,
)

# Neither runner reads the config, and one names no pipeline.
OWN_TEST = """#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

int main()
{
  return tp::runTest([] {
    tp::RunnerOptions options;
    options.pipeline = "CustomPipeline";
    tp::Runner plain;
    TP_CHECK(plain.run(tp::Runner(options).randomInputs(0)).has("OUTPUT0"));
  });
}
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Its model was renamed, has a second config, and was edited on Windows."""
    root = render(tmp_path_factory.mktemp("adding"))
    model = (root / "model_repository/my_backend").rename(root / "model_repository/first")
    config = (model / "config.pbtxt").read_text().replace('name: "my_backend"', 'name: "first"')
    (model / "configs").mkdir()
    for name in "config.pbtxt", "configs/other.pbtxt":
        (model / name).write_text(config + "# no line end", newline="\r\n")
    named = OWN_TEST.replace("plain;", "plain(options);")
    (root / "tests/pipeline_test.cc").write_text(named)
    return root


def python(root, *words):
    environment = {**os.environ, **quick_builds(root), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return run(sys.executable, "-m", *words, cwd=root, env=environment)


def own_files(root):
    """Folders too."""
    paths = [p for p in root.rglob("*") if not {"build", "__pycache__"} & set(p.parts)]
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def refusal(project, dev, monkeypatch):
    monkeypatch.chdir(project)
    for name, value in quick_builds(project).items():
        monkeypatch.setenv(name, value)

    def refusal(*arguments):
        before = own_files(project)
        said = dev("add-model", *arguments, status=1).output
        assert own_files(project) == before
        return said

    return refusal


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["first"], "model_repository/first already exists"),
        (["pipeline"], "src/pipeline.cc already exists"),
        (["../up"], "try up"),
        (["inputs=X:int"], "the model's name comes first"),
        (["m", "inputs=X:flaot32"], "did you mean float32?"),
        (["m", "isolation=process"], "use inputs, outputs,"),
        (["m", "device=cuda"], "set(TRITON_PIPELINE_CUDA ON)"),
    ],
)
def test_refused_before_any_build(project, refusal, arguments, said):
    assert said in refusal(*arguments)
    assert not (project / "build").exists()


def test_a_test_that_names_no_pipeline_is_not_edited_and_takes_it_all_back(project, refusal):
    path = project / "tests/pipeline_test.cc"
    named = path.read_text()
    path.write_text(OWN_TEST)
    said = refusal("second")
    path.write_text(named)
    assert "does not say which pipeline it runs" in said
    assert "The model was not added" in said


def test_every_model_loads_and_passes(project):
    tensors = "inputs=HITS:float32[N,3], W:fp32[N]?", "outputs=LABELS:int64[N]"
    said = python(project, "devtools", "add-model", "3d-tagger.v2", *tensors, "max_batch_size=4")
    assert "Wrote src/3d-tagger.v2.cc" in said.stdout
    assert "Changed model_repository/first/configs/other.pbtxt" in said.stdout
    # Its class would be named like the first model's.
    said = python(project, "devtools", "add-model", "custom", "serving=stream")
    assert "first" not in said.stdout

    assert "0 tests failed out of 3" in run("ctest", cwd=project / "build").stdout
    assert "6 passed" in python(project, "pytest", "--triton-no-build").stdout
    assert python(project, "devtools", "config", "--no-build").stdout.count("agrees") == 4
    config = (project / "model_repository/first/config.pbtxt").read_bytes()
    assert config.count(b"\n") == config.count(b"\r\n")
    check_cpp_format(project)
    check_python_style(project)
