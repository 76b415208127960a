"""`dev compare` fails every wrong port and passes every right one, whatever the reference."""

import json
import re
import shlex
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from devtools.client import Client
from devtools.fixtures import Model
from devtools.server import Server
from tests.devtools.models import add_model, tensor

SOURCE = """
import time
import numpy as np
import triton_python_backend_utils as pb

class TritonPythonModel:
    def initialize(self, args):
        self.totals, self.calls = {{}}, 0

    def execute(self, requests):
        return [self.answer(request) for request in requests]

    def answer(self, request):
        x, key = request.inputs()[0].as_numpy(), request.correlation_id()
        start, end = request.flags() & 1, request.flags() & 2
        self.calls += 1
        if x.min() < 0:
            return pb.InferenceResponse([], pb.TritonError("negative"))
        {work}
        return pb.InferenceResponse([pb.Tensor("Y", y), pb.Tensor("Z", x)])
"""
TENSORS = tensor("input", "X", "FP64", [-1]) + "".join(
    tensor("output", name, "FP64", [-1]) for name in "YZ"
)
SEQUENCES = "sequence_batching {{ max_sequence_idle_microseconds: 60000000 {} }}".format
MANY_SLOTS = "max_batch_size: 1 " + SEQUENCES("oldest { max_candidate_sequences: 16 }")
SUMS = "y = self.totals[{0}] = x + (0 if start else self.totals[{0}])".format
MODELS = {
    "echo": ("", "y = x"),
    "tiny": ("", "y = x * 1e-9"),
    "tiny_negated": ("", "y = x * -1e-9"),
    "slow_at_7": ("", "y = x; time.sleep(1.5 * (x[0] == 7))"),
    "remembers": (
        "",
        "y = x + (x[0] == 3 and self.totals.get('last') == 2); self.totals['last'] = x[0]",
    ),
    "batched": ("max_batch_size: 4", "y = x"),
    "no_batch_dim": ("max_batch_size: 4", "y = x[0]"),
    "sums": (MANY_SLOTS, SUMS("key") + " + 1000 * bool(end)"),
    "one_slot": ("max_batch_size: 1 " + SEQUENCES(""), SUMS("key") + " + 1000 * bool(end)"),
    "stateless": (MANY_SLOTS, "y = x + 1000 * bool(end)"),
    "one_state": (MANY_SLOTS, SUMS(0) + " + 1000 * bool(end)"),
}


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    repository = tmp_path_factory.mktemp("ports")
    for name, (config, work) in MODELS.items():
        add_model(repository, name, f"{TENSORS} {config}", SOURCE.format(work=work))
    with Server(repository) as server:
        yield server.grpc_url
        server.stop(timeout=0)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(dev, url):
    def run(line, status=0):
        """`@NAME` is that model of the same server, as the reference."""
        line = re.sub(r"@(\w+)", rf"--against {url} --against-model \1", line)
        return dev(*shlex.split(line), "--url", url, status=status).output

    return run


def table(name="e.parquet", **columns):
    pq.write_table(pa.table(columns), name)


def rows(*values):
    return [[float(value)] for value in values]


def totals(said):
    lines = [json.loads(line) for line in said.splitlines() if line.startswith("{")]
    return [np.ravel(line.get("outputs", line)["Y"])[0] for line in lines]


def replayed(dev, said):
    line = shlex.split(said.partition("Replay one with:\n")[2].splitlines()[0])
    return dev(*line[1:], status=1).stdout


def test_a_sequence_model_that_has_lost_its_state(run, dev):
    said = run("compare -m stateless @sums", status=1)
    assert "75 of 100 events differ" in said
    worst = re.search(r"Event \d+: output.*", said)[0]
    assert worst in replayed(dev, said)
    run("compare -m one_slot @sums")


def test_sequences_are_interleaved_when_several_are_in_flight(run):
    run("compare -m one_state @sums -c 1 --limit 16")
    said = run("compare -m one_state @sums", status=1)
    assert "depends on the other events" in said
    assert "Replay" not in said
    run("compare -m one_state", status=1)
    run("compare -m sums")


def test_a_table_whose_sequences_were_not_named_does_not_pass(run):
    table(X=rows(1, 2, 3, 4), call=list("abab"))
    assert "--sequence-column" in run("compare e.parquet -m stateless @sums", status=1)
    said = run("compare e.parquet --sequence-column call -m stateless @sums", status=1)
    assert "2 of 4 events differ" in said


@pytest.mark.parametrize("model", ["sums", "one_slot"])
@pytest.mark.parametrize("concurrency", [1, 8])
def test_more_sequences_than_slots_or_than_are_read_ahead(run, model, concurrency):
    table(X=rows(*range(150)), call=[*range(50)] * 3)
    said = run(f"infer e.parquet --sequence-column call -m {model} -c {concurrency} --json")
    first = np.arange(50)
    assert totals(said) == [*first, *(2 * first + 50), *(3 * first + 1150)]


def test_a_step_is_sent_after_those_before_it_and_frees_its_slot(run):
    table(X=rows(1, 2, 3, 4))
    for _ in range(2):
        line = "infer e.parquet --one-sequence --event 2 -m one_slot --json --timeout 20"
        assert totals(run(line)) == [6]


def test_the_replay_of_a_step_of_perf_analyzers_sequences(run, dev):
    Path("e.json").write_text(json.dumps({"data": [[{"X": [n]} for n in (1, 2, 3)]] * 2}))
    said = run("compare e.json -m stateless @sums", status=1)
    assert "got 1003.0, expected 1006.0" in replayed(dev, said)


@pytest.mark.parametrize("target", ["out", "out.parquet", "out.root"])
def test_sequences_are_saved_and_read_back_as_sequences(run, target):
    table(X=rows(1, 2, 3, 4), call=list("abab"), id=[9, 8, 7, 6])
    run(f"infer e.parquet --sequence-column call --event-column id -m sums -o {target}")
    assert totals(run(f"infer {target} --column X=Z -m sums --json")) == [1, 2, 1004, 1006]
    run(f"compare {target} --column X=Z --against {target} -m sums")
    run(f"compare {target} --column X=Z --against {target} -m sums --limit 3")
    run(f"compare {target} --column X=Z --against {target} -m stateless", status=1)


def test_events_that_both_sides_refuse_pass_only_where_allowed(run):
    table(X=rows(1, *[-1] * 99))
    assert "--allow-failures 99" in run("compare e.parquet -m echo @echo", status=1)
    run("compare e.parquet -m echo @echo --allow-failures 98", status=1)
    assert "99 failed on both sides" in run("compare e.parquet -m echo @echo --allow-failures 99")


def test_a_time_out_agrees_with_nothing(run):
    table(X=rows(1, 7))
    line = "e.parquet -m slow_at_7 --timeout 1 -c 1"
    run(f"infer {line} -o out", status=1)
    assert "no answer" in run(f"compare {line} --against out --allow-failures 9", status=1)


def test_small_values_are_held_to_their_own_size(run):
    run("compare -m tiny_negated @tiny --limit 3", status=1)
    run("compare -m tiny_negated @tiny --limit 3 --atol 1e-6")


@pytest.mark.parametrize("option", ["--rtol nan", "--atol nan", "--atol inf"])
def test_a_tolerance_must_be_a_finite_number(run, option):
    assert "expected a finite number" in run(f"compare -m echo @tiny --limit 2 {option}", status=1)


@pytest.mark.parametrize("target", ["out", "out.parquet"])
def test_events_that_only_the_reference_has(run, target):
    run(f"infer --limit 30 -m echo -o {target}")
    table(X=[json.loads(run(f"infer --seed {n} -m echo --json"))["Y"] for n in range(2)])
    line = f"compare e.parquet -m echo --against {target}"
    assert "28 event(s) are only in the reference" in run(line, status=1)
    assert "3 event(s) are only in the reference" in run(f"{line} --limit 5", status=1)
    assert "Not compared: 28 other event(s)" in run(f"{line} --limit 2")
    run(f"{line} --event 1")


def test_outputs_that_only_the_reference_has(run):
    table(X=rows(1, 2), run=[7, 7])
    table("old.parquet", Y=rows(1, 2), Z=rows(1, 2), SCORE=rows(0, 0), run=[7, 7])
    line = "compare e.parquet -m echo --against old.parquet"
    assert "none of the model's outputs: SCORE;" in run(line, status=1)
    assert "Not compared: any output but Y, Z" in run(f"{line} --output Y --output Z")


@pytest.mark.parametrize("target", ["out", "out.parquet"])
def test_an_output_that_was_not_asked_for_is_no_difference(run, target):
    run(f"infer --limit 3 -m echo -o {target}")
    run(f"compare --limit 3 -m echo --against {target} --output Y")


def test_another_programs_table_is_matched_by_its_event_column(run):
    table(X=rows(1, 2, 3))
    table("right.parquet", _event=[2, 0, 1], Y=rows(3, 1, 2), Z=rows(3, 1, 2))
    table("wrong.parquet", _event=[2, 0, 1], Y=rows(1, 2, 3), Z=rows(1, 2, 3))
    table("twice.parquet", _event=[0, 1, 2, 2], Y=rows(1, 2, 3, 4), Z=rows(1, 2, 3, 4))
    run("compare e.parquet -m echo --against right.parquet")
    run("compare e.parquet -m echo --against wrong.parquet", status=1)
    assert "two answers" in run("compare e.parquet -m echo --against twice.parquet", status=1)


def test_a_root_reference_whose_events_were_reordered(run):
    table(X=[[1.0, 2.0], [3.0, 4.0]], event=[10, 11])
    branches = {"event": [11, 10], "a": [3.0, 1.0], "b": [4.0, 2.0], "Z": [[3.0, 4.0], [1.0, 2.0]]}
    with uproot.recreate("old.root") as file:
        arrays = {name: ak.Array(values) for name, values in branches.items()}
        file.mktree("Events", {name: a.type.content for name, a in arrays.items()}).extend(arrays)
    line = "compare e.parquet -m echo --against old.root:Events --against-column Y=a,b"
    assert "No difference in 2 events" in run(f"{line} --event-column event")
    assert "2 of 2 events differ" in run(line, status=1)


def test_a_python_model_that_leaves_out_the_batch_dim(run):
    assert 'gives "Y" no batch dim' in run("compare -m batched @no_batch_dim --limit 3")
    run("compare -m no_batch_dim @batched --limit 3", status=1)


def test_no_replay_is_printed_that_would_not_show_the_difference(run):
    table(X=rows(1, 2, 3))
    said = run("compare e.parquet -m remembers @echo -c 1", status=1)
    assert "Replay" not in said
    assert "Event 2 does not show that difference when it is sent by itself" in said


def test_long_strings_are_shown_where_they_differ(dev, address):
    table(STRING=[["a" * 1000 + "ours"]] * 2)
    table("old.parquet", OUT_STRING=[["a" * 1000 + "theirs"]] * 2)
    line = "compare", "e.parquet", "--against=old.parquet", "--url", address.grpc_url, "-m", "types"
    assert re.search("got b'a+ours', expected b'a+theirs'", dev(*line, status=1).stdout)


def test_the_fixture_takes_sequences_and_functions(url):
    def agrees(ours, theirs, events, **options):
        with Client(url) as client:
            Model(client, ours).assert_agrees(events, url, against_model=theirs, **options)

    sequences = [[{"X": [1]}, {"X": [2]}], [{"X": [3]}]]
    agrees("one_slot", "sums", sequences)
    for events, said in (sequences, "1 of 3 events differ"), ([{"X": [1]}], "a second step"):
        with pytest.raises(pytest.fail.Exception, match=said):
            agrees("stateless", "sums", events)

    def same_size(got, expected):
        return np.array_equal(abs(got), abs(expected))

    agrees("tiny", "tiny_negated", [{"X": [1]}], compare={"Y": same_size})
    for compare, said in [
        ({"Y": np.array_equal}, "its function finds a difference"),
        ({"Y": np.testing.assert_array_equal}, "Arrays are not equal"),
        ({"Y": lambda got, expected: None}, "must return True or False"),
        ({"y": same_size}, 'no output "y"'),
    ]:
        with pytest.raises(pytest.fail.Exception, match=said):
            agrees("tiny", "tiny_negated", [{"X": [1]}], compare=compare)

    refused = [{"X": [1]}, {"X": [-1]}]
    agrees("echo", "echo", refused, allow_failures=1)
    with pytest.raises(pytest.fail.Exception, match="failed on both sides"):
        agrees("echo", "echo", refused)
