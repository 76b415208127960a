"""What a file is, when it is neither NumPy's nor JSON, and how to make an input of it."""

import re

from .. import text_files

HEAD_BYTES = 4096

_SAVE = 'then np.savez("event.npz", NAME=array) for each input NAME, and give that file'
_DECODE = (
    f"decode it with np.asarray(PIL.Image.open(file)), {_SAVE}; a BYTES input takes the file "
    'itself as the JSON {"NAME": [{"b64": "its base64"}]}'
)
_BY_START = {
    (b"\xff\xd8\xff",): ("a JPEG image", _DECODE),
    (b"\x89PNG",): ("a PNG image", _DECODE),
    (b"GIF87a", b"GIF89a"): ("a GIF image", _DECODE),
    (b"II*\0", b"MM\0*"): ("a TIFF image", _DECODE),
    (b"root\0",): ("a ROOT file", f"read one event with uproot, {_SAVE}"),
    (b"PAR1",): ("a Parquet file", f"read one event with pyarrow or pandas, {_SAVE}"),
    (b"ARROW1",): ("an Arrow file", f"read one event with pyarrow, {_SAVE}"),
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
    """The refusal for what could not be read. None where it seems to be meant as JSON."""
    head = text_files.decode(data[:HEAD_BYTES])
    if re.match(r"\s*[\[{]", head):
        return None
    if not head.strip():
        return "is empty; save it again"
    # Raw numbers can pass for UTF-16 or UTF-32, but seldom with a digit or a line end.
    if re.search(r"[\0-\x08\ufffd]", head) or not (head.isascii() or re.search("[0-9\n]", head)):
        return _refusal("binary data", f"read it with its own library or np.fromfile, {_SAVE}")
    if re.search(r"^\s*[\[{]", head, re.MULTILINE):  # under a comment, say
        return None
    return _refusal("CSV or other plain text", f"read it with np.loadtxt or pandas, {_SAVE}")


def _refusal(kind: str, advice: str) -> str:
    return f"is {kind}, and `dev` reads only .npy, .npz and JSON; {advice}"
