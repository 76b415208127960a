"""Together equals alone for a model that is only served, on C++ pipelines with no queue delay."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from devtools.client import PROTOCOLS, Client
from devtools.client.comparison import Tolerance, differences
from devtools.fixtures import Model
from devtools.project import Project
from devtools.server import Server
from tests.template.support import quick_builds, render

PIPELINE = """
#include <triton_pipeline/pipeline.h>

#include <cmath>

namespace tp = triton_pipeline;

struct Inputs {
  tp::Input<float, tp::Batch, 3> x{"X"};
};

struct Outputs {
  tp::Output<float, tp::Batch, 3> y{"Y"};
};

class Faulty : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const auto fault = context().parameter<std::string>("fault", "");
    const auto x = in.x.view();
    float total = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      total += x[i];
      if (x[i] < 0) {
        throw tp::InvalidArgument("negative");
      }
    }
    const auto y = out.y.allocate();
    for (std::size_t i = 0; i < y.size(); ++i) {
      y[i] = fault == "normalises" ? x[i] / total
             : fault == "row_0"    ? x[i % 3]
             : fault == "counts"   ? ++calls_
             : fault == "one_state" ? (request().sequence().start() ? last_ = x[0] : last_)
                                   : std::sqrt(x[i] - 0.5F);  // NaN, half of the time
    }
    if (context().parameter<bool>("streams", false)) {
      send(out);
      out.y.allocate();
      send(out);
    }
  }

 private:
  float calls_ = 0;
  float last_ = 0;
};

TRITON_PIPELINE(Faulty)
"""
DYNAMIC = "dynamic_batching {}"
JOINED = DYNAMIC + ' parameters { key: "join_requests" value { string_value: "true" } }'
STREAM = """model_transaction_policy { decoupled: true }
parameters { key: "streams" value { string_value: "true" } }"""
SEQUENCE = """sequence_batching {
  max_sequence_idle_microseconds: 60000000 oldest { max_candidate_sequences: 64 } }"""
MODELS = {
    "sound": ("", JOINED),
    "stream": ("", f"{DYNAMIC} {STREAM}"),
    "sequence": ("", SEQUENCE),
    "stream_sequence": ("", f"{SEQUENCE} {STREAM}"),
    "normalises": ("normalises", JOINED),
    "row_0": ("row_0", JOINED),
    "counts": ("counts", DYNAMIC),
    "one_state": ("one_state", SEQUENCE),
    "unbatched": ("", ""),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    answers = {"inputs": "X:fp32[3]", "outputs": "Y:fp32[3]", "max_batch_size": "8"}
    root = render(tmp_path_factory.mktemp("batched"), **answers)
    (root / "src/pipeline.cc").write_text(PIPELINE)
    for name, (fault, scheduling) in MODELS.items():
        (root / "model_repository" / name).mkdir()
        (root / "model_repository" / name / "config.pbtxt").write_text(
            f'backend: "my_backend"\nmax_batch_size: 8\n{scheduling}\n'
            f'parameters {{ key: "fault" value {{ string_value: "{fault}" }} }}\n'
            "instance_group { kind: KIND_CPU }\n"
        )
    with pytest.MonkeyPatch.context() as patch:
        for name, value in quick_builds(root).items():
            patch.setenv(name, value)
        Project.find(root).build()
    return root


@pytest.fixture(scope="module")
def server(project):
    with Server(project / "build/model_repository", args=["--exit-timeout-secs=1"]) as server:
        yield server


def model(server, name, protocol="grpc"):
    return Model(Client(getattr(server, f"{protocol}_url"), protocol), name)


@pytest.mark.parametrize(
    ("name", "protocol"),
    [("sound", "http"), *((name, "grpc") for name, _ in list(MODELS.items())[:4])],
)
def test_a_sound_pipeline_passes_and_really_was_batched(server, name, protocol):
    def spared_executions():
        (counts,) = Client(server.grpc_url).triton.get_inference_statistics(name).model_stats
        return counts.inference_count - counts.execution_count

    before = spared_executions()
    model(server, name, protocol).assert_together_equals_alone()
    assert spared_executions() - before >= 12


@pytest.mark.parametrize("name", ["normalises", "row_0"])
def test_rows_that_mix_are_found(server, name):
    with pytest.raises(pytest.fail.Exception, match='output "Y"'):
        model(server, name).assert_together_equals_alone()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_two_requests_of_the_users_own_are_enough(server, protocol):
    requests = [{"X": [1, 2, 3]}, {"X": [4, 5, 6]}]
    with pytest.raises(pytest.fail.Exception, match='output "Y"'):
        model(server, "row_0", protocol).assert_together_equals_alone(requests)


def test_a_request_that_fails_alone_may_fail_together(server):
    requests = [{"X": [-1, 0, 0]}, *({"X": [n, 0, 0]} for n in range(7))]
    model(server, "sound").assert_together_equals_alone(requests)


def test_state_that_sequences_share_is_found(server):
    with pytest.raises(pytest.fail.Exception, match='output "Y"'):
        model(server, "one_state").assert_together_equals_alone()


@pytest.mark.parametrize(
    ("name", "requests", "said"),
    [
        ("counts", None, "events differ"),
        ("row_0", [{"X": [1, 2, 3]}] * 2, "requests that differ"),
        ("row_0", [{"X": [-1, 0, 0]}, {"X": [-2, 0, 0]}], "(?s)negative.*Nothing was compared"),
        ("row_0", [{"X": np.full((8, 3), n, "f4")} for n in (1, 2)], "Nothing was batched"),
    ],
)
def test_a_check_that_shows_nothing_does_not_pass(server, name, requests, said):
    with pytest.raises(pytest.fail.Exception, match=said):
        model(server, name).assert_together_equals_alone(requests)


def test_a_model_that_triton_never_batches_is_skipped_with_the_reason(server):
    with pytest.raises(pytest.skip.Exception, match="no dynamic_batching"):
        model(server, "unbatched").assert_together_equals_alone()


def one(values, dtype="f4"):
    return [{"Y": np.array(values, dtype)}]


@pytest.mark.parametrize(
    ("got", "expected", "said"),
    [
        (one([np.nan, np.inf, 1.000001]), one([np.nan, np.inf, 1]), None),
        (one([1.0078125], bfloat16), one([1], bfloat16), None),
        (["refused"], ["refused"], None),
        (one([1, 1.001]), one([1, 1]), "1 of 2 values differ; at [1], got 1.001, expected 1.0"),
        (one([np.nan]), one([0]), "got nan, expected 0.0"),
        (one([2**62 + 1], "i8"), one([2**62], "i8"), f"got {2**62 + 1}"),
        (one([b"a\0"], object), one([b"a"], object), "1 of 1 values differ"),
        (one([7]), one([7, 7]), "got FP32 [1], expected FP32 [2]"),
        (one([7], "f8"), one([7]), "got FP64 [1], expected FP32 [1]"),
        ([{}], one([]), 'output "Y": got nothing, expected FP32 [0]'),
        (["refused"], one([7]), 'got the error "refused", expected 1 response(s)'),
        (["refused"], ["too large"], 'expected the error "too large"'),
        ([], one([7]) * 2, "got nothing, expected 2 response(s)"),
    ],
)
def test_what_counts_as_a_difference(got, expected, said):
    found = differences(got, expected, Tolerance())
    assert [said in line for line in found] == [True] if said else found == []
