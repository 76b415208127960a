"""A project that release 1 really generated takes today's template, and still works."""

import json
import os
import shutil
import sys

import pytest

from tests.template.support import (
    ROOT,
    USER_FILES,
    commit_all,
    compiler_cache,
    copy_template,
    files_of,
    git,
    render,
    run,
    tool,
)

RELEASE = "31d9ab0"
FINISHED = ROOT / "tests/frozen/release_1/project"


@pytest.fixture
def template(tmp_path):
    """A repository whose one commit is the release."""
    archive, folder = tmp_path / "release.tar", tmp_path / "template"
    if run("git", "archive", "-o", archive, RELEASE, cwd=ROOT, check=False).returncode != 0:
        pytest.skip(f"this copy's git history lacks release 1, commit {RELEASE}")
    folder.mkdir()
    run("tar", "-xf", archive, "-C", folder)
    commit_all(folder)
    return folder


def entries(folder):
    """Files with their contents, and folders too: Python imports even an empty one."""
    paths = [path for path in folder.rglob("*") if "__pycache__" not in path.parts]
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in paths}


def test_it_updates_cleanly_then_builds_and_answers(template, tmp_path):
    answers = json.dumps({"backend_name": "frozen"})
    run(tool("cruft"), "create", template, "--no-input", "--extra-context", answers, cwd=tmp_path)
    project = tmp_path / "frozen"
    for name in USER_FILES:
        shutil.rmtree(project / name, ignore_errors=True)
    shutil.copytree(FINISHED, project, dirs_exist_ok=True)
    deferring = project / "src/features.cc"
    upgraded = deferring.read_text()
    deferring.write_text(upgraded.replace("tp::DeferringPipeline", "tp::Pipeline"))
    commit_all(project)
    environment = {**os.environ, **compiler_cache(project)}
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

    today = copy_template(tmp_path / "today")
    git(template, "--work-tree", today, "add", "-A")
    git(template, "commit", "-q", "-m", "Today")
    update = run(tool("cruft"), "update", "--skip-apply-ask", cwd=project).stdout
    assert "Failed to apply" not in update
    assert list(project.rglob("*.rej")) == []
    assert git(project, "ls-files", "--unmerged") == ""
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
