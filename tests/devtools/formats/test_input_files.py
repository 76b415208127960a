import json
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from devtools.client.events import Event
from devtools.config.file import parse
from devtools.errors import DevError
from devtools.formats.data_set import DataSet
from devtools.formats.results import Writer
from devtools.formats.selection import Selection
from devtools.tensors import Signature, random_inputs
from tests.devtools.models import TYPES, tensor

ROWS = [[1.5, 2, 3], [4, 5, 6]]


def signature(*inputs, batch=0):
    text = "".join(tensor("input", *entry) for entry in inputs)
    return Signature.of(parse(f"max_batch_size: {batch} {text}", "config.pbtxt"))


def gather_inputs(sources, model, **options):
    (event,) = DataSet(Selection(sources, **options), model)
    if event.problem:
        raise DevError(event.problem)
    return event.inputs


def save_answer(responses, streams, path):
    with Writer(path, replace(signature(), streams=streams), single=True) as writer:
        writer.add(Event("0", {}), responses)


HITS = signature(("HITS", "FP32", [-1, 3]), ("CUT", "INT8", [1], "optional: true"))
EVERY_TYPE = signature(*((name, name, [-1, 2]) for name in [*TYPES, "BF16"]))


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "source",
    ["any.npy", "HITS=any.npy", "named.npz", "bare.npz", "HITS=bare.npz", "folder", f"HITS={ROWS}"],
)
def test_numpy_files_and_inline_values(source, tmp_path):
    array = np.asfortranarray(ROWS, ">f8")
    (tmp_path / "folder").mkdir()
    np.save("any.npy", array)
    np.save("folder/HITS.npy", array)
    np.savez_compressed("named.npz", HITS=array)
    np.savez("bare.npz", array)
    got = gather_inputs([source], HITS)
    assert list(got) == ["HITS"]
    np.testing.assert_array_equal(got["HITS"], np.float32(ROWS), strict=True)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "utf-32-be"]
)
@pytest.mark.parametrize(
    "document",
    [
        ROWS,
        {"HITS": ROWS},
        {"inputs": [{"name": "HITS", "shape": [2, 3], "data": [1.5, 2, 3, 4, 5, 6]}]},
        {"data": [{"HITS": {"content": [1.5, 2, 3, 4, 5, 6], "shape": [2, 3]}}]},
    ],
)
def test_json_forms(document, encoding, tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(document, indent=1), encoding, newline="\r\n")
    assert gather_inputs(["in.json"], HITS)["HITS"].tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"HITS": [[1, 2, 3],]}', "line 1, column"),
        ('{"HITS": [[1, 2, 3], [4]]}', "rows differ in length"),
        ('{"HITS": [1, 2, 3]}', r"\[-1,3\]: got the shape \[3\]"),
        ('{"HITS": [["1,5", 2, 3]]}', "expected numbers, got '1,5'"),
        ('{"HITS": [[null, 2, 3]]}', "expected numbers, got None"),
        ('{"HITS": [[1e39, 2, 3]]}', "beyond the type's limit"),
        ('{"HITS": [[1e999, 2, 3]]}', "too large for any type"),
        ('{"HITS": [], "HITS": []}', "given twice"),
        ('{"hits": []}', 'no input "hits"; it takes "HITS" FP32'),
        ('{"HITS": [], "CUT": 128}', "from -128 to 127, got 128"),
        ('{"HITS": [], "CUT": 0.5}', "whole numbers"),
        ('{"HITS": [], "CUT": NaN}', "whole numbers"),
        ('{"HITS": {"shape": [2, 3], "data": [1]}}', "needs 6 values, got 1"),
        ('{"HITS": {"shape": [0, 99999999999999999999], "data": []}}', r"the shape \[0,9"),
        ("[" * 40 + "1" + "]" * 40, r"got the shape \[1,1,1,"),
        ("[" * 70 + "1" + "]" * 70, 'input "HITS"'),
        ('{"HITS": [{"b64": "?"}]}', "is not base64"),
        ("[1, 2, 3]\n[4, 5, 6]", "line 2 starts a second JSON value"),
        ("HITS=missing.h5", "no such file"),
        ("HITS=.", "no such file"),
        ('{"HITS": [], "CUT": 1.00000000000000001}', "whole numbers"),
        ('{"inputs": [{"name": "HITS", "data": []}], "parameters": [1]}', 'expected "parameters"'),
        ('{"CUT": 1}', 'no value for "HITS"'),
        ("missing.npy", "no such file"),
    ],
)
def test_bad_input_names_its_cause(text, message):
    with pytest.raises(DevError, match=message):
        gather_inputs([text], HITS)


def test_pickles_and_cut_files_are_refused(tmp_path):
    np.save("objects.npy", np.array([b"a"], object))
    with pytest.raises(DevError, match="pickled"):
        gather_inputs(["objects.npy"], HITS)
    np.save("cut.npy", ROWS)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "cut.npy").read_bytes()[:-4])
    with pytest.raises(DevError, match="cannot be read as an"):
        gather_inputs(["cut.npy"], HITS)


@pytest.mark.parametrize("source", ["HITS.npy", "HITS=HITS.npy", "."])
def test_a_file_of_several_arrays_is_refused(source, tmp_path):
    with (tmp_path / "HITS.npy").open("wb") as file:
        np.save(file, ROWS)
        np.save(file, ROWS)
    with pytest.raises(DevError, match=r"HITS.npy: has more after its array.*np.savez"):
        gather_inputs([source], HITS)


def test_a_long_inline_value_is_not_taken_for_a_path():
    assert gather_inputs([f"HITS={ROWS * 100}"], HITS)["HITS"].shape == (200, 3)


@pytest.mark.parametrize("source", [r'["a\ud83d"]', r'S=["a\ud83d"]', "half.npy"])
def test_half_a_character_is_refused(source):
    np.save("half.npy", np.array(["a\ud83d"]))
    strings = signature(("S", "STRING", [-1]))
    with pytest.raises(DevError, match=r"'.ud83d', which is half of a character; write both"):
        gather_inputs([source], strings)
    assert gather_inputs([r'["\ud83d\ude00"]'], strings)["S"].tolist() == ["😀".encode()]


def test_half_a_character_in_a_name_can_be_printed():
    with pytest.raises(DevError) as caught:
        gather_inputs([r'{"\ud83d": 1}'], HITS)
    assert rb'no input "\ud83d"' in str(caught.value).encode()


@pytest.mark.parametrize("shape", [(10**12, 2), (10**30, 2), (2**32, 2**32), (0, 10**30)])
@pytest.mark.parametrize("datatype", ["FP32", "UINT8", "STRING"])
def test_a_huge_shape_is_refused(shape, datatype):
    with pytest.raises(DevError, match=r'input "X".* is too large.* give a smaller --shape'):
        gather_inputs([], signature(("X", datatype, [-1, -1])), shapes={"X": shape})


def test_a_seed_gives_the_values_of_one_draw():
    """Saved answers stay comparable, although large inputs are drawn in parts."""
    size, random = 2**21 + 3, np.random.default_rng(5)
    model = signature(("N", "UINT8", [size]), ("X", "BF16", [size]), ("S", "STRING", [2]))
    got = random_inputs(model, {}, seed=5)
    assert (got["N"] == random.integers(0, 10, size)).all()
    assert (got["X"] == random.random(size).astype(ml_dtypes.bfloat16)).all()
    assert got["S"].tolist() == [b"text%d" % n for n in random.integers(0, 100, 2)]


@pytest.mark.parametrize(("kind", "value"), [("bool", "True"), ("string", "\ud83d")])
def test_a_dump_with_a_badly_edited_parameter_is_refused(kind, value, tmp_path):
    np.save("x.npy", ROWS)
    dump = {"format": 1, "model": "m", "inputs": {"HITS": "x.npy"}}
    dump["request_parameters"] = [{"key": "k", "kind": kind, "value": value}]
    (tmp_path / "request.json").write_text(json.dumps(dump))
    with pytest.raises(DevError, match=r"request.json is not a request.*restore it"):
        gather_inputs(["."], HITS)


def test_large_integers_stay_exact():
    wide = signature(("U", "UINT64", [-1]), ("I", "INT64", [-1]))
    got = gather_inputs([f"U=[{2**64 - 1}, 1.0]", f"I=[{2**53 + 1}, -1.0]"], wide)
    assert got["U"].tolist() == [2**64 - 1, 1]
    assert got["I"].tolist() == [2**53 + 1, -1]


def test_dims_that_go_without_saying():
    batched = signature(
        ("ROWS", "FP32", [-1, 3]), ("N", "INT32", [1]), ("S", "STRING", [1]), batch=4
    )
    got = gather_inputs(["ROWS=[]", "N=5", "S=two words"], batched)
    assert [array.shape for array in got.values()] == [(1, 0, 3), (1, 1), (1, 1)]
    filled = gather_inputs(["N=[[1], [2]]"], batched, fill=True)
    assert filled["ROWS"].shape == (2, 4, 3)


def test_bfloat16_as_numpy_saves_it():
    np.save("x.npy", np.array([1.5, -2], ml_dtypes.bfloat16))
    assert gather_inputs(["x.npy"], signature(("X", "BF16", [-1])))["X"].tolist() == [1.5, -2]


@pytest.mark.parametrize("rows", [0, 3])
@pytest.mark.parametrize("name", ["out.json", "out.npz", "folder"])
def test_what_is_saved_reads_back(name, rows, tmp_path):
    arrays = random_inputs(EVERY_TYPE, dict.fromkeys(EVERY_TYPE.inputs, (rows, 2)), seed=1)
    arrays["STRING"].flat[:2] = [b"\xff\0a", b""]
    save_answer([arrays], False, tmp_path / name)
    for key, array in gather_inputs([name], EVERY_TYPE).items():
        assert (array.dtype, array.shape) == (arrays[key].dtype, (rows, 2))
        values = [v.encode() if isinstance(v, str) else v for v in array.flat]
        assert values == list(arrays[key].flat)


@pytest.mark.parametrize("name", ["out.npz", "folder"])
def test_odd_tensor_names_stay_inside_the_folder(name, tmp_path):
    names = ["../up", "main/Softmax:0", "file", "100%2F"]
    save_answer([{n: np.float32([1]) for n in names}], False, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert set(gather_inputs([name], signature(*((n, "FP32", [1]) for n in names)))) == set(names)


def test_a_string_that_npy_would_cut_is_refused(tmp_path):
    with pytest.raises(DevError, match="ends in NUL"):
        save_answer([{"S": np.array([b"a\0"], object)}], False, tmp_path / "out.npz")


@pytest.mark.parametrize("target", ["folder", "S.npy"])
def test_strings_that_end_in_nul_read_back_whole(target, tmp_path):
    strings = signature(("S", "STRING", [-1, 2]))
    for rows in [[b"a\0", b"\0\0"], [b"", b"b\0c"]], [[b"no", b"NUL"]]:
        save_answer([{"S": np.array(rows, object)}], False, tmp_path / target)
        assert gather_inputs([target], strings)["S"].tolist() == rows


@pytest.mark.parametrize("lengths", [np.uint32([1, 1]), np.uint32([3]), np.float32([1])])
def test_another_arrays_lengths_are_refused(lengths, tmp_path):
    np.save("S.npy", np.array([b"ab"]))
    with (tmp_path / "S.npy.lengths").open("wb") as file:
        np.save(file, lengths)
    with pytest.raises(DevError, match="lengths of another array"):
        gather_inputs(["S=S.npy"], signature(("S", "STRING", [-1])))


@pytest.mark.parametrize(
    ("dims", "reshape", "batch", "saved", "from_dump", "from_folder"),
    [
        ([6], [2, 3], 0, (2, 3), (6,), (6,)),
        ([-1, 6], [-1, 2, 3], 4, (2, 5, 2, 3), (2, 5, 6), (2, 5, 6)),
        ([-1, 6], [-1, 2, 3], 0, (0, 2, 3), (0, 6), (0, 6)),
        ([1, 1], [], 4, (3, 1), (3, 1, 1), (3, 1, 1)),
        ([1, -1, -1], [-1, -1, 1], 0, (1, 5, 1), (1, 1, 5), (1, 5, 1)),
    ],
)
def test_a_reshape_is_undone(dims, reshape, batch, saved, from_dump, from_folder, tmp_path):
    model = signature(("X", "FP32", dims, f"reshape {{ shape: {reshape} }}"), batch=batch)
    np.save("X.npy", np.zeros(saved))
    assert gather_inputs(["."], model)["X"].shape == from_folder
    (tmp_path / "request.json").write_text('{"format": 1, "model": "m", "inputs": {"X": "X.npy"}}')
    assert gather_inputs(["."], model)["X"].shape == from_dump
