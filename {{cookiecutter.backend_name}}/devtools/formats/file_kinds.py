"""What a file is, when it does not hold an event's arrays, and how to make an input of it."""

import re

from .. import text_files

HEAD_BYTES = 4096

_SAVE = 'then np.savez("event.npz", NAME=array) for each input NAME, and give that file'
_DECODE = (
    "send its bytes with --bytes NAME=FILE, or decode it with np.asarray(PIL.Image.open(file)), "
    + _SAVE
)
_TABLE = "name the file by itself, and choose its columns with --column NAME=A,B,..."
_BY_START = {
    (b"\xff\xd8\xff",): ("a JPEG image", _DECODE),
    (b"\x89PNG",): ("a PNG image", _DECODE),
    (b"GIF87a", b"GIF89a"): ("a GIF image", _DECODE),
    (b"II*\0", b"MM\0*"): ("a TIFF image", _DECODE),
    (b"root\0",): ("a ROOT file", _TABLE),
    (b"PAR1",): ("a Parquet file", _TABLE),
    (b"ARROW1",): ("an Arrow file", "save it again with pyarrow.parquet.write_table"),
    (b"\x89HDF",): ("an HDF5 file", f"read one event with h5py, {_SAVE}"),
    (b"\x80\2", b"\x80\3", b"\x80\4", b"\x80\5"): (
        "a Python pickle",
        f"have the program that wrote it make arrays, {_SAVE}",
    ),
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): ("compressed", "unpack it first"),
    (b"version https://git-lfs",): ("a Git LFS pointer", "fetch the file with `git lfs pull`"),
}


def by_start(head: bytes) -> str | None:
    """The refusal for a format that its first bytes give away."""
    return next((_refusal(*kind) for at, kind in _BY_START.items() if head.startswith(at)), None)


def by_content(data: bytes) -> str | None:
    """The refusal for what is not text."""
    head = _head(data)
    if re.match(r"\s*[\[{]", head):
        return None
    if not head.strip():
        return "is empty; save it again"
    # Raw numbers can pass for UTF-16 or UTF-32, but seldom with a digit or a line end.
    if re.search(r"[\0-\x08\ufffd]", head) or not (head.isascii() or re.search("[0-9\n]", head)):
        advice = "send it as it is with --bytes NAME=FILE, or read it with its own library or "
        return _refusal("binary data", f"{advice}np.fromfile, {_SAVE}")
    return None


def seems_json(data: bytes) -> bool:
    """Also under a comment, say. Any other text is taken for CSV."""
    return bool(re.search(r"^\s*(\{|\[(?![A-Za-z]+[\]/]))", _head(data), re.MULTILINE))


def _head(data: bytes) -> str:
    return text_files.decode(data[:HEAD_BYTES])


def _refusal(kind: str, advice: str) -> str:
    return f"is {kind}; {advice}"
