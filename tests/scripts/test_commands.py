"""The README's two commands, from a clone that has never run them."""

import os
import re
import shutil

import pytest

from tests.template.support import ROOT, compiler_cache, copy_template, run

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
        **compiler_cache(clone / "tagger"),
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


def test_the_test_command_reaches_every_check_and_is_what_ci_runs(clone):
    listed = run(clone / TEST, "--list", cwd=clone.parent, env=environment(clone)).stdout
    assert re.findall(r"^\* (\w+) ->", listed, re.MULTILINE) == ["lint", "types", "tidy", "tests"]
    assert (ROOT / ".ci/run").read_text().endswith(f'\n{TEST} "$@"\n')


@pytest.mark.parametrize("command", [DEMO, TEST])
def test_a_missing_prerequisite_is_named(command, clone, tmp_path):
    for name in "bash", "dirname":
        (tmp_path / name).symlink_to(shutil.which(name))
    done = run(command, cwd=clone, env={"PATH": str(tmp_path)}, check=False)
    assert done.returncode == 1
    assert done.stdout.endswith("apt install cmake\n")
