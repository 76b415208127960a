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
    "JPEG": (b"\xff\xd8\xff\xe0\0\x10JFIF\0", "is a JPEG image.*--bytes.*PIL"),
    "PNG": (b"\x89PNG\r\n\x1a\n", "is a PNG image"),
    "ROOT": (b"root\0\0\xf5\x50\0\0\0\x64", "(is a ROOT file.*--column|is the file whole)"),
    "Parquet": (b"PAR1\x15\x04\x15\xf0", "(is a Parquet file.*--column|not a whole Parquet)"),
    "HDF5": (b"\x89HDF\r\n\x1a\n\0", "is an HDF5 file"),
    "pickle": (pickle.dumps(ROWS), "is a Python pickle"),
    "gzip": (gzip.compress(NPY), "is compressed.*unpack"),
    "LFS": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "raw floats": (np.float32(ROWS).tobytes(), "is binary data.*np.fromfile"),
    "empty": (b"", "is empty"),
    "spreadsheet": (written(spreadsheet), 'is a zip archive.*"xl/workbook.xml" is not an array'),
    "corrupt npz": (NPZ[:70] + b"\xff" * 20 + NPZ[90:], "not a whole NumPy file.*save it again"),
    "open header": (NPY.replace(b"}", b" "), "not a whole NumPy file"),
    "huge header": (written(huge_header), "not a whole NumPy file"),
    "commented JSON": (b"// hits\n[[1, 2, 3]]", "line 1, column 1"),
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("source", ["HITS.npy", "HITS=HITS.npy", "."])
@pytest.mark.parametrize("kind", FILES)
def test_whatever_it_is_called(kind, source, tmp_path):
    content, said = FILES[kind]
    (tmp_path / "HITS.npy").write_bytes(content)
    with pytest.raises(DevError, match=f"HITS.npy: .*{said}") as caught:
        gather_inputs([source], HITS)
    assert "allow_pickle" not in str(caught.value)


def test_any_damaged_byte_of_an_npz_gives_a_message_or_the_same_values(tmp_path):
    refused = 0
    for at in range(len(NPZ)):
        (tmp_path / "e.npz").write_bytes(NPZ[:at] + bytes([NPZ[at] ^ 0x41]) + NPZ[at + 1 :])
        try:
            assert gather_inputs(["e.npz"], HITS)["HITS"].ravel().tolist() == list(range(30))
        except DevError:
            refused += 1
    assert refused > 100


def test_a_root_file_larger_than_memory_is_not_read(tmp_path):
    with (tmp_path / "run.root").open("wb") as file:
        file.write(FILES["ROOT"][0])
        file.truncate(2**40)  # takes no space
    try:
        with pytest.raises(DevError, match="is a ROOT file"):
            gather_inputs(["HITS=run.root"], HITS)
    finally:
        (tmp_path / "run.root").unlink()


def test_the_command_says_so(dev, served, monkeypatch):
    monkeypatch.chdir(served)
    said = dev("infer", "-", stdin=FILES["Parquet"][0], status=1).output
    assert "standard input: is a Parquet file" in said
    assert "too large" in dev("infer", "--shape", "HITS=99999999999999,3", status=1).output
    half = dev("infer", "-m", "types", r'STRING=["\ud83d"]', "--random", status=1).output
    assert "half of a character" in half
