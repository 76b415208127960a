"""A host tensor can be read and written as any ordinary struct, wherever the client put it."""

import numpy as np
import pytest

from tests.runtime import raw
from tests.runtime.serving import Model, serve


@pytest.fixture(scope="module")
def served(mover):
    with serve({"blob": Model("process", "misalignment")}, mover=mover) as served:
        yield served


def test_after_an_http_header_of_any_length(served):
    for padding in range(16):
        reply = raw.infer_binary(served, "blob", [("CELLS", "UINT8", [64], bytes(64))], padding)
        assert reply.output("OFFSETS")["data"] == [0, 0]


def test_at_any_size(served, protocol):
    for size in (0, 1, 15, 16, 4097):
        result = served.client(protocol).infer("blob", {"CELLS": np.zeros(size, np.uint8)})
        assert result["OFFSETS"].tolist() == [0, 0]


def test_at_any_offset_in_shared_memory(served):
    with raw.shared_memory(served, 256) as region:
        for offset in range(16):
            region.memory[:] = b"\xff" * 256
            cells = region.put("CELLS", "UINT8", np.zeros(32, np.uint8), offset)
            outputs = [region.tensor("OFFSETS", 128 + offset, 2)]
            assert raw.infer_json(served, "blob", inputs=[cells], outputs=outputs).status == 200
            assert region.get(np.uint8, 2, 128 + offset).tolist() == [0, 0]
