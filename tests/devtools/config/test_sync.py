import cProfile
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devtools.config.declaration import Declaration, declaration_for
from devtools.config.file import ConfigFile, parse
from devtools.config.sync import plan
from devtools.errors import DevError
from devtools.tensors import Tensor

HITS = Tensor("HITS", "TYPE_FP32", (-1, 3))
LABELS = Tensor("LABELS", "TYPE_INT64", (-1,))
CONFIG = """\
# Top comment
name: "m"
backend: "m"

input [
  {
    name: "HITS"  # x, y, z
    data_type: TYPE_FP32
    dims: [ -1, 3 ]
  }  # from the tracker
]
output { name: 'LABELS'; data_type: TYPE_INT64; dims: -1; label_filename: "a#b.txt" }

parameters { key: "note" value { string_value: "input [ { # not a comment" } }
"""


def planned(text, inputs=(HITS,), outputs=(LABELS,), batched=False):
    config = ConfigFile("config.pbtxt", text, parse(text, "config.pbtxt"), "\n", None)
    return plan(config, Declaration("P", batched, inputs, outputs))


def test_an_agreeing_config_is_left_alone():
    assert planned(CONFIG).text == CONFIG
    assert not planned(CONFIG.replace("-1, 3", "100, 3")).differences


@pytest.mark.parametrize(
    ("tensor", "old", "new"),
    [
        (Tensor("HITS", "TYPE_FP64", (-1, 3)), "TYPE_FP32", "TYPE_FP64"),
        (Tensor("HITS", "TYPE_FP32", (-1, 4)), "[ -1, 3 ]", "[-1, 4]"),
        (Tensor("HITS", "TYPE_FP32", ()), "[ -1, 3 ]", "[1]"),
        (Tensor('a "b"', "TYPE_FP32", (-1, 3)), '"HITS"', r'"a \"b\""'),
        (Tensor("HITS", "TYPE_FP32", (-1, 3), True), "3 ]\n", "3 ]\n    optional: true\n"),
    ],
)
def test_one_change_is_one_edit(tensor, old, new):
    result = planned(CONFIG, [tensor])
    assert result.text == CONFIG.replace(old, new)
    assert len(result.differences) == 1


def test_a_new_tensor_follows_the_last():
    result = planned(CONFIG, [HITS, Tensor("W", "TYPE_BF16", (2,))])
    entry = '  {\n    name: "W"\n    data_type: TYPE_BF16\n    dims: [2]\n  }\n'
    assert result.text == CONFIG.replace(
        "}  # from the tracker\n", "},  # from the tracker\n" + entry
    )
    assert not result.differences[0].stops_load


def test_what_clients_send_is_kept_where_it_can_be():
    text = CONFIG.replace("[ -1, 3 ]", "[6] reshape { shape: [2, 3] }")
    assert not planned(text).differences
    flipped = planned(text, [Tensor("HITS", "TYPE_FP32", (3, 2))])
    assert flipped.text == text.replace("[2, 3]", "[3, 2]")
    assert "reshape" not in planned(text, [Tensor("HITS", "TYPE_FP32", (7,))]).text


def test_batching_follows_the_type():
    on = planned(CONFIG, batched=True).text
    assert on == CONFIG.replace('backend: "m"\n', 'backend: "m"\nmax_batch_size: 8\n')
    off = planned(on + "dynamic_batching {\n  preferred_batch_size: [4]\n}\n").text
    assert off == on.replace(": 8", ": 0") + "dynamic_batching {\n}\n"


def test_what_no_edit_can_settle_is_listed():
    extra = 'response_cache { enable: true } model_warmup { inputs { key: "OLD" value {} } }'
    cache, warmup = planned(CONFIG + extra).obstacles
    assert "allow_response_cache" in cache
    assert '"OLD"' in warmup


@pytest.mark.parametrize(
    ("encoding", "newline", "readable"),
    [("latin-1", "\r\n", True), ("utf-8-sig", "\n", False), ("utf-16", "\r\n", False)],
)
def test_a_file_is_written_as_it_was_saved_if_triton_reads_that(
    encoding, newline, readable, tmp_path
):
    path, text = tmp_path / "config.pbtxt", "# Zürich\n" + CONFIG
    path.write_text(text.replace("FP32", "FP16"), encoding, newline=newline)
    path.chmod(0o640)
    config = ConfigFile.read(path)
    result = plan(config, Declaration("P", False, [HITS], [LABELS]))
    config.write(result.text)
    assert len(result.differences) == (1 if readable else 2)
    assert path.read_bytes() == text.replace("\n", newline).encode(
        encoding if readable else "utf-8"
    )
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_syntax_error_names_its_line():
    with pytest.raises(DevError, match=r"config.pbtxt, line 8: .*TYPE_FLOAT"):
        planned(CONFIG.replace("TYPE_FP32", "TYPE_FLOAT"))


def test_a_number_too_large_for_a_data_type_names_its_line():
    with pytest.raises(DevError, match=r"config.pbtxt, line 8: .*99999999999"):
        planned(CONFIG.replace("TYPE_FP32", "99999999999"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"])
def test_wide_text_opens_even_with_a_cut_comment(encoding, tmp_path):
    path = tmp_path / "config.pbtxt"
    path.write_bytes(f"{CONFIG}# cut".encode(encoding)[:-1])
    assert ConfigFile.read(path).message == parse(CONFIG, path)


def tensors(count, prefix="T", data_type="TYPE_FP32"):
    return [Tensor(f"{prefix}{n}", data_type, (-1, n + 1)) for n in range(count)]


CHANGES = {
    "added": lambda n: ([], tensors(n)),
    "removed": lambda n: (tensors(n), []),
    "half removed": lambda n: (tensors(n), tensors(n)[::2]),
    "renamed": lambda n: (tensors(n), tensors(n, "U")[::-1]),
    "retyped": lambda n: (tensors(n), tensors(n, "T", "TYPE_INT8")),
    "replaced": lambda n: (tensors(n), tensors(n, "U", "TYPE_INT8")),
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_work_is_linear_in_the_tensors(change):
    def calls(count):
        before, after = CHANGES[change](count)
        text = planned('name: "m"', before).text
        with cProfile.Profile() as profile:
            result = planned(text, after)
        assert result.differences
        assert not planned(result.text, after).differences
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(200) < 4.2 * calls(50)


def test_many_changes_at_once_keep_the_layout():
    one, two, three, four = tensors(4)
    text = planned('name: "m"', [one, two, three, four], outputs=[]).text
    wanted = [Tensor("R", "TYPE_FP32", (-1, 2), True), *tensors(2, "N", "TYPE_INT8")]
    result = planned(text, wanted, outputs=[])
    assert result.text == planned('name: "m"', wanted, outputs=[]).text
    assert 'input "T1" is named "R" in C++' in [each.message for each in result.differences]


def test_one_of_several_pipelines_must_be_named(tmp_path):
    both = [Declaration(name, False, [], []) for name in "AB"]
    path = tmp_path / "config.pbtxt"
    path.write_text('parameters { key: "pipeline" value { string_value: "B" } }')
    assert declaration_for(ConfigFile.read(path), both).name == "B"
    path.write_text("")
    with pytest.raises(DevError, match="must be one of A, B"):
        declaration_for(ConfigFile.read(path), both)


TENSORS = st.lists(
    st.builds(
        Tensor,
        st.sampled_from("ABCD"),
        st.sampled_from(["TYPE_FP32", "TYPE_STRING"]),
        st.lists(st.sampled_from([-1, 1, 2]), max_size=3).map(tuple),
        st.booleans(),
    ),
    max_size=3,
    unique_by=lambda tensor: tensor.name,
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    before=TENSORS, after=TENSORS, batched=st.booleans(), random=st.randoms(use_true_random=True)
)
def test_any_layout_ends_in_agreement_with_every_comment(before, after, batched, random):
    def entry(tensor):
        dims = [str(extent) for extent in tensor.dims or [1]]
        spelled = random.choice(
            [f"dims : [ {' , '.join(dims)} ]", "dims : " + " dims : ".join(dims)]
        )
        fields = [f'name : "{tensor.name}"', f"data_type : {tensor.config_type}", spelled]
        fields += ["optional : true"] * tensor.optional
        random.shuffle(fields)
        body = " ".join(field + random.choice(["", " ,", " ;"]) for field in fields)
        return random.choice([f"{{ {body} }}", f"< {body} >"])

    entries = [entry(tensor) for tensor in before]
    forms = [f"input : [ {' , '.join(entries)} ]", " ".join(f"input {e}" for e in entries)]
    words = f'name : "m" {random.choice(forms)} backend : "m"'.split()
    gaps = [" ", " ", "\n", "\n  ", ' #{}] "\n']
    text = "".join(word + random.choice(gaps).format(n) for n, word in enumerate(words))

    result = planned(text, after, batched=batched)
    assert not planned(result.text, after, batched=batched).differences
    message = parse(result.text, "config.pbtxt")
    assert {(e.name, e.optional) for e in message.input} == {(t.name, t.optional) for t in after}
    assert (message.name, message.backend) == ("m", "m")
    assert sorted(re.findall("#.*", result.text)) == sorted(re.findall("#.*", text))


SEQUENCE = """sequence_batching {
  control_input { name: "START" control { int32_false_true: [0, 1] } }
  state { input_name: "BEFORE" output_name: "AFTER" data_type: TYPE_FP32 dims: [3] }
}
"""
START = Tensor("START", "TYPE_INT32", ())
BEFORE, AFTER = (Tensor(name, "TYPE_FP32", (3,)) for name in ("BEFORE", "AFTER"))


@pytest.mark.parametrize("controls", [[], [START]])
@pytest.mark.parametrize("listed", ["", 'output { name: "AFTER" data_type: TYPE_FP32 dims: 3 }'])
def test_what_the_server_supplies_is_never_added(controls, listed):
    text = CONFIG + SEQUENCE + listed
    result = planned(text, [HITS, *controls, BEFORE], [LABELS, AFTER])
    assert (result.text, result.differences, result.obstacles) == (text, [], [])


def test_a_control_is_taken_out_of_the_inputs():
    listed = 'input { name: "START" data_type: TYPE_INT32 dims: 1 }\n'
    result = planned(CONFIG + SEQUENCE + listed, [HITS, START, BEFORE], [LABELS, AFTER])
    assert result.text == CONFIG + SEQUENCE
    assert "which the server supplies" in result.differences[0].message


def test_a_supplied_tensor_that_disagrees_is_left_to_the_author():
    result = planned(CONFIG + SEQUENCE, [HITS, Tensor("START", "TYPE_BOOL", ()), BEFORE])
    assert result.text == CONFIG + SEQUENCE
    assert result.obstacles == [
        'control_input "START": C++ declares BOOL [], the config says INT32 []; change one of them',
        'state "AFTER": declare it in C++, as an output of FP32 [3]',
    ]


def test_a_side_that_is_any_is_left_alone():
    text = CONFIG + SEQUENCE + "max_batch_size: 4\n"
    config = ConfigFile("config.pbtxt", text, parse(text, "config.pbtxt"), "\n", None)
    both = plan(config, Declaration("P", False, [], [], any_inputs=True, any_outputs=True))
    assert (both.text, both.differences, both.obstacles) == (text, [], [])
    wider = Tensor("LABELS", "TYPE_INT32", (-1,))
    one = plan(config, Declaration("P", True, [], [wider, AFTER], any_inputs=True))
    assert (one.text, one.obstacles) == (text.replace("INT64", "INT32"), [])


RAGGED = """\
max_batch_size: 8
input { name: "X" data_type: TYPE_FP32 dims: [-1, 3] allow_ragged_batch: true }
output { name: "Y" data_type: TYPE_FP32 dims: [-1] }
batch_input { kind: BATCH_ELEMENT_COUNT target_name: "N" data_type: TYPE_INT32 source_input: "X" }
batch_output { target_name: "Y" source_input: "X" }
"""
X, Y, COUNTS = (
    Tensor(n, f"TYPE_{t}", (-1,)) for n, t in [("X", "FP32"), ("Y", "FP32"), ("N", "INT32")]
)


def test_a_ragged_config_keeps_its_dims_and_its_batching():
    agreeing = planned(RAGGED, (X, COUNTS), (Y,))
    assert (agreeing.text, agreeing.differences, agreeing.obstacles) == (RAGGED, [], [])
    wider = planned(RAGGED, (Tensor("X", "TYPE_FP64", (-1,)), COUNTS), (Y,))
    assert wider.text == RAGGED.replace("FP32", "FP64", 1)


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ((Tensor("X", "TYPE_FP32", (-1, 3), batched=True),), "declare it with the dims -1 alone"),
        ((X, Tensor("N", "TYPE_FP32", (-1,))), "is a batch_input: declare it as INT32 with [-1]"),
        ((X, Tensor("W", "TYPE_INT8", (-1,))), 'input "W" has no tp::Batch'),
        ((COUNTS,), 'the source_input "X" must be an input'),
    ],
)
def test_what_only_the_author_can_settle_of_a_ragged_config(inputs, said):
    assert said in planned(RAGGED, inputs, (Y,)).obstacles[0]
