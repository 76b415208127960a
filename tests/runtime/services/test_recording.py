"""A share of the requests is saved with its answers, and replays."""

import json
import shutil
import threading

import numpy as np
import pytest
from click.testing import CliRunner

from devtools.cli import main
from devtools.client import Client
from devtools.server import Server
from tests.runtime import building
from tests.runtime.datatypes import sample, transposer
from tests.runtime.scraping import metric
from tests.runtime.serving import (
    DECOUPLED,
    OPT_IN,
    Model,
    at_once,
    refused,
    serve,
    small_disk,
    wait_for,
    waiting_for,
)
from tests.runtime.standalone import run_pipeline

SEQUENCES = """max_batch_size: 2 sequence_batching {
  max_sequence_idle_microseconds: 600000000 oldest { max_candidate_sequences: 8 } }"""


@pytest.fixture(scope="module")
def served(mover):
    with serve({}, mover=mover) as served:
        yield served


class Recorded:
    """A model that records, and its folder."""

    def __init__(self, served, folder):
        self.served, self.folder = served, folder / "recorded today"
        self.name = folder.name

    def load(self, library, pipeline, config="", **parameters):
        parameters = {"record_requests": self.folder, "record_one_in": 1, **parameters}
        self.served.load(self.name, Model(library, pipeline, config, parameters))
        self.served.load(f"{self.name}_plain", Model(library, pipeline, config))

    def infer(self, values, **options):
        return self.served.grpc.infer(self.name, {"X": values}, **options)

    def sequence(self, number, values, ends=True, **options):
        for index, value in enumerate(values):
            last = ends and index == len(values) - 1
            self.infer([[value]], sequence_id=number, start=index == 0, end=last, **options)

    def folders(self):
        """An unload waits for the writing."""
        self.served.grpc.triton.unload_model(self.name)
        self.served.logs(f"successfully unloaded '{self.name}'")
        return sorted(self.folder.iterdir())

    def inputs(self):
        return [np.load(folder / "input_0.npy").flat[0] for folder in self.folders()]

    def dropped(self, reason):
        labels = {"model": self.name, "reason": reason}
        return metric(self.served, "pipeline_recordings_dropped_total", **labels)

    def compare(self, events=None, *more, status=0):
        there = "--url", self.served.server.grpc_url, "-m", f"{self.name}_plain"
        words = "compare", events or self.folder, "--against", events or self.folder, *there, *more
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output


@pytest.fixture
def model(served, tmp_path):
    return Recorded(served, tmp_path)


def manifest(folder):
    return json.loads((folder / "request.json").read_text())


def test_one_in_so_many_is_saved_for_its_owner_alone(model):
    model.load("lifecycle", "misbehave", record_one_in=10)
    for number in range(35):
        model.infer([number], parameters={"n": number}, request_id=f"../{number}")
    assert sorted(model.inputs()) == [0, 10, 20, 30]
    assert {path.stat().st_mode & 0o077 for path in model.folder.rglob("*")} == {0}
    assert sorted(manifest(f)["id"] for f in model.folder.iterdir())[1] == "../10"
    assert metric(model.served, "pipeline_recorded_requests_total", model=model.name) == 4


@pytest.mark.parametrize("datatype", ["BYTES", "BF16", "BOOL", "FP64"])
def test_a_recording_agrees_with_its_model_and_not_once_it_is_changed(model, datatype):
    model.load("tensors", transposer(datatype))
    model.infer(sample(datatype))
    (folder,) = model.folders()
    model.compare()
    model.compare(folder)
    shutil.copy(folder / "input_0.npy", folder / "output_0.npy")
    (folder / "output_0.npy.lengths").unlink(missing_ok=True)
    model.compare(status=1)


def test_joined_requests_each_get_their_own_rows(model):
    model.load("batching", "keepPositive", waiting_for(2) + OPT_IN)
    answers = at_once(*(lambda n=n: model.infer([[n, n]]) for n in (1, 2)))
    saved = [np.load(folder / "output_0.npy").tolist() for folder in model.folders()]
    assert sorted(saved) == sorted(next(iter(each.values())).tolist() for each in answers)


def test_a_stream_is_saved_whole_with_the_outputs_that_it_asked_for(model):
    model.load("streams", "Spell", DECOUPLED)
    stream = model.served.grpc.stream
    stream(model.name, {"X": [1, 2, 3]}, parameters={"rest": 9})
    stream(model.name, {"X": [5]}, outputs=["ODD"])
    stream(model.name, {"X": []})
    with refused("as asked"):
        stream(model.name, {"X": [7, 8]}, parameters={"fail": 3})
    replies = sorted((manifest(folder)["replies"] for folder in model.folders()), key=len)
    assert list(map(len, replies)) == [0, 1, 3, 4]
    assert replies[2][-1] == {"error": "as asked"}
    assert replies[3][0]["parameters"] == [{"key": "odd", "kind": "integer", "value": "1"}]
    model.compare(None, "--allow-failures", 1)


def test_an_iterative_request_is_one_recording(model):
    batching = "max_batch_size: 2 sequence_batching { iterative_sequence: true }"
    model.load("steps", "Stepping", f"{batching} {DECOUPLED}")
    responses = model.served.grpc.stream(model.name, {"X": [[4, 5, 6]]})
    (folder,) = model.folders()
    assert len(manifest(folder)["replies"]) == len(responses) > 1
    model.compare()


def test_a_sequence_is_saved_whole_or_not_at_all(model):
    model.load("sequences", "sum", SEQUENCES, record_one_in=2)
    for step in range(12):
        for number in 1, 2, 3, 4:
            ends = step == 11 and number != 3
            model.infer([[number]], sequence_id=number, start=step == 0, end=ends)
    model.infer([[0]], sequence_id=3, start=True, end=True)
    assert sorted(model.inputs()) == [0, *[1] * 12, *[3] * 12]
    model.compare()
    last = max(model.folder.glob("*-000011"))
    model.compare(last)
    shutil.rmtree(str(last).replace("-000011", "-000005"))
    assert "step 5 must come before it" in model.compare(status=1)


def test_a_failed_step_replays_with_its_state(model, tmp_path):
    model.load("sequences", "sum", SEQUENCES)
    model.sequence("a", [10, 20], ends=False)
    with refused("as asked"):
        model.infer([[3]], sequence_id="a", end=True, parameters={"fail": 1})
    failed = model.folders()[2]
    model.served.logs(f"replay it with: run_pipeline {failed}")
    assert run_pipeline("sequences", failed, cwd=tmp_path).stderr == "error: as asked\n"
    healthy = manifest(failed) | {"request_parameters": []}
    (failed / "request.json").write_text(json.dumps(healthy))
    run_pipeline("sequences", failed, cwd=tmp_path)
    assert np.load(tmp_path / "outputs/Y.npy").tolist() == [[33, 3, 1]]


def test_a_slow_step_brings_its_whole_sequence(model, gate):
    model.load("sequences", "sum", SEQUENCES, record_one_in=0, record_slower_than_seconds=2)
    model.sequence(1, [1, 2])
    model.sequence(2, [3, 4], ends=False)
    threading.Timer(2.5, gate.open).start()
    model.infer([[5]], sequence_id=2, parameters=gate.parameters)
    model.infer([[6]], sequence_id=2, end=True)
    assert model.inputs() == [3, 4, 5, 6]
    assert [manifest(folder)["seconds"] > 2 for folder in sorted(model.folder.iterdir())] == [
        *(False, False, True, False)
    ]


def test_what_is_past_the_limit_is_counted_and_takes_its_earlier_steps_along(model):
    model.load("sequences", "sum", SEQUENCES, dump_limit_bytes=150_000)
    model.sequence(1, [1, 1])
    model.sequence(2, [2] * 20)
    wait_for(lambda: model.dropped("dump_limit_bytes"), "the count")
    assert model.inputs() == [1, 1]
    assert model.dropped("dump_limit_bytes") == 1
    model.served.logs(f"a request was not recorded in {model.folder} (dump_limit_bytes)")


def test_a_request_too_large_to_hold_is_answered_and_counted(model):
    model.load("tensors", transposer("FP64"))
    assert model.infer(np.ones((1, 17_500_000)))["Y"].shape == (17_500_000, 1)
    assert (model.folders(), model.dropped("memory")) == ([], 1)


@pytest.mark.skipif(building.SANITIZER != "", reason="its library would be preloaded into mount")
def test_a_full_disk_costs_no_request(tmp_path):
    wrapper = small_disk(tmp_path / "full", "size=8k")
    saving = {"record_requests": tmp_path / "full", "record_one_in": 1}
    Model("lifecycle", "misbehave", parameters=saving).write(tmp_path / "models/m")
    with Server(tmp_path / "models", wrapper=wrapper) as server, Client(server.grpc_url) as client:
        assert all("Y" in client.infer("m", {"X": [1]}) for _ in range(20))
    assert server.log().count("(write_error)") == 1
