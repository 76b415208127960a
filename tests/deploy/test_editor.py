"""The VS Code tasks and the workflow's steps, run for real in a fresh clone of a new project."""

import json
import signal
import subprocess

import numpy as np
import pytest
import yaml

from devtools.client import Client
from devtools.server import Server
from tests.deploy.support import generate, program, run, wait_until
from tests.template.support import commit_all, quick_builds


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("editor")
    original = generate(folder)
    commit_all(original)
    run("git", "clone", "--quiet", original, folder / "a clone")
    return folder / "a clone"


def settings(project, name):
    text = (project / ".vscode" / name).read_text()
    return json.loads(text.replace("${workspaceFolder}", str(project)))


def task(project, label):
    (found,) = (t for t in settings(project, "tasks.json")["tasks"] if t["label"] == label)
    return found


def run_task(project, label):
    chosen = task(project, label)
    before = chosen.get("dependsOn", [])
    assert len(before) < 2 or chosen["dependsOrder"] == "sequence"
    output = "".join(run_task(project, earlier) for earlier in before)
    if "command" in chosen:
        command = chosen["command"], *chosen["args"]
        output += run(*command, cwd=project, env=quick_builds(project, make=True)).stdout
    return output


@pytest.fixture(scope="module")
def built(clone):
    tasks = settings(clone, "tasks.json")["tasks"]
    (default,) = (t for t in tasks if t.get("group") == {"kind": "build", "isDefault": True})
    return run_task(clone, default["label"])


def test_the_default_task_builds_tests_and_installs(clone, built):
    assert "100% tests passed" in built
    with Server(clone / "install/model_repository") as server:
        client = Client(server.grpc_url)
        assert list(client.infer("my_backend", client.random_inputs("my_backend"))) == ["OUTPUT0"]
        server.stop(timeout=0)


@pytest.mark.usefixtures("built")
def test_building_leaves_git_clean(clone):
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""


@pytest.mark.usefixtures("built")
def test_the_editor_finds_the_compile_commands(clone):
    database = clone / settings(clone, "settings.json")["C_Cpp.default.compileCommands"]
    assert str(clone / "src/pipeline.cc") in [c["file"] for c in json.loads(database.read_text())]


@pytest.mark.slow
def test_the_launch_entries_stop_in_the_pipeline(clone, tmp_path):
    np.save(tmp_path / "INPUT0.npy", np.arange(3, dtype=np.int32))
    entries = settings(clone, "launch.json")["configurations"]
    assert entries
    for entry in entries:
        run_task(clone, entry["preLaunchTask"])
        arguments = [a.replace("${input:inputs}", str(tmp_path)) for a in entry.get("args", [])]
        script = ["-batch", "-ex", "break CustomPipeline::runPipeline", "-ex", "run"]
        output = run(
            program(entry["MIMode"]), *script, "--args", entry["program"], *arguments
        ).stdout
        assert "Breakpoint 1, " in output
        assert "src/pipeline.cc:" in output


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["release", "debug", "sanitizers"])
def test_the_workflows_commands(clone, preset):
    job = yaml.safe_load((clone / ".github/workflows/build.yml").read_text())["jobs"]["test"]
    assert preset in job["strategy"]["matrix"]["preset"]
    env = {"PRESET": preset} | quick_builds(clone, make=True)
    steps = [step["run"] for step in job["steps"] if step.get("run", "").startswith("c")]
    outputs = [run("bash", "-ec", step, cwd=clone, env=env).stdout for step in steps]
    assert "100% tests passed" in outputs[-1]


@pytest.mark.slow
def test_the_pytest_and_serve_tasks(clone):
    """Slow because uv makes the project's own environment first."""
    uv = program("uv")
    assert " passed" in run_task(clone, "Test in a real server")
    serve = task(clone, "Serve")
    assert serve["command"] == "uv"
    with subprocess.Popen([uv, *serve["args"]], cwd=clone) as process:
        try:
            wait_until((clone / "build/dev-serve.json").exists)
            assert "OUTPUT0" in run(uv, "run", "dev", "infer", cwd=clone).stdout
        finally:
            process.send_signal(signal.SIGTERM)
