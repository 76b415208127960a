"""Saved answers read back exactly: as a reference, and as the next model's inputs."""

import sys
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from devtools.client.comparison import Tolerance, differences
from devtools.client.events import Event
from devtools.errors import DevError
from devtools.formats.columns import CHUNK_ROWS
from devtools.formats.data_set import DataSet
from devtools.formats.results import Writer
from devtools.formats.saved_results import MISSING, SavedResults
from devtools.formats.selection import Selection
from devtools.tensors import random_inputs
from tests.devtools.formats.test_input_files import save_answer, signature
from tests.devtools.models import TYPES

TENSORS = signature(*((name, name, [-1, -1], "optional: true") for name in [*TYPES, "BF16"]))
MODEL = replace(TENSORS, outputs=TENSORS.inputs)
TARGETS = ["out.parquet", "out.root", "out"]


def response(*shape):
    arrays = random_inputs(MODEL, dict.fromkeys(MODEL.inputs, shape), seed=1)
    arrays["STRING"].flat[:2] = [b"\xff\0", b""]
    return arrays


def save(path, answers, model=MODEL):
    with Writer(path, model, single=False) as writer:
        for event, answer in answers.items():
            writer.add(Event(event, {}), answer)


def load(path, names, model=MODEL):
    saved = SavedResults(str(path), model)
    return [answer for _, answer in saved(Event(name, {}) for name in names)]


def assert_same(got, expected):
    assert [differences(*pair, Tolerance(0, 0)) for pair in zip(got, expected, strict=True)] == [
        []
    ] * len(got)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("streams", [False, True])
def test_every_type_empty_tensors_omitted_outputs_and_errors(tmp_path, target, streams):
    some = {"FP32": np.float32([[np.nan]])}
    answers = [[response(2, 3)], [response(0, 5)], [response(2, 0)], [some], [{}], ["no\ngood: é"]]
    answers += [[], [some, {}, "a slip", response(1, 2), "it broke off"]] * streams
    named = {str(row): answer for row, answer in enumerate(answers)}
    model = replace(MODEL, streams=streams)
    save(tmp_path / target, named, model)
    assert_same(load(tmp_path / target, named, model), answers)
    assert_same(load(tmp_path / target, reversed(named), model), answers[::-1])
    absent, last = load(tmp_path / target, ["absent", "5"], model)
    assert absent is MISSING
    assert last == answers[5]


@pytest.mark.parametrize("target", TARGETS)
def test_answers_are_the_next_models_inputs(tmp_path, target):
    answers = {"0": [response(2, 3)], "1": [{"INT8": np.int8([[1]])}]}
    save(tmp_path / target, answers)
    events = DataSet(Selection([str(tmp_path / target)]), MODEL)
    assert_same([[event.inputs] for event in events], answers.values())


def test_reading_and_saving_hold_on_to_nothing(tmp_path):
    model = signature(("X", "INT64", [-1]))
    model, rows, held = replace(model, outputs=model.inputs), 50_000, []
    pq.write_table(pa.table({"X": [[row] * 16 for row in range(rows)]}), tmp_path / "in.parquet")
    with Writer(tmp_path / "out.parquet", model, single=False) as writer:
        for row, event in enumerate(DataSet(Selection([str(tmp_path / "in.parquet")]), model)):
            writer.add(event, [event.inputs])
            if row % (5 * CHUNK_ROWS) == 0:
                held.append((sys.getallocatedblocks(), pa.total_allocated_bytes()))
    blocks, buffers = np.subtract(held[-1], held[1])
    assert blocks < rows / 20
    assert buffers < rows * 16
    assert pq.read_metadata(tmp_path / "out.parquet").num_rows == rows


def test_a_folder_holds_the_last_runs_events_only(tmp_path):
    (tmp_path / "mine.txt").touch()
    save(tmp_path, {"old": [response(1, 2)], "both": ["failed"]})
    save(tmp_path, {"both": [{"INT8": np.int8([[1]])}]})
    left = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("[!.]*"))
    assert left == ["both", "both/INT8.npy", "mine.txt"]


@pytest.mark.parametrize("target", ["out.npz", "out.json", "out"])
@pytest.mark.parametrize("streams", [False, True])
def test_one_events_answer(tmp_path, target, streams):
    answer = [{"FP32": np.float32([[0.1]]), "STRING": np.array([[b"a"]], object)}] * (1 + streams)
    save_answer(answer, streams, tmp_path / target)
    assert_same(load(tmp_path / target, ["0"], replace(MODEL, streams=streams)), [answer])


def test_references_that_another_program_wrote(tmp_path):
    model = signature(("JETS", "FP64", [-1, 2]), ("N", "INT64", [1]), batch=4)
    model = replace(model, outputs=model.inputs)
    pq.write_table(pa.table({"JETS": [[[1.0, 2.0]], []], "N": [1, 0]}), tmp_path / "theirs.pq")
    first = {"JETS": np.float64([[[1, 2]]]), "N": np.int64([[1]])}
    second = {"JETS": np.zeros((1, 0, 2)), "N": np.int64([[0]])}
    assert_same(load(tmp_path / "theirs.pq", "01", model), [[first], [second]])
    np.savez(tmp_path / "a.npz", **first)
    assert_same(load(tmp_path, "a", model), [[first]])


def test_what_a_file_cannot_hold_is_refused(tmp_path):
    with pytest.raises(DevError, match=r'event e: got "FP32" FP64 \[1,1\].* save to a folder'):
        save(tmp_path / "out.parquet", {"e": [{"FP32": np.zeros((1, 1))}]})
    with pytest.raises(DevError, match=r"a folder, or to a \.parquet or \.root"):
        save(tmp_path / "out.npz", {})
