import json
import shlex

import numpy as np
import pytest

from devtools.client import PROTOCOLS
from tests.template.support import run


@pytest.fixture(autouse=True)
def inside_the_project(served, monkeypatch):
    monkeypatch.chdir(served / "model_repository")


def test_finds_the_running_server_and_sends_random_inputs(dev):
    result = dev("infer")
    assert result.stdout.startswith("OUT_HITS: FP32 [4,3]\n[[0.")
    assert "Starting a server" not in result.output


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_large_event_from_file_to_file(dev, protocol, tmp_path):
    hits = np.random.default_rng(0).random((300_000, 3), np.float32)
    np.save(tmp_path / "event.npy", hits)
    dev("infer", tmp_path / "event.npy", "--protocol", protocol, "-o", tmp_path / "out.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["OUT_HITS"], hits)


def test_a_large_answer_is_printed_in_short(dev):
    lines = dev("infer", "--shape", "HITS=300000,3").stdout.splitlines()
    assert lines[0] == "OUT_HITS: FP32 [300000,3]"
    assert len(lines) < 10


def test_json_in_and_out_with_chosen_outputs(dev, address):
    arguments = "-m", "types", "--url", f"http://{address.http_url}", "--protocol", "http"
    sent = '{"STRING": ["é"], "BOOL": [true]}'
    result = dev(
        "infer", "-", "--format=json", *arguments, "--output", "OUT_STRING", "--json", stdin=sent
    )
    assert json.loads(result.stdout) == {"OUT_STRING": [["é"]]}


def test_a_stream_is_printed_and_saved_in_order(dev, tmp_path):
    assert "-- response 1\nI: INT32 [1]\n[1]" in dev("infer", "-m", "count", "N=2").stdout
    dev("infer", "-m", "count", "N=2", "-o", tmp_path)
    assert np.load(tmp_path / "1/I.npy").tolist() == [1]


def test_the_advice_for_a_stream_over_http_works(dev):
    output = dev("infer", "-m", "count", "--protocol", "http", status=1).output
    curl = shlex.split(output.splitlines()[-1].replace('"INPUT": [1, 2]', '"N": 3'))
    events = run(*curl, "--silent", "--noproxy", "*").stdout.split("data: ")[1:]
    assert [json.loads(event)["I"] for event in events] == [0, 1, 2]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_sequences_and_parameters(dev, protocol):
    def total(*args):
        return json.loads(
            dev("infer", "-m", "total", "--protocol", protocol, "--json", *args).stdout
        )

    assert total("X=[1,2]", "--sequence-id", 7, "--start")["TOTAL"] == [3]
    assert total("X=4", "--sequence-id", 7, "--end")["TOTAL"] == [7]
    alone = total("X=5", "-p", "n=3", "-p", "on=true", "-p", "text=a b", "-p", 'digits="3"')
    assert alone["TOTAL"] == [5]
    assert json.loads(alone["SEEN"][0]) == {"n": 3, "on": True, "text": "a b", "digits": "3"}


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-m", "absent"], "unknown model: 'absent'"),
        (["--output", "NOPE"], "NOPE"),
        (["--shape", "HITS=5,4"], 'input "HITS" FP32 [-1,3]: got the shape [5,4]'),
        (["-m", "count", "N=-1"], "negative count"),
    ],
)
def test_a_failure_is_a_message(dev, args, message):
    assert message in dev("infer", *args, status=1).output
