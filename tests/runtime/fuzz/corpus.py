"""Inputs that seed the fuzzer and that every test run replays. Add what the fuzzer finds."""

import io
import struct

import numpy as np

from tests.runtime.fuzz import messages


def strings(count, *elements):
    return bytes([count]) + b"".join(struct.pack("<I", len(each)) + each for each in elements)


def saved(array, version=(1, 0)):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def npy(descr, shape, data=b"", fortran=False):
    header = f"{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape})}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


GRID = np.arange(24).reshape(2, 3, 4)
ACCEPTED = {
    "protocol": messages.SENSE,
    "json": [
        b'{"name": "m", "input": [{"dims": [-1, "3"], "optional": false}], "reshape": null}',
        b' [0, -0, 1.5e+300, 2E-2, 18446744073709551615, true, {}, [], ""] ',
        rb'"\" \\ \/ \b \f \n \r \t \u0000 \u00e9 \u20AC \ud83d\ude00"',
        '{"é": "€", "twice": 1, "twice": 2}'.encode(),
        b"[" * 64 + b"]" * 64,
    ],
    "bytes": [strings(0), strings(1, b""), strings(3, b"a", b"\0\xff", b"x" * 300)],
    "npy": [
        *(saved(GRID.astype(kind)) for kind in ["?", "u1", "<i2", ">u4", "<f2", ">f8"]),
        saved(np.asfortranarray(GRID), (2, 0)),
        saved(np.float32(1.5), (3, 0)),
        saved(np.zeros((3, 0), "f4")),
        saved([b"", b"a\0b", b"longest"]),
        saved(np.array(["é", "😀x"], ">U2")),
        saved([b"a\0", b"bc"]) + saved(np.array([2, 2], "u4")),
        npy("|V2", "1,", b"\x80\x3f"),
        npy("<i4", "1L, 1L", bytes(4)),
    ],
}
REFUSED = {
    "protocol": messages.NONSENSE,
    "json": [
        *(b"", b"{", b"[1,]", b"[,1]", b'{"a" 1}', b"1 2", b"-", b"1.", b"1e", b"tru", b'"open'),
        *(rb'"\x"', rb'"\u12"', rb'"\ud83d"', rb'"\ude00\ud83d"', rb'"\u-123"'),
        b"[" * 100_000,
    ],
    "bytes": [
        b"\1",
        b"\1\0\0",
        b"\1\xff\xff\xff\xffabc",
        strings(1, b"a", b"b"),
        strings(2, b"a"),
        strings(1, b"abc")[:-1],
    ],
    "npy": [
        *(b"", b"PK\3\4", b"\x93NUMPY\x09\0\0\0\0\0", b"\x93NUMPY\2\0\xff\xff\xff\xff"),
        saved(GRID)[:-1],
        saved(GRID) + b"\0",
        saved(np.array([None])),
        saved(np.zeros(1, [("a", "i4")])),
        saved(np.zeros(1, "c8")),
        saved([b"a"]) + saved(np.array([9], "u4")),
        npy("<f4", "-1,"),
        npy("<f4", "4611686018427387904, 4"),
        npy("<f4", "1," * 17, bytes(4)),
        npy("|S0", "1000000000000,"),
        npy("<U1", "1,", b"\xff" * 4),
    ],
}
TOKENS = {
    "protocol": ["\1" + "\0" * 7, "\0" * 8],
    "json": ["true", "false", "null", "\\u", "\\ud800", "\\udc00", "e+"],
    "bytes": ["\0\0\0\0"],
    "npy": ["'descr': '", "'shape': (", "'fortran_order': True", "9223372036854775807,", "0,"],
}
