"""Rules that the runtime, devtools and the template each need a copy of, held to the same cases."""

import re

import numpy as np
import pytest

from cookiecutter_triton_backend.config_import import pruning, supplied
from devtools.config import file
from devtools.config.declaration import describe
from devtools.config.sync import plan
from devtools.project import Project
from devtools.scaffold import tensors as answers
from devtools.scaffold.datatypes import DATA_TYPES
from devtools.tensors import Signature, random_inputs
from tests.devtools.formats.test_input_files import gather_inputs, save_answer
from tests.devtools.processes import python
from tests.template.support import PROJECT_FOLDER, ROOT, config_of, quick_builds, render, run

NAMES = ["../up", "main/Softmax:0", "100%2F", ".hidden", "é x"]
SCALAR, GRID = '"N":int32', '"G":float32[-1,2]'
INPUTS = ", ".join(
    [
        SCALAR,
        GRID,
        *(f"{each.wire}:{each.name}[2]?" for each in DATA_TYPES),
        *(f'"{name}":uint8[1]?' for name in NAMES),
    ]
)
OUTPUTS = ", ".join(f'"{name}":int32' for name in NAMES)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    root = render(folder, inputs=INPUTS, outputs=OUTPUTS, max_batch_size="2")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in quick_builds(root).items():
            patch.setenv(name, value)
        Project.find(root).build()
    return root


@pytest.fixture
def event(root, tmp_path):
    """A folder with every input, as `dev infer` saves arrays."""
    arrays = random_inputs(Signature.of(config_of(root)), {}, seed=0)
    arrays["BYTES"][0, 0] = b"ends in\0"
    save_answer([arrays], False, tmp_path / "event")
    return tmp_path / "event"


def run_pipeline(root, event, *args):
    return run(root / "build/run_pipeline", event, *args, cwd=event.parent, check=False)


def test_a_tensor_is_the_same_in_the_answers_in_cpp_and_in_the_config(root):
    (declaration,) = describe(root / "build/run_pipeline")
    configured = Signature.of(config_of(root)).inputs.values()
    answered = answers.parse_tensors(INPUTS)
    for given, *others in zip(answered, declaration.inputs, configured, strict=True):
        expected = given.name, given.type.config, given.type.wire, given.dims, given.optional
        for other in others:
            assert (
                other.name,
                other.config_type,
                other.datatype,
                other.served_dims,
                other.optional,
            ) == expected


def test_files_pass_from_dev_to_run_pipeline_and_back(root, event, tmp_path):
    out = tmp_path / "out"
    save_answer([{"OLD": np.int32([1])}], False, out)
    done = run_pipeline(root, event, "-o", out)
    assert done.returncode == 0, done.stdout
    assert "note:" not in done.stdout  # of an input that is not read, or an output that is left
    config = config_of(root)
    del config.input[:]
    for entry in config.output:
        config.input.add(name=entry.name, data_type=entry.data_type, dims=entry.dims)
    assert set(gather_inputs([str(out)], Signature.of(config))) == set(NAMES)
    save_answer([{"NEW": np.int32([1])}], False, out)
    assert {path.name for path in out.iterdir()} == {".saved.json", "NEW.npy"}


def test_dev_run_refuses_more_rows_than_max_batch_size(root, tmp_path):
    def with_rows(rows):
        np.save(tmp_path / "N.npy", np.zeros((rows, 1), np.int32))
        np.save(tmp_path / "G.npy", np.zeros((rows, 1, 2), np.float32))
        return python("-m", "devtools", "run", tmp_path, "--no-build", cwd=root)

    assert with_rows(2).returncode == 0
    refused = with_rows(3)
    assert refused.returncode != 0
    assert "max_batch_size" in refused.stderr


CACHE = "response_cache { enable: true } "
CONSENT = 'parameters {{ key: "allow_response_cache" value {{ string_value: "{}" }} }}'.format


def grid(rest, data_type="FP32"):
    return f'input {{ name: "G" data_type: TYPE_{data_type} {rest} }}'


def scalar(rest):
    return f'input {{ name: "N" data_type: TYPE_INT32 {rest} }}'


# Each with the field that is refused, if any.
SETTINGS = [
    ("", None),
    ("sequence_batching {}", None),
    (grid("dims: [-1, 2] is_shape_tensor: false"), None),
    (grid("dims: [-1, 2] is_shape_tensor: true"), "is_shape_tensor"),
    (grid("dims: [-1, 2] is_non_linear_format_io: true"), "is_non_linear_format_io"),
    (
        'output { name: "../up" data_type: TYPE_INT32 dims: 1 is_shape_tensor: true }',
        "is_shape_tensor",
    ),
    ("response_cache { enable: false }", None),
    (CACHE, "response_cache"),
    *((CACHE + CONSENT(word), None) for word in ("true", "TRUE", "1", "yes", "On", " true ")),
    *((CACHE + CONSENT(word), "response_cache") for word in ("false", "0", "no", "off")),
]
# Each with whether it agrees with the declaration.
TENSORS = [
    (grid("dims: [4, 2]"), True),
    (grid("dims: [8] reshape { shape: [4, 2] }"), True),
    (grid("dims: [-1, 2] reshape { shape: [-1, 2, 1] }"), False),
    (grid("dims: [-1, -1]"), False),
    (grid("dims: [-1, 3]"), False),
    (grid("dims: [-1]"), False),
    (grid("dims: [-1, 2]", "FP64"), False),
    (grid("dims: [-1, 2] optional: true"), False),
    (scalar("dims: [1]"), True),
    (scalar("dims: [1] reshape { shape: [] }"), True),
    (scalar("dims: [1, 1] reshape { shape: [1] }"), True),
    (scalar("dims: [1, 1]"), False),
    (scalar("dims: [-1]"), False),
    ('input { name: "OTHER" data_type: TYPE_INT16 dims: [7] }', False),
]


@pytest.fixture
def verdicts(root, event, tmp_path):
    """For a config: what the runtime says against it, and what `dev config` would."""

    def judge(text):
        path = tmp_path / "config.pbtxt"
        path.write_text(f"max_batch_size: 2 {text}")
        done = run_pipeline(root, event, "--config", path)
        planned = plan(file.ConfigFile.read(path), *describe(root / "build/run_pipeline"))
        differences = [each.message for each in planned.differences if each.stops_load]
        return done.stdout if done.returncode else "", "\n".join([*differences, *planned.obstacles])

    return judge


@pytest.mark.parametrize(("text", "field"), SETTINGS)
def test_which_settings_a_config_may_hold(verdicts, text, field):
    config = file.parse(text, "config.pbtxt")
    removed = "\n".join(pruning.prune(config))
    for said in *verdicts(text), removed:
        assert field in said if field else said == ""
    assert verdicts(str(config)) == ("", "")


@pytest.mark.parametrize(("text", "agrees"), TENSORS)
def test_which_tensors_agree_with_a_declaration(verdicts, text, agrees):
    runtime, dev = verdicts(text)
    assert (runtime == "", dev == "") == (agrees, agrees), (runtime, dev)
    assert agrees or "config.pbtxt" in runtime


STATE = 'state {{ input_name: "{}" output_name: "../up" data_type: TYPE_{} dims: 1 }}'.format
CONTROL = 'control_input {{ name: "{}" control {{ {} }} }}'.format


@pytest.mark.parametrize(
    ("entry", "agrees"),
    [
        (CONTROL("N", "int32_false_true: [0, 1]"), True),
        (CONTROL("N", "kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_INT32"), True),
        (CONTROL("UNDECLARED", "fp32_false_true: [0, 1]"), True),
        (CONTROL("N", "fp32_false_true: [0, 1]"), False),
        (CONTROL("N", "bool_false_true: [false, true]"), False),
        (STATE("N", "INT32"), True),
        (STATE("N", "INT64"), False),
        (STATE("UNDECLARED", "INT32"), False),
    ],
)
def test_which_supplied_tensors_agree_with_a_declaration(verdicts, event, entry, agrees):
    if '"N"' in entry:
        (event / "N.npy").unlink()
    text = f"sequence_batching {{ {entry} }}"
    runtime, dev = verdicts(text)
    assert (runtime == "", dev == "") == (agrees, agrees), (runtime, dev)
    imported = supplied.declared(file.parse(text, "config.pbtxt"))
    assert ((imported["controls"] + imported["state_inputs"]).startswith("N:int32")) == (
        agrees and '"N"' in entry
    )


def test_the_limits_are_the_same():
    headers = (ROOT / PROJECT_FOLDER / "runtime").rglob("*.h")
    text = "".join(path.read_text(encoding="utf-8") for path in headers)
    limits = {name: int(value) for name, value in re.findall(r"\bkMax(\w+) = (\d+);", text)}
    assert limits["Tensors"] == answers.MAX_TENSORS
    assert limits["Rank"] == answers.MAX_RANK
    assert limits["NameBytes"] == answers.MAX_NAME_BYTES
