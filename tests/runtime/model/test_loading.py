"""A model loads only if its config, its parameters and its declaration make sense together."""

import itertools
import re

import numpy as np
import pytest
from tritonclient.grpc import model_config_pb2

from tests.runtime.serving import Model, refused, serve

NAMES = (f"model{number}" for number in itertools.count())
HITS = 'input {{ name: "HITS" data_type: {} dims: {} {} }}'


@pytest.fixture(scope="module")
def served():
    with serve({}) as served:
        yield served


def load(served, model):
    served.load(name := next(NAMES), model)
    return name


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            HITS.format("TYPE_FP64", "[-1, 3]", ""),
            'input "HITS": the pipeline declares FP32 [-1,3], config.pbtxt says FP64 [-1,3];',
        ),
        (HITS.format("TYPE_FP32", "[-1, -1]", ""), "FP32 [-1,3], config.pbtxt says FP32 [-1,-1]"),
        (HITS.format("TYPE_FP32", "[3]", ""), "config.pbtxt says FP32 [3]"),
        (
            HITS.format("TYPE_FP32", "[2, 3]", "reshape { shape: [6] }"),
            "says FP32 [6] after its reshape",
        ),
        (HITS.format("TYPE_FP32", "[-1, 3]", "optional: true"), "declares it required"),
        (HITS.format("TYPE_FP32", "[-1, 3]", "is_shape_tensor: true"), "is_shape_tensor"),
        ('input { name: "WEIGHTS" data_type: TYPE_FP32 dims: [-1] }', "lacks `optional: true`"),
        (
            'output { name: "Hits" data_type: TYPE_FP32 dims: [1] }',
            'output "Hits" is in config.pbtxt, but the pipeline declares only "WEIGHTED", "Hit',
        ),
        ("max_batch_size: 8", "put tp::Batch first in every tensor's dims"),
        (
            'batch_input { kind: BATCH_ELEMENT_COUNT target_name: "N" data_type: TYPE_INT32 '
            'source_input: "HITS" }',
            "batch_input and batch_output need a max_batch_size above 0",
        ),
        (
            'sequence_batching { state { input_name: "A" output_name: "B" data_type: TYPE_INT32 '
            "dims: [1] } }",
            "declare both sides of the state",
        ),
    ],
)
def test_a_config_that_disagrees_shows_both_sides(served, config, message):
    with refused(re.escape(message)):
        load(served, Model("tensors", "weigh", config))


def test_a_batched_pipeline_needs_a_max_batch_size(served):
    with refused("set max_batch_size above 0, or remove tp::Batch"):
        load(served, Model("batching", "Joined"))


def test_without_auto_complete_the_line_to_add_is_shown():
    line = 'input { name: "INPUT0" data_type: TYPE_INT32 dims: [-1] }'
    with serve({}, args=["--disable-auto-complete-config"]) as strict:
        with refused(re.escape(line)):
            load(strict, Model("tensors", "Doubler"))
        whole = line + line.replace("input", "output").replace("INPUT", "OUTPUT")
        name = load(strict, Model("tensors", "Doubler", whole))
        assert strict.grpc.infer(name, {"INPUT0": [2]})["OUTPUT0"].tolist() == [4]


def test_the_response_cache_can_be_accepted(served):
    accepted = {"allow_response_cache": "true"}
    name = load(served, Model("tensors", "Doubler", "response_cache { enable: true }", accepted))
    assert served.grpc.triton.is_model_ready(name)


def test_completing_keeps_the_rest_of_the_config(served):
    config = "max_batch_size: 4 dynamic_batching { max_queue_delay_microseconds: 77 }"
    odd = {"note": 'a "b" \\ é\n✓'}
    loaded = served.grpc.config(load(served, Model("batching", "sumRows", config, odd)))
    assert loaded.dynamic_batching.max_queue_delay_microseconds == 77
    assert loaded.parameters["note"].string_value == odd["note"]
    assert loaded.instance_group[0].kind == model_config_pb2.ModelInstanceGroup.KIND_CPU


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("", "several pipelines (Staged, Configured,"),
        ("staged", 'there is no "staged"; the library has Staged,'),
        ("declaring<Twice>", 'input "X" is declared twice'),
        ("declaring<HalfBatched>", 'tensor "X" has tp::Batch and "Y" does not'),
        ("declaring<Nothing>", "declares 0 inputs"),
        ("declaring<OnDevice>", 'tensor "X" is a device tensor, but this instance has no GPU'),
        ("declaring<Outputs, Inputs>", 'tensor "Y" is in the wrong struct'),
        ("declaring<Many<1025, 8>>", "declares 1025 inputs; it needs 1 to 1024"),
        ("declaring<Many<1, 256>>", "a name has 1 to 255 bytes"),
    ],
)
def test_a_declaration_that_cannot_be_served(served, pipeline, message):
    with refused(re.escape(message)):
        load(served, Model("lifecycle", pipeline))


def test_a_declaration_at_the_limits_is_served(served):
    many = {str(i).ljust(255, "_"): np.array([i]) for i in range(1024)}
    out = served.grpc.infer(load(served, Model("lifecycle", "sumOfMany")), many)
    assert out["Y"].tolist() == [[sum(range(1024)), 0]]
    deep = np.arange(4, dtype=np.float32).reshape((1,) * 14 + (2, 2))
    out = served.grpc.infer(load(served, Model("lifecycle", "deepest")), {"X": deep})
    assert out["Y"].tolist() == [[0, 1], [2, 3]]


def read_back(served, **parameters):
    name = load(served, Model("lifecycle", "Configured", parameters=parameters))
    return [text.decode() for text in served.grpc.infer(name, {"X": [0]})["TEXT"]]


def test_parameters_arrive_whole_or_fall_back(served):
    assert read_back(served, name="") == ["", "0.500000", "4", "-1", "slow"]
    given = {"name": " inner pixel é ", "cut": " 1e-3", "layers": 255, "offset": "+7", "fast": True}
    assert read_back(served, **given) == [" inner pixel é ", "0.001000", "255", "7", "fast"]


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("cut", "0,5", "a number such as 0.5"),
        ("cut", "0.5 GeV", "a number such as 0.5"),
        ("cut", "", "a number such as 0.5"),
        ("cut", "1e60", "a number no larger than 3.4"),
        ("layers", "256", "an integer from 0 to 255"),
        ("layers", "-1", "an integer from 0 to 255"),
        ("offset", "2.5", "an integer from -2147483648"),
        ("fast", "maybe", "true or false"),
        ("max_output_bytes", "2GB", "an integer from 0"),
    ],
)
def test_a_parameter_that_does_not_parse_fails_the_load(served, key, value, expected):
    with refused(f'parameter "{key}": expected {expected}.*, got "{value}"'):
        read_back(served, name="x", **{key: value})


def test_a_missing_parameter_fails_the_load(served):
    with refused('needs the parameter "name"; add to config.pbtxt'):
        read_back(served)


def test_only_an_unread_parameter_is_logged(served):
    read_back(served, name="x", ctu="0.7")
    served.logs("is set, but the pipeline has not read it")
    name = load(served, Model("lifecycle", "withContext", parameters={"name": "late", "nmae": 1}))
    assert served.grpc.infer(name, {"X": [0]}, request_id="7")["TEXT"].tolist() == [b"late", b"7"]
    served.logs(f"{name}: parameter")
    unread = set(re.findall(r"parameter \W+(\w+)\W+ is set", served.server.log()))
    assert unread - {"note"} == {"ctu", "nmae"}


def test_a_function_may_take_the_context_first(served):
    name = load(served, Model("lifecycle", "contextFirst"))
    assert served.grpc.infer(name, {"X": [0]})["TEXT"].tolist() == [name.encode()]


def stages(served, name):
    served.logs(f"{name}: destructor")
    return re.findall(rf"^(\w)\d.* \"?{name}: ([^\"\n]*)", served.server.log(), re.MULTILINE)


def test_the_three_functions_run_in_order_and_log(served):
    name = load(served, Model("lifecycle", "Staged"))
    served.grpc.infer(name, {"X": [1, 2]})
    served.grpc.triton.unload_model(name)
    assert [
        line for line in stages(served, name) if line[1] != "1" and "statics" not in line[1]
    ] == [
        ("I", "constructor"),
        ("I", "initialize"),
        ("W", "run with 2 at 0.5"),
        ("I", "finalize"),
        ("I", "destructor"),
    ]


@pytest.mark.parametrize("stage", ["constructor", "initialize"])
def test_a_failed_load_gives_its_message_and_a_later_one_succeeds(served, stage):
    with refused(f"no geometry in {stage}"):
        served.load(stage, Model("lifecycle", "Staged", parameters={"fail_in": stage}))
    assert not served.grpc.triton.is_model_ready(stage)
    assert f"{stage}: finalize" not in served.server.log()
    served.load(stage, Model("lifecycle", "Staged"))
    assert served.grpc.infer(stage, {"X": [1]})["Y"].shape == (0, 2)


def test_an_exception_from_finalize_is_logged(served):
    name = load(served, Model("lifecycle", "Staged", parameters={"fail_in": "finalize"}))
    served.grpc.triton.unload_model(name)
    assert ("E", "finalizePipeline threw: no geometry in finalize") in stages(served, name)


def test_two_libraries_with_the_same_class_each_run_their_own(served):
    names = [load(served, Model(library, "Doubler")) for library in ("tensors", "lifecycle")]
    assert [served.grpc.infer(name, {"INPUT0": [4]})["OUTPUT0"][0] for name in names] == [8, -1]


def test_warm_up_requests_reach_the_pipeline(served):
    warm_up = """model_warmup { name: "w" batch_size: 1
        inputs { key: "X" value { data_type: TYPE_INT64 dims: [5] zero_data: true } } }"""
    served.logs(load(served, Model("lifecycle", "Staged", warm_up)) + ": run with 5")
