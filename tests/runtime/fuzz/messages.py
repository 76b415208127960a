"""A worker's messages, framed as protocol.cc reads them."""

import re
import struct

from tests.runtime.building import RUNTIME

_HEADER = re.sub(r"//.*", "", (RUNTIME / "src/hosts/process/protocol.h").read_text())
KINDS = re.findall(r"(\w+),", _HEADER.partition("enum class Say")[2])
PLAIN, STREAM, STEP = 1, 2, 3


def packed(field):
    """An int takes 8 bytes, text and lists have their length first, and bytes are themselves."""
    if isinstance(field, bool):
        return bytes([field])
    if isinstance(field, int | float):
        return struct.pack("<q" if isinstance(field, int) else "<d", field)
    if isinstance(field, str):
        return packed(len(field)) + field.encode()
    if isinstance(field, list):
        return packed(len(field)) + packed(tuple(field))
    return b"".join(map(packed, field)) if isinstance(field, tuple) else field


def say(kind, *fields):
    return bytes([KINDS.index(kind), len(packed(fields))]) + packed(fields)


def four(number):
    return struct.pack("<i", number)


def output(port=0, shape=(1, 3, 2), size=24, offset=0, capacity=4096):
    return port, list(shape), size, offset, capacity


def response(*outputs):
    return 0, 0, False, [(four(0), "key", "value")], list(outputs)


def finish(request, *outputs, rescheduled=False):
    return say("Finish", request, 0, 0, rescheduled, response(*outputs))


SERIES = say("MakeSeries", four(2), "sizes", "", [("model", "m"), ("version", "1")], [1.0])
TENSOR = "X", b"\x08", [-1], False, False, False, "N"
SENSE = [
    finish(PLAIN, output(), output(1, (1, 2), 8)),
    say("Send", STREAM, response(output())) + finish(STREAM),
    say("Send", STREAM, 1, 1, True, four(3), "an error"),
    finish(STEP, rescheduled=True),
    say("Span", PLAIN, "fit", 2, 1),
    say("AskCancelled", PLAIN) + say("AskTimeout", PLAIN) + say("AskTraceContext", STEP),
    SERIES + say("Observe", 0, 0.5) + say("ReadSeries", 0),
    say("Readiness", False) + say("AskModelReady", "m", -1) + say("CancelCall", 9),
    say("Begun", [TENSOR], [TENSOR]),
]
NONSENSE = [
    finish(4),
    finish(PLAIN) + finish(PLAIN),
    finish(PLAIN, rescheduled=True),
    finish(PLAIN, output(), output()),
    finish(PLAIN, output(port=2)),
    finish(PLAIN, output(size=28)),
    finish(PLAIN, output(shape=(2, 3, 1))),
    finish(PLAIN, output(shape=(1, 2**61, 2), size=0)),
    finish(PLAIN, output(offset=2**40)),
    finish(PLAIN, output(1, (1, 2), 12)) + finish(PLAIN),
    say("Send", PLAIN, response()),
    say("Observe", 0, 0.5),
    say("Execute"),
    say("Begun", [(*TENSOR[:-1], "NN")], [TENSOR]),
    # It is read whole, and refused since there is no such model.
    say(
        "Submit",
        1,
        PLAIN,
        True,
        "m",
        -1,
        [("X", b"\x02", [1], "x")],
        ["Y"],
        [],
        0,
        "",
        four(0),
        0,
        "",
        False,
        False,
    ),
]
