"""`dev` and the editor's launch entry, where the library has a second model's pipeline."""

import json
import os
import sys

import numpy as np
import pytest

from tests.template.support import compiler_cache, render, run

PIPELINES = """
#include <triton_pipeline/pipeline.h>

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

TRITON_PIPELINE_FUNCTION(first)
TRITON_PIPELINE_FUNCTION(second)
"""
CONFIG = 'backend: "my_backend" parameters {{ key: "pipeline" value {{ string_value: "{}" }} }}'


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = render(tmp_path_factory.mktemp("two"))
    (root / "src/pipeline.cc").write_text(PIPELINES)
    for model, pipeline in ("my_backend", "first"), ("other", "second"):
        folder = root / "model_repository" / model
        (folder / "1").mkdir(parents=True, exist_ok=True)
        (folder / "config.pbtxt").write_text(CONFIG.format(pipeline))
    (root / "event").mkdir()
    np.save(root / "event/X.npy", np.int32([1, 2]))
    np.save(root / "event/W.npy", np.int32([3, 4]))
    environment = {**os.environ, **compiler_cache(root)}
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
    assert "Saved answer.csv, a folder of .npy files" in dev(root, "run", "-o", "answer.csv")


def test_random_inputs_follow_a_named_dim(root):
    dev(root, "run", "X=[1,2,3,4,5,6,7]", "--random", "-m", "other", "-o", "seven.npy")
    assert np.load(root / "seven.npy").shape == (7,)


def test_a_request_parameter_that_is_plainly_one_gets_no_note(root):
    said = dev(root, "infer", "event", "-p", "pipeline=mine")
    assert "Y: INT32 [2]" in said
    assert "--model-param" not in said
