"""What a user sees when the pipeline dies, with and without isolation, and under a debugger."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pexpect
import pytest

from devtools.client import Client
from devtools.project import Project, serve_record
from tests.devtools.processes import ENV, address_in, dev_serve, eventually, is_alive, python
from tests.template.support import quick_builds, render, run, tool

PIPELINE = """\
#include <triton_pipeline/pipeline.h>

#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace tp = triton_pipeline;

struct Inputs {
  tp::Input<std::int32_t, -1> x{"INPUT0"};
};

struct Outputs {
  tp::Output<std::int32_t, -1> y{"OUTPUT0"};
};

int* volatile nowhere = nullptr;

[[gnu::noinline]] void fitTrack()
{
  *nowhere = 1;
}

// It lives for as long as `dev` does, and at most ten minutes.
void forkAChild()
{
  const pid_t dev = getppid();
  if (fork() == 0) {
    for (int i = 0; i < 6000 && kill(dev, 0) == 0; ++i) {
      usleep(100000);
    }
    _exit(0);
  }
}

class Fragile : public tp::Pipeline<Inputs, Outputs> {
 public:
  Fragile()
  {
    if (std::getenv("CRASH_AT_LOAD") != nullptr) {
      fitTrack();
    }
    context().log().info("a new pipeline");
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    if (in.x(0) == -1) {
      fitTrack();
    } else if (in.x(0) == -2) {
      std::exit(0);
    } else if (in.x(0) == -3) {
      throw tp::Fatal("beyond repair");
    } else if (in.x(0) == -4) {
      std::raise(SIGKILL);
    } else if (in.x(0) == -5) {
      forkAChild();
      fitTrack();
    }
    request().parameter("radius", 0.4);
    out.y.assign(in.x);
  }
};

TRITON_PIPELINE(Fragile)
"""
FRAME = f"pipeline.cc:{PIPELINE.splitlines().index('  *nowhere = 1;') + 1}"
SEGFAULT = "E my_backend: the pipeline died of SIGSEGV"
# The input, what the report says, and how a server that runs the pipeline itself ends.
DEATHS = [
    (-1, [SEGFAULT, "fitTrack", FRAME], "tritonserver was ended by signal 11"),
    (-2, ["E my_backend: the pipeline called exit(0)"], "tritonserver exited with status 70"),
]
TESTS = """
import pytest

def test_crashes(model):
    model.infer({"INPUT0": [-1]})

def test_expects_an_error(model):
    for _ in range(2):
        with pytest.raises(Exception):
            model.infer({"INPUT0": [-2]})

def test_later(model):
    assert model.infer({"INPUT0": [5]})["OUTPUT0"].tolist() == [5]
"""


def built(folder, isolation):
    tool("addr2line")
    root = render(folder, isolation=isolation)
    (root / "src/pipeline.cc").write_text(PIPELINE)
    (root / "tests/test_crashes.py").write_text(TESTS)
    run("cmake", "-B", "build", "-DBUILD_TESTING=OFF", cwd=root, env=ENV | quick_builds(root))
    run("cmake", "--build", "build", "-j2", cwd=root, env=ENV | quick_builds(root))
    return root


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return built(tmp_path_factory.mktemp("plain"), "none")


@pytest.fixture(scope="module")
def isolated(tmp_path_factory):
    return built(tmp_path_factory.mktemp("isolated"), "process")


@pytest.fixture(params=["plain", "isolated"])
def root(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["own server", "dev serve"])
def attached(request, root):
    if request.param == "own server":
        yield False
    else:
        with dev_serve(root, "--no-build"):
            yield True


def in_process(root):
    return not (root / "build/triton_my_backend_worker").exists()


def said(root, *words, status=1, env=ENV):
    done = python("-m", *words, cwd=root, env=env)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("command", "death"),
    [("infer", DEATHS[0]), ("infer --protocol=http", DEATHS[1]), ("bench -c1", DEATHS[0])],
)
def test_a_command_shows_the_report_and_the_end(root, attached, command, death):
    value, report, ending = death
    output = said(root, "devtools", *command.split(), "--no-build", f"INPUT0=[{value}]")
    assert [part for part in report if part not in output] == [], output
    assert ("Starting a server" in output) != attached
    assert (f"Error: {ending}" in output) == in_process(root), output
    assert "Socket closed" not in output


def test_one_crash_fails_one_test(root, attached):
    options = ["--disable-plugin-autoload", "--triton-no-build", *["--triton-attach"] * attached]
    output = said(root, "pytest", "tests/test_crashes.py", *options)
    assert SEGFAULT in output
    assert FRAME in output
    assert (DEATHS[0][2] in output) == in_process(root)
    if attached and in_process(root):
        assert "no server for the remaining tests" in output
        assert "= 1 failed in" in output
    else:
        assert "= 1 failed, 2 passed in" in output, output
        passed = output.partition("died in tests/test_crashes.py::test_expects_an_error")[2]
        assert ("called exit(0)" in passed) == in_process(root)


def requests(*values):
    return json.dumps({"data": [{"INPUT0": [value]} for value in values]})


def test_run_starts_the_pipeline_once_and_again_after_each_death(plain, tmp_path):
    line = "devtools", "run", "--no-build"
    assert said(plain, *line, requests(*range(50)), status=0).count("a new pipeline") == 1
    output = said(plain, *line, requests(7, -1, 8, -2, -3, 9), "-o", tmp_path)
    assert "Event 1 failed: it ended the pipeline: run_pipeline was ended by signal 11" in output
    assert "--event 1 --under gdb" in output
    assert "Event 3 failed: it ended the pipeline" in output
    assert "Event 4 failed: beyond repair" in output
    assert output.count("a new pipeline") == 4
    assert [np.load(file).item() for file in sorted(tmp_path.glob("*/*.npy"))] == [7, 8, 9]
    at_load = said(plain, *line, requests(1, 2), env=ENV | {"CRASH_AT_LOAD": "1"})
    assert "before the first event, run_pipeline was ended by signal 11" in at_load


def test_run_goes_on_after_a_crash_that_leaves_a_child_behind(plain, tmp_path):
    line = sys.executable, "-m", "devtools", "run", "--no-build", requests(-5, 7), "--json"
    # Not a pipe, which the child would hold open.
    with (tmp_path / "said").open("w") as file:
        done = subprocess.run(line, cwd=plain, env=ENV, stdout=file, stderr=file, timeout=120)
    output = (tmp_path / "said").read_text()
    assert done.returncode == 1
    assert "Event 0 failed: it ended the pipeline" in output
    assert '"OUTPUT0": [7]' in output


def test_a_request_parameter_that_nothing_reads_is_pointed_out(root, attached):
    warning = 'request parameter "Radius" was sent, but the pipeline has not read it'
    for command in "infer", "infer", "compare", "run":  # a server logs it only the first time
        line = "devtools", command, "--no-build", requests(1, 2), "-p", "Radius=1", "-p", "radius=1"
        output = said(root, *line, status=0)
        assert output.count(warning) == output.count("was sent, but") == 1, output
    assert "was sent" not in said(root, "devtools", "infer", "--no-build", "-pradius=1", status=0)


def test_run_takes_one_event_of_a_set_into_gdb(plain):
    under = f"--under={tool('gdb')} -batch -ex run"
    output = said(plain, "devtools", "run", "--no-build", requests(1, -1), "--event=1", under)
    assert "received signal SIGSEGV" in output
    assert "event 1: it ended the pipeline" in output


def test_infer_names_the_event_that_crashed_and_keeps_the_others(root, tmp_path):
    line = "devtools", "infer", "--no-build", "-c1", "-o", tmp_path
    output = said(root, *line, requests(7, -1, 8))
    assert FRAME in output
    assert ("Events under way: 1\n" if in_process(root) else "Event 1 failed") in output
    saved = [np.load(file).item() for file in sorted(tmp_path.glob("*/*.npy"))]
    assert saved == ([7] if in_process(root) else [7, 8])


@pytest.mark.parametrize("value", [-1, -2, -4])
def test_a_crash_agrees_with_nothing(isolated, tmp_path, value):
    (tmp_path / "0").mkdir()
    np.save(tmp_path / "0/OUTPUT0.npy", np.int32([7]))
    (tmp_path / "1").mkdir()
    (tmp_path / "1/error.txt").write_text("refused")
    line = "devtools", "compare", "--no-build", requests(7, value), "--against", tmp_path
    assert "1 of 2 events differ." in said(isolated, *line)


def test_a_crash_in_loading_is_reported(root):
    output = said(root, "devtools", "infer", "--no-build", env=ENV | {"CRASH_AT_LOAD": "1"})
    assert "the pipeline died of SIGSEGV" in output
    assert FRAME in output


def test_a_server_named_by_url_is_pointed_to(plain):
    with dev_serve(plain, "--no-build"):
        url = address_in(plain).grpc_url
        assert "its log says why" in said(plain, "devtools", "infer", "--url", url, "INPUT0=[-1]")


def test_a_relinked_worker_makes_dev_serve_stale(isolated):
    project = Project.find(isolated)
    with dev_serve(isolated, "--no-build"):
        assert serve_record.read(project).outdated(project) == []
        (isolated / "build/triton_my_backend_worker").touch()
        assert serve_record.read(project).outdated(project) == ["triton_my_backend_worker"]


def test_doctor_checks_the_workers_libraries(isolated, plain, tmp_path):
    doctor = "devtools", "doctor", "--no-build"
    assert "the worker" not in said(plain, *doctor, status=0)
    assert "ok    the worker" in said(isolated, *doctor, status=0)
    library, needy = tmp_path / "libgone.so", tmp_path / "needy"
    run("c++", "-shared", "-xc++", "-", "-Wl,-soname,libgone.so", "-o", library, input="")
    run("c++", "-Wl,--no-as-needed", library, "-xc++", "-", "-o", needy, input="int main() {}")
    worker = isolated / "build/model_repository/my_backend/triton_my_backend_worker"
    kept = worker.rename(worker.with_name("kept"))
    try:
        shutil.copy(needy, worker)
        output = said(isolated, *doctor)
    finally:
        kept.replace(worker)
    assert "ok    the library\nFAIL  the worker\n      it needs libgone.so" in output


@pytest.fixture
def serve_under():
    terminals = []

    def spawn(root, under):
        tool(under.split()[0])
        words = ["--default-signal=INT", sys.executable, "-m", "devtools", "serve", "--no-build"]
        env = ENV | {"TERM": "dumb", "DEBUGINFOD_URLS": ""}
        terminal = pexpect.spawn(
            "env",
            [*words, "--under", under],
            cwd=root,
            env=env,
            encoding="utf-8",
            timeout=120,
            dimensions=(9999, 999),
        )
        terminals.append(terminal)
        return terminal

    yield spawn
    for terminal in terminals:
        terminal.close(force=True)


def type_in_gdb(terminal, line):
    terminal.expect_exact("(gdb) ")
    terminal.sendline(line)


def test_gdb_has_the_terminal_and_stops_at_the_crash(plain, serve_under):
    terminal = serve_under(plain, "gdb")
    terminal.expect_exact("(gdb) ")
    terminal.sendintr()
    type_in_gdb(terminal, "run")
    terminal.expect_exact("Ready.")
    terminal.sendintr()
    terminal.expect_exact("received signal SIGINT")
    type_in_gdb(terminal, "continue")
    assert '"OUTPUT0": [3]' in said(
        plain, "devtools", "infer", "--no-build", "INPUT0=[3]", "--json", status=0
    )
    url = address_in(plain).grpc_url
    said(plain, "devtools", "infer", "--url", url, "INPUT0=[-1]", "--timeout=2")
    terminal.expect_exact("received signal SIGSEGV")
    terminal.expect_exact(FRAME)
    type_in_gdb(terminal, "info inferiors")
    terminal.expect(r"process (\d+) ")
    server = terminal.match[1]
    type_in_gdb(terminal, "quit")
    terminal.expect_exact("(y or n)")
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert not is_alive(server)
    assert not (plain / "build/dev-serve.json").exists()


def test_gdb_follows_the_workers(isolated, serve_under):
    terminal = serve_under(isolated, "gdb -ex 'break Fragile::Fragile' -ex run")
    terminal.expect(r"hit Breakpoint .*Fragile")
    type_in_gdb(terminal, "continue")
    terminal.expect_exact("Ready.")
    infer = "devtools", "infer", "--url", address_in(isolated).grpc_url
    assert '"OUTPUT0": [3]' in said(isolated, *infer, "INPUT0=[3]", "--json", status=0)
    said(isolated, *infer, "INPUT0=[-1]", "--timeout=2")
    terminal.expect_exact("received signal SIGSEGV")
    terminal.expect_exact(FRAME)
    type_in_gdb(terminal, "quit")
    terminal.expect_exact("(y or n)")
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


def test_leaving_gdb_before_the_server_runs_is_no_error(plain, serve_under):
    terminal = serve_under(plain, "gdb --args")
    type_in_gdb(terminal, "quit")
    terminal.expect(pexpect.EOF)
    assert "Error" not in terminal.before
    assert terminal.wait() == 0


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_debugged_server_ends_with_dev(plain, serve_under, ending):
    terminal = serve_under(plain, "gdb -ex starti -ex 'info inferiors' -ex continue")
    terminal.expect(r"process (\d+) ")
    server = terminal.match[1]
    terminal.expect_exact("Ready.")
    os.kill(terminal.pid, ending)
    eventually(lambda: not is_alive(server))


def test_valgrind_ends_at_ctrl_c(root, serve_under):
    terminal = serve_under(root, "valgrind --tool=none")
    terminal.expect_exact("Nulgrind")
    if not in_process(root):
        terminal.expect(r"Command: .*triton_my_backend_worker")
    terminal.expect(r"gRPC +(127\S+)\s.*Ready\.")
    with Client(terminal.match[1]) as client:
        assert client.infer("my_backend", {"INPUT0": [4]})["OUTPUT0"].tolist() == [4]
    terminal.sendintr()
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


def test_under_is_refused_where_it_cannot_work(plain):
    serve = "devtools", "serve", "--no-build", "--under"
    assert "cannot run no-such-debugger" in said(plain, *serve, "no-such-debugger")
    assert "false exited with status 1" in said(plain, *serve, "false")
    assert "leave one of them out" in said(plain, *serve, "gdb", "--watch", status=2)
