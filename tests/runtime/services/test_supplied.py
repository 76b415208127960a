"""Implicit state and control inputs are declared as plain tensors, and clients never send them."""

import itertools
import json

import numpy as np
import pytest

from tests.runtime.serving import OLDEST, Model, refused, serve, wait_for
from tests.runtime.standalone import run_pipeline

IDS = itertools.count(1)
CONTROLS = """control_input [
  { name: "START" control { kind: CONTROL_SEQUENCE_START fp32_false_true: [-0.5, 2.5] } },
  { name: "END" control { kind: CONTROL_SEQUENCE_END bool_false_true: [false, true] } },
  { name: "READY" control { kind: CONTROL_SEQUENCE_READY int32_false_true: [0, 7] } },
  { name: "ID" control { kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64 } }]"""
FROM_FILE = 'initial_state { name: "first" data_type: TYPE_INT32 dims: [2] data_file: "seen" }'


def remembering(batcher="", initial="", seen="A_SEEN", kind="INT32", **more):
    config = f"""max_batch_size: 4
    output {{ name: "NEXT_TEXT" data_type: TYPE_STRING dims: [1] }}
    sequence_batching {{ max_sequence_idle_microseconds: 60000000 {batcher} {CONTROLS} state [
      {{ input_name: "{seen}" output_name: "SEEN_NEXT" data_type: TYPE_{kind} dims: [-1]
        {initial} }},
      {{ input_name: "B_TEXT" output_name: "NEXT_TEXT" data_type: TYPE_STRING dims: [1] }}] }}"""
    return Model("steps", "remember", config, **more)


MODELS = {
    "direct": remembering(),
    "oldest": remembering("oldest { max_candidate_sequences: 4 }"),
    "from_file": remembering(initial=FROM_FILE, files={"initial_state/seen": "\5\0\0\0\6\0\0\0"}),
}


@pytest.fixture(scope="module")
def served(mover):
    with serve(MODELS, mover=mover) as served:
        yield served


def step(served, model, sequence, x, start=False, end=False):
    options = {"sequence_id": sequence, "start": start, "end": end}
    return served.grpc.infer(model, {"X": np.array([[x]], np.int32)}, **options)


def test_clients_see_only_their_own_tensors(served):
    config = served.grpc.config("direct")
    assert [each.name for each in config.input] == ["X"]
    assert {each.name for each in config.output} == {"Y", "NEXT_TEXT", "CONTROLS"}


@pytest.mark.parametrize("model", ["direct", "oldest"])
def test_implicit_state_is_carried_for_each_sequence(served, model):
    one, other = next(IDS), next(IDS)
    first = step(served, model, one, 1, start=True)
    step(served, model, other, 8, start=True)
    step(served, model, one, 2)
    last = step(served, model, one, 3, end=True)
    assert (first["Y"].tolist(), last["Y"].tolist()) == ([[0]], [[0, 1, 2]])
    assert last["NEXT_TEXT"].tolist() == [[b"123"]]
    assert step(served, model, other, 9, end=True)["Y"].tolist() == [[0, 8]]
    assert first["CONTROLS"].tolist() == [[2.5, 0, 7, one]]
    assert last["CONTROLS"].tolist() == [[-0.5, 1, 7, one]]


def test_the_oldest_server_has_it_too():
    with serve(MODELS, OLDEST) as served:
        test_implicit_state_is_carried_for_each_sequence(served, "direct")


def test_a_new_start_has_the_initial_state(served):
    sequence = next(IDS)
    for end in (False, True):
        assert step(served, "from_file", sequence, 1, True, end)["Y"].tolist() == [[5, 6]]


def test_a_step_that_fails_or_omits_keeps_the_state(served):
    sequence = next(IDS)
    step(served, "direct", sequence, 1, start=True)
    with refused("not that one"):
        step(served, "direct", sequence, -1)
    with refused('"SEEN_NEXT" is the sequence.s state, but the pipeline did not write it'):
        step(served, "direct", sequence, -2)
    step(served, "direct", sequence, 0)
    last = step(served, "direct", sequence, 2, end=True)
    assert (last["Y"].tolist(), last["NEXT_TEXT"].tolist()) == ([[0, 1]], [[b"102"]])


def test_the_direct_batchers_empty_slots_count_in_the_statistics(served):
    served.load("slots", remembering())
    one, other = next(IDS), next(IDS)
    step(served, "slots", one, 1, start=True)
    step(served, "slots", other, 1, start=True)

    def sizes():
        batches = served.statistics("slots").batch_stats
        return {each.batch_size: each.compute_infer.count for each in batches}

    wait_for(lambda: sum(sizes().values()) == 2, "both executions")
    assert sizes() == {1: 1, 2: 1}
    assert served.statistics("slots").inference_stats.success.count == 2
    for sequence in (one, other):
        step(served, "slots", sequence, 1, end=True)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (remembering(seen="OTHER"), 'state has the input "OTHER", but the pipeline declares only'),
        (remembering(kind="FP32"), '"A_SEEN": the pipeline declares INT32 .* says FP32'),
    ],
    ids=["name", "type"],
)
def test_a_state_that_the_pipeline_does_not_declare_fails_the_load(served, model, message):
    with refused(message):
        served.load("wrong", model)


def test_run_pipeline_supplies_them_too(tmp_path):
    MODELS["from_file"].write(tmp_path / "model")
    np.save(tmp_path / "X.npy", np.array([[3]], np.int32))
    done = run_pipeline(
        "steps", tmp_path, "-o", tmp_path / "out", "--model-dir", tmp_path / "model"
    )
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "out/Y.npy").tolist() == [[5, 6]]
    assert np.load(tmp_path / "out/CONTROLS.npy").tolist() == [[2.5, 1, 7, 1]]
    assert not (tmp_path / "out/SEEN_NEXT.npy").exists()


def test_a_dump_holds_what_the_client_sent(served, tmp_path):
    served.load("dumping", remembering(parameters={"dump_failed_requests": tmp_path / "dumps"}))
    with refused("not that one"):
        step(served, "dumping", next(IDS), -1, True, True)
    (manifest,) = tmp_path.glob("dumps/*/*.json")
    assert list(json.loads(manifest.read_text())["inputs"]) == ["X"]
    assert "not that one" in run_pipeline("steps", manifest.parent, "-o", tmp_path / "out").stderr
