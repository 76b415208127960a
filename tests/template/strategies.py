"""Hypothesis strategies for tensors and answers."""

import string
from dataclasses import replace

from hypothesis import strategies as st

from devtools.scaffold.datatypes import DATA_TYPES
from devtools.scaffold.tensors import Tensor, format_tensors

_AWKWARD = [
    "int",
    "308",
    "Use Chip",
    "main/Softmax:0",
    "a:fp32",
    "{{x}}",
    "*/",
    "??/",
    "errno",
    "é",
]

names = st.one_of(
    st.sampled_from(_AWKWARD),
    st.text(string.ascii_letters + string.digits + "_", min_size=1, max_size=40),
    st.text(string.ascii_letters + string.punctuation + " ", min_size=1, max_size=90),
    st.text(st.characters(exclude_categories=("Cc", "Cs")), min_size=1, max_size=20),
)


def _tensor(name, data_type, written, optional):
    letters = tuple(dim if isinstance(dim, str) else "" for dim in written)
    dims = tuple(-1 if isinstance(dim, str) else dim for dim in written)
    return Tensor(name, data_type, dims, optional, letters if any(letters) else ())


def tensor_lists(*, optional, dims=(-1, 1, 3, 224, "N", "x"), max_rank=5, max_size=6):
    tensor = st.builds(
        _tensor,
        names,
        st.sampled_from(DATA_TYPES),
        st.lists(st.sampled_from(dims), max_size=max_rank).map(tuple),
        st.booleans() if optional else st.just(False),
    )
    return st.lists(tensor, min_size=1, max_size=max_size, unique_by=lambda t: t.name).map(tuple)


@st.composite
def good_answers(draw):
    inputs = draw(tensor_lists(optional=True))
    outputs = draw(tensor_lists(optional=False))
    if draw(st.booleans()):
        outputs = (replace(inputs[0], name=outputs[0].name, optional=False), *outputs[1:])
    return {
        "inputs": format_tensors(inputs),
        "outputs": format_tensors(outputs),
        "max_batch_size": draw(st.sampled_from(["0", "4"])),
        "device": draw(st.sampled_from(["cpu", "cuda"])),
        "serving": draw(st.sampled_from(["request", "stream", "sequence", "stream_sequence"])),
    }


# Mostly near misses, which get further into the parser than noise does.
_PIECES = [
    "A",
    "B",
    ":",
    "fp32",
    "int",
    "[",
    "]",
    "-1",
    "0",
    "3",
    ",",
    " ",
    "?",
    '"',
    "\\",
    "{",
    "%",
]
any_text = st.one_of(st.lists(st.sampled_from(_PIECES), max_size=12).map("".join), st.text())
