"""Generated projects build, pass their own tests and answer in a real server, unedited."""

import json
import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.scaffold.tensors import format_tensors
from tests.template import strategies
from tests.template.support import (
    CONFIGS,
    EVERY_TYPE,
    check_cpp_format,
    examples,
    new,
    quick_builds,
    render,
    run,
    tool,
)
from tests.template.workbench import NAME, Workbench

ONE_OF_EACH = ", ".join(f"{name}:{name}[-1]" for name in EVERY_TYPE)
ODD_NAMES = r'"say \"é\" \\ */ ??/ ${x};":int8[2], 308:bytes, ' + "x" * 255 + ":uint8[-1,-1]"

SUMS = """
}  // namespace

int shared = 0;

void sums(const Inputs& in, Outputs& out, tp::Context& context)
{
  const auto sequence = context.request().sequence();
  int& total = STATE;
  total = (sequence.start() ? 0 : total) + in.x(0);
  if (sequence.end()) {
    out.y.assign(std::vector<int>{total});
  } else {
    out.y.omit();
  }
}

TRITON_PIPELINE_FUNCTION(sums)
"""


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("workbench"))


@pytest.fixture
def build(workbench, tmp_path_factory):
    def generate_and_build(**answers):
        workbench.load(render(tmp_path_factory.mktemp("project"), backend_name=NAME, **answers))
        assert "Passed" in workbench.ctest()

    return generate_and_build


@pytest.fixture
def imported(workbench, tmp_path):
    def import_and_build(config, *answers):
        arguments = ["--from-config", config, f"backend_name={NAME}", "device=cpu", *answers]
        assert new("--no-input", "-o", tmp_path, *arguments).exit_code == 0
        check_cpp_format(tmp_path / NAME)
        workbench.load(tmp_path / NAME)
        assert "Passed" in workbench.ctest()
        run(sys.executable, "-m", "devtools", "config", "--no-build", cwd=workbench.project)

    return import_and_build


def clang_tidy(project, *flags):
    sources = [project / "src/pipeline.cc", project / "tests/pipeline_test.cc"]
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{project}/runtime/include", *flags]
    run(tool("clang-tidy"), "--quiet", *sources, "--", *flags)


def test_every_type_and_odd_names_echo(build, workbench):
    tensors = f"{ONE_OF_EACH}, {ODD_NAMES}"
    build(
        inputs=f"{tensors}, maybe:fp32?", outputs=f"{tensors}, new:int64[-1,7]", max_batch_size="4"
    )
    assert "2 passed" in workbench.pytest()
    with workbench.serve() as server, Client(server.grpc_url) as client:
        inputs = client.random_inputs(NAME)
        del inputs["maybe"]
        zeros = np.zeros((*inputs["bool"].shape, 7))
        np.testing.assert_equal(dict(client.infer(NAME, inputs)), {**inputs, "new": zeros})
        np.testing.assert_equal(workbench.run_readme_client(server), [[[True, True]]])


def test_stream(build, workbench):
    build(serving="stream")
    assert "2 passed" in workbench.pytest()
    with workbench.serve() as server, Client(server.grpc_url) as client:
        for values in ([4, 5], []):
            responses = client.stream(NAME, {"INPUT0": np.array(values, np.int32)})
            assert [response["OUTPUT0"].tolist() for response in responses] == [values] * 3
        np.testing.assert_equal(workbench.run_readme_client(server), [[1, 1]] * 3)


def test_a_batched_stream_of_sequences_gets_the_same_together_as_alone(build, workbench):
    build(serving="stream_sequence", max_batch_size="2")
    assert "2 passed" in workbench.pytest()


def test_sequence(build, workbench):
    build(serving="sequence", inputs="X:fp32[2]?", outputs="Y:bytes[-1]")
    assert "2 passed" in workbench.pytest()
    with workbench.serve() as server, Client(server.grpc_url) as client:
        inputs = client.random_inputs(NAME)
        calls = [(5, True), (5, False), (6, True), (5, False)]
        steps = [client.infer(NAME, inputs, sequence_id=i, start=s)["Y"][0] for i, s in calls]
        assert steps == [b"0", b"1", b"0", b"2"]
        np.testing.assert_equal(workbench.run_readme_client(server), [[b"0"]])


def test_the_sequence_tests_pass_an_answer_at_the_end_and_fail_shared_state(build, workbench):
    build(serving="sequence", inputs="X:int32[1]", outputs="Y:int32[1]")
    source = workbench.project / "src/pipeline.cc"
    environment = {**os.environ, **quick_builds(workbench.project)}
    declarations = source.read_text().partition("// One for each sequence")[0]
    for state, outcome in ("sequence.state<int>()", "2 passed"), ("shared", "1 failed, 1 passed"):
        source.write_text(declarations + SUMS.replace("STATE", state))
        line = sys.executable, "-m", "pytest", "--disable-plugin-autoload"
        assert outcome in run(*line, cwd=workbench.project, env=environment, check=False).stdout
        assert "Passed" in workbench.ctest()


def test_named_dims(build, workbench):
    build(
        inputs="HITS:fp32[N,3], W:fp32[N], n:int8[n]?, again:int8[2,n]?",
        outputs="LABELS:int64[N], COPY:fp32[N,3], PAIRS:bool[M,N,-1,N], SAME:bool[M], n:half[n]",
        max_batch_size="4",
    )
    (workbench.project / "tests/test_shapes.py").write_text(
        "def test_it(model):\n"
        "    assert model.random_inputs({'W': (1, 9)})['HITS'].shape == (1, 9, 3)"
    )
    assert "3 passed" in workbench.pytest()
    infer = [sys.executable, "-m", "devtools", "infer", "--no-build", "--random"]
    said = run(*infer, "W=[1,2]", "--shape", "again=1,2,6", cwd=workbench.project).stdout
    assert "COPY: FP32 [1,2,3]" in said
    assert "n: FP16 [1,6]" in said
    with workbench.serve() as server, Client(server.grpc_url) as client:
        sent = {"HITS": np.ones((2, 5, 3), np.float32), "W": np.ones((2, 5), np.float32)}
        for more, length in ({}, 0), ({"again": np.ones((2, 2, 7), np.int8)}, 7):
            assert {name: a.shape[1:] for name, a in client.infer(NAME, sent | more).items()} == {
                "LABELS": (5,),
                "COPY": (5, 3),
                "PAIRS": (1, 5, 1, 5),
                "SAME": (1,),
                "n": (length,),
            }
        with pytest.raises(InferenceServerException, match=r"HITS.*W|W.*HITS"):
            client.infer(NAME, sent | {"W": np.ones((2, 4), np.float32)})


def test_an_engine_serves_whatever_its_config_lists(build, workbench):
    build(inputs="any", outputs="any", max_batch_size="4")
    assert "2 passed" in workbench.pytest()
    config = workbench.project / f"model_repository/{NAME}/config.pbtxt"
    other = config.read_text().replace("INT32", "STRING").replace("PUT0", "").replace("-1", "2, 3")
    config.write_text(other)
    said = run(sys.executable, "-m", "devtools", "config", "--write", cwd=workbench.project).stdout
    assert "declares the tensors" in said
    assert config.read_text() == other
    with workbench.serve() as server, Client(server.grpc_url) as client:
        sent = client.random_inputs(NAME)
        np.testing.assert_equal(dict(client.infer(NAME, sent)), {"OUT": sent["IN"]})


@pytest.mark.parametrize(
    "answers",
    [
        {"inputs": "any", "outputs": "Y:fp32[M,2], Z:int8[M,-1]", "serving": "sequence"},
        {"inputs": "X:fp32[N]", "outputs": "any", "serving": "stream", "max_batch_size": "2"},
    ],
    ids=["inputs", "outputs"],
)
def test_one_side_may_be_any(build, answers):
    build(**answers)


@pytest.mark.parametrize(
    ("config", "output", "printed"),
    [("classifier", (1, 1000), 1), ("everything", (1, 4), 1)],
)
def test_imported_config(imported, workbench, config, output, printed):
    imported(CONFIGS / f"{config}.pbtxt")
    with workbench.serve() as server:
        assert [array.shape for array in workbench.run_readme_client(server)] == [output] * printed


@pytest.mark.parametrize("answers", [(), ("inputs=any", "outputs=any")], ids=["declared", "any"])
def test_imported_state_starts_from_its_file(imported, workbench, tmp_path, answers):
    (tmp_path / "old/initial_state").mkdir(parents=True)
    np.float32([4, 5, 6]).tofile(tmp_path / "old/initial_state/seed.bin")
    shown = 'output { name: "AFTER" data_type: TYPE_FP32 dims: 3 }'
    (tmp_path / "old/config.pbtxt").write_text((CONFIGS / "stateful.pbtxt").read_text() + shown)
    imported(tmp_path / "old", *answers)
    assert "2 passed" in workbench.pytest()
    with workbench.serve() as server, Client(server.grpc_url) as client:
        for start in True, False:
            responses = client.stream(NAME, {"HIT": [[1, 2, 3]]}, sequence_id=9, start=start)
            assert [each["AFTER"].tolist() for each in responses] == [[[4, 5, 6]]] * 3
        assert len(workbench.run_readme_client(server)) == 3


def test_an_imported_iterative_sequence_takes_steps(imported, workbench):
    imported(CONFIGS / "iterative.pbtxt")
    assert "2 passed" in workbench.pytest()
    with workbench.serve() as server:
        np.testing.assert_equal(workbench.run_readme_client(server), [[[0]], [[1]], [[2]]])


# Without shrinking, in which every step would be a build.
@settings(examples(3), phases=[Phase.generate])
@given(
    inputs=strategies.tensor_lists(optional=True, dims=(-1, 1, 3, "N"), max_rank=4, max_size=10),
    batched=st.booleans(),
)
def test_property_a_signature_compiles_describes_itself_and_echoes(
    build, workbench, inputs, batched
):
    outputs = [replace(tensor, optional=False) for tensor in inputs]
    # Required ones first, so that each is paired with the input of its own name.
    outputs.sort(key=lambda output: output not in inputs)
    size = "4" if batched else "0"
    build(inputs=format_tensors(inputs), outputs=format_tensors(outputs), max_batch_size=size)

    described = json.loads(run(workbench.build / "run_pipeline", "--describe").stdout)
    (pipeline,) = described["pipelines"]
    assert pipeline["batched"] == batched
    for side, tensors in (("inputs", inputs), ("outputs", outputs)):
        assert [
            (t["name"], t["data_type"], tuple(t["dims"]), t.get("optional", False))
            for t in pipeline[side]
        ] == [(t.name, t.type.config, t.dims, t.optional) for t in tensors]
    with workbench.serve() as server, Client(server.grpc_url) as client:
        sent = client.random_inputs(NAME)
        answer = client.infer(NAME, sent)
    assert set(answer) == set(sent)
    for tensor in inputs:
        if not tensor.optional:
            np.testing.assert_array_equal(answer[tensor.name], sent[tensor.name], strict=True)


def test_clang_tidy_and_the_compiler_s_warnings_pass(tmp_path):
    answers = {"inputs": f"{ONE_OF_EACH}, {ODD_NAMES}", "outputs": f"Y:half[3], {ONE_OF_EACH}"}
    clang_tidy(render(tmp_path, serving="stream_sequence", **answers))


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["debug", "sanitizers"])
def test_preset_catches_an_index_out_of_bounds(tmp_path, preset):
    project = render(tmp_path)
    options = {"cwd": project, "env": {**os.environ, **quick_builds(project)}}
    run("cmake", "--preset", preset, **options)
    assert "warning" not in run("cmake", "--build", "--preset", preset, **options).stdout
    run("ctest", "--preset", preset, **options)
    source = project / "src/pipeline.cc"
    source.write_text(source.read_text().replace("input[i]", "input[i + 1]"))
    run("cmake", "--build", "--preset", preset, **options)
    assert "Failed" in run("ctest", "--preset", preset, check=False, **options).stdout
