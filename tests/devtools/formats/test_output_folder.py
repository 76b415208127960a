import json

import numpy as np
import pytest

from tests.devtools.formats.test_input_files import save_answer
from tests.template.support import files_of

Y = {"Y": np.int32([1])}


def test_only_the_last_run_is_left(tmp_path):
    save_answer([{"S": np.array([b"a\0"], object)}] * 4, True, tmp_path)
    save_answer([Y] * 2, True, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {".saved.json", "0", "1"}
    assert set(files_of(tmp_path)) == {".saved.json", "0/Y.npy", "1/Y.npy"}
    save_answer([Y], False, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {".saved.json", "Y.npy"}
    assert json.loads((tmp_path / ".saved.json").read_text()) == {"format": 1, "files": ["Y.npy"]}


def test_the_users_files_stay_and_are_named(served, dev, monkeypatch, tmp_path):
    monkeypatch.chdir(served)
    dev("infer", "-m", "count", "N=4", "-o", tmp_path)
    mine = {"mine.npy", "0/mine.npy", "3/notes.txt", "notes.txt"}
    for name in mine:
        (tmp_path / name).touch()
    output = dev("infer", "-m", "count", "N=1", "-o", tmp_path).output
    assert f"left in {tmp_path}: 0/mine.npy, 3, mine.npy\n" in output
    assert set(files_of(tmp_path)) == {".saved.json", "0/I.npy", *mine}


@pytest.mark.parametrize(
    "record",
    [
        '{"format": 1, "files": ["../kept.npy", "ROOT/kept.npy", "link/kept.npy", ".", "", 7]}',
        '{"format": 2, "files": ["kept.npy"]}',
        '{"format": 1, "files": ["kept.npy"',
        "[]",
    ],
)
def test_a_wrong_record_removes_nothing(tmp_path, record):
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "link").symlink_to(tmp_path)
    for place in tmp_path, folder:
        (place / "kept.npy").touch()
    (folder / ".saved.json").write_text(record.replace("ROOT", str(tmp_path)))
    save_answer([Y], False, folder)
    assert (folder / "kept.npy").exists()
    assert (tmp_path / "kept.npy").exists()
