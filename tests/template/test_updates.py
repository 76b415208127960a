"""cruft brings the template's fixes to a finished project."""

import json
import shlex
import sys

import pytest

from cookiecutter_triton_backend import generation
from cookiecutter_triton_backend.origin import link_command
from tests.template.support import (
    CONFIGS,
    PROJECT_FOLDER,
    USER_FILES,
    commit_all,
    copy_template,
    files_of,
    git,
    run,
    tool,
)

ANSWERS = {"backend_name": "tracker", "inputs": '"Use Chip":bool[-1]', "device": "cuda"}
HEADER = "runtime/include/triton_pipeline/pipeline.h"
NEEDS = "devtools/pyproject.toml"
SCAFFOLD = "devtools/scaffold/__init__.py"


def by_cruft(template, folder):
    answers = json.dumps(ANSWERS)
    run(tool("cruft"), "create", template, "--no-input", "--extra-context", answers, cwd=folder)


def by_the_command(template, folder):
    main = "from cookiecutter_triton_backend.cli import main; main()"
    arguments = ["--from-config", CONFIGS / "classifier.pbtxt", "backend_name=tracker", "build=no"]
    run(sys.executable, "-c", main, "new", "--no-input", "-o", folder, *arguments, cwd=template)


def by_cookiecutter_then_linked(template, folder):
    answers = [f"{key}={value}" for key, value in ANSWERS.items()]
    run(tool("cookiecutter"), template, "--no-input", "build=false", *answers, cwd=folder)
    filled = {"cruft": tool("cruft"), "TEMPLATE_URL": template, "COMMIT": "HEAD"}
    command = shlex.split(link_command(generation.ask(ANSWERS, prompt=False)))
    run(*(filled.get(word, word) for word in command), cwd=folder / "tracker")


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.parametrize("create", [by_cruft, by_the_command, by_cookiecutter_then_linked])
def test_an_update_reaches_a_finished_project(create, tmp_path):
    template = copy_template(tmp_path / "template")
    create(template, tmp_path)
    project = tmp_path / "tracker"
    assert not (project / "build").exists()
    append(project / "pyproject.toml", "# the user's own setting\n")
    for name in ("src/pipeline.cc", "CMakeLists.txt", "model_repository/tracker/config.pbtxt"):
        (project / name).write_text("the user's own work\n")
    commit_all(project)
    (project / "build").mkdir()
    (project / "build/CMakeCache.txt").write_text("ignored by git\n")
    before = files_of(project)

    def cruft(*arguments):
        return run(tool("cruft"), *arguments, cwd=project, check=False)

    assert cruft("diff", "--exit-code").returncode == 0

    source = template / PROJECT_FOLDER
    append(source / HEADER, "// a fix\n")
    append(source / "src/pipeline.cc", "// a better stub\n")
    append(source / "{{'pyproject.toml'}}", "# a better default\n")
    append(source / NEEDS, "# a new package\n")
    # A filter that only the new commit has, which a stale extension would not find.
    filters = template / "cookiecutter_triton_backend/filters.py"
    filters.write_text(filters.read_text().replace(".update(", ".update(up=scaffold.UP,", 1))
    append(source / SCAFFOLD, "UP = str.upper\n")
    (source / "NEW.txt").write_text("{{ cookiecutter.backend_name | up }}\n")
    commit_all(template)

    assert cruft("check").returncode == 1
    update = cruft("update", "--skip-apply-ask")
    assert update.returncode == 0, update.stdout
    assert cruft("check").returncode == 0

    after = files_of(project)
    changed = {name for name in {*before, *after} if before.get(name) != after.get(name)}
    assert changed == {".cruft.json", HEADER, SCAFFOLD, NEEDS, "NEW.txt"}
    assert after[HEADER] == before[HEADER] + b"// a fix\n"
    assert after["NEW.txt"] == b"TRACKER\n"
    assert not any(name in git(project, "status", "--porcelain") for name in USER_FILES)
