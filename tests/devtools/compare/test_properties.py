"""Any answers read back as they were saved, and any one change to them fails the comparison."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from devtools.client import Client
from devtools.client.events import Event, Step
from devtools.formats.data_set import DataSet
from devtools.formats.results import Writer
from devtools.formats.saved_results import SavedResults
from devtools.formats.selection import Selection
from devtools.tensors import to_wire
from tests.devtools.formats.test_input_files import signature
from tests.devtools.models import TYPES

TARGETS = pytest.mark.parametrize("target", ["out", "out.parquet", "out.root"])
EXAMPLES = settings(
    max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=8)


@st.composite
def arrays(draw, tensor):
    shape = draw(st.tuples(*[st.integers(0, 3)] * len(tensor.dims)))
    count = int(np.prod(shape))
    if tensor.datatype == "BYTES":
        values = draw(st.lists(st.binary(max_size=4), min_size=count, max_size=count))
        return np.array(values, object).reshape(shape)
    size = count * tensor.dtype.itemsize
    raw = np.frombuffer(draw(st.binary(min_size=size, max_size=size)), np.uint8)
    array = (raw % 2 if tensor.datatype == "BOOL" else raw).view(tensor.dtype).reshape(shape)
    return (
        np.where(array != array, tensor.dtype.type("nan"), array)
        if "F" in tensor.datatype
        else array
    )


@st.composite
def data_sets(draw, streams):
    """A model whose outputs are its inputs too, and events with their answers."""
    names = draw(st.sets(st.sampled_from(["Y", "out.1", "a/b c", "100%2F", "é"]), min_size=1))
    kinds, ranks = st.sampled_from([*TYPES, "BF16"]), st.integers(1, 3)
    model = signature(
        *((n, draw(kinds), [-1] * draw(ranks), "optional: true") for n in sorted(names))
    )
    model = replace(model, outputs=model.inputs, streams=streams, sequences=draw(st.booleans()))
    response = st.fixed_dictionaries({}, optional={n: arrays(t) for n, t in model.inputs.items()})
    answers = st.lists(response | TEXT, min_size=not streams, max_size=3 if streams else 1)
    events = draw(st.lists(TEXT, min_size=1, max_size=5, unique=True))
    steps = [
        Step(draw(st.sampled_from("ab")), False, False) if model.sequences else None for _ in events
    ]
    return model, [
        (Event(n, {}, step=s), draw(answers)) for n, s in zip(events, steps, strict=True)
    ]


def exactly(reply):
    if isinstance(reply, str):
        return reply
    return {name: (array.dtype, array.shape, to_wire(array)) for name, array in reply.items()}


def save(path, model, answered):
    with Writer(path, model, single=False) as writer:
        for event, answer in answered:
            writer.add(event, answer)
    return str(path)


@TARGETS
@EXAMPLES
@given(data=st.data(), streams=st.booleans())
def test_what_is_saved_reads_back_equal(target, data, streams):
    model, answered = data.draw(data_sets(streams))
    with tempfile.TemporaryDirectory() as folder:
        path = save(Path(folder, target), model, answered)
        shuffled, saved = data.draw(st.permutations(answered)), SavedResults(path, model)
        found = [[*map(exactly, answer)] for _, answer in saved(event for event, _ in shuffled)]
        assert (found, saved.unasked) == ([[*map(exactly, a)] for _, a in shuffled], [])
        if not streams:
            events, broken = DataSet(Selection([path]), model), set()
            for got, (event, (reply,)) in zip(events, answered, strict=True):
                assert (got.name, got.sequence) == (event.name, event.sequence)
                if isinstance(reply, str) or event.sequence in broken:
                    assert got.problem
                    broken |= {event.sequence} - {None}  # its later steps would lack its state
                else:
                    assert exactly(got.inputs) == exactly(reply)


@pytest.fixture(scope="module")
def counting(address):
    """A stream of N responses, which count from 0."""
    with Client(address.grpc_url) as client:
        return client.signature("count")


def changes(answers):
    """Every way to change, drop, add or reorder one answer or one of its responses."""
    for name, answer in answers.items():
        yield {key: each for key, each in answers.items() if key != name}
        yield answers | {"another": answer}
        yield answers | {name: [*answer, {"I": np.int32([0])}]}
        yield answers | {name: ["refused"]}
        for index, reply in enumerate(answer):
            for other in [], [{}], [{"I": reply["I"] + 1}], [{"I": reply["I"].repeat(2)}]:
                yield answers | {name: [*answer[:index], *other, *answer[index + 1 :]]}
        if len(answer) > 1:
            yield answers | {name: answer[::-1]}
    for one, other in itertools.combinations(answers, 2):
        yield answers | {one: answers[other], other: answers[one]}


@TARGETS
@settings(EXAMPLES, max_examples=25)
@given(counts=st.lists(st.integers(0, 4), min_size=2, max_size=4, unique=True), data=st.data())
def test_any_one_change_fails_the_comparison(dev, address, counting, target, counts, data):
    answers = {str(row): [{"I": np.int32([i])} for i in range(n)] for row, n in enumerate(counts)}
    requests = str({"data": [{"N": [count]} for count in counts]}).replace("'", '"')
    for saved, status in (answers, 0), (data.draw(st.sampled_from([*changes(answers)])), 1):
        with tempfile.TemporaryDirectory() as folder:
            order = data.draw(st.permutations(list(saved)))
            path = save(Path(folder, target), counting, [(Event(n, {}), saved[n]) for n in order])
            line = "compare", requests, "--against", path, "--allow-failures=9", "-m", "count"
            said = dev(*line, "--url", address.grpc_url, status=status).stdout
            assert status == 0 or "differ." in said or "only in the reference" in said
