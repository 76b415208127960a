"""`new --from-config`, without building."""

import codecs
import shlex

import pytest
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

from cookiecutter_triton_backend.config_import.importer import adapt_config, import_config
from cookiecutter_triton_backend.scaffold import RefusalError, read_project
from devtools.server import Server, ServerError
from tests.template.support import CONFIGS, check_cpp_format, config_of, new

CLASSIFIER = (CONFIGS / "classifier.pbtxt").read_text()
STATEFUL = (CONFIGS / "stateful.pbtxt").read_text()
DEFAULTS = {"inputs": "INPUT0:int32[-1]", "outputs": "OUTPUT0:int32[-1]"}


def parse(text):
    return text_format.Parse(text, model_config_pb2.ModelConfig())


def adapt(path, **overrides):
    """Return the new config and the notices."""
    imported = import_config(path)
    adapted = adapt_config(imported, read_project({**DEFAULTS, **imported.answers, **overrides}))
    return parse(adapted.text), "\n".join(adapted.notices)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "some_model" / "config.pbtxt"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_classifier(tmp_path):
    result = new("--no-input", "-o", tmp_path, "--from-config", CONFIGS / "classifier.pbtxt")
    assert result.exit_code == 0
    assert "removed platform" in result.output
    expected = CLASSIFIER.replace('platform: "pytorch_libtorch"', 'backend: "classifier"')
    assert config_of(tmp_path / "classifier") == parse(expected)
    pipeline = (tmp_path / "classifier/src/pipeline.cc").read_text()
    assert 'tp::DeviceInput<float, tp::Batch, 224, 224> input0{"INPUT__0"};' in pipeline
    assert 'tp::DeviceOutput<float, tp::Batch, 1000> output0{"OUTPUT__0"};' in pipeline


def test_what_is_typed_at_a_prompt_wins(tmp_path):
    typed = "renamed\n\n\n\n16\n\ncpu\n\n\n\n\n"
    result = new("-o", tmp_path, "--from-config", CONFIGS / "classifier.pbtxt", input=typed)
    assert "INPUT__0:float32[224,224]" in result.output
    config = config_of(tmp_path / "renamed")
    assert (config.backend, config.max_batch_size) == ("renamed", 16)
    assert (
        config.instance_group == parse("instance_group { count: 1 kind: KIND_CPU }").instance_group
    )


def test_answers_have_the_reshaped_form():
    assert import_config(CONFIGS / "everything.pbtxt").answers == {
        "backend_name": "jet_tagger",
        "inputs": 'tracks:float16[-1,2,3], count:int32, "image \\u007b\\u007b0}}":uint8[3,4,4], '
        '"note #1":bytes[1]?',
        "outputs": "scores:float32[1,4], tracks:float16[-1,2,3], mass:float64, untyped:float32[-1]",
        "max_batch_size": "8",
        "device": "cuda",
        "serving": "request",
    }


def test_what_cannot_stay_is_removed_and_listed():
    config, notices = adapt(CONFIGS / "everything.pbtxt")
    kept = str(config)
    removed = """
        platform runtime version_policy default_model_filename cc_model_filenames is_shape_tensor
        is_non_linear_format_io label_filename graph cuda profile
        execution_accelerators preserve_ordering priority_queue_policy secondary_devices pipeline
        TRITON_BATCH_STRATEGY_PATH recorded model_operations model_repository_agents response_cache
        model_metrics
    """
    assert [word for word in removed.split() if word in kept or word not in notices] == []
    assert [len(config.batch_input), len(config.batch_output)] == [1, 1]


def test_model_metrics_must_go_because_the_default_server_refuses_it(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/config.pbtxt").write_text("model_metrics {}")
    with pytest.raises(ServerError, match='no field named "model_metrics"'):
        Server(tmp_path, "2.51").start()


def test_the_rest_is_kept():
    config, _ = adapt(CONFIGS / "everything.pbtxt")
    old = parse((CONFIGS / "everything.pbtxt").read_text())
    assert config.input[0] == old.input[0]
    assert config.input[2].format == old.input[2].format
    assert config.parameters["cut"].string_value == "0.5 # not a comment"
    assert config.metric_tags == old.metric_tags
    assert list(config.model_warmup) == [old.model_warmup[0]]
    assert config.optimization.HasField("input_pinned_memory")
    assert config.dynamic_batching.preferred_batch_size == [4, 8]
    assert config.dynamic_batching.max_queue_delay_microseconds == 100
    assert [(group.count, group.gpus) for group in config.instance_group] == [(2, [1]), (0, [])]
    assert config.instance_group[1].rate_limiter.priority == 2


def test_controls_and_implicit_state_are_kept_and_declared(saved, tmp_path):
    path = saved(STATEFUL + 'input { name: "FIRST" data_type: TYPE_BOOL dims: 1 }')
    seed = path.parent / "initial_state/seed.bin"
    seed.parent.mkdir()
    seed.write_bytes(bytes(range(12)))
    assert import_config(path).answers["serving"] == "stream_sequence"
    said = new("--no-input", "-o", tmp_path, "--from-config", path, "backend_name=m").output
    assert 'removed the input "FIRST": the server supplies it' in said
    assert "left behind" not in said
    config, old = config_of(tmp_path / "m"), parse(STATEFUL)
    for field in "sequence_batching", "input", "output", "instance_group":
        assert getattr(config, field) == getattr(old, field)
    assert (
        tmp_path / "m/model_repository/m/initial_state/seed.bin"
    ).read_bytes() == seed.read_bytes()
    pipeline = (tmp_path / "m/src/pipeline.cc").read_text()
    assert 'tp::Input<bool, tp::Batch> first{"FIRST"};' in pipeline
    assert 'tp::Input<float, tp::Batch, 3> before{"BEFORE"};' in pipeline
    assert 'tp::Output<float, tp::Batch, 3> after{"AFTER"};' in pipeline
    assert "out.after.assign(in.before);" in pipeline
    check_cpp_format(tmp_path / "m")


@pytest.mark.parametrize("name", ["seed.bin", "../config.pbtxt"])
def test_an_initial_state_whose_file_is_not_in_its_folder_becomes_zeros(saved, name):
    path = saved(STATEFUL.replace("seed.bin", name))
    path.with_name("initial_state").mkdir()
    config, notices = adapt(path)
    assert config.sequence_batching.state[0].initial_state[0].zero_data
    assert 'the state "BEFORE" now starts as zeros' in notices


def test_a_supplied_tensor_cannot_be_answered_as_an_input():
    with pytest.raises(RefusalError, match='the server supplies "BEFORE"'):
        adapt(CONFIGS / "stateful.pbtxt", inputs="BEFORE:fp32[3]")


def test_naming_a_dim_or_answering_any_keeps_the_config_s_entries():
    path = CONFIGS / "everything.pbtxt"
    kept = adapt(path)[0]
    assert adapt(path, inputs="tracks:fp16[N,2,3]")[0].input[0] == kept.input[0]
    config, notices = adapt(path, inputs="any", outputs="any")
    assert "the stub for `any` tensors cannot fill it" in notices
    del kept.batch_input[:], kept.batch_output[:]
    assert config == kept


def test_overrides_leave_a_config_that_agrees_with_them():
    path = CONFIGS / "everything.pbtxt"
    config, _ = adapt(path, max_batch_size="0")
    assert not config.input[1].HasField("reshape")
    assert not config.dynamic_batching.preferred_batch_size
    assert not config.model_warmup

    config, notices = adapt(path, inputs="tracks:fp16[-1,2,3], extra:bool?", serving="sequence")
    assert config.input[0].allow_ragged_batch
    assert (config.input[1].name, config.input[1].optional) == ("extra", True)
    assert config.WhichOneof("scheduling_choice") == "sequence_batching"
    assert '"zeros": it does not fit the inputs' in notices

    config, _ = adapt(CONFIGS / "stateful.pbtxt", serving="request")
    assert config.WhichOneof("scheduling_choice") is None
    assert not config.model_transaction_policy.decoupled


@pytest.mark.parametrize("content", ["", 'backend: "python"\n'])
def test_no_tensors_and_no_name(saved, tmp_path, content):
    result = new("--no-input", "-o", tmp_path / "out", "--from-config", saved(content).parent)
    assert "the config has no inputs; using INPUT0:int32[-1]" in result.output
    assert config_of(tmp_path / "out/some_model").output[0].name == "OUTPUT0"


@pytest.mark.parametrize(
    ("old", "value", "is_noted"),
    [
        ('backend: "python"', None, False),
        ('backend: "onnxruntime"', None, True),
        ('platform: "tensorrt_plan"', None, True),
        ('parameters { key: "join_requests" value { string_value: "1" } }', "1", False),
    ],
)
def test_requests_are_joined_only_where_the_old_config_says_so(saved, old, value, is_noted):
    config, notices = adapt(saved(f"max_batch_size: 4 dynamic_batching {{}} {old}"))
    assert {k: v.string_value for k, v in config.parameters.items()}.get("join_requests") == value
    assert ("set the parameter join_requests" in notices) == is_noted


@pytest.mark.parametrize(
    ("platform", "backend"),
    [
        ("libtorch", "pytorch"),
        ("onnxruntime_onnx", "onnxruntime"),
        ("pytorch_libtorch", "pytorch"),
        ("tensorflow_graphdef", "tensorflow"),
        ("tensorflow_savedmodel", "tensorflow"),
        ("tensorrt_plan", "tensorrt"),
        ("torch_aoti", "pytorch"),
    ],
)
def test_the_old_backend_is_the_one_that_triton_takes_for_the_platform(saved, platform, backend):
    config, notices = adapt(saved(f'platform: "{platform}"'))
    assert f'not "{backend}"' in notices
    assert not config.platform


def test_the_new_names_and_the_files_left_behind_are_listed(saved, tmp_path):
    model = saved("max_batch_size: 4").parent
    for name in "1/model.py", "1/__pycache__/x.pyc", "1/data/a", "labels.txt", ".#config.pbtxt":
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).touch()
    said = new("--no-input", "-o", tmp_path, "--from-config", model, "backend_name=port").output
    assert "the model is now named port" in said
    assert 'the backend is now port, not "python"' in said
    assert said.index("Copying 2 file(s) of the old model, 0.0 MB") < said.index("Changed from")
    assert 'copied "labels.txt", "1/data/a": open' in said
    assert 'left behind "1/model.py": copy' in said
    assert f"  uv run dev compare --against {shlex.quote(str(model))}\n" in said
    assert "join_requests" not in config_of(tmp_path / "port").parameters
    text = (tmp_path / "port/model_repository/port/config.pbtxt").read_text()
    assert '# parameters { key: "join_requests"' in text


def test_a_python_model_s_data_comes_along_but_not_its_code_or_environment(saved, tmp_path):
    model = saved(
        """backend: "python"
        input { name: "X" data_type: TYPE_FP32 dims: 1 }
        output { name: "Y" data_type: TYPE_FP32 dims: 1 label_filename: "labels.txt" }
        model_warmup { name: "w" batch_size: 1
          inputs { key: "X" value { data_type: TYPE_FP32 dims: 1 input_data_file: "x" } } }
        parameters { key: "EXECUTION_ENV_PATH"
          value { string_value: "$$TRITON_MODEL_DIRECTORY/env.tar.gz" } }"""
    ).parent
    data = "10/geometry/a.txt", "labels.txt", "warmup/x"
    rest = (
        "10/model.py",
        "9/old.txt",
        "env.tar.gz",
        "env/pyvenv.cfg",
        "env/a.txt",
        "configs/a.pbtxt",
    )
    for name in *data, *rest:
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).write_text(name)
    (model / "10/up").symlink_to(model)
    (model / "10/gone").symlink_to("nowhere")
    said = new("--no-input", "-o", tmp_path, "--from-config", model, "backend_name=port").output
    port = tmp_path / "port/model_repository/port"
    copies = {str(p.relative_to(port)): p.read_text() for p in port.rglob("[!.c]*") if p.is_file()}
    assert copies == {name.replace("10/", "1/"): name for name in data}
    assert '"9/old.txt", "configs/a.pbtxt", "env/", "env.tar.gz": copy any' in said
    config = config_of(tmp_path / "port")
    assert (config.output[0].label_filename, len(config.model_warmup)) == ("labels.txt", 1)


@pytest.mark.parametrize("other", ["taxes.pdf", "2024/photo.jpg", "project/1/model.py"])
def test_nothing_is_copied_from_a_folder_that_is_not_plainly_a_model_s(saved, tmp_path, other):
    downloads = saved('backend: "python"').parent
    (downloads / other).parent.mkdir(parents=True, exist_ok=True)
    (downloads / other).touch()
    (downloads / "notes.txt").touch()
    said = new("--no-input", "-o", tmp_path, "--from-config", downloads, "backend_name=port").output
    model = tmp_path / "port/model_repository/port"
    assert {path.name for path in model.rglob("[!.]*")} == {"1", "config.pbtxt"}
    assert "left behind" in said


def test_only_a_model_s_own_folder_is_listed_and_only_in_short(saved):
    assert "left behind" not in adapt(CONFIGS / "classifier.pbtxt")[1]
    path = saved("")
    for number in range(100):
        path.with_name(f"shard{number}").touch()
    assert " and 88 more: " in adapt(path)[1]


AS_SAVED = {
    "byte-order mark": codecs.BOM_UTF8 + CLASSIFIER.encode(),
    "CRLF": CLASSIFIER.replace("\n", "\r\n"),
    "CR": CLASSIFIER.replace("\n", "\r"),
    "UTF-16": CLASSIFIER.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16BE, unmarked": CLASSIFIER.encode("utf-16-be"),
    "UTF-32": CLASSIFIER.encode("utf-32"),
    "Latin-1 in a comment": CLASSIFIER.replace("grey", "l'été").encode("latin-1"),
    "UTF-32, unmarked": CLASSIFIER.encode("utf-32-le"),
    "UTF-16, cut in a comment": f"{CLASSIFIER}# cut".encode("utf-16")[:-1],
    "semicolons": CLASSIFIER.replace('"\n', '";\n').replace(" ]\n", " ];\n"),
    "single quotes": CLASSIFIER.replace('"', "'"),
    "a placeholder in a comment": CLASSIFIER + "# max_batch_size: ${size}",
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_reads_a_file_as_it_was_saved(saved, form):
    assert adapt(saved(AS_SAVED[form])) == adapt(CONFIGS / "classifier.pbtxt")


def edited(old, replacement):
    assert old in CLASSIFIER
    return CLASSIFIER.replace(old, replacement)


REFUSED = {
    "line 2: an ensemble": edited("pytorch_libtorch", "ensemble"),
    "line 26: an ensemble": CLASSIFIER + "ensemble_scheduling {}",
    'line 3: the placeholder "${size}"': edited("size: 1", "size: ${size}"),
    'line 1: the placeholder "${name}"': edited("classifier", "${name}"),
    "line 3: syntax error": edited("max_batch_size", "max_batchsize"),
    "line 9: syntax error": edited("224, 224", "224 224"),
    "line 8: syntax error": edited("TYPE_FP32", "99999999999"),
    "line 24: syntax error": CLASSIFIER.removesuffix("]\n"),
    "line 1: syntax error: this is JSON": '{"name": "classifier"}',
    "line 7: bytes that are not UTF-8": edited("INPUT", "ENTRÉE").encode("latin-1"),
    'line 14: output: "OUTPUT__0" has the dim "0"': edited("1000", "0"),
    'line 7: input: "INPUT__0" has dims': edited("224 ]", "224 ] reshape { shape: [5] }"),
    "line 26: input: duplicate tensor": CLASSIFIER + 'input { name: "INPUT__0" }',
    'line 12: state: "BEFORE" has no type': STATEFUL.replace("    data_type: TYPE_FP32\n", ""),
    "line 3: max_batch_size is negative": edited("size: 1", "size: -1"),
    "over the limit of 1 MiB": CLASSIFIER + "#" * 1024 * 1024,
}


@pytest.mark.parametrize("said", REFUSED)
def test_refused_with_the_line_and_the_cause(saved, tmp_path, said):
    result = new("--no-input", "-o", tmp_path / "out", "--from-config", saved(REFUSED[said]))
    (line,) = result.output.splitlines()
    assert said in line
    assert result.exit_code == 1
    assert not (tmp_path / "out").exists()


def test_a_missing_file(tmp_path):
    result = new("--no-input", "--from-config", tmp_path / "nothing.pbtxt")
    assert "No such file" in result.output
    assert result.exit_code == 1
