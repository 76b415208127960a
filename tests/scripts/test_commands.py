"""The README's two commands, from a clone that has never run them."""

import os
import re
import shutil

import pytest

from tests.template.support import ROOT, copy_template, quick_builds, run

DEMO, TEST = re.findall(r"^scripts/\w+", (ROOT / "README.md").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_template(tmp_path_factory.mktemp("home") / "a clone")
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    shutil.copy(ROOT / "noxfile.py", folder)
    (folder.parent / "settings.yaml").write_text(f"replay_dir: {folder.parent}/replay\n")
    return folder


def environment(clone):
    return {
        **os.environ,
        **quick_builds(clone / "tagger", make=True),
        "COOKIECUTTER_CONFIG": str(clone.parent / "settings.yaml"),
        "PIP_REQUIRE_VIRTUALENV": "1",  # refuses as a system's Python does
    }


def test_the_demo_ends_in_triton_s_answer_and_keeps_the_user_s_edits(clone):
    first = run(DEMO, cwd=clone, env=environment(clone)).stdout
    assert first.endswith("LABELS: INT64 [4]\n[0 0 0 0]\n")
    source = clone / "tagger/src/pipeline.cc"
    source.write_text(re.sub(r"output\[i\] = .*;", "output[i] = 7;", source.read_text()))
    second = run(DEMO, cwd=clone, env=environment(clone)).stdout
    assert second.endswith("[7 7 7 7]\n")
    assert "Installing Cookiecutter" not in second


@pytest.mark.parametrize(
    ("words", "sessions"), [([], "lint types fast"), (["--all"], "lint types tidy tests")]
)
def test_the_test_command_has_two_tiers(clone, words, sessions):
    listed = run(clone / TEST, *words, "--list", cwd=clone.parent, env=environment(clone)).stdout
    assert re.findall(r"^\* (\w+) ", listed, re.MULTILINE) == sessions.split()


def test_ci_runs_all_and_the_fast_tier_touches_every_area():
    assert (ROOT / ".ci/run").read_text().endswith(f'\n{TEST} --all "$@"\n')
    areas = {path.relative_to(ROOT).parts[1] for path in ROOT.glob("tests/*/**/test_*.py")}
    touched = {line.split("/")[1] for line in (ROOT / "tests/fast.txt").read_text().split()}
    assert areas - touched == {"frontends"}  # all of whose tests are marked slow


@pytest.mark.parametrize("command", [DEMO, TEST])
def test_a_missing_prerequisite_is_named(command, clone, tmp_path):
    for name in "bash", "dirname":
        (tmp_path / name).symlink_to(shutil.which(name))
    done = run(command, cwd=clone, env={"PATH": str(tmp_path)}, check=False)
    assert done.returncode == 1
    assert done.stdout.endswith("apt install cmake\n")
