"""A file that is no input is refused with its name, what it is, and what to do."""

import gzip
import io
import pickle
import zipfile

import numpy as np
import pytest

from devtools.errors import DevError
from tests.devtools.formats.test_input_files import HITS, ROWS, gather_inputs


def written(save, *arguments, **arrays):
    save(buffer := io.BytesIO(), *arguments, **arrays)
    return buffer.getvalue()


def spreadsheet(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")


def huge_header(file):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**15, 3)}
    np.lib.format.write_array_header_1_0(file, header)


NPY = written(np.save, ROWS)
NPZ = written(np.savez_compressed, HITS=np.arange(30.0).reshape(-1, 3))
FILES = {
    "JPEG": b"\xff\xd8\xff\xe0\0\x10JFIF\0",
    "ROOT": b"root\0\0\xf5\x50\0\0\0\x64",
    "Parquet": b"PAR1\x15\x04\x15\xf0",
    "pickle": pickle.dumps(ROWS),
    "gzip": gzip.compress(NPY),
    "LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "raw floats": np.float32(ROWS).tobytes(),
    "empty": b"",
    "spreadsheet": written(spreadsheet),
    "corrupt npz": NPZ[:70] + b"\xff" * 20 + NPZ[90:],
    "open header": NPY.replace(b"}", b" "),
    "huge header": written(huge_header),
    "commented JSON": b"// hits\n[[1, 2, 3]]",
}
GOOD = {"npy": NPY, "npz": NPZ, "json": b"[[1, 2, 3]]", "csv": b"1,2,3\n"}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("extension", [*GOOD, "parquet", "root"])
@pytest.mark.parametrize("kind", [*FILES, *GOOD])
def test_content_that_disagrees_with_the_extension(kind, extension, tmp_path):
    (tmp_path / f"e.{extension.upper()}").write_bytes((FILES | GOOD)[kind])
    if kind == extension:
        assert gather_inputs([f"e.{extension.upper()}"], HITS)["HITS"].shape[1] == 3
        return
    with pytest.raises(DevError, match=f"e.{extension.upper()}: ") as caught:
        gather_inputs([f"e.{extension.upper()}"], HITS)
    assert "allow_pickle" not in str(caught.value)


@pytest.mark.parametrize("source", ["HITS.npy", "HITS=HITS.npy", "."])
def test_the_first_bytes_are_shown(source, tmp_path):
    (tmp_path / "HITS.npy").write_bytes(FILES["LFS"])
    with pytest.raises(DevError, match=r"HITS.npy: cannot be read as an .npy .*https://git-lfs"):
        gather_inputs([source], HITS)


@pytest.mark.parametrize("source", ["hits.txt", "HITS=hits.txt"])
def test_another_extension_needs_the_format(source, tmp_path):
    (tmp_path / "hits.txt").write_text("1 2 3")
    with pytest.raises(DevError, match=r"hits.txt: .*--format.*--bytes.*np.savez"):
        gather_inputs([source], HITS)
    assert gather_inputs([source], HITS, format="csv")["HITS"].tolist() == [[1, 2, 3]]


def test_any_damaged_byte_of_an_npz_gives_a_message_or_the_same_values(tmp_path):
    refused = 0
    for at in range(len(NPZ)):
        (tmp_path / "e.npz").write_bytes(NPZ[:at] + bytes([NPZ[at] ^ 0x41]) + NPZ[at + 1 :])
        try:
            assert gather_inputs(["e.npz"], HITS)["HITS"].ravel().tolist() == list(range(30))
        except DevError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("name", ["run.root", "e.json", "e.csv", "e.npy", "e.npz"])
def test_a_file_larger_than_memory_is_not_read(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(2**40)  # takes no space
    try:
        with pytest.raises(DevError, match=r"is a table|over the limit of 2 GiB"):
            gather_inputs([f"HITS={name}"], HITS)
    finally:
        (tmp_path / name).unlink()


def test_the_command_says_so(dev, served, monkeypatch):
    monkeypatch.chdir(served)
    assert "--format json" in dev("infer", "-", stdin=GOOD["json"], status=2).output
    said = dev("infer", "-", "--format=parquet", stdin=FILES["Parquet"], status=1).output
    assert "standard input/0.parquet: cannot be read as Parquet" in said
    assert "too large" in dev("infer", "--shape", "HITS=99999999999999,3", status=1).output
    half = dev("infer", "-m", "types", r'STRING=["\ud83d"]', "--random", status=1).output
    assert "half of a character" in half
