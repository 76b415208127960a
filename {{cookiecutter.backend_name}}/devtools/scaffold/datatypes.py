"""Triton's 14 data types, and what each language calls them."""

from __future__ import annotations

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class DataType:
    name: str
    """The spelling in answers, which is NumPy's where NumPy has the type."""
    wire: str
    cpp: str
    aliases: tuple[str, ...] = ()

    @property
    def config(self) -> str:
        return "TYPE_STRING" if self.is_bytes else f"TYPE_{self.wire}"

    @property
    def is_bytes(self) -> bool:
        return self.wire == "BYTES"

    @property
    def is_half(self) -> bool:
        """Whether C++ has it as a class that converts to and from float."""
        return self.wire in ("FP16", "BF16")


DATA_TYPES = (
    DataType("bool", "BOOL", "bool", ("boolean",)),
    DataType("uint8", "UINT8", "std::uint8_t", ("unsigned char", "ubyte")),
    DataType("uint16", "UINT16", "std::uint16_t", ("unsigned short", "ushort")),
    DataType("uint32", "UINT32", "std::uint32_t", ("unsigned int", "unsigned", "uintc")),
    DataType(
        "uint64",
        "UINT64",
        "std::uint64_t",
        ("unsigned long long", "unsigned long", "ulonglong", "ulong", "size_t"),
    ),
    DataType("int8", "INT8", "std::int8_t", ("signed char",)),
    DataType("int16", "INT16", "std::int16_t", ("short", "short int")),
    DataType("int32", "INT32", "std::int32_t", ("int", "intc")),
    DataType("int64", "INT64", "std::int64_t", ("long long", "long int", "long", "longlong")),
    DataType("float16", "FP16", "tp::Half", ("half", "__half")),
    DataType("bfloat16", "BF16", "tp::BFloat16", ("__nv_bfloat16",)),
    DataType("float32", "FP32", "float", ("single",)),
    DataType("float64", "FP64", "double"),
    DataType("bytes", "BYTES", "tp::Bytes", ("string", "string_view", "str", "object")),
)

_PREFIX = r"(?:std::|tp::|numpy\.|np\.|torch\.|type_)"

_BY_SPELLING = {
    spelling.rpartition("::")[2].lower(): data_type
    for data_type in DATA_TYPES
    for spelling in (data_type.name, data_type.wire, data_type.cpp, *data_type.aliases)
}

TYPE_PATTERN = "(?ai:{prefix}?(?:{names})_?)".format(
    prefix=_PREFIX,
    names="|".join(s.replace(" ", " +") for s in sorted(_BY_SPELLING, key=len, reverse=True)),
)
"""A regular expression for every spelling that `data_type` knows."""


def data_type(spelling: str) -> DataType:
    """Return the type for a spelling that matches `TYPE_PATTERN`."""
    bare = re.sub(f"^{_PREFIX}|_$", "", " ".join(spelling.lower().split()))
    return _BY_SPELLING[bare]
