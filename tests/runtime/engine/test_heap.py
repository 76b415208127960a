"""Once warm, a request allocates and copies nothing, and staging memory is given back."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.runtime import building, raw
from tests.runtime.serving import OPT_IN, Model, in_process, serve, wait_for

FACTS = "ALLOCATIONS_AND_ADDRESSES"
PAIRS = "max_batch_size: 2 dynamic_batching { max_queue_delay_microseconds: 50000000 }"
INTS = "data_type: TYPE_INT32 dims: [-1]"
MODELS = {
    "echo": Model("heap", "echo<>"),
    "pairs": Model("heap", "echo<tp::Batch>", PAIRS + OPT_IN),
    "each": Model("heap", "EchoEach", PAIRS),
    "streamed": Model("heap", "echo<>", "model_transaction_policy { decoupled: true }"),
    "lists": Model(
        "heap",
        "lists",
        f"""sequence_batching {{ max_sequence_idle_microseconds: 60000000
        state {{ input_name: "STATE" output_name: "NEXT" {INTS} }} }}""",
    ),
    "engine": Model(
        "heap",
        "engine",
        f"""input {{ name: "X" {INTS} }} output {{ name: "Y" {INTS} }}
        output {{ name: "{FACTS}" data_type: TYPE_INT64 dims: [1] }}""",
    ),
    "allocating": Model("heap", "allocating"),
}
MIB = 2**20
pytestmark = in_process("tensors are copied")


@pytest.fixture(scope="module")
def served():
    with serve(MODELS, env={"LD_PRELOAD": str(building.built("heap_counter"))}) as served:
        yield served


def allocations_in_20(request):
    """`request` gives the count so far."""
    counts = [request() for _ in range(25)]
    assert counts[0] >= 0, "the counter was not preloaded"
    return counts[-1] - counts[-21]


def test_the_counter_sees_a_pipeline_allocate(served):
    assert allocations_in_20(lambda: served.grpc.infer("allocating", {"X": [1]})[FACTS][0]) == 20


@pytest.mark.parametrize("size", [0, 16, 1000])
def test_a_warm_request_allocates_nothing(served, protocol, size):
    x = {"X": np.arange(size, dtype=np.int32)}
    assert allocations_in_20(lambda: served.client(protocol).infer("echo", x)[FACTS][0]) == 0


def test_a_warm_stream_allocates_nothing(served):
    assert allocations_in_20(lambda: served.grpc.stream("streamed", {"X": [1]})[0][FACTS][0]) == 0


def test_warm_rows_lists_and_implicit_state_allocate_nothing(served):
    def step(**flags):
        inputs = {"X": [[1, 2], [3, 4]], "OFFSETS": [0, 1, 2]}
        return served.grpc.infer("lists", inputs, sequence_id=1, **flags)[FACTS][0]

    step(start=True)
    assert allocations_in_20(step) == 0
    step(end=True)


def test_a_warm_engine_allocates_nothing(served):
    assert allocations_in_20(lambda: served.grpc.infer("engine", {"X": [1]})[FACTS][0]) == 0


def test_a_warm_joined_batch_allocates_nothing(served):
    with ThreadPoolExecutor(2) as pool:

        def pair():
            both = pool.map(lambda x: served.grpc.infer("pairs", {"X": x}), [[[1, 2]], [[3, 4]]])
            return max(result[FACTS][0, 0] for result in both)

        assert allocations_in_20(pair) == 0


def echo_in(served, region, count, offset):
    """Echoes through shared memory, and says whether the pipeline worked in it, each way."""
    x = region.tensor("X", offset, 4 * count, datatype="INT32", shape=[count])
    y = region.tensor("Y", len(region.memory) // 2 + offset, 4 * count)
    reply = raw.infer_json(served, "echo", inputs=[x], outputs=[y, {"name": FACTS}])
    maps = Path(f"/proc/{served.server.pid}/maps").read_text()
    start, end = (
        int(edge, 16) for edge in re.search(rf"(\w+)-(\w+) .*{region.name}", maps).groups()
    )
    return [start <= address < end for address in reply.output(FACTS)["data"][1:]]


def test_what_is_whole_and_aligned_is_not_copied(served):
    with raw.shared_memory(served, 4096) as region:
        assert echo_in(served, region, 100, 16) == [True, True]
        assert echo_in(served, region, 100, 4) == [False, False]


def private_memory(served):
    status = Path(f"/proc/{served.server.pid}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+) kB", status)[1]) * 1024


def test_a_huge_request_gives_its_staging_back_at_once(served):
    with raw.shared_memory(served, 162 * MIB) as region:
        before = private_memory(served)
        assert echo_in(served, region, 20 * MIB, 1) == [False, False]
        wait_for(lambda: private_memory(served) < before + 20 * MIB, "160 MiB to be freed")


def test_a_large_request_gives_its_staging_back_after_some_small_ones(served):
    with raw.shared_memory(served, 98 * MIB) as region:
        before = private_memory(served)
        echo_in(served, region, 12 * MIB, 1)
        assert private_memory(served) > before + 90 * MIB
    for _ in range(65):
        served.grpc.infer("echo", {"X": [1]})
    assert private_memory(served) < before + 20 * MIB


def test_staging_that_only_a_past_batch_needed_is_given_back(served):
    count = 12 * MIB
    with raw.shared_memory(served, 8 * count) as region, ThreadPoolExecutor(2) as pool:
        x = region.tensor("X", 0, 4 * count, datatype="INT32", shape=[1, count])
        request = {"inputs": [x], "outputs": [region.tensor("Y", 4 * count, 4 * count)]}
        before = private_memory(served)
        list(pool.map(lambda _: raw.infer_json(served, "each", **request), range(2)))
        assert private_memory(served) > before + 90 * MIB
    for _ in range(130):
        served.grpc.infer("each", {"X": [[1], [2]]})
    assert private_memory(served) < before + 20 * MIB
