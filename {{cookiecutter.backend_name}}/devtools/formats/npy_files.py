"""NumPy's files as `run_pipeline` reads and writes them: no pickles, and strings kept whole."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote
from zipfile import ZipFile

import numpy as np

from ..errors import DevError
from ..tensors import Array, datatype_of
from .kinds import kind_of, unreadable

LENGTHS = ".lengths"
"""Added to a file's name, for the one that holds its strings' lengths."""


def escaped(name: str) -> str:
    """A spelling under which no name can leave its folder, or be hidden there."""
    stem = name.replace("%", "%25").replace("/", "%2F").replace("\0", "%00")
    return f"%2E{stem[1:]}" if stem.startswith(".") else stem


def tensor_name(file: Path) -> str:
    return unquote(file.stem)


def in_folder(folder: Path) -> dict[str, Path]:
    """By tensor name."""
    files = sorted(file for file in folder.glob("[!.]*") if kind_of(file) == "npy")
    return {tensor_name(file): file for file in files}


def load(path: Path) -> Array:
    with path.open("rb") as file:
        try:
            array: Array = np.lib.format.read_array(file, allow_pickle=False)
        except Exception as error:  # the header's parser has many kinds
            raise _refusal(path, "an .npy file", error) from None
        if file.read(1):
            raise DevError(
                "has more after its array, as from several calls of np.save; save each array in a "
                "file of its own, or all by name with np.savez"
            )
    has_lengths = array.dtype.kind == "S" and lengths_file(path).exists()
    return _with_lengths(array, lengths_file(path)) if has_lengths else array


def load_archive(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                members = dict(archive)
        except Exception as error:  # zipfile and zlib have their own too
            raise _refusal(path, "an .npz file", error) from None
    if others := [name for name, each in members.items() if not isinstance(each, np.ndarray)]:
        raise DevError(f'is a zip archive whose "{others[0]}" is not an array; use np.savez')
    return members


def _refusal(path: Path, kind: str, error: Exception) -> DevError:
    if "Object arrays" not in str(error):
        return unreadable(path, kind, error)
    return DevError(
        "holds pickled Python objects, which can run code; save array.astype(bytes) or "
        "array.astype(str) instead"
    )


def save(path: Path, array: Array) -> None:
    with path.open("wb") as file:  # or np.save would add to a name that ends in .NPY
        np.save(file, _storable(array))
    if loses_nuls(array):
        with lengths_file(path).open("wb") as file:
            np.save(file, np.array([len(item) for item in array.flat], np.uint32))


def save_archive(path: Path, arrays: Mapping[str, Array]) -> None:
    # Not np.savez, whose keyword arguments would clash with a tensor named "file".
    with ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            if loses_nuls(array):
                raise DevError(
                    f'"{name}" has a string that ends in NUL, which .npz drops; use .json or a '
                    "folder"
                )
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, _storable(array))


def _storable(array: Array) -> Array:
    return array.astype(bytes) if datatype_of(array) == "BYTES" else array


def loses_nuls(array: Array) -> bool:
    """NumPy pads strings with NULs, and so takes any at a string's end for padding."""
    return datatype_of(array) == "BYTES" and any(item.endswith(b"\0") for item in array.flat)


def lengths_file(path: Path) -> Path:
    return path.with_name(path.name + LENGTHS)


def _with_lengths(strings: Array, path: Path) -> Array:
    lengths = load(path)
    if not (
        lengths.dtype.kind == "u"
        and lengths.shape == (strings.size,)
        and (lengths <= strings.itemsize).all()
    ):
        raise DevError(f"{path.name} holds the lengths of another array's strings; delete it")
    whole = [text.ljust(n, b"\0")[:n] for text, n in zip(strings.flat, lengths, strict=True)]
    return np.array(whole, dtype=object).reshape(strings.shape)
