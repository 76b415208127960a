from pathlib import Path

import pytest

from tests.devtools.models import ECHO, add_model, add_project, echo_config
from tests.devtools.processes import python

CONFIG = echo_config("HITS", "FP32", [-1, 3])
TEST = """
def test_echo(model, triton_server):
    inputs = model.random_inputs()
    assert (model.infer(inputs)["OUT_HITS"] == inputs["HITS"]).all()
    print("served by", triton_server.http_url)
"""


def run_tests(root, *args):
    (root / "tests").mkdir(exist_ok=True)
    (root / "tests/conftest.py").write_text('pytest_plugins = ["devtools.fixtures"]')
    (root / "tests/test_model.py").write_text(TEST)
    done = python("-m", "pytest", "-rA", "--disable-plugin-autoload", *args, cwd=root)
    return done.stdout + done.stderr


def project(root, config=CONFIG, source=ECHO):
    add_model(add_project(root) / "model_repository", "hits", config, source)
    return root


def test_builds_and_serves_and_shows_the_log_of_a_failure(tmp_path):
    source = ECHO.replace("return [", "pb.Logger.log_info('a clue')\n        return 1 / 0, [")
    output = run_tests(project(tmp_path, source=source))
    assert "1 failed" in output
    assert "a clue" in output.partition("Captured tritonserver log")[2]


def test_attaches_to_a_running_server(served, address):
    by_url = f"--triton-url={address.http_url}", "--triton-protocol=http"
    for args in ["--triton-attach"], by_url:
        output = run_tests(served, *args)
        assert "1 passed" in output
        assert f"served by {address.http_url}" in output


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
def test_a_gpu_model_is_skipped_with_the_reason(tmp_path):
    output = run_tests(project(tmp_path, CONFIG + "instance_group { kind: KIND_GPU }"))
    assert "1 skipped" in output
    assert "no GPUs are available" in output


def test_any_other_failed_load_is_an_error(tmp_path):
    output = run_tests(project(tmp_path, source="import no_such_module"))
    assert "1 error" in output
    assert "No module named 'no_such_module'" in output
