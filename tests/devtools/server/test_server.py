import http.client
import platform
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from devtools.client import Client
from devtools.errors import DevError
from devtools.server import Server, ServerError, installation, ports, startup_log, wheels
from devtools.server.ports import server_name
from tests.devtools.models import ECHO, add_model, echo_config
from tests.devtools.processes import ENV, eventually, is_alive

CONFIG = echo_config("X", "INT32", [-1])
EXPLICIT = ["--model-control-mode=explicit"]


def listening_addresses(pid):
    links = {str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir() if fd.exists()}
    tables = [path.read_text() for path in Path(f"/proc/{pid}/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    return [
        row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in links
    ]


@pytest.mark.parametrize("release", wheels.TRITON_VERSIONS.values())
def test_every_release_serves_on_loopback_alone(release, tmp_path):
    with Server([tmp_path], release, EXPLICIT) as server:
        assert Client(server.grpc_url).triton.get_server_metadata().version.startswith(release)
        metrics = http.client.HTTPConnection(server.metrics_url)
        metrics.request("GET", "/metrics")
        assert metrics.getresponse().status == 200
        addresses = listening_addresses(server.pid)
    assert len(addresses) == 3
    assert set(addresses) <= {"0100007F", "0000000000000000FFFF00000100007F"}
    assert server.stop() == 0
    assert "Started HTTPService" in server.log()


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="the Python backend needs 3.12 or older")
def test_a_python_model_can_use_awkward_and_arrow(tmp_path):
    there_and_back = "np.asarray(ak.from_arrow(pyarrow.array(t.as_numpy())) + 1)"
    source = "import awkward as ak, numpy as np, pyarrow\n" + ECHO
    add_model(tmp_path, "m", CONFIG, source.replace("t.as_numpy()", there_and_back))
    with Server(tmp_path, "2.51") as server, Client(server.grpc_url) as client:
        assert client.infer("m", {"X": [1, 2]})["OUT_X"].tolist() == [2, 3]


def test_a_model_loads_on_request_and_only_the_server_is_preloaded(tmp_path):
    source = "import os\nassert 'LD_PRELOAD' not in os.environ\n" + ECHO
    add_model(tmp_path, "echo", CONFIG, source)
    with Server(tmp_path, "2.51", EXPLICIT, {"LD_PRELOAD": "libanl.so.1"}) as server:
        assert "libanl" in Path(f"/proc/{server.pid}/maps").read_text()
        client = Client(server.grpc_url)
        assert not client.triton.is_model_ready("echo")
        client.triton.load_model("echo")
        assert client.infer("echo", {"X": [7]})["OUT_X"].tolist() == [7]


@pytest.mark.parametrize(
    ("config", "source", "args", "reason"),
    [
        (CONFIG, "import no_such_module", [], "No module named 'no_such_module'"),
        ("\nmax_bach_size: 1", ECHO, [], '3:14: .* no field named "max_bach_size"'),
        (CONFIG, ECHO, ["--no-such-option"], "unrecognized option '--no-such-option'$"),
    ],
)
def test_a_failed_start_gives_its_reason(config, source, args, reason, tmp_path):
    add_model(tmp_path, "bad", config, source)
    with pytest.raises(ServerError, match=reason) as caught:
        Server(tmp_path, "2.51", args).start()
    assert not startup_log.lacks_gpu(caught.value.reason)


def test_a_missing_gpu_does_not_excuse_another_failure():
    gpu = "failed to load 'a' version 1: group a_0 has kind KIND_GPU but no GPUs are available"
    assert startup_log.lacks_gpu(gpu)
    assert not startup_log.lacks_gpu(f"{gpu}\nfailed to load 'b' version 1: no such file")


@pytest.mark.parametrize("release", ["2.33", "2.51"])
@pytest.mark.parametrize("lost", [0, 1, 2], ids=["http", "grpc", "metrics"])
def test_a_lost_port_is_replaced(release, lost, tmp_path, monkeypatch):
    reserve, offered = ports.reserve, []
    with socket.create_server(("127.0.0.1", 0)) as rival:
        taken = str(rival.getsockname()[1])

        def offer(reservations):
            offered.append(taken if len(offered) == lost else reserve(reservations))
            return offered[-1]

        monkeypatch.setattr(ports, "reserve", offer)
        with Server(tmp_path, release) as server:
            assert len(offered) == 6
            assert server_name(server.http_url) == server.name


def test_another_server_on_a_chosen_port_is_not_taken_for_ours(tmp_path, address):
    port = address.http_url.rpartition(":")[2]
    with pytest.raises(ServerError, match=f"{port}' already in use"):
        Server(tmp_path, args=["--http-port", port]).start()


def test_outlives_the_thread_that_started_it(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(Server(tmp_path, args=["--allow-metrics=false"]).start).result()
    assert server_name(server.http_url) == server.name
    assert server.stop() == 0


def test_does_not_outlive_a_killed_parent(tmp_path):
    script = (
        "from devtools.server import Server; print(Server('.').start().pid, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=ENV, **pipes) as parent:
        pid = int(parent.stdout.readline())
        assert is_alive(pid)
        parent.kill()
    eventually(lambda: not is_alive(pid))


def test_a_server_that_never_listens_is_ended(tmp_path):
    stuck = tmp_path / "tritonserver"
    stuck.write_text("#!/bin/sh\nexec sleep 600\n")
    stuck.chmod(0o755)
    server = Server(tmp_path, stuck, timeout=0.2)
    with pytest.raises(ServerError, match="not ready in"):
        server.start()
    assert not is_alive(server.pid)


def test_the_order_in_which_servers_are_sought(tmp_path, monkeypatch):
    named, on_path, container = (tmp_path / n / "bin/tritonserver" for n in ("a", "b", "c"))
    for program in named, on_path, container:
        program.parent.mkdir(parents=True)
        program.touch(0o755)
    monkeypatch.delenv("TRITON_PIPELINE_SERVER", raising=False)
    monkeypatch.setenv("PATH", str(on_path.parent))
    monkeypatch.setattr(installation, "CONTAINER_SERVER", container)
    monkeypatch.setattr(wheels, "install", lambda: "wheel")
    assert installation.find_server(tmp_path / "a").executable == named
    for expected in on_path, container:
        assert installation.find_server().executable == expected
        expected.unlink()
    assert installation.find_server().executable == "wheel"
    with pytest.raises(DevError, match="nowhere does not exist"):
        installation.find_server("nowhere")


@pytest.mark.parametrize(
    ("glibc", "chosen", "outcome"),
    [
        ("2.39", None, "pytriton-0.7.0"),
        ("2.34", None, "pytriton-0.2.5"),
        ("2.34", "2.51", "Triton 2.51 needs glibc 2.35 or newer, and this machine has 2.34"),
        ("2.28", None, "needs glibc 2.31 or newer, and this machine has 2.28.*--server"),
    ],
)
def test_the_default_wheel_is_one_that_this_glibc_can_run(monkeypatch, glibc, chosen, outcome):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", glibc))
    if "needs" in outcome:
        with pytest.raises(DevError, match=outcome):
            installation.find_server(chosen) if chosen else wheels.install()
    else:
        assert outcome in str(wheels.install())


def test_a_named_server_needs_no_download(tmp_path, monkeypatch):
    executable = wheels.install()
    monkeypatch.setenv("TRITON_PIPELINE_CACHE", str(tmp_path / "cache"))
    with Server(tmp_path, executable):
        assert not (tmp_path / "cache").exists()


def test_an_image_is_run_with_its_models_and_their_link_targets(tmp_path, monkeypatch):
    (tmp_path / "image/.singularity.d").mkdir(parents=True)
    repository = add_model(tmp_path / "models", "echo", CONFIG)
    (tmp_path / "weights").mkdir()
    (tmp_path / "x/geometry").mkdir(parents=True)
    (repository / "echo/geometry").symlink_to(tmp_path / "x/geometry")
    (repository / "echo/1/w.bin").symlink_to(tmp_path / "weights/w.bin")
    monkeypatch.setenv("PATH", str(tmp_path))
    image = installation.find_server(tmp_path / "image")
    with pytest.raises(DevError, match="apptainer is not on PATH"):
        image.prefix()
    (tmp_path / "apptainer").touch(0o755)
    binds = [f"--bind={tmp_path / name}" for name in ("models", "weights", "x/geometry")]
    assert image.prefix([repository])[-4:] == [*binds, str(tmp_path / "image")]
    assert image.variables({"LD_PRELOAD": "x"}) == {"APPTAINERENV_LD_PRELOAD": "x"}


@pytest.mark.parametrize("has_entry_point", [True, False])
def test_beside_a_gpu_an_images_server_starts_through_the_entry_point(
    tmp_path, monkeypatch, has_entry_point
):
    (tmp_path / "apptainer").touch(0o755)
    entry_point = tmp_path / "entry point"
    if has_entry_point:
        entry_point.write_text('#!/bin/sh\necho entered\nexec "$@"\n')
        entry_point.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(installation, "_ENTRY_POINT", str(entry_point))
    monkeypatch.setattr(installation, "_GPU_DRIVER", tmp_path / "driver")
    image = installation.Installation(installation.CONTAINER_SERVER, tmp_path / "image")
    assert image.server_prefix([]) == image.prefix()

    (tmp_path / "driver").touch()
    words = image.server_prefix([])
    inside = words.index(str(image.image)) + 1
    assert {"--nv", "--writable-tmpfs"} <= set(words[:inside])
    said = subprocess.check_output([*words[inside:], "/bin/echo", "two  words"], text=True)
    assert said == "entered\n" * has_entry_point + "two  words\n"
    assert image.prefix()[-1] == str(image.image)
