"""`dev` and the editor's launch entry, where the library has a second model's pipeline."""

import json
import os
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.devtools.processes import python
from tests.template.support import quick_builds, render, run

PIPELINES = """
#include <triton_pipeline/pipeline.h>

#include <cstdio>

namespace tp = triton_pipeline;

constexpr auto N = tp::Dim<'N'>;

struct Inputs {
  tp::Input<int, N> x{"X"};
  tp::Input<int, N> w{"W"};
};

struct Outputs {
  tp::Output<int, N> y{"Y"};
};

void first(const Inputs& in, Outputs& out) { out.y.assign(in.x); }
void second(const Inputs& in, Outputs& out) { out.y.assign(in.w); }

void sums(const Inputs& in, Outputs& out, tp::Context& context)
{
  int& total = context.request().sequence().state<int>();
  total += in.x(0);
  out.y.assign(std::vector<int>{total});
  context.request().setResponseParameter("last", context.request().sequence().end());
  std::puts("some noise");
}

TRITON_PIPELINE_FUNCTION(sums)
TRITON_PIPELINE_FUNCTION(first)
TRITON_PIPELINE_FUNCTION(second)
"""
CONFIG = 'backend: "my_backend" parameters {{ key: "pipeline" value {{ string_value: "{}" }} }}'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = render(tmp_path_factory.mktemp("two"))
    (root / "src/pipeline.cc").write_text(PIPELINES)
    for model, pipeline in ("my_backend", "first"), ("other", "second"), ("sums", "sums"):
        folder = root / "model_repository" / model
        (folder / "1").mkdir(parents=True, exist_ok=True)
        (folder / "config.pbtxt").write_text(
            CONFIG.format(pipeline) + " sequence_batching {}" * (model == "sums")
        )
    (root / "event").mkdir()
    np.save(root / "event/X.npy", np.int32([1, 2]))
    np.save(root / "event/W.npy", np.int32([3, 4]))
    environment = {**os.environ, **quick_builds(root)}
    run("cmake", "-B", "build", "-DBUILD_TESTING=OFF", cwd=root, env=environment)
    run("cmake", "--build", "build", "-j2", cwd=root, env=environment)
    return root


def dev(root, *words):
    return run(sys.executable, "-m", "devtools", *words, "--no-build", cwd=root).stdout


@pytest.mark.parametrize(("model", "expected"), [("", [1, 2]), ("model_repository/other", [3, 4])])
def test_the_launch_entry_runs_either_model(root, model, expected):
    text = (root / ".vscode/launch.json").read_text()
    typed = {"inputs": "event", "model": model}
    for prompt in json.loads(text)["inputs"]:
        text = text.replace(f"${{input:{prompt['id']}}}", typed[prompt["id"]])
    entry = json.loads(text)["configurations"][0]
    run(root / "build/run_pipeline", *entry["args"], cwd=root)
    assert np.load(root / "outputs/Y.npy").tolist() == expected


def test_a_folder_of_inputs_is_saved_to_the_file_that_is_named(root):
    dev(root, "run", "event", "-m", "other", "-o", "answer.json")
    assert json.loads((root / "answer.json").read_text()) == {"Y": [3, 4]}


def test_a_folder_that_is_named_like_a_file_is_called_a_folder(root):
    assert "Saved answer.h5, a folder of .npy files" in dev(root, "run", "-o", "answer.h5")


def test_random_inputs_follow_a_named_dim(root):
    dev(root, "run", "X=[1,2,3,4,5,6,7]", "--random", "-m", "other", "-o", "seven.npy")
    assert np.load(root / "seven.npy").shape == (7,)


def printed(root, *words):
    done = python("-m", "devtools", *words, "--no-build", "--json", cwd=root)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("command", ["run", "infer"])
def test_sequences_and_response_parameters_as_json(root, command):
    pq.write_table(pa.table({"X": [1, 2, 3, 4], "call": list("abab")}), root / "calls.parquet")
    line = command, "calls.parquet", "W=[0]", "--sequence-column=call", "-m", "sums"
    assert [(e["sequence"], e["outputs"]["Y"], e["parameters"]) for e in printed(root, *line)] == [
        ("a", [1], {"last": False}),
        ("b", [2], {"last": False}),
        ("a", [4], {"last": True}),
        ("b", [6], {"last": True}),
    ]
    assert printed(root, *line, "--event=3") == [{"Y": [6], "_parameters": {"last": True}}]


def test_infer_prints_response_parameters(root):
    assert "last" in str(printed(root, "infer", "X=[1]", "W=[1]", "-m", "sums"))


def test_run_converts_the_files_that_infer_converts(root):
    (root / "doubles").mkdir()
    for name in "XW":
        np.save(root / f"doubles/{name}.npy", np.float64([8, 9]))
    dev(root, "run", "doubles")
    assert np.load(root / "outputs/Y.npy").tolist() == [8, 9]


def test_output_chooses_outputs_in_run_too(root):
    assert printed(root, "run", "event", "--output=Y") == [{"Y": [1, 2]}]
    done = python("-m", "devtools", "run", "event", "--output=results", "--no-build", cwd=root)
    assert "-o says where to save" in done.stderr
    assert not (root / "results").exists()


@pytest.mark.parametrize(
    "program", [[sys.executable, "-m", "devtools", "run"], ["build/run_pipeline"]]
)
def test_outputs_are_not_saved_over_the_inputs(root, program):
    (root / "alias").unlink(missing_ok=True)
    (root / "alias").symlink_to("event")
    for folder in "event", "alias", ".":
        done = run(*program, "event", "-o", folder, cwd=root, check=False)
        assert (done.returncode, "save elsewhere" in done.stdout) == (1, True), done.stdout
    assert sorted(path.name for path in (root / "event").iterdir()) == ["W.npy", "X.npy"]
