"""Cookiecutter's own command, in an environment that has nothing else."""

import json
import os
import re
import shutil
import signal
import subprocess
from importlib import metadata
from pathlib import Path

import pexpect
import pytest

from tests.template.support import (
    ROOT,
    commit_all,
    config_of,
    files_of,
    git,
    quick_builds,
    run,
    tool,
    virtual_environment,
)


@pytest.fixture(scope="module")
def cookiecutter(tmp_path_factory):
    pinned = f"cookiecutter=={metadata.version('cookiecutter')}"
    return virtual_environment(tmp_path_factory.mktemp("plain") / "venv", pinned) / "cookiecutter"


@pytest.fixture
def generate(cookiecutter, template_repository, tmp_path):
    def call(*arguments, **options):
        return run(cookiecutter, template_repository, *arguments, cwd=tmp_path, **options)

    return call


def test_generates_builds_and_tests_offline_in_a_path_with_spaces(
    cookiecutter, template_repository, tmp_path
):
    offline = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or run(*offline, "true", check=False).returncode:
        offline = []
    project = tmp_path / "my projects, [old]" / "my-backend"
    words = "--no-input", "-o", "my projects, [old]", "backend_name=my-backend"
    options = {"cwd": tmp_path, "env": {**os.environ, **quick_builds(project, make=True)}}
    done = run(*offline, cookiecutter, template_repository, *words, **options)
    assert "pipeline.cc.o" in done.stdout
    assert "its C++ test passed" in done.stdout
    assert f"cd '{project}'" in done.stdout
    assert (project / "build/model_repository/my-backend/libtriton_my-backend.so").is_file()
    git(project, "init", "-q")
    assert "build/" not in git(project, "status", "--porcelain")
    if not offline:
        pytest.skip("all passed, but with a network: this machine allows no network namespace")


@pytest.mark.parametrize("source", ["relative path", "git URL", "zip"])
def test_works_from(source, cookiecutter, generate, template_repository, tmp_path):
    if source == "zip":
        template = tmp_path / "template.zip"
        git(template_repository, "archive", "--prefix=template/", "-o", template, "HEAD")
    elif source == "git URL":
        template = f"git+{template_repository.as_uri()}"
    else:
        template = os.path.relpath(template_repository, tmp_path)
    run(cookiecutter, template, "--no-input", "-o", "from", "build=false", cwd=tmp_path)
    generate("--no-input", "-o", "expected", "build=false")
    assert files_of(tmp_path / "from") == files_of(tmp_path / "expected") != {}


def test_prompts_in_a_terminal(cookiecutter, template_repository, tmp_path):
    terminal = pexpect.spawn(
        str(cookiecutter), [str(template_repository)], cwd=tmp_path, encoding="utf-8", timeout=120
    )
    conversation = [
        ("Name of the backend", "tracker"),
        ("Description", ""),
        ("HITS:float32[-1,3], WEIGHTS:fp32[-1]?", "HITS: FP32 [-1, 3],"),
        ("Output tensors", "LABELS:int64[-1]"),
        ("Largest batch", "4"),
        ("stream_sequence", "stream"),
        ("Where the pipeline runs", "CUDA"),
        ("Isolation", "Process"),
        ("collector and responder", ""),
        ("container release", ""),
        ("Build and test it now", "no"),
    ]
    terminal.delaybeforesend = None
    for label, answer in conversation:
        terminal.expect_exact(label)
        terminal.sendline(answer)
    terminal.expect_exact("Generated tracker. Next:")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    config = config_of(tmp_path / "tracker")
    assert (config.input[0].dims, config.max_batch_size) == ([-1, 3], 4)
    assert config.model_transaction_policy.decoupled
    assert (tmp_path / "tracker/src/kernels.cu").is_file()
    assert isolation_of(tmp_path / "tracker") == "process"


def isolation_of(project):
    return re.search(r"_ISOLATION (\w+) CACHE", (project / "CMakeLists.txt").read_text())[1]


def test_answers_that_are_piped_in_the_order_of_release_2_are_refused(generate, tmp_path):
    done = generate(input="piped\n" + "\n" * 8 + "false\nnone\n", check=False)
    assert 'triton_release: "false" is not' in done.stdout
    assert list(tmp_path.iterdir()) == []


def test_a_replay_without_isolation_asks_for_it_and_offers_none(generate, tmp_path):
    done = generate("--replay-file", ROOT / "tests/frozen/release_1/replay.json", input="\n")
    assert "Isolation (none):" in done.stdout
    assert isolation_of(tmp_path / "tracker") == "none"


def test_a_bad_name_stops_the_prompts_at_once(generate):
    done = generate(input="my backend\n", check=False)
    assert "try my_backend" in done.stdout
    assert "Description" not in done.stdout


@pytest.mark.parametrize("program", ["cookiecutter", "cruft"])
def test_after_a_typo_the_printed_command_resumes(
    program, cookiecutter, template_repository, tmp_path
):
    start = [cookiecutter] if program == "cookiecutter" else [tool("cruft"), "create"]
    typed = 'tracker\nIt\'s $HOME\nHITS:fp32[N,3], "A B":bool?\nY:fp33[N]\n'
    words = [*start, template_repository, "--output-dir", "my work"]
    said = run(*words, input=typed, cwd=tmp_path, check=False).stdout
    assert "unknown type" in said
    command = said.splitlines()[-1]
    run("sh", "-c", command, input="\n" * 3 + "Y:fp32[N]\n" + "\n" * 6 + "no\n", cwd=tmp_path)
    project = tmp_path / "my work/tracker"
    config = config_of(project)
    assert [each.name for each in [*config.input, *config.output]] == ["HITS", "A B", "Y"]
    assert "It's $HOME" in (project / "pyproject.toml").read_text()


def test_a_clone_that_converts_line_ends_gives_the_same_project(
    cookiecutter, generate, template_repository, tmp_path
):
    def converted(repository, name):
        git(tmp_path, "clone", "-q", "-c", "core.autocrlf=true", repository, name)
        return tmp_path / name

    generate("--no-input", "-o", "expected", "build=false")
    expected = files_of(tmp_path / "expected/my_backend")
    run(
        cookiecutter,
        converted(template_repository, "clone"),
        "--no-input",
        "build=no",
        cwd=tmp_path,
    )
    assert files_of(tmp_path / "my_backend") == expected
    commit_all(tmp_path / "my_backend")
    assert files_of(converted(tmp_path / "my_backend", "colleague")) == expected


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("backend_name=../escape", "try escape"),
        ("inputs=A:fp33[1]", "unknown type"),
        ("device=tpu", "one of cpu, cuda"),
        ("isolation=thread", "one of none, process"),
        ("description={{ 7 * 7 }}", "Jinja delimiter"),
        ("backend_name={% if", "Jinja delimiter"),
    ],
)
def test_a_bad_answer_gets_one_line_and_writes_nothing(generate, tmp_path, answer, said):
    done = generate("--no-input", "-o", "out", answer, check=False)
    (line,) = done.stdout.splitlines()
    assert said in line
    assert done.returncode == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("spelling", ["false", "False", "0"])
def test_false_on_the_command_line_is_false(generate, tmp_path, spelling):
    assert "Generated my_backend. Next:" in generate("--no-input", f"build={spelling}").stdout
    assert not (tmp_path / "my_backend/build").exists()


def test_replay(generate, tmp_path):
    generate("--no-input", "-o", "first", "build=false", "inputs=A:half[2]", "serving=stream")
    generate("--replay", "-o", "second")
    assert files_of(tmp_path / "second") == files_of(tmp_path / "first") != {}


def test_an_edited_replay_is_checked_and_respelled(generate, tmp_path):
    generate("--no-input", "-o", "first", "build=false")
    (replay,) = Path(os.environ["COOKIECUTTER_CONFIG"]).parent.glob("replay/*.json")
    context = json.loads(replay.read_text())

    context["cookiecutter"]["device"] = "GPU"
    replay.write_text(json.dumps(context))
    generate("--replay", "-o", "second")
    assert (tmp_path / "second/my_backend/src/kernels.cu").is_file()

    context["cookiecutter"]["inputs"] = "A:fp32[0]"
    replay.write_text(json.dumps(context))
    (line,) = generate("--replay", "-o", "third", check=False).stdout.splitlines()
    assert 'the dim "0"' in line
    assert not (tmp_path / "third/my_backend").exists()


@pytest.mark.parametrize(
    ("missing", "answer", "advice"),
    [
        ("cmake", "device=cpu", "install CMake 3.22 or newer"),
        ("make", "device=cpu", "neither make nor ninja"),
        ("CXX", "device=cpu", "no working C++17 compiler"),
        ("CUDACXX", "device=cuda", "install the CUDA toolkit"),
        ("CMAKE_PREFIX_PATH", "backend_utils=nvidia", "-DTRITON_BACKEND_UTILS=OFF"),
    ],
)
def test_a_failed_build_keeps_the_project_and_says_what_to_install(
    generate, tmp_path, missing, answer, advice
):
    environment = dict(os.environ)
    environment.pop("TRITON_UTILS_PREFIX", None)
    if missing.isupper():
        environment[missing] = str(tmp_path / "nothing")
    else:
        environment["PATH"] = str(tmp_path)
        if missing == "make":
            (tmp_path / "cmake").symlink_to(shutil.which("cmake"))
    done = generate("--no-input", answer, env=environment)
    assert advice in done.stdout.partition("is generated, but not ready")[2]
    assert "Traceback" not in done.stdout
    assert (tmp_path / "my_backend/src/pipeline.cc").is_file()


def test_ctrl_c_in_the_build_keeps_the_project(cookiecutter, template_repository, tmp_path):
    command = ["env", "--default-signal=INT", cookiecutter, template_repository, "--no-input"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        assert any("compiler identification" in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        output = process.stdout.read()
    assert "not ready: interrupted\nThe project is kept" in output
    assert "Traceback" not in output
    assert (tmp_path / "my_backend/src/pipeline.cc").is_file()
