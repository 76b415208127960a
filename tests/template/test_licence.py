"""The licence travels with the code that it covers, and covers nothing of the user's."""

import sys
import zipfile
from email import message_from_bytes

from tests.template.support import ROOT, commit_all, git, run


def test_only_the_runtime_and_devtools_carry_it(bake):
    project, licence = bake(), (ROOT / "LICENSE").read_text()
    assert licence.startswith("BSD 3-Clause License")
    assert "the cookiecutter-triton-backend contributors" in licence
    found = {path.parent.name: path.read_text() for path in project.rglob("LICENSE*")}
    assert found == {"runtime": licence, "devtools": licence}
    for folder in ROOT, project:
        readme = (folder / "README.md").read_text(encoding="utf-8")
        assert "BSD-3-Clause" in readme
        assert "are yours, to license as you choose" in readme


def test_code_review_folds_those_two_folders_and_no_other(bake):
    project = bake()
    commit_all(project)
    folded = git(project, "ls-files", ":(attr:linguist-generated gitlab-generated)")
    assert folded == git(project, "ls-files", "runtime", "devtools") != ""


def test_the_wheel_declares_it(template_repository, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    run(*build, cwd=template_repository)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = {name.partition(".dist-info/")[2]: name for name in wheel.namelist()}
        metadata = message_from_bytes(wheel.read(names["METADATA"]))
    assert metadata["License-Expression"] == "BSD-3-Clause"
    assert "licenses/LICENSE" in names
