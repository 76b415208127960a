"""What was written against a release, or stored with it, still works.

Each release_<n>/ holds one release's samples. Add a folder for what a new release adds; never edit
an old one to make a test pass.
"""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cookiecutter_triton_backend.cli import main as installed_command
from devtools.cli import main as dev
from tests.runtime.standalone import run_pipeline
from tests.template.support import (
    PROJECT_FOLDER,
    ROOT,
    USER_FILES,
    commit_all,
    compiler_cache,
    config_of,
    copy_template,
    render,
    run,
    tool,
)

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("release_*")), ids=lambda path: path.name
)


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def tensors_and_kinds(project):
    """What clients and the user's own code depend on."""
    config = config_of(project)
    source = (project / "src/pipeline.cc").read_text(encoding="utf-8")
    return {
        "model": config.name,
        "members": re.findall(r"^  (tp::\w*(?:In|Out)put<.*);$", source, re.MULTILINE),
        "wire": [[each.name, *each.dims] for each in [*config.input, *config.output]],
        "max_batch_size": config.max_batch_size,
        "stream": config.model_transaction_policy.decoupled,
        "sequence": config.HasField("sequence_batching"),
        "cuda": (project / "src/kernels.cu").exists(),
    }


def test_answers_mean_what_they_did(release, tmp_path):
    for number, case in enumerate(read(release / "answers.json")):
        project = render(tmp_path / str(number), **case["answers"])
        assert tensors_and_kinds(project) == case["gives"]


def test_a_replay_file_opens(release, tmp_path):
    (tmp_path / "settings.yaml").write_text(f"replay_dir: {tmp_path}/replays\n")
    replay = ["--replay-file", release / "replay.json", "--config-file", "settings.yaml"]
    run(tool("cookiecutter"), ROOT, *replay, cwd=tmp_path)
    gives = read(release / "answers.json")[-1]["gives"]
    assert tensors_and_kinds(tmp_path / gives["model"]) == gives


def test_a_cruft_file_takes_an_update(release, tmp_path):
    template = copy_template(tmp_path / "template")
    stored = read(release / "cruft.json")
    stored |= {
        "template": str(template),
        "commit": run("git", "rev-parse", "HEAD", cwd=template).stdout.strip(),
    }
    project = render(tmp_path, **read(release / "answers.json")[-1]["answers"])
    (project / ".cruft.json").write_text(json.dumps(stored))
    commit_all(project)
    (template / PROJECT_FOLDER / "runtime/src/core/new.h").write_text("// a fix\n")
    commit_all(template)
    run(tool("cruft"), "update", "--skip-apply-ask", cwd=project)
    assert (project / "runtime/src/core/new.h").read_text() == "// a fix\n"
    assert read(project / ".cruft.json")["context"]["cookiecutter"]["device"] == "cuda"


def test_every_flag_is_still_there(release):
    for command, flags in read(release / "flags.json").items():
        program, *words = command.split()
        if program == "run_pipeline":
            usage = run_pipeline("tensors", "--help").stdout
        else:
            main = dev if program == "dev" else installed_command
            usage = CliRunner().invoke(main, [*words, "--help"]).output
        assert set(flags) <= set(re.findall(r"(?<!\w)--?\w[\w-]*", usage)), command


def test_a_finished_project_builds_and_runs_on_todays_runtime(release, tmp_path):
    project = render(tmp_path, backend_name="frozen")
    for name in USER_FILES:
        shutil.rmtree(project / name, ignore_errors=True)
    shutil.copytree(release / "project", project, dirs_exist_ok=True)
    shutil.copytree(release / "dump", project / "dump")
    environment = {**os.environ, **compiler_cache(project), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run("cmake", "-S", ".", "-B", "build", cwd=project, env=environment)
    run("cmake", "--build", "build", cwd=project, env=environment)

    modules = {"dev": "devtools", "pytest": "pytest"}
    for step in read(release / "commands.json"):
        program, *words = shlex.split(step["run"])
        start = [sys.executable, "-m", modules[program]] if program in modules else [program]
        done = run(*start, *words, cwd=project, env=environment, check=False)
        assert done.returncode == step.get("status", 0), done.stdout
        assert step["prints"] in done.stdout
