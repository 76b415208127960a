"""Names that must suit Triton, CMake, C++ or DNS."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable

from .errors import RefusalError, shown

MAX_BACKEND_NAME = 63
# Keeps the stub's statements on one line each.
_MAX_MEMBER_NAME = 24
# A DNS label has 63 characters; this is what Helm leaves of them for a release.
_MAX_DNS_NAME = 53

# The server gives these its own treatment, whatever library it finds.
_TRITON_BACKENDS = (
    "ensemble",
    "onnxruntime",
    "openvino",
    "python",
    "pytorch",
    "tensorflow",
    "tensorrt",
)

# C++20's keywords, and the lower-case macros of GCC and the C library.
_NOT_MEMBER_NAMES = """
    alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const
    consteval constexpr constinit continue decltype default delete do double else enum explicit
    export extern false float for friend goto if inline int long mutable namespace new noexcept
    not nullptr operator or private protected public register requires return short signed sizeof
    static struct switch template this throw true try typedef typeid typename typeof union
    unsigned using virtual void volatile while xor final override import module
    assert errno i386 linux offsetof stderr stdin stdout unix
    std tp
"""


def check_backend_name(name: str) -> None:
    if len(name) > MAX_BACKEND_NAME:
        cause = f"is too long: {len(name)} characters, over {MAX_BACKEND_NAME}"
    elif not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name):
        cause = "must start with a letter or digit, and hold only A-Z, a-z, 0-9, _, - and ."
    elif name in _TRITON_BACKENDS:
        cause = "is the name of one of Triton's own backends"
    else:
        return
    raise RefusalError(f"{shown(name)} {cause}; try {backend_name_like(name)}")


def backend_name_like(text: str) -> str:
    """Return `text` if it is a good backend name, or else the nearest one."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", _ascii(text))
    if name != text or not name[:1].isalnum():
        name = name.strip("_.-")
    if name in _TRITON_BACKENDS:
        return f"my_{name}"
    return name[:MAX_BACKEND_NAME] or "my_backend"


def dns_name(name: str) -> str:
    label = re.sub(r"[^a-z0-9]+", "-", name.lower())
    return (label if label[:1].isalpha() else f"model-{label}")[:_MAX_DNS_NAME].rstrip("-")


def member_names(tensor_names: Iterable[str]) -> list[str]:
    """Return a distinct camelCase C++ name for each tensor."""
    wanted = [_member_name(name) for name in tensor_names]
    taken = set(wanted)
    members: list[str] = []
    for member in wanted:
        if member in members:
            stem = f"{member}v" if member[-1].isdigit() else member
            number = 2
            while f"{stem}{number}" in taken:
                number += 1
            member = f"{stem}{number}"
            taken.add(member)
        members.append(member)
    return members


def type_name(model: str) -> str:
    """Return a CamelCase C++ name for a model."""
    member = _member_name(model if model[:1].isalpha() else f"model_{model}")
    return member[0].upper() + member[1:]


def dim_constant(letter: str) -> str:
    """Return the C++ name of a named dim. A small letter by itself could be a member's too."""
    return letter if letter.isupper() else f"Dim_{letter}"


def _member_name(tensor_name: str) -> str:
    words = re.findall(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z]+[0-9]*|[0-9]+", _ascii(tensor_name))
    # A long name is usually a path, and its end says the most.
    while len(words) > 1 and len("".join(words)) > _MAX_MEMBER_NAME:
        del words[0]
    if not words or words[0].isdigit():
        words.insert(0, "tensor")
    member = words[0].lower() + "".join(word.capitalize() for word in words[1:])
    member = member[:_MAX_MEMBER_NAME]
    return f"{member}Tensor" if member in _NOT_MEMBER_NAMES.split() else member


def _ascii(text: str) -> str:
    """Take the accents off letters, and leave every other character as it is."""
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
