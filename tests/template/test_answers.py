"""Which answers are accepted, and what the refusal of the others says."""

import json

import pytest

from devtools.scaffold.answers import ANSWER_KEYS, canonical_answers
from devtools.scaffold.errors import RefusalError
from devtools.scaffold.names import backend_name_like, dns_name, member_names
from devtools.scaffold.tensors import parse_tensors
from tests.template.support import EVERY_TYPE, ROOT

ACCEPTED = [
    ("inputs", "HITS:float32[-1,3], W:fp32[-1]?", "HITS:float32[-1,3], W:float32[-1]?"),
    ("inputs", "A:FP32[1] B:float[2] C:TYPE_FP32[3],", "A:float32[1], B:float32[2], C:float32[3]"),
    ("inputs", "  A : Float32 [ -1, 3 ] ? ;B:int ", "A:float32[-1,3]?, B:int32"),
    ("inputs", "A:std::int64_t[2]\nB:unsigned long long", "A:int64[2], B:uint64"),
    ("inputs", "A:long long:int", "A:int64, long:int32"),
    ("inputs", "A:np.bool_(2,), B:torch.half[]", "A:bool[2], B:float16"),
    ("inputs", "A:TYPE_STRING[1], B:tp::BFloat16[1 2]", "A:bytes[1], B:bfloat16[1,2]"),
    ("inputs", "main/Softmax:0:double[4]", "main/Softmax:0:float64[4]"),
    ("inputs", "int:int, 308:uint8, 'Use Chip':bool", 'int:int32, 308:uint8, "Use Chip":bool'),
    ("inputs", r'"a\"b, [c]":int8', r'"a\"b, [c]":int8'),
    ("inputs", "a:int8, A:int8", "a:int8, A:int8"),
    ("inputs", f"{'x' * 255}:int8", f"{'x' * 255}:int8"),
    ("inputs", "H:fp32[ N 3 ], W:fp32(n,)?", "H:float32[N,3], W:float32[n]?"),
    ("inputs", "any:int, N:fp32(N):int", 'any:int32, "N:fp32(N)":int32'),
    ("inputs", " ANY ", "any"),
    ("outputs", "any", "any"),
    ("backend_name", " my-backend ", "my-backend"),
    ("backend_name", "3D_tracker.v2", "3D_tracker.v2"),
    ("description", " two\n lines ", "two lines"),
    ("description", "", ""),
    ("max_batch_size", 8, "8"),
    ("device", "GPU", "cuda"),
    ("serving", "Stream-Sequence", "stream_sequence"),
    ("backend_utils", "NVIDIA", "nvidia"),
    ("triton_release", "24.10-py3", "24.10"),
    ("build", False, "false"),
    ("build", "No", "false"),
]

REFUSED = [
    ("backend_name", "", "try my_backend"),
    ("backend_name", "My Tracker", "try My_Tracker"),
    ("backend_name", "../up", "try up"),
    ("backend_name", "détecteur", "try detecteur"),
    ("backend_name", "x" * 64, "too long: 64 characters"),
    ("backend_name", "python", "Triton's own backends; try my_python"),
    ("description", "a {{ b }}", "Jinja delimiter {{"),
    ("description", "a\x1b[0m", r'"\x1b" is not text'),
    ("description", "x" * 501, "too long"),
    ("inputs", "", "at least one tensor"),
    ("inputs", "HITS", "write NAME:type[dims]"),
    ("inputs", "HITS[-1,3]", "no name and type"),
    ("inputs", "Use Chip:bool", "quote odd names"),
    ("inputs", "A:flaot32[3]", 'unknown type "flaot32" (did you mean float32?)'),
    ("inputs", "A:complex64", "use one of bool, uint8"),
    ("inputs", "A:fp32[3", "cannot read the dims"),
    ("inputs", "A:fp32[3][4]", "cannot read the dims"),
    ("inputs", "A:fp32[0]", 'the dim "0"'),
    ("inputs", "A:fp32[-2]", 'the dim "-2"'),
    ("inputs", "A:fp32[hits,3]", "one letter for a length that tensors share"),
    ("inputs", "A:fp32[-N]", 'the dim "-N"'),
    ("inputs", "A:fp32[é]", 'the dim "é"'),
    ("inputs", "any, A:fp32", "no name and type"),
    ("inputs", "A:fp32[1,,3]", 'the dim ""'),
    ("inputs", "A:fp32[4294967296,4294967296]", "over 2^48 elements"),
    ("inputs", f"A:fp32[{'1,' * 17}]", "17 dims"),
    ("inputs", "A:fp32, A:int8", 'duplicate tensor "A"'),
    ("inputs", '"":fp32', "has no name"),
    ("inputs", r'"a\qb":fp32', "bad escape"),
    ("inputs", r'"a\u0000":fp32', "not text"),
    ("inputs", f"{'é' * 128}:fp32", "too long: 256 bytes"),
    ("inputs", f"{'x' * 100_000}:fp32", "too long"),
    ("inputs", " ".join(f"t{n}:int8" for n in range(1025)), "more than 1024 tensors"),
    ("outputs", "Y:fp32[1]?", "only an input"),
    ("max_batch_size", "-1", "such as 8"),
    ("max_batch_size", "2147483648", "from 0 to 2147483647"),
    ("device", "tpu", "one of cpu, cuda"),
    ("serving", "batch", "one of request, stream"),
    ("triton_release", "latest", "such as 26.09"),
    ("triton_release", "22.12", "from 23.04 on"),
    ("build", "maybe", "one of true, false"),
]


def short(value):
    return str(value)[:24]


@pytest.mark.parametrize(("key", "typed", "meant"), ACCEPTED, ids=short)
def test_accepted(key, typed, meant):
    assert canonical_answers({key: typed}) == {key: meant}


@pytest.mark.parametrize(("key", "typed", "said"), REFUSED, ids=short)
def test_refused_in_one_line(key, typed, said):
    with pytest.raises(RefusalError) as refusal:
        canonical_answers({key: typed})
    (line,) = str(refusal.value).splitlines()
    assert line.startswith(f"{key}: ")
    assert said in line
    assert len(line) < 300


def test_the_batch_dim_counts_towards_the_rank():
    deepest = {"inputs": f"A:fp32[{'1,' * 16}]"}
    canonical_answers({**deepest, "max_batch_size": 0})
    with pytest.raises(RefusalError, match="17 dims with the batch dim"):
        canonical_answers({**deepest, "max_batch_size": 1})


@pytest.mark.parametrize("name", EVERY_TYPE)
def test_each_type_is_known_by_every_language_s_name(name):
    (tensor,) = parse_tensors(f"A:{name}")
    for spelling in (tensor.type.wire, tensor.type.config, tensor.type.cpp):
        assert parse_tensors(f"A:{spelling.swapcase()}") == (tensor,)


def test_members_are_sensible_and_distinct():
    members = {
        "INPUT__0": "input0",
        "input.0": "input0v2",
        "int": "intTensor",
        "errno": "errnoTensor",
        "308": "tensor308",
        "Use Chip": "useChip",
        "main/Softmax:0": "mainSoftmax0",
        "HTTPStatus": "httpStatus",
        "énergie": "energie",
        "x": "x",
        "X": "x3",
        "x2": "x2",
        "输入": "tensor",
        "StatefulPartitionedCall/model/dense/BiasAdd": "callModelDenseBiasAdd",
    }
    assert member_names(members) == list(members.values())


@pytest.mark.parametrize(
    ("name", "label"),
    [("My_Backend.v2", "my-backend-v2"), ("3d_", "model-3d"), ("a" * 63, "a" * 53)],
)
def test_dns_name(name, label):
    assert dns_name(name) == label


@pytest.mark.parametrize("text", ["", "_x", "a b", "模型", "x" * 99, "ensemble", "-"])
def test_a_suggested_name_is_accepted(text):
    name = backend_name_like(text)
    assert canonical_answers({"backend_name": name}) == {"backend_name": name}


def test_every_answer_has_a_check_a_label_and_a_row_in_the_docs():
    variables = json.loads((ROOT / "cookiecutter.json").read_text())
    asked = tuple(key for key in variables if not key.startswith("_"))
    assert asked == ANSWER_KEYS == tuple(variables["__prompts__"])
    page = (ROOT / "docs/answers.md").read_text()
    assert [key for key in asked if f"| `{key}` |" not in page] == []
