"""A project that a release really generated takes today's template, and still works."""

import json
import os
import shutil
import sys

import pytest

from tests.template.support import (
    ROOT,
    USER_FILES,
    commit_all,
    copy_template,
    files_of,
    git,
    quick_builds,
    render,
    run,
    tool,
)

FROZEN = ROOT / "tests/frozen"
FINISHED = FROZEN / "release_1/project"


def generated_by(release, folder, **answers):
    """From the release's `git archive`, since a shallow clone lacks its commit."""
    template = folder / "template"
    template.mkdir()
    run("tar", "-xf", FROZEN / release / "template.tar.xz", "-C", template)
    commit_all(template)
    context = json.dumps({"backend_name": "frozen", **answers})
    run(tool("cruft"), "create", template, "--no-input", "--extra-context", context, cwd=folder)
    return folder / "frozen"


def update(project):
    template, today = project.with_name("template"), copy_template(project.with_name("today"))
    git(template, "--work-tree", today, "add", "-A")
    git(template, "commit", "-q", "-m", "Today")
    said = run(tool("cruft"), "update", "--skip-apply-ask", cwd=project).stdout
    assert "Failed to apply" not in said
    assert list(project.rglob("*.rej")) == []
    assert git(project, "ls-files", "--unmerged") == ""


def entries(folder):
    """Files with their contents, and folders too: Python imports even an empty one."""
    paths = [path for path in folder.rglob("*") if "__pycache__" not in path.parts]
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in paths}


@pytest.mark.parametrize("release", sorted(p.parent.name for p in FROZEN.glob("*/template.tar.xz")))
def test_it_becomes_todays_project_but_for_the_users_files(release, tmp_path):
    answers = {"backend_name": "frozen", "device": "cuda", "serving": "sequence"}
    project = generated_by(release, tmp_path, **answers)
    settings, own_setting = project / "pyproject.toml", (b"line-length = 100", b"line-length = 88")
    settings.write_bytes(settings.read_bytes().replace(*own_setting))
    commit_all(project)
    before = files_of(project)
    update(project)
    after, fresh = files_of(project), files_of(render(tmp_path / "fresh", **answers))
    expected = {name: data for name, data in fresh.items() if not name.startswith(USER_FILES)}
    expected |= {name: data for name, data in before.items() if name.startswith(USER_FILES)}
    expected["pyproject.toml"] = expected["pyproject.toml"].replace(*own_setting)
    assert [name for name in {*after, *expected} if after.get(name) != expected.get(name)] == [
        ".cruft.json"
    ]


def test_a_finished_one_then_builds_and_answers(tmp_path):
    project = generated_by("release_1", tmp_path)
    for name in USER_FILES:
        shutil.rmtree(project / name, ignore_errors=True)
    shutil.copytree(FINISHED, project, dirs_exist_ok=True)
    deferring = project / "src/features.cc"
    upgraded = deferring.read_text()
    deferring.write_text(upgraded.replace("tp::DeferringPipeline", "tp::Pipeline"))
    commit_all(project)
    environment = {**os.environ, **quick_builds(project, make=True)}
    for name in "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX":
        environment.pop(name, None)

    def in_project(*words):
        return run(sys.executable, "-m", *words, cwd=project, env=environment).stdout

    def infer():
        said = in_project("devtools", "infer", "HITS=[[3,0,0]]", "WEIGHTS=[0.5]", "--json")
        assert '{"LABELS": [0]}' in said

    infer()
    assert list(project.glob("devtools/__pycache__/server.*.pyc"))
    library = project / "build/libtriton_frozen.so"
    old_library, own_files = library.read_bytes(), files_of(project / "src")

    update(project)
    assert files_of(project / "src") == own_files
    fresh = render(tmp_path / "fresh", backend_name="frozen")
    for folder in "runtime", "devtools":
        assert entries(project / folder) == entries(fresh / folder)

    built = run("cmake", "--build", "build", cwd=project, env=environment, check=False)
    assert "derive the class from tp::DeferringPipeline" in built.stdout
    deferring.write_text(upgraded)
    infer()
    assert library.read_bytes() != old_library
    assert not list(project.glob("build/*_worker"))
    assert "3 passed" in in_project("pytest", "--disable-plugin-autoload", "--triton-no-build")

    in_project("devtools", "add-model", "second", "inputs=X:fp32[N]", "outputs=Y:fp32[N]")
    assert "0 tests failed out of 2" in run("ctest", cwd=project / "build").stdout
    assert "5 passed" in in_project("pytest", "--disable-plugin-autoload", "--triton-no-build")
