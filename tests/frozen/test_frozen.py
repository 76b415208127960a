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

from cookiecutter_triton_backend.cli import main as installed_command
from devtools.cli import main as dev
from tests.client.support import needs_grpc
from tests.runtime.cuda.hardware import needs_nvcc
from tests.template.support import (
    PROJECT_FOLDER,
    ROOT,
    USER_FILES,
    commit_all,
    config_of,
    copy_template,
    quick_builds,
    render,
    run,
    tool,
)

HERE = Path(__file__).parent
MODULES = {"dev": "devtools", "pytest": "pytest"}


@pytest.fixture(scope="module", params=sorted(path.name for path in HERE.glob("release_*")))
def release(request):
    return HERE / request.param


@pytest.fixture(scope="module")
def finished(release, tmp_path_factory):
    """The release's project on today's runtime, built, beside what the release stored."""
    project = finished_project(release, tmp_path_factory.mktemp(release.name))
    run_in(project, "cmake -S . -B build")
    run_in(project, "cmake --build build --parallel 2")
    return project


def finished_project(release, folder):
    project = render(folder, backend_name="frozen")
    for name in USER_FILES:
        shutil.rmtree(project / name, ignore_errors=True)
    shutil.copytree(release / "project", project, dirs_exist_ok=True)
    for stored in filter(Path.exists, [release / "dump", release / "stored"]):
        shutil.copytree(stored, project / stored.name)
    return project


def run_in(project, line, **options):
    program, *words = shlex.split(line)
    start = [sys.executable, "-m", MODULES[program]] if program in MODULES else [program]
    own = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "TEMPLATE": str(ROOT)}
    environment = {**os.environ, **quick_builds(project), **own}
    return run(*start, *words, cwd=project, env=environment, **options)


def follow(steps, project):
    for step in read(steps):
        if step.get("needs_grpc"):
            needs_grpc()
        done = run_in(project, step["run"], check=False)
        assert done.returncode == step.get("status", 0), f"{step['run']}\n{done.stdout}"
        assert step.get("prints", "") in done.stdout, step["run"]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def tensors_and_kinds(project):
    """What clients and the user's own code depend on."""
    config = config_of(project)
    source = (project / "src/pipeline.cc").read_text(encoding="utf-8")
    build = (project / "CMakeLists.txt").read_text(encoding="utf-8")
    return {
        "model": config.name,
        "members": re.findall(r"^  (tp::\w*(?:In|Out)put<.*);$", source, re.MULTILINE),
        "wire": [[each.name, *each.dims] for each in [*config.input, *config.output]],
        "max_batch_size": config.max_batch_size,
        "stream": config.model_transaction_policy.decoupled,
        "sequence": config.HasField("sequence_batching"),
        "cuda": (project / "src/kernels.cu").exists(),
        "dims": re.findall(r"^constexpr auto (.*);$", source, re.MULTILINE),
        "any": re.findall(r"^using (\w+ = tp::Any\w+);$", source, re.MULTILINE),
        "isolation": re.search(r"TRITON_PIPELINE_ISOLATION (\w+) CACHE", build)[1],
    }


def assert_gives(project, expected):
    """A release knows only of the facts that there were then."""
    found = tensors_and_kinds(project)
    assert {fact: found[fact] for fact in expected} == expected


def upgraded_answers(case):
    """The changelog's step, where the release recorded the isolation that its default gave."""
    was_none = case["gives"].get("isolation") == "none"
    return ({"isolation": "none"} if was_none else {}) | case["answers"]


def test_answers_mean_what_they_did(release, tmp_path):
    for number, case in enumerate(read(release / "answers.json")):
        assert_gives(render(tmp_path / str(number), **upgraded_answers(case)), case["gives"])


def test_a_replay_file_opens(release, tmp_path):
    (tmp_path / "settings.yaml").write_text(f"replay_dir: {tmp_path}/replays\n")
    replay = ["--replay-file", release / "replay.json", "--config-file", "settings.yaml"]
    # The changelog's step: Enter, for an answer that the file lacks.
    run(tool("cookiecutter"), ROOT, *replay, cwd=tmp_path, input="\n")
    gives = read(release / "answers.json")[-1]["gives"]
    assert_gives(tmp_path / gives["model"], gives)


def test_a_cruft_file_takes_an_update(release, tmp_path):
    template = copy_template(tmp_path / "template")
    stored = read(release / "cruft.json")
    stored |= {
        "template": str(template),
        "commit": run("git", "rev-parse", "HEAD", cwd=template).stdout.strip(),
    }
    project = render(tmp_path, **upgraded_answers(read(release / "answers.json")[-1]))
    (project / ".cruft.json").write_text(json.dumps(stored))
    commit_all(project)
    (template / PROJECT_FOLDER / "runtime/src/core/new.h").write_text("// a fix\n")
    commit_all(template)
    run(tool("cruft"), "update", "--skip-apply-ask", cwd=project)
    assert (project / "runtime/src/core/new.h").read_text() == "// a fix\n"
    before, after = stored["context"], read(project / ".cruft.json")["context"]
    for key, answer in before["cookiecutter"].items():
        assert key.startswith("_") or after["cookiecutter"][key] == answer


def flags_of(command, project):
    """Click is asked for its options, since a help text also mentions those of other commands."""
    program, *words = command.split()
    if program == "run_pipeline":
        usage = run_in(project, "build/run_pipeline --help").stdout
        return set(re.findall(r"(?<!\w)--?\w[\w-]*", usage))
    if program == "pytest":
        return set(
            re.findall(r"^  ([\w-]+)", run_in(project, "pytest --help").stdout, re.MULTILINE)
        )
    found = dev if program == "dev" else installed_command
    for word in words:
        found = found.commands[word]
    return {flag for each in found.params for flag in [*each.opts, *each.secondary_opts]}


def test_every_flag_is_still_there(release, finished):
    for command, flags in read(release / "flags.json").items():
        assert set(flags) <= flags_of(command, finished), command


def test_a_finished_project_builds_and_runs_on_todays_runtime(release, finished):
    follow(release / "commands.json", finished)


@needs_nvcc
@pytest.mark.parametrize(
    "steps", sorted(HERE.glob("release_*/cuda_commands.json")), ids=lambda path: path.parent.name
)
def test_its_kernels_compile(steps, tmp_path):
    follow(steps, finished_project(steps.parent, tmp_path))
