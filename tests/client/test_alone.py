"""The project that `dev client` writes, in a program that has no pipeline."""

import os
import re
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from tests.template.support import run

CONDA_GRPC = os.environ.get("TESTS_CONDA_GRPC")


def for_tsan(program):
    """gRPC's libraries are not instrumented, so TSan cannot see how their threads synchronize."""
    libraries = re.findall(r"lib(?:grpc|gpr|absl|upb)\S*(?= =>)", run("ldd", program).stdout)
    path = program.with_name("suppressions.txt")
    path.write_text("".join(f"called_from_lib:{name}\n" for name in libraries))
    return os.environ | {"TSAN_OPTIONS": f"suppressions={path}"}


def build_for(dev, server, folder, *options):
    dev("client", "-o", folder / "client", "--url", server.grpc_url, "-m", "tagger")
    source, build = Path(__file__).with_name("alone"), folder / "build"
    run("cmake", "-S", source, "-B", build, f"-DCLIENT={folder / 'client'}", *options)
    run("cmake", "--build", build, "--parallel", len(os.sched_getaffinity(0)))
    return build / "many_events"


def check_a_server_is_killed_and_restarted(program, staying, leaving):
    command = program, f"{staying.grpc_url},{leaving.grpc_url}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, env=for_tsan(program), **pipes) as loop:
        watchdog = threading.Timer(500, loop.kill)
        watchdog.start()
        try:
            first = {loop.stdout.readline() for _ in range(2)}
            assert first == {f"process {server.pid}\n" for server in (staying, leaving)}
            os.kill(leaving.pid, signal.SIGKILL)
            leaving.restart()
            print(file=loop.stdin, flush=True)
            rest = loop.stdout.read()
        finally:
            loop.stdin.close()
            watchdog.cancel()
    assert rest == f"process {leaving.pid}\nall right, beside inference.ModelInferRequest\n"
    assert loop.returncode == 0


def test_no_event_is_lost_with_a_server_and_tsan_has_no_report(dev, start_server, tmp_path):
    pair = start_server(), start_server()
    program = build_for(dev, pair[0], tmp_path, "-DCMAKE_CXX_FLAGS=-fsanitize=thread -g1")
    assert "triton_pipeline::detail::Scheduler" not in run("nm", "-C", program).stdout
    assert "data race" in run(program, env=for_tsan(program), check=False).stdout
    check_a_server_is_killed_and_restarted(program, *pair)


@pytest.mark.slow
@pytest.mark.skipif(not CONDA_GRPC, reason="TESTS_CONDA_GRPC names no environment with libgrpc")
def test_the_same_with_condas_grpc(dev, start_server, tmp_path):
    pair = start_server(), start_server()
    program = build_for(dev, pair[0], tmp_path, f"-DCMAKE_PREFIX_PATH={CONDA_GRPC}")
    assert f"{CONDA_GRPC}/lib/libgrpc" in run("ldd", program).stdout
    check_a_server_is_killed_and_restarted(program, *pair)
