"""Each file passes its format's own checker, and the checker notices a fault planted in it."""

import json
import shutil

import pytest
import yaml

from tests.deploy.support import program, replaced, run
from tests.template.support import ROOT, commit_all

CHECKS = {
    "actionlint": (
        ["actionlint"],
        [".github/workflows/*.yml"],
        {"runs-on: ubuntu-24.04": "runs-on: ${{ matrix.missing }}"},
    ),
    "workflow-schema": (
        ["check-jsonschema", "--builtin-schema", "vendor.github-workflows"],
        [".github/workflows/*.yml"],
        {"runs-on:": "run-on:"},
    ),
    "dependabot-schema": (
        ["check-jsonschema", "--builtin-schema", "vendor.dependabot"],
        [".github/dependabot.yml"],
        {"interval:": "period:"},
    ),
    "hadolint": (
        ["hadolint"],
        ["Dockerfile", ".devcontainer/Dockerfile"],
        {"\nRUN ": "\nRUN cd /tmp && "},
    ),
    "pre-commit": (
        ["pre-commit", "validate-config"],
        [".pre-commit-config.yaml"],
        {"- id:": "- name:"},
    ),
    "shellcheck": (
        ["shellcheck"],
        [
            "deploy/*.sh",
            "runtime/cmake/*.sh",
            ".ci/run",
            "scripts/demo",
            "scripts/test",
            "scripts/*.sh",
        ],
        {'wait "$server"': "wait $server", "pause=$1": "unused=$1"},
    ),
}


def matching(folder, patterns):
    return sorted(path for pattern in patterns for path in folder.glob(pattern))


@pytest.mark.parametrize("check", CHECKS)
def test_generated_files_and_our_own_pass(check, projects, tmp_path):
    (name, *options), patterns, _ = CHECKS[check]
    assert all(matching(project, patterns) for project in projects.values())
    files = [path for top in [*projects.values(), ROOT] for path in matching(top, patterns)]
    run(program(name), *options, *files, env={"PRE_COMMIT_HOME": str(tmp_path)})


@pytest.mark.parametrize("check", CHECKS)
def test_a_planted_fault_fails(check, projects, tmp_path):
    (name, *options), patterns, fault = CHECKS[check]
    original = matching(projects["plain"], patterns)[0]
    broken = tmp_path / original.name
    broken.write_text(replaced(original.read_text(), fault))
    env = {"PRE_COMMIT_HOME": str(tmp_path)}
    result = run(program(name), *options, broken, env=env, check=False)
    assert result.returncode == 1
    assert original.name in result.stdout


def test_editor_files_are_strict_json(project):
    patterns = [".vscode/*.json", ".devcontainer/*.json"]
    files = matching(project, patterns) + matching(ROOT, patterns)
    assert len(files) > 5
    for path in files:
        assert json.loads(path.read_text())


# How each hook that is more than a program of the same name declares itself.
HOOKS = {
    "ruff-check": {"entry": "ruff check --force-exclude", "types": ["python"]},
    "ruff-format": {"entry": "ruff format --force-exclude", "types": ["python"]},
    "clang-format": {"entry": "clang-format -i"},
    "check-json": {"types": ["json"]},
    "check-toml": {"types": ["toml"]},
    "check-yaml": {"types": ["yaml"]},
    "trailing-whitespace": {"entry": "trailing-whitespace-fixer"},
}


def run_hooks(project, folder, planted):
    """Runs the project's hooks from their installed packages, as cloning them needs a network."""
    copy = shutil.copytree(project, folder / "project")
    for name, text in planted.items():
        (copy / name).write_text(text)
    repos = yaml.safe_load((copy / ".pre-commit-config.yaml").read_text())["repos"]
    hooks = [
        {"name": hook["id"], "entry": hook["id"], "language": "system", "types": ["text"]}
        | HOOKS.get(hook["id"], {})
        | hook
        for repo in repos
        for hook in repo["hooks"]
    ]
    for hook in hooks:
        program(hook["entry"].split()[0])
    config = folder / "local.yaml"
    config.write_text(json.dumps({"repos": [{"repo": "local", "hooks": hooks}]}))
    commit_all(copy)
    command = [program("pre-commit"), "run", "--all-files", "--show-diff-on-failure", "-c", config]
    return run(*command, check=False, cwd=copy, env={"PRE_COMMIT_HOME": str(folder / "home")})


def test_a_new_project_passes_its_own_hooks(project, tmp_path):
    result = run_hooks(project, tmp_path, planted={})
    assert result.returncode == 0, result.stdout


def test_the_hooks_notice_faults(projects, tmp_path):
    planted = {"a.cu": "int  x;\n", "a.py": "import os\n", "a.txt": "recie" + "ve \n"}
    report = run_hooks(projects["plain"], tmp_path, planted).stdout
    for hook in "clang-format", "ruff-check", "codespell", "trailing-whitespace":
        assert f"- hook id: {hook}\n" in report
