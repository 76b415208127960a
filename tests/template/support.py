"""What the template's tests share."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from cookiecutter.generate import generate_files
from google.protobuf import text_format
from hypothesis import HealthCheck, settings
from tritonclient.grpc import model_config_pb2

from cookiecutter_triton_backend import generation
from cookiecutter_triton_backend.cli import main
from tests.template.cached_compiler import LAUNCHER

ROOT = Path(__file__).resolve().parents[2]
PROJECT_FOLDER = "{{cookiecutter.backend_name}}"
CONFIGS = Path(__file__).parent / "configs"
USER_FILES = ("CMakeLists.txt", "README.md", "model_repository", "src", "tests")

EVERY_TYPE = (
    *("bool", "bytes", "bfloat16"),
    *(f"{kind}{bits}" for kind in ("uint", "int") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
)


def examples(count):
    """Hypothesis settings: a few fixed examples, or PROPERTY_SCALE times as many new ones."""
    scale = int(os.environ.get("PROPERTY_SCALE", "1"))
    return settings(
        max_examples=count * scale,
        derandomize=scale == 1,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def run(*command, check=True, timeout=600, **options):
    """Run a command, with both its streams in `.stdout`."""
    done = subprocess.run(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=timeout,
        **options,
    )
    assert not check or done.returncode == 0, done.stdout
    return done


def tool(name):
    """A program from the `lint` group, or from the system."""
    found = shutil.which(name, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    return found or pytest.skip(f"{name} is not installed")


def render(folder, **answers):
    """Generate without the hooks, which is quicker."""
    context = {"cookiecutter": generation.ask(answers, prompt=False)}
    return Path(generate_files(ROOT, context, str(folder), accept_hooks=False))


def new(*arguments, **options):
    """The installed command's `new`, in this process and without the build."""
    return CliRunner().invoke(main, ["new", *map(str, arguments), "build=false"], **options)


def config_of(project):
    (path,) = project.glob("model_repository/*/config.pbtxt")
    return text_format.Parse(path.read_text(encoding="utf-8"), model_config_pb2.ModelConfig())


def files_of(project):
    return {
        str(path.relative_to(project)): path.read_bytes()
        for path in project.rglob("*")
        if path.is_file() and ".git" not in path.parts
    }


def check_cpp_format(project):
    sources = [*project.glob("src/*"), *project.glob("tests/*.cc")]
    run(tool("clang-format"), "--dry-run", "--Werror", *sources)


def check_python_style(project):
    run(tool("ruff"), "check", "--no-cache", ".", cwd=project)
    run(tool("ruff"), "format", "--no-cache", "--check", ".", cwd=project)


def readme_client(project):
    readme = (project / "README.md").read_text(encoding="utf-8")
    return re.search(r"^```python\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)[1]


def quick_builds(project, make=False):
    """Environment that lets projects in different folders share one compilation of the runtime.

    Ninja is a second quicker for each build. Tests of a user's first steps, and of how `dev` drives
    a build, ask for `make`, which is what CMake chooses for users.
    """
    generator = {"CMAKE_GENERATOR": "Ninja"} if shutil.which("ninja") and not make else {}
    if not shutil.which("ccache"):
        return generator
    return generator | {
        "CMAKE_CXX_COMPILER_LAUNCHER": LAUNCHER,
        # Or it would preprocess whatever was written in the last second, as a new project was.
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
        "CCACHE_BASEDIR": str(project),
        "CCACHE_NOHASHDIR": "1",
    }


def git(repository, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return run("git", *identity, "-c", "commit.gpgsign=false", *arguments, cwd=repository).stdout


def commit_all(repository):
    git(repository, "init", "-q")
    git(repository, "add", "-A")
    git(repository, "commit", "-q", "-m", "A commit")
    return git(repository, "rev-parse", "HEAD").strip()


def copy_template(destination):
    """Make a git repository of the template as it is in the work tree."""
    destination.mkdir()
    for name in ("cookiecutter_triton_backend", "hooks", PROJECT_FOLDER):
        junk = shutil.ignore_patterns("__pycache__", ".*_cache")
        shutil.copytree(ROOT / name, destination / name, ignore=junk)
    for name in (
        "cookiecutter.json",
        "triton_backend_extension.py",
        "pyproject.toml",
        ".gitattributes",
        ".gitignore",
        "LICENSE",
    ):
        shutil.copy(ROOT / name, destination)
    (destination / "README.md").write_text("A copy of the template.\n")
    commit_all(destination)
    return destination


def virtual_environment(folder, *requirements):
    """Return the bin folder of a new environment that has only `requirements`."""
    run(tool("uv"), "venv", "-q", "--python", sys.executable, folder)
    install(folder / "bin", *requirements)
    return folder / "bin"


def install(bin_folder, *requirements):
    run(tool("uv"), "pip", "install", "-q", "--python", bin_folder / "python", *requirements)
