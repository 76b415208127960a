"""run_pipeline and dump replay see the config that the server sees."""

import json
import re

import numpy as np
import pytest
from tritonclient.grpc import model_config_pb2

from tests.runtime import building
from tests.runtime.serving import Model, refused, serve
from tests.runtime.standalone import run_pipeline

EVERY_SPELLING = r"""
max_batch_size: 0x10  # sixteen
input: < name: 'X', data_type: 8; dims: [ - 1 ] allow_ragged_batch: t >
output [{ name: "TE" "XT" data_type: TYPE_STRING dims: 1 }]
instance_group [{ count: 1 kind: KIND_CPU }, { count: 02 kind: KIND_CPU passive: False }]
sequence_batching {
  max_sequence_idle_microseconds: 5000000
  direct { minimum_slot_utilization: .5f }
  control_input { name: "S" control { kind: CONTROL_SEQUENCE_START fp32_false_true: [0, 1e0] } }
}
version_policy { specific { versions: 1 } }
parameters [{ key: "note" value: { string_value: "a \"b\" # \\ \303\251 \xC3\xA9 \u00e9 é\n" } }]
parameters { key: "empty" value {} }
"""
ROW = np.zeros((1, 1), np.int32)


@pytest.fixture(scope="module")
def served():
    with serve({}) as served:
        yield served


def seen_by_run_pipeline(folder, *arguments):
    done = run_pipeline("process", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    return json.loads(np.load(folder / "outputs/TEXT.npy").item())


def is_part_of(part, whole):
    if isinstance(part, dict):
        return all(key in whole and is_part_of(part[key], whole[key]) for key in part)
    if isinstance(part, list):
        return len(part) == len(whole) and all(map(is_part_of, part, whole))
    return part == whole


def test_a_config_file_reads_as_in_the_server(served, tmp_path):
    served.load("spelt", Model("process", "showConfig", EVERY_SPELLING))
    answer = served.grpc.infer("spelt", {"X": ROW}, sequence_id=1, start=True, end=True)
    np.save(tmp_path / "X.npy", ROW)
    folder = ["--model-dir", served.repository / "spelt"]
    ours, theirs = seen_by_run_pipeline(tmp_path, ".", *folder), json.loads(answer["TEXT"].item())
    assert set(re.findall(r"^\w+", EVERY_SPELLING, re.MULTILINE)) < set(ours)
    assert is_part_of(ours | {"name": "spelt"}, theirs), (ours, theirs)


def test_another_config_file_can_be_named(tmp_path):
    np.save(tmp_path / "X.npy", ROW)
    (tmp_path / "config.pbtxt").write_text("max_batch_size: 2")
    (tmp_path / "site.pbtxt").write_text("max_batch_size: 5")
    given = [".", "--pipeline=showConfig", "--config=site.pbtxt"]
    assert seen_by_run_pipeline(tmp_path, *given)["max_batch_size"] == 5


def test_a_dump_brings_its_config(served, tmp_path):
    saving = {"dump_failed_requests": tmp_path / "dumps", "max_output_bytes": 1}
    served.load("dumping", Model("process", "showConfig", "max_batch_size: 8", saving))
    with refused("above the limit"):
        served.grpc.infer("dumping", {"X": np.zeros((8, 1), np.int32)})
    (dump,) = (tmp_path / "dumps").iterdir()
    done = run_pipeline("process", dump, "--param=max_output_bytes=1000000", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    seen = json.loads(np.load(tmp_path / "outputs/TEXT.npy")[7, 0])
    assert (seen["max_batch_size"], seen["instance_group"][0]["kind"]) == (8, "KIND_CPU")


def test_the_parser_knows_every_list_in_tritons_schema():
    def lists(message):
        for field in message.fields:
            inner = field.message_type
            if field.is_repeated and not (inner and inner.GetOptions().map_entry):
                yield field.name
            if inner:
                yield from lists(inner)

    source = (building.RUNTIME / "src/hosts/local/config_file.cc").read_text()
    known = re.findall(r"\w+", re.search(r"kRepeatedFields =([^;]*)", source)[1])
    assert set(known) == set(lists(model_config_pb2.ModelConfig.DESCRIPTOR))
