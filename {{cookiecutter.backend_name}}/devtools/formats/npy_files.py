"""NumPy's files as `run_pipeline` reads and writes them: no pickles, and strings kept whole."""

import contextlib
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from .. import text_files
from ..errors import DevError
from ..tensors import Array, datatype_of

LENGTHS = ".lengths"
"""Added to a file's name, for the one that holds its strings' lengths."""
_NPY_START = b"\x93NUMPY"


def file_name(tensor: str) -> str:
    """A spelling under which no name can leave its folder."""
    stem = tensor.replace("%", "%25").replace("/", "%2F")
    return f"%2E{stem[1:]}.npy" if stem.startswith(".") else f"{stem}.npy"


def tensor_name(file: Path) -> str:
    return unquote(file.stem)


def in_folder(folder: Path) -> dict[str, Path]:
    """By tensor name."""
    return {tensor_name(file): file for file in sorted(folder.glob("[!.]*.npy"))}


def is_numpy(data: bytes) -> bool:
    return data.startswith((_NPY_START, b"PK\3\4", b"PK\5\6"))


def load(data: bytes, path: Path | None = None) -> Any:
    """An array, or an archive's arrays by name. `path` is where `data` was read from."""
    stream = BytesIO(data)
    try:
        loaded = np.load(stream, allow_pickle=False)
        members = {} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # zipfile, zlib and the header's parser each have their own
        if "Object arrays" in str(error):
            raise DevError(
                "holds pickled Python objects, which can run code; save array.astype(bytes) "
                "or array.astype(str) instead"
            ) from None
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise DevError(f"not a whole NumPy file ({cause}); copy or save it again") from None
    for name, member in members.items():
        if not isinstance(member, np.ndarray):
            raise DevError(
                f'is a zip archive, as spreadsheets and PyTorch files are, and its "{name}" is '
                "not an array; save the inputs with np.savez"
            )
    if not isinstance(loaded, np.ndarray):
        return members
    if data.startswith(_NPY_START, stream.tell()):
        raise DevError(
            "holds several arrays, from several calls of np.save; save each in a file of its own, "
            "or all by name with np.savez"
        )
    if loaded.dtype.kind == "S" and path and _lengths_file(path).exists():
        return _with_lengths(loaded, _lengths_file(path))
    return loaded


def save(path: Path, array: Array) -> None:
    np.save(path, storable(array))
    if loses_nuls(array):
        with _lengths_file(path).open("wb") as file:
            np.save(file, np.array([len(item) for item in array.flat], np.uint32))
    else:
        _lengths_file(path).unlink(missing_ok=True)  # an earlier answer's


def storable(array: Array) -> Array:
    return array.astype(bytes) if datatype_of(array) == "BYTES" else array


def loses_nuls(array: Array) -> bool:
    """NumPy pads strings with NULs, and so takes any at a string's end for padding."""
    return datatype_of(array) == "BYTES" and any(item.endswith(b"\0") for item in array.flat)


def _lengths_file(path: Path) -> Path:
    return path.with_name(path.name + LENGTHS)


def _with_lengths(strings: Array, path: Path) -> Array:
    data, lengths = text_files.read_bytes(path), None
    with contextlib.suppress(DevError):
        lengths = load(data)
    if not (
        isinstance(lengths, np.ndarray)
        and lengths.dtype.kind == "u"
        and lengths.shape == (strings.size,)
        and (lengths <= strings.itemsize).all()
    ):
        raise DevError(f"{path.name} holds the lengths of another array's strings; delete it")
    whole = [text.ljust(n, b"\0")[:n] for text, n in zip(strings.flat, lengths, strict=True)]
    return np.array(whole, dtype=object).reshape(strings.shape)
