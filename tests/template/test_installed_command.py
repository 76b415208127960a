"""`cookiecutter-triton-backend`, installed away from the checkout."""

import functools
import json
import os
import re
import sys

import pytest

from devtools.scaffold import ANSWER_KEYS
from tests.template.support import (
    CONFIGS,
    ROOT,
    config_of,
    files_of,
    git,
    install,
    new,
    quick_builds,
    render,
    run,
    tool,
    virtual_environment,
)

PACKAGE = "cookiecutter-triton-backend"


@pytest.fixture(scope="module")
def distributions(template_repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "-d", folder, cwd=template_repository)
    return {
        "wheel": next(folder.glob("*.whl")),
        "sdist": next(folder.glob("*.tar.gz")),
        "git URL": f"git+{template_repository.as_uri()}",
        "folder": template_repository,
    }


@pytest.fixture(scope="module")
def installed_from(distributions, tmp_path_factory):
    bin_folder = virtual_environment(
        tmp_path_factory.mktemp("tool") / "venv", distributions["wheel"]
    )

    @functools.lru_cache(1)
    def reinstall(source):
        install(bin_folder, "--reinstall-package", PACKAGE, distributions[source])
        # As pip does; the template's Python then has __pycache__ folders, which must not travel.
        (package,) = bin_folder.parent.glob("lib/*/site-packages/cookiecutter_triton_backend")
        run(bin_folder / "python", "-E", "-m", "compileall", "-q", package, check=False)
        assert list(package.glob("template/*/devtools/__pycache__"))
        return bin_folder / PACKAGE

    return reinstall


@pytest.fixture(scope="module")
def plain_files(template_repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    run(tool("cookiecutter"), template_repository, "--no-input", "build=no", cwd=folder)
    return files_of(folder / "my_backend")


@pytest.mark.parametrize("source", ["sdist", "git URL", "folder", "wheel"])
def test_installed_from(source, installed_from, plain_files, template_repository, tmp_path):
    done = run(installed_from(source), "new", "--no-input", "build=false", cwd=tmp_path)
    project = tmp_path / "my_backend"
    files = files_of(project)
    state = files.pop(".cruft.json", None)
    assert files == plain_files
    if source in ("wheel", "sdist"):
        assert state is None
        assert "cruft link" in done.stdout
    else:
        assert json.loads(state)["commit"] == git(template_repository, "rev-parse", "HEAD").strip()
        run(tool("cruft"), "diff", "--exit-code", cwd=project)


def test_builds_from_a_config(installed_from, tmp_path):
    project = tmp_path / "classifier"
    arguments = ["new", "--no-input", "--from-config", CONFIGS / "classifier.pbtxt", "device=cpu"]
    environment = {**os.environ, **quick_builds(project, make=True)}
    done = run(installed_from("wheel"), *arguments, cwd=tmp_path, env=environment)
    assert "its C++ test passed" in done.stdout
    assert (project / "build/libtriton_classifier.so").is_file()


def test_a_failed_build_exits_with_1_and_keeps_the_project(installed_from, tmp_path):
    environment = {**os.environ, "CXX": str(tmp_path / "nothing")}
    command = [installed_from("wheel"), "new", "--no-input"]
    done = run(*command, cwd=tmp_path, env=environment, check=False)
    assert done.returncode == 1
    assert "no working C++17 compiler" in done.stdout
    assert (tmp_path / "my_backend/src/pipeline.cc").is_file()


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ("input=A:fp32", '"input" is not an answer'),
        ("B:bool", "not KEY=VALUE"),
        ("device=x", "cpu"),
    ],
)
def test_a_bad_argument_gets_one_line_before_any_prompt(tmp_path, argument, said):
    result = new("-o", tmp_path, argument)
    (line,) = result.output.splitlines()
    assert said in line
    assert (result.exit_code, list(tmp_path.iterdir())) == (1, [])


def test_a_bad_answer_is_asked_for_again_and_the_good_ones_are_kept(tmp_path):
    typed = ["my tracker", "tracker", "", "HITS:fp32[N,3]", "Y:fp33[N]", "Y:fp32[N]", "many", "4"]
    result = new("-o", tmp_path, input="\n".join(typed) + "\n" * 7)
    assert result.exit_code == 0, result.output
    assert re.findall(r"error: (\w+)", result.output) == [
        "backend_name",
        "outputs",
        "max_batch_size",
    ]
    config = config_of(tmp_path / "tracker")
    assert (config.input[0].name, config.output[0].name, config.max_batch_size) == ("HITS", "Y", 4)


def test_both_commands_ask_in_one_order():
    context = json.loads((ROOT / "cookiecutter.json").read_text())
    assert tuple(key for key in context if not key.startswith("_")) == ANSWER_KEYS


def test_the_package_the_runtime_and_dev_have_one_version(installed_from, tmp_path):
    version = run(installed_from("wheel"), "--version").stdout.split()[-1]
    project = render(tmp_path)
    assert (
        f'VERSION "{version}"'
        in (project / "runtime/include/triton_pipeline/version.h").read_text()
    )
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text()
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    said = run(tool("uv"), "run", "-q", "dev", "--version", cwd=project, env=environment).stdout
    assert said.splitlines()[-1] == f"dev, version {version}"


def test_an_existing_folder_is_left_alone(tmp_path):
    (tmp_path / "my_backend").mkdir()
    result = new("--no-input", "-o", tmp_path)
    assert "already exists" in result.output
    assert (result.exit_code, files_of(tmp_path)) == (1, {})


def test_prompts_with_nothing_to_read_say_what_to_pass(tmp_path):
    result = new("-o", tmp_path, input="")
    assert "pass --no-input" in result.output
    assert result.exit_code == 1
