"""run_pipeline reads what NumPy really writes, or names the cause."""

import io
import json

import numpy as np
import pytest
from numpy.lib import format as npy
from numpy.testing import assert_array_equal

from tests.runtime.datatypes import TYPES, sample, transposer
from tests.runtime.standalone import run_pipeline


def saved(array, version=None):
    file = io.BytesIO()
    npy.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def archive():
    file = io.BytesIO()
    np.savez(file, X=np.zeros(3))
    return file.getvalue()


@pytest.fixture
def transpose(tmp_path):
    def run(datatype, content, *more):
        (tmp_path / "X.npy").write_bytes(content)
        pipeline = ["--pipeline", transposer(datatype)]
        return run_pipeline("tensors", ".", *pipeline, *more, cwd=tmp_path)

    return run


@pytest.mark.parametrize("datatype", [name for name in TYPES if name != "BYTES"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_numeric_type_in_either_order(transpose, tmp_path, datatype, order):
    x = np.array(sample(datatype), order=order)
    assert transpose(datatype, saved(x)).returncode == 0
    y = np.load(tmp_path / "outputs/Y.npy")
    assert_array_equal(y.view(x.dtype) if datatype == "BF16" else y, x.T, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f8", ">f8"])
def test_every_version_in_either_byte_order(transpose, tmp_path, version, dtype):
    x = np.asfortranarray(sample("FP64").astype(dtype))
    transpose("FP64", saved(x, version))
    assert_array_equal(np.load(tmp_path / "outputs/Y.npy"), x.T)


def test_fortran_order_in_more_dims(tmp_path):
    x = np.arange(6, dtype=np.float32).reshape((1,) * 14 + (3, 2))
    np.save(tmp_path / "X.npy", np.asfortranarray(x))
    run_pipeline("lifecycle", ".", "--pipeline=deepest", cwd=tmp_path)
    assert np.load(tmp_path / "outputs/Y.npy").tolist() == [[0, 1], [2, 3], [4, 5]]


@pytest.mark.parametrize("dtype", ["S", "<U", ">U"])
def test_strings(transpose, tmp_path, dtype):
    texts = [["", "é✓😀"], ["a\0b", "long one"]]
    encoded = np.array([[text.encode() for text in row] for row in texts])
    transpose("BYTES", saved(encoded if dtype == "S" else np.array(texts, dtype + "8")))
    assert np.load(tmp_path / "outputs/Y.npy").tolist() == encoded.T.tolist()


def test_an_empty_array(transpose, tmp_path):
    transpose("FP32", saved(np.zeros((0, 4), np.float32)))
    assert np.load(tmp_path / "outputs/Y.npy").shape == (4, 0)


GOOD = saved(sample("FP32"))
UNREADABLE = {
    'input "X": expected FP32 [-1,-1], got FP64 [2,3]': saved(sample("FP64")),
    "expected FP32 [-1,-1], got FP32 [6]": saved(sample("FP32").ravel()),
    "X.npy: it holds pickled Python objects": saved(sample("BYTES")),
    "structured array": saved(np.zeros((2, 2), [("x", "f4")])),
    "dtype '<c8' is none of Triton's types": saved(np.zeros((2, 2), np.complex64)),
    "dtype '<M8[s]' is none": saved(np.zeros((2, 2), "M8[s]")),
    "at most 16 dims": saved(np.zeros((1,) * 17, np.float32)),
    "it holds several arrays": GOOD + GOOD,
    ".npz archive": archive(),
    "not an .npy file": b"1,2,3\n4,5,6\n7,8,9\n",
    "format version 9": GOOD[:6] + b"\x09" + GOOD[7:],
    "cut short inside its header": GOOD[:40],
    "20 bytes of data do not make shape [2,3]; it is cut short": GOOD[:-4],
    "do not make shape [9999999999,9999999999]": GOOD.replace(
        b"(2, 3), }" + b" " * 18, b"(9999999999, 9999999999), }"
    ),
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_a_file_that_cannot_be_used(transpose, tmp_path, cause):
    done = transpose("FP32", UNREADABLE[cause])
    assert done.returncode == 1
    assert cause in done.stderr
    assert not (tmp_path / "outputs").exists()


def test_odd_names_scalars_and_optional_inputs(tmp_path):
    np.save(tmp_path / "HITS.npy", np.array([[2, 0, 0]], np.float32))
    np.save(tmp_path / "main%2FScale:0.npy", np.float32(4))
    np.save(tmp_path / "WIEGHTS.npy", np.ones(1, np.float32))
    done = run_pipeline("tensors", tmp_path, "--pipeline", "weigh", "-o", tmp_path / "a b/c")
    assert np.load(tmp_path / "a b/c/WEIGHTED.npy").tolist() == [8]
    assert np.load(tmp_path / "a b/c/Hit Count.npy").tolist() == [1]
    assert "WIEGHTS.npy is not read" in done.stderr


def test_a_missing_input_names_its_file(tmp_path):
    done = run_pipeline("tensors", tmp_path, "--pipeline", "weigh")
    assert f'input "HITS" (FP32 [-1,3]) needs the file {tmp_path}/HITS.npy' in done.stderr


def test_parameters_and_repeats(tmp_path):
    np.save(tmp_path / "X.npy", [1])
    given = ["--param", "pipeline=Configured", "--param", "name=a=b c", "--param=cut=2"]
    run_pipeline("lifecycle", ".", *given, cwd=tmp_path)
    assert np.load(tmp_path / "outputs/TEXT.npy")[:2].tolist() == [b"a=b c", b"2.000000"]
    done = run_pipeline("lifecycle", ".", "--pipeline", "Staged", "--repeat", 5, cwd=tmp_path)
    assert (done.stderr.count("run with 1"), done.stderr.count(": finalize")) == (5, 1)
    assert len(json.loads((tmp_path / "outputs/timings.json").read_text())["run_seconds"]) == 5


def test_a_stream_gets_a_folder_for_each_response(transpose, tmp_path):
    transpose("FP32", GOOD, "--stream")
    assert np.load(tmp_path / "outputs/0/Y.npy").shape == (3, 2)


def test_the_output_folder_holds_only_the_last_run_and_other_peoples_files(tmp_path):
    def run(values, *more):
        np.save(tmp_path / "X.npy", np.array(values, np.int32))
        done = run_pipeline("streams", ".", "--pipeline=Spell", "--stream", *more, cwd=tmp_path)
        files = (tmp_path / "outputs").rglob("[!.]*")
        return sorted(str(path.relative_to(tmp_path / "outputs")) for path in files), done.stderr

    run([1, 3, 5, 7])
    (tmp_path / "outputs/3/mine.npy").touch()
    files, said = run([2, 4])
    assert files == ["0", "0/Y.npy", "1", "1/Y.npy", "3", "3/mine.npy", "timings.json"]
    assert "also holds 3, not from this run" in said

    (tmp_path / "outputs/up").symlink_to(tmp_path)
    record = {"format": 1, "files": ["../X.npy", "up/X.npy", str(tmp_path / "X.npy")]}
    (tmp_path / "outputs/.saved.json").write_text(json.dumps(record))
    run([2])
    assert (tmp_path / "X.npy").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give the folder"),
        (["a", "b"], "give one INPUT_DIR"),
        (["a", "--param", "cut"], "--param takes KEY=VALUE"),
        (["a", "--repeat", "0"], "1 or more"),
        (["a", "--repeat", "many"], 'got "many"'),
        (["a", "--repeat"], "--repeat needs a value"),
        (["a", "--fast"], "there is no option --fast"),
    ],
)
def test_a_wrong_command_line(arguments, cause):
    done = run_pipeline("tensors", *arguments)
    assert done.returncode == 2
    assert cause in done.stderr


def test_describe():
    described = json.loads(run_pipeline("batching", "--describe").stdout)["pipelines"]
    plain = {"data_type": "TYPE_FP32", "optional": False, "device": False, "batched": True}
    assert described[-1] == {
        "any_inputs": False,
        "any_outputs": False,
        "name": "sumRows",
        "batched": True,
        "inputs": [{"name": "X", "dims": [3], **plain}],
        "outputs": [{"name": "SUM", "dims": [], **plain}],
    }
