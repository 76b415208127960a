"""What physicists have on disk becomes the right events, or a message names the cause."""

import base64
import json
import sys
from dataclasses import astuple
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from devtools.errors import DevError
from devtools.formats.data_set import DataSet
from devtools.formats.event_sources import Keys
from devtools.formats.selection import Selection
from tests.devtools.formats.test_input_files import HITS, ROWS, signature

XYZ = {"HITS": ["x", "y", "z"]}
EVENTS = [ROWS, [], [[7, 8, 9]]]
COLUMNS = {name: [[row[i] for row in rows] for rows in EVENTS] for i, name in enumerate("xyz")}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(*sources, model=HITS, **options):
    """By event: its inputs as lists, or its problem."""
    events = DataSet(Selection(sources, **options), model)
    found = {e.name: e.problem or {k: v.tolist() for k, v in e.inputs.items()} for e in events}
    assert len(found) == events.count
    return found


def by_row(events):
    return {str(row): {"HITS": hits} for row, hits in enumerate(events)}


def parquet(name="run.parquet", **columns):
    pq.write_table(pa.table(columns), name, row_group_size=2)
    return name


def ttree(file, name, **columns):
    arrays = {key: ak.Array(values) for key, values in columns.items()}
    file.mktree(name, {key: array.type.content for key, array in arrays.items()}).extend(arrays)


def save(kind):
    """The file's name, and the columns that make HITS."""
    records = ak.Array({"hits": ak.zip(COLUMNS)})
    fields = {"HITS": ["hits.x", "hits.y", "hits.z"]}
    if kind == "columns":
        return parquet(**COLUMNS), XYZ
    if kind == "nested lists":
        return parquet(HITS=EVENTS), {}
    if kind == "fixed lists":
        return parquet(HITS=pa.array(EVENTS, pa.large_list(pa.list_(pa.float32(), 3)))), {}
    if kind == "awkward's records":
        ak.to_parquet(records, "run.pq")
        return "run.pq", fields
    with uproot.recreate("run[1].root") as file:
        if kind == "TTree":
            ttree(file, "folder/Events", **COLUMNS)
            file["histogram"] = np.histogram([1, 2])
        else:
            file.mkrntuple("Events", records)
    return "run[1].root", XYZ if kind == "TTree" else fields


@pytest.mark.parametrize(
    "kind", ["columns", "nested lists", "fixed lists", "awkward's records", "TTree", "RNTuple"]
)
def test_each_row_is_an_event_and_an_empty_one_keeps_its_dims(kind):
    source, columns = save(kind)
    events = list(DataSet(Selection([source], columns), HITS))
    assert [event.name for event in events] == ["0", "1", "2"]
    for event, rows in zip(events, EVENTS, strict=True):
        np.testing.assert_array_equal(
            event.inputs["HITS"], np.float32(rows).reshape(-1, 3), strict=True
        )


def test_rows_keep_their_numbers_across_chunks():
    rows = np.arange(5000)
    jagged = ak.unflatten(np.repeat(rows, rows % 3), rows % 3)
    with uproot.recreate("run.root") as file:
        ttree(file, "Events", X=jagged)
    ak.to_parquet(ak.Array({"X": jagged}), "run.parquet", row_group_size=3000)
    expected = {str(row): {"X": [row] * (row % 3)} for row in rows.tolist()}
    model = signature(("X", "INT32", [-1]))
    assert read("run.root", model=model) == read("run.parquet", model=model) == expected


@pytest.mark.parametrize(
    ("dims", "batch", "columns", "expected"),
    [
        ([-1, 2], 0, "ab", [[1, 4], [2, 5], [3, 6]]),
        ([2, -1], 0, "ab", [[1, 2, 3], [4, 5, 6]]),
        ([-1, 2], 8, "ab", [[[1, 4], [2, 5], [3, 6]]]),
        ([2], 8, "ab", [[1, 4], [2, 5], [3, 6]]),
        ([-1, 1], 0, "a", [[1], [2], [3]]),
        ([-1, 1], 8, "a", [[[1], [2], [3]]]),
        ([1], 8, "a", [[1], [2], [3]]),
        ([-1], 8, "a", [[1, 2, 3]]),
        ([2], 0, "nm", [2**53 + 1, 8]),
        ([2], 8, "nm", [[2**53 + 1, 8]]),
        ([1], 8, "m", [[8]]),
        ([2, 2], 0, "t", [[0, 1], [2, 3]]),
    ],
)
def test_columns_take_the_tensors_shape(dims, batch, columns, expected):
    square = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(4).reshape(1, 2, 2))
    source = parquet(a=[[1, 2, 3]], b=[[4.0, 5.0, 6.0]], n=[2**53 + 1], m=[8.0], t=square)
    model = signature(("X", "INT64", dims), batch=batch)
    assert read(source, model=model, columns={"X": list(columns)}) == {"0": {"X": expected}}


def test_a_bad_row_fails_alone():
    source = parquet(
        x=[[1], [1, 2], None, [None], [1e39], [1]],
        y=[[2]] * 6,
        z=[[3]] * 6,
        CUT=[None, 1, 1, 1, 1, 300],
    )
    found = read(source, columns=XYZ)
    assert found["0"] == {"HITS": [[1, 2, 3]]}
    assert "differ in length: x [2], y [1], z [1]" in found["1"]
    assert '"x" has no value' in found["2"]
    assert '"x" has a missing value' in found["3"]
    assert "beyond the type's limit" in found["4"]
    assert "from -128 to 127, got 300" in found["5"]
    assert "inner lists of different lengths" in read(parquet(HITS=[[[1, 2, 3], [4]]]))["0"]


def test_strings_from_either_file():
    model = signature(("S", "STRING", [-1]))
    with uproot.recreate("run.root") as file:
        file.mkrntuple("Events", ak.Array({"S": [["é", ""], []]}))
    for source in "run.root", parquet(S=[["é", ""], []]):
        assert read(source, model=model) == {"0": {"S": ["é".encode(), b""]}, "1": {"S": []}}


def test_other_sources_go_into_every_event_and_win_over_a_column():
    found = read(parquet(HITS=EVENTS, CUT=[1, 2, 3]), "CUT=9", limit=2)
    assert found == {"0": {"HITS": ROWS, "CUT": [9]}, "1": {"HITS": [], "CUT": [9]}}


def test_several_files_and_chosen_events():
    Path("runs").mkdir()
    for name in "run10", "run9":
        parquet(f"runs/{name}.parquet", HITS=EVENTS)
    assert list(read("runs", limit=4)) == ["run9:0", "run9:1", "run9:2", "run10:0"]
    assert read("runs", names=["run10:2"]) == {"run10:2": {"HITS": EVENTS[2]}}
    with pytest.raises(DevError, match='no event "2"; the first is named "run9:0"'):
        read("runs", names=["2"])


def test_a_choice_that_cannot_be_made_lists_what_there_is():
    with uproot.recreate("two.root") as file:
        ttree(file, "Events", **COLUMNS)
        ttree(file, "Runs", n=[1])
    assert read("two.root:Events", columns=XYZ) == by_row(EVENTS)
    ak.to_parquet(ak.Array({"HITS": ak.zip(COLUMNS)}), "records.parquet")
    wide = parquet(**{f"branch{n}": [1] for n in range(99)}, hits_x=[1])
    for source, columns, message in [
        ("two.root", XYZ, "has the trees Events, Runs; add one .* as in two.root:Events"),
        ("two.root:Event", XYZ, "has the trees Events, Runs"),
        ("two.root:Events", {}, "--column HITS=A,B,... from nx, x, ny"),
        ("records.parquet", {}, "--column HITS=HITS.x,HITS.y,HITS.z"),
        (wide, {"HITS": ["hit_x"]}, 'no column "hit_x", only hits_x, .* and 70 more'),
        (wide, {"HIT": ["hits_x"]}, 'no input "HIT"'),
    ]:
        with pytest.raises(DevError, match=message):
            read(source, columns=columns)


@pytest.mark.parametrize(("kind", "library"), [("columns", "pyarrow"), ("TTree", "uproot")])
def test_a_cut_file_and_a_missing_library_are_named(kind, library, monkeypatch):
    source, columns = save(kind)
    Path(source).write_bytes(Path(source).read_bytes()[:300])
    with pytest.raises(DevError, match=r"run.*: cannot be read as"):
        read(source, columns=columns)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(DevError, match=f"needs {library}.* --extra .*pip install {library}"):
        read(source, columns=columns)


def test_a_folder_of_every_kind_of_event(capsys):
    for folder in "events/e10", "events/request-1":
        Path(folder).mkdir(parents=True)
        np.save(f"{folder}/HITS.npy", ROWS)
    dump = {"format": 1, "model": "m", "inputs": {"HITS": "HITS.npy"}}
    dump["request_parameters"] = [{"key": "n", "kind": "integer", "value": "3"}]
    Path("events/request-1/request.json").write_text(json.dumps(dump))
    np.savez("events/e1.npz", HITS=ROWS)
    np.save("events/e2.npy", ROWS)
    np.savetxt("events/e3.csv", ROWS, delimiter=",")
    Path("events/e4.json").write_text(json.dumps(ROWS))
    Path("events/e5.npz").write_bytes(b"PK\3\4")
    Path("events/notes.txt").touch()
    found = read("events")
    assert "events/e5.npz: cannot be read as an .npz file" in found.pop("e5")
    assert list(found) == ["e1", "e2", "e3", "e4", "e10", "request-1"]
    assert all(event == {"HITS": ROWS} for event in found.values())
    assert "Not read: events/notes.txt" in capsys.readouterr().err
    assert [event.parameters for event in DataSet(Selection(["events"]), HITS)][-2:] == [
        {},
        {"n": 3},
    ]
    np.save("events/e1.npy", ROWS)
    with pytest.raises(DevError, match='two events are named "e1"'):
        read("events")


def test_files_that_a_shell_lists_are_events_and_their_arrays_are_columns():
    for name in "abc":
        np.savez(name, x=[1], y=[2], z=[ord(name)], truth=[0])
    np.save("CUT.npy", [5])
    found = read("a.npz", "b.npz", "c.npz", "CUT.npy", columns=XYZ)
    assert found == {name: {"HITS": [[1, 2, ord(name)]], "CUT": [5]} for name in "abc"}
    assert 'no column "w"' in read("a.npz", columns={"HITS": ["x", "y", "w"]})["a"]


def test_perf_analyzers_data():
    raw = base64.b64encode(np.float32(ROWS).tobytes()).decode()
    flat = np.ravel(ROWS).tolist()
    forms = [flat, {"content": flat, "shape": [2, 3]}, {"b64": raw}, {"b64": raw, "shape": [2, 3]}]
    requests = [{"HITS": form} for form in forms]
    assert read(json.dumps({"data": requests})) == by_row([ROWS] * 4)
    sequences = json.dumps({"data": [requests[:3], requests[3:]]})
    stateful = signature(("HITS", "FP32", [-1, 3], "} sequence_batching {"))
    steps = [astuple(event.step) for event in DataSet(Selection([sequences]), stateful)]
    assert steps == [("0", True, False), ("0", False, False), ("0", False, True), ("1", True, True)]


def test_a_files_bytes():
    jpeg = b"\xff\xd8\xff\xe0\0"
    Path("images").mkdir()
    Path("images/cat.jpg").write_bytes(jpeg)
    text, numbers = (signature(("I", kind, [-1]), batch=2) for kind in ("STRING", "UINT8"))
    assert read(model=text, files={"I": "images/cat.jpg"}) == {"cat": {"I": [[jpeg]]}}
    assert read(model=numbers, files={"I": "images"}) == {"cat": {"I": [list(jpeg)]}}
    with pytest.raises(DevError, match="--bytes is for a BYTES or UINT8 input"):
        read(files={"HITS": "images/cat.jpg"})


def test_a_random_event_is_named_by_its_seed():
    found = read(limit=3, seed=5)
    assert read(names=["6"]) == {"6": found["6"]} == read(seed=6)
    assert found["5"] != found["6"]


STATEFUL = signature(("X", "INT32", [1], "} sequence_batching {"))


def test_a_column_names_the_events_and_no_two_alike():
    source = parquet(HITS=EVENTS, run=[1, 1, 2], event=[7.0, 8.0, 7.0], gap=["a", None, "b"])
    assert list(read(source, keys=Keys(["run", "event"]))) == ["1:7", "1:8", "2:7"]
    for column, said in ("event", 'two events are named "7"'), ("gap", 'row 1: "gap" must hold'):
        with pytest.raises(DevError, match=said):
            read(source, keys=Keys([column]))
    with pytest.raises(DevError, match="for Parquet and ROOT"):
        read(json.dumps({"HITS": ROWS}), keys=Keys(["event"]))
    saved = parquet(HITS=EVENTS, _event=["c", "a", "b"])
    assert (list(read(saved)), list(read(saved, keys=Keys([])))) == (list("cab"), list("012"))


def test_a_chosen_step_comes_with_those_before_it_and_keeps_its_flags():
    sources = [parquet("a.parquet", X=[1, 2, 3], id=list("pqp")), parquet(X=[4, 5], id=list("qp"))]
    events = DataSet(Selection(sources, names=["a:2"], keys=Keys(None, ["id"])), STATEFUL)
    assert [(event.name, *astuple(event.step), event.wanted) for event in events] == [
        ("a:0", "p", True, False, False),
        ("a:2", "p", False, False, True),
    ]


def test_the_steps_after_one_that_cannot_be_read_fail_too():
    source = parquet(X=[None, 2, 3, 4], id=list("pqpq"))
    found = read(source, model=STATEFUL, keys=Keys(None, ["id"]))
    assert "an earlier step of its sequence cannot be read: event 0" in found["2"]
    assert found["3"] == {"X": [4]}


def test_a_kserve_request_brings_its_parameters():
    request = {"inputs": [{"name": "HITS", "data": ROWS}], "parameters": {"n": 3, "priority": 1}}
    (event,) = DataSet(Selection([json.dumps(request)]), HITS)
    assert event.parameters == {"n": 3}


def test_an_optional_input_in_another_letter_case_is_not_passed_over():
    with pytest.raises(DevError, match="--column CUT="):
        read(parquet(HITS=EVENTS, cut=[1, 2, 3]))


def test_a_missing_fixed_shape_tensor_fails_only_its_own_row():
    squares = pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(6.0).reshape(2, 1, 3))
    found = read(parquet(HITS=squares.take([0, None, 1])))
    assert (found["0"], found["2"]) == ({"HITS": [[0, 1, 2]]}, {"HITS": [[3, 4, 5]]})
    assert "no value" in found["1"]


def test_partitions_may_be_sequences_and_their_files_may_have_the_key_too():
    for key, columns in ("007", {}), ("7", {"id": [7, 7]}), ("a%20b", {}):
        Path(f"set/id={key}").mkdir(parents=True)
        parquet(f"set/id={key}/part.parquet", X=[1, 2], **columns)
    events = DataSet(Selection(["set"], keys=Keys(None, ["id"])), STATEFUL)
    assert sorted(event.sequence for event in events) == ["007", "007", "7", "7", "a b", "a b"]
