"""`Client.infer_columns`: the rows of an Awkward or Arrow array as events."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tritonclient.utils import InferenceServerException

from .. import extras
from ..client.events import Event, errors_in, responses_in
from ..client.sender import Sender
from ..errors import DevError
from ..tensors import Array, Signature, Tensor
from . import arrow_arrays, awkward_arrays, columns
from .columns import Choice, Column


def infer_rows(sender: Sender, events: Any, choice: Choice) -> Any:
    signature = sender.signature
    if signature.streams or signature.keeps_state:
        raise DevError(
            f'"{sender.model}" takes sequences or sends streams, which have no one answer for '
            "each row; call infer() or stream()"
        )
    table = _table_of(events)
    for name in choice:
        signature.input(name)
    try:
        found = columns.match(table.names, list(signature.inputs.values()), choice, fill=False)
    except DevError as error:  # its advice is for the command line
        raise DevError(str(error).replace("--column ", "columns: ")) from None
    data = {name: table.column(name) for names in found.values() for name in names}

    answers = []
    with contextlib.closing(sender(_events(table.rows, data, found, signature))) as answered:
        for event, answer in answered:
            if errors := errors_in(answer):
                raise InferenceServerException(f"event {event.name}: {errors[0]}")
            answers += responses_in(answer)
    is_item = signature.max_batch_size > 0 and not any(
        _has_batch_dim([data[n] for n in names], signature.inputs[name])
        for name, names in found.items()
    )
    return table.like({n: _answers(t, answers, is_item) for n, t in signature.outputs.items()})


def _events(
    rows: int, data: Mapping[str, Column], found: Choice, signature: Signature
) -> Iterator[Event]:
    for row in range(rows):
        inputs = {}
        try:
            for name, names in found.items():
                values, tensor = (
                    {each: data[each].row(row) for each in names},
                    signature.input(name),
                )
                missing = [each for each, value in values.items() if value is None]
                if missing and not (tensor.optional and len(missing) == len(values)):
                    raise DevError(f'the column "{missing[0]}" has no value')
                if not missing:
                    inputs[name] = columns.as_input(values, names, tensor)
        except DevError as error:
            raise DevError(f"event {row}: {error}") from None
        yield Event(str(row), inputs)


def _has_batch_dim(sources: Sequence[Column], tensor: Tensor) -> bool:
    """By the types alone, so that every part of a data set gives the same type."""
    depth = len(sources[0].offsets)
    adds_last_dim = len(sources) > 1 or (tensor.dims[-1] == 1 and depth > 0)
    return depth + adds_last_dim >= len(tensor.shape)


def _answers(tensor: Tensor, answers: Sequence[Mapping[str, Array]], is_item: bool) -> Column:
    """Without a batch dim that we added, or the one dim of a scalar."""
    dropped = [0] * is_item + [len(tensor.shape) - 1] * (tensor.dims == (1,))
    arrays: list[Array | None] = []
    for row, answer in enumerate(answers):
        if (array := answer.get(tensor.name)) is not None:
            if not (tensor.accepts(array.shape) and all(array.shape[d] == 1 for d in dropped)):
                raise DevError(f"event {row}: output {tensor} came as {list(array.shape)}")
            array = array.squeeze(tuple(dropped))
        arrays.append(array)
    return columns.stacked(arrays, tensor.dtype, len(tensor.shape) - len(dropped))


def _table_of(events: Any) -> "_Awkward | _Arrow":
    library = type(events).__module__.partition(".")[0]
    if library == "pyarrow":
        return _Arrow(events)
    if hasattr(events, "layout"):  # coffea's classes derive from Awkward's
        return _Awkward(events)
    raise DevError(f"expected an Awkward array or an Arrow table, got {type(events).__name__}")


class _Awkward:
    def __init__(self, events: Any) -> None:
        self._events, self._ak = events, extras.load("awkward")
        # Dask first calls with no data, to learn which columns are read and the result's type.
        self._is_trial = self._ak.backend(events) == "typetracer"
        self._paths = {".".join(path): path for path in self._leaves(events.layout.form, ())}
        self.names = list(self._paths)
        self.rows = 0 if self._is_trial else len(events)

    def column(self, name: str) -> Column:
        array = self._events[self._paths[name]]
        return awkward_arrays.column_of(self._ak.typetracer.length_zero_if_typetracer(array))

    def like(self, table: Mapping[str, Column]) -> Any:
        """A field may hold None only where an output was omitted, so most need no masks."""
        fields = {}
        for name, column in table.items():
            if column.nulls[0] is not None and not column.nulls[0].any():
                column = replace(column, nulls=[None] * len(column.nulls))
            fields[name] = awkward_arrays.array_of(column, "bytes")
        array = self._ak.Array(fields)
        return self._ak.Array(array.layout.to_typetracer(True)) if self._is_trial else array

    def _leaves(self, form: Any, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        while not form.is_record and hasattr(form, "content"):
            form = form.content
        if form.is_record:
            for name in form.fields:
                yield from self._leaves(form.content(name), (*path, name))
        elif path:
            yield path


class _Arrow:
    def __init__(self, events: Any) -> None:
        self._arrow = extras.load("pyarrow")
        if hasattr(events, "schema"):
            self._tops = dict(zip(events.schema.names, events.columns, strict=True))
            paths = [p for f in events.schema for p in arrow_arrays.leaves(f.type, (f.name,))]
        else:  # an array of records, or of lists of them
            self._tops, paths = {"": events}, list(arrow_arrays.leaves(events.type, ("",)))
        self._paths = {".".join(filter(None, path)): path for path in paths}
        self.names = [".".join(filter(None, path)) for path in paths]
        self.rows = len(events)

    def column(self, name: str) -> Column:
        top, *fields = self._paths[name]
        array = self._tops[top]
        is_chunked = isinstance(array, self._arrow.ChunkedArray)
        return arrow_arrays.column_of(array.combine_chunks() if is_chunked else array, fields)

    def like(self, table: Mapping[str, Column]) -> Any:
        return self._arrow.table({n: arrow_arrays.array_of(c, "bytes") for n, c in table.items()})
