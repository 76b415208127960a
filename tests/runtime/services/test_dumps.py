"""A request that failed in the server replays with one command."""

import contextlib
import json
import re

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.server import Server
from tests.runtime import building
from tests.runtime.datatypes import sample, transposer
from tests.runtime.serving import Model, refused, serve, small_disk
from tests.runtime.standalone import run_pipeline


@pytest.fixture(scope="module")
def served():
    with serve({}) as served:
        yield served


@pytest.fixture
def dumps(tmp_path):
    return tmp_path / "failed requests" / "today"


@pytest.fixture
def load(served, dumps):
    def load(library, pipeline, config="", **parameters):
        parameters["dump_failed_requests"] = dumps
        served.load(dumps.parents[1].name, Model(library, pipeline, config, parameters))
        return dumps.parents[1].name

    return load


def test_a_failure_replays_with_its_parameters(served, load, dumps, tmp_path):
    name = load("lifecycle", "misbehave")
    served.grpc.infer(name, {"X": [1]})
    sent = {"how": "late", "n": 3, "f": 0.1, "b": True}
    with refused("after allocating"):
        served.grpc.infer(name, {"X": [2]}, parameters=sent, request_id="../../escape")
    (dump,) = dumps.iterdir()
    assert re.fullmatch(r"request-\d{8}T\d{6}Z-\w{6}", dump.name)
    assert sorted(path.name for path in dump.iterdir()) == ["input_0.npy", "request.json"]
    assert dump.stat().st_mode & 0o777 == 0o700
    assert np.load(dump / "input_0.npy").tolist() == [2]
    assert json.loads((dump / "request.json").read_text())["id"] == "../../escape"
    served.logs(f"replay it with: run_pipeline {dump}")

    done = run_pipeline("lifecycle", dump, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "error: after allocating\n")
    assert list(dumps.iterdir()) == [dump]
    run_pipeline("lifecycle", dump, "--request-param", "how=", cwd=tmp_path)
    assert np.load(tmp_path / "outputs/Y.npy").tolist() == [[7, 7], [7, 7]]


@pytest.mark.parametrize("datatype", ["BYTES", "BF16", "BOOL"])
def test_a_dump_is_exact(served, load, dumps, tmp_path, datatype):
    name = load("tensors", transposer(datatype), max_output_bytes=1)
    x = sample(datatype)
    with refused("above the limit"):
        served.grpc.infer(name, {"X": x})
    (dump,) = dumps.iterdir()
    assert "above the limit" in run_pipeline("tensors", dump, cwd=tmp_path).stderr
    run_pipeline("tensors", dump, "--param", "max_output_bytes=100000", cwd=tmp_path)
    y = np.load(tmp_path / "outputs/Y.npy")
    if datatype == "BYTES":
        lengths = np.load(tmp_path / "outputs/Y.npy.lengths")
        exact = [text.ljust(n, b"\0") for text, n in zip(y.ravel().tolist(), lengths, strict=True)]
        assert exact == x.T.ravel().tolist()
    else:
        assert y.tobytes() == x.T.tobytes()


def test_a_tensor_name_is_no_file_name(served, load, dumps):
    name = load("tensors", "weigh", max_output_bytes=1)
    with refused("above the limit"):
        served.grpc.infer(name, {"HITS": [[1, 2, 3]], "main/Scale:0": [5]})
    (dump,) = dumps.iterdir()
    files = json.loads((dump / "request.json").read_text())["inputs"]
    assert files == {"HITS": "input_0.npy", "main/Scale:0": "input_1.npy"}


def test_dumps_stay_within_their_limit_across_reloads(served, load, dumps):
    for turn in range(2):
        name = load("lifecycle", "misbehave", dump_limit_bytes=300_000, turn=turn)
        for size in (1_000_000, *[10_000] * 10):
            with contextlib.suppress(InferenceServerException):
                served.grpc.infer(name, {"X": np.ones(size, np.int64)}, parameters={"how": "code"})
    assert len(list(dumps.iterdir())) == 3
    assert sum(path.stat().st_blocks * 512 for path in dumps.rglob("*")) <= 300_000
    served.logs("would exceed dump_limit_bytes (300000)")


def test_padding_strings_cannot_exceed_the_limit(served, load, dumps):
    name = load("tensors", transposer("BYTES"), max_output_bytes=1, dump_limit_bytes=10**6)
    with refused("above the limit"):
        served.grpc.infer(name, {"X": np.array([[b"x" * 50_000] + [b""] * 50_000], object)})
    assert list(dumps.iterdir()) == []


def test_measuring_a_large_folder_holds_up_no_request(dumps):
    (dumps / "request-slow").mkdir(parents=True)
    models = {"m": Model("lifecycle", "misbehave", parameters={"dump_failed_requests": dumps})}
    with serve(models, env={"LD_PRELOAD": str(building.built("slow_folder"))}) as served:
        with refused("after allocating"):
            served.grpc.infer("m", {"X": [2]}, parameters={"how": "late"})
        assert len(list(dumps.iterdir())) == 2
        (dumps / "request-slow/done").touch()


@pytest.mark.skipif(building.SANITIZER != "", reason="its library would be preloaded into mount")
def test_a_full_disk_stops_neither_the_load_nor_serving(tmp_path):
    wrapper = small_disk(tmp_path / "full", "nr_inodes=1")
    saving = {"dump_failed_requests": tmp_path / "full"}
    Model("lifecycle", "misbehave", parameters=saving).write(tmp_path / "models/m")
    with Server(tmp_path / "models", wrapper=wrapper) as server, Client(server.grpc_url) as client:
        with refused("after allocating"):
            client.infer("m", {"X": [2]}, parameters={"how": "late"})
        assert "Y" in client.infer("m", {"X": [1]})
    assert re.search(r"not saved: .*No space left", server.log())


def test_a_folder_that_cannot_be_made_fails_the_load(load, dumps):
    dumps.parent.write_text("")
    with refused('parameter "dump_failed_requests": cannot make the folder .*failed requests'):
        load("lifecycle", "misbehave")


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ('{"format": 2}', "it has format 2, and this program reads 1 to 1"),
        ('{"format": 1,', "request.json: invalid JSON at byte 13"),
        ('{"format": 1, "inputs": {"X": "gone.npy"}}', "gone.npy: No such file"),
    ],
)
def test_a_dump_that_cannot_be_read(tmp_path, manifest, cause):
    (tmp_path / "request.json").write_text(manifest)
    assert cause in run_pipeline("lifecycle", tmp_path).stderr
