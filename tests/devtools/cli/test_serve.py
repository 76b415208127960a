import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library
from pathlib import Path

import pytest

from devtools.client import Client
from devtools.errors import DevError
from devtools.project import Project
from devtools.server import Server
from devtools.server.allocators import ALLOCATORS
from tests.devtools.models import ECHO, add_model, add_project, echo_config
from tests.devtools.processes import ENV, address_in, dev_serve, eventually, is_alive

CONFIG = echo_config("X", "INT32", [-1])


def one_model_project(root):
    add_model(add_project(root) / "model_repository", "hits", CONFIG)
    return root


def server_pid(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0])


def test_more_repositories_and_arguments_then_ctrl_c(tmp_path):
    root = one_model_project(tmp_path / "project")
    more = add_model(tmp_path / "more", "callee", CONFIG)
    args = "-r", more, "--model-control-mode", "explicit", "--load-model=callee"
    with dev_serve(root, *args) as (process, output):
        address = address_in(root)
        assert address.grpc_url in output.read_text()
        client = Client(address.grpc_url)
        assert client.infer("callee", {"X": [1]})["OUT_X"].tolist() == [1]
        assert not client.triton.is_model_ready("hits")
        pid = server_pid(process)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert not is_alive(pid)
    assert not (root / "build/dev-serve.json").exists()


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_an_allocator_follows_what_is_preloaded_already(tmp_path, monkeypatch, allocator):
    library, package = ALLOCATORS[allocator]
    if not find_library(library.removeprefix("lib").partition(".")[0]):
        pytest.skip(f"{package} is not installed")
    monkeypatch.setitem(ENV, "LD_PRELOAD", "libanl.so.1")
    root = one_model_project(tmp_path)
    with dev_serve(root, "--allocator", allocator) as (process, _):
        client = Client(address_in(root).grpc_url)
        assert client.infer("hits", {"X": [1]})["OUT_X"].tolist() == [1]
        server = Path(f"/proc/{server_pid(process)}")
        assert f"LD_PRELOAD=libanl.so.1:{library}\0".encode() in (server / "environ").read_bytes()
        assert library in (server / "maps").read_text()


def test_a_missing_allocator_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(ALLOCATORS, "jemalloc", ("libabsent.so.2", "libabsent2"))
    with pytest.raises(DevError, match=r"no libabsent\.so\.2.*apt install libabsent2"):
        Server(tmp_path, allocator="jemalloc").start()


def test_builds_take_turns(tmp_path):
    project = Project.find(add_project(tmp_path))
    (tmp_path / "step.cmake").write_text(
        "file(LOCK busy TIMEOUT 0)\nexecute_process(COMMAND sleep 0.3)\nfile(APPEND done x)"
    )
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Project.build, [project, project]))
    assert (tmp_path / "build/done").read_text() == "xx"


def test_a_crash_ends_it_with_the_cause(tmp_path):
    with dev_serve(add_project(tmp_path)) as (process, output):
        os.kill(server_pid(process), signal.SIGKILL)
        assert process.wait(60) == 1
    assert "ended by signal 9" in output.read_text()


def test_a_stale_record_is_not_believed(tmp_path, served, dev, monkeypatch):
    record = json.loads((served / "build/dev-serve.json").read_text())
    (one_model_project(tmp_path) / "build").mkdir()
    (tmp_path / "build/dev-serve.json").write_text(json.dumps({**record, "name": "long gone"}))
    monkeypatch.chdir(tmp_path)
    result = dev("infer", "X=[3]", "--json")
    assert "Starting a server" in result.output
    assert json.loads(result.stdout.splitlines()[-1]) == {"OUT_X": [3]}


def test_a_server_for_one_request_shows_what_the_model_logged(tmp_path, dev, monkeypatch):
    talkative = ECHO.replace(
        "        return [",
        "        for n in range(60):\n            print('note', n, flush=True)\n        return [",
    )
    add_model(add_project(tmp_path) / "model_repository", "hits", CONFIG, talkative)
    monkeypatch.chdir(tmp_path)
    output = dev("infer").output
    assert "The last 50 of" in output
    assert "note 58\nnote 59\n" in output
    assert "note 9\n" not in output


def test_an_error_in_the_builds_copy_points_to_the_original(tmp_path, dev, monkeypatch):
    add_model(add_project(tmp_path) / "model_repository", "hits", "max_bach_size: 1")
    monkeypatch.chdir(tmp_path)
    assert f"edit {tmp_path}/model_repository" in dev("infer", status=1).output


def test_watch_survives_bad_edits_and_keeps_its_ports(tmp_path):
    root = one_model_project(tmp_path)
    source = root / "model_repository/hits/1/model.py"
    with dev_serve(root, "--watch") as (_, output):
        url = address_in(root).grpc_url

        def edit(path, text, awaited):
            before = output.read_text().count(awaited)
            path.write_text(text)
            eventually(lambda: output.read_text().count(awaited) > before)

        def answer():
            return Client(url).infer("hits", {"X": [1]})["OUT_X"].item()

        edit(root / "step.cmake", "message(FATAL_ERROR broken)", "still served")
        assert answer() == 1
        source.write_text("import no_such_module")
        edit(root / "step.cmake", "", "No module named")
        edit(source, ECHO.replace("t.as_numpy()", "t.as_numpy() * 2"), "Ready.")
        assert answer() == 2
        assert output.read_text().count("Ready.") == 2
