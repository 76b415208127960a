"""The checks that `scripts/test` runs. With --all, it runs those with the tag "all"."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.sessions = ["lint", "types", "fast"]
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.reuse_venv = "yes"

TEMPLATE = Path("{{cookiecutter.backend_name}}")
PYPROJECT = nox.project.load_toml("pyproject.toml")
CORES = len(os.sched_getaffinity(0))
# Files stay together, so that what their tests share is built once.
# Three workers to a core, since a test spends much of its time waiting for a server to end.
IN_PARALLEL = ["-n", str(min(3 * CORES, 6)), "--dist", "loadfile", "--no-loadscope-reorder"]
BOTH_WAYS = [f"tests/runtime/{layer}" for layer in ("device", "model", "services", "engine")]
IN_WORKERS = {"RUNTIME_TESTS_ISOLATION": "process"}


def install(session: nox.Session, *groups: str, also: tuple[str, ...] = ()) -> None:
    session.install(*nox.project.dependency_groups(PYPROJECT, *groups), *also)


def cpp_files(*suffixes: str) -> list[Path]:
    """Our C++, except the files with Jinja: tests/template checks those once rendered."""
    roots = [TEMPLATE / "runtime", Path("tests"), Path("examples"), Path("benchmarks")]
    return sorted(
        path
        for root in roots
        for path in root.rglob("*")
        if path.suffix in suffixes and "build" not in path.parts and not path.is_symlink()
    )


@nox.session(tags=["all"])
def lint(session: nox.Session) -> None:
    """Run ruff on all Python and clang-format on all C++."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    files = map(str, cpp_files(".h", ".cc", ".c", ".cu"))
    style = f"--style=file:{TEMPLATE / '.clang-format'}"
    session.log("clang-format")
    session.run("clang-format", style, "--dry-run", "--Werror", *files, log=False)


@nox.session(tags=["all"])
def types(session: nox.Session) -> None:
    """Run mypy, strict, on the source."""
    install(session, "dev")
    session.run("mypy")


@nox.session(tags=["all"])
def tidy(session: nox.Session) -> None:
    """Run clang-tidy on our C++, or on the files given."""
    install(session, "lint")
    files = session.posargs or map(str, cpp_files(".cc", ".cu"))
    session.run("python", "scripts/tidy.py", *files, log=False)


@contextlib.contextmanager
def quick_python(session: nox.Session) -> Iterator[dict[str, str]]:
    """Gives variables. Tests start Python a thousand times, which is a third of their work."""
    # Imports make many objects and little garbage, and what is left at exit needs no search.
    collecting_less = "import atexit, gc; gc.set_threshold(50_000); atexit.register(gc.freeze)\n"
    for packages in Path(session.virtualenv.location).glob("lib/*/site-packages"):
        (packages / "collecting_less.pth").write_text(collecting_less)
    with tempfile.TemporaryDirectory() as bytecode:
        yield {
            # uv compiles no bytecode, and many images forbid it.
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": bytecode,
            # NumPy's threads spin while it is imported.
            "OPENBLAS_NUM_THREADS": "1",
        }


@nox.session
def fast(session: nox.Session) -> None:
    """Run the tests that tests/fast.txt lists: some of every area."""
    install(session, "test", "lint")
    with quick_python(session) as env:
        session.run("pytest", *IN_PARALLEL, "@tests/fast.txt", *session.posargs, env=env)


@nox.session(tags=["all"])
def tests(session: nox.Session) -> None:
    """Run every test that is not marked slow, or else what follows `--`."""
    install(session, "test", "lint")
    with quick_python(session) as env, ThreadPoolExecutor() as meanwhile:
        if session.posargs:
            session.run("pytest", *session.posargs, env=env)
            return
        repeat = "pytest", "-q", *BOTH_WAYS
        again = meanwhile.submit(session.run, *repeat, env=env | IN_WORKERS, silent=True)
        session.run("pytest", *IN_PARALLEL, env=env)
        print(again.result())


@nox.session
def workers(session: nox.Session) -> None:
    """Run only what `tests` repeats: the runtime's tests, with isolation=process."""
    install(session, "test")
    session.run("pytest", *(session.posargs or BOTH_WAYS), env=IN_WORKERS)


@nox.session
def soak(session: nox.Session) -> None:
    """Send 200,000 mixed requests during 50 reloads, and 56,000 of which 1% kill their worker."""
    install(session, "test")
    files = ["tests/runtime/faults/test_soak.py", "tests/runtime/hosts/process/test_deadly_soak.py"]
    session.run("pytest", *files, "-m", "slow", "-s", *session.posargs)


@nox.session
@nox.parametrize("sanitizer", ["address", "thread"], ids=["address", "thread"])
def sanitizers(session: nox.Session, sanitizer: str) -> None:
    """Run the runtime's tests in the real server under ASan, LSan and UBSan, or under TSan."""
    install(session, "test")
    chosen = {"RUNTIME_TESTS_SANITIZER": sanitizer}
    session.run("pytest", *(session.posargs or ["tests/runtime"]), env=chosen)


@nox.session
def fuzz(session: nox.Session) -> None:
    """Fuzz our parsers and a worker's messages with libFuzzer, for FUZZ_SECONDS (60) each."""
    install(session, "test")
    toolchain = {"RUNTIME_TESTS_SANITIZER": "fuzzer", "CXX": "clang++"}
    session.run("pytest", "tests/runtime/fuzz", "-m", "slow", "-s", *session.posargs, env=toolchain)


@nox.session
def mutants(session: nox.Session) -> None:
    """Turn off each CUDA device selection and wait in the runtime, and expect a test to fail."""
    install(session, "test-template")
    session.run(
        "pytest", "tests/runtime/device/test_cuda_mutants.py", "-m", "slow", *session.posargs
    )


@nox.session
def configs(session: nox.Session) -> None:
    """Import, build and serve every *.pbtxt under a folder: nox -s configs -- FOLDER."""
    install(session, "test-template", "lint")
    folder = session.posargs[0] if session.posargs else "../shared/configs"
    sweep = ["tests/template/test_config_sweep.py", "-m", "slow", *session.posargs[1:]]
    session.run("pytest", *sweep, env={"CONFIGS_FOLDER": str(Path(folder).resolve())})


@nox.session
def tooling(session: nox.Session) -> None:
    """Run a generated project's launch entries, slow editor tasks and workflow steps."""
    install(session, "test", "lint")
    others = "--ignore=tests/deploy/images"
    session.run("pytest", "tests/deploy", others, "-m", "slow", *session.posargs)


@nox.session
def images(session: nox.Session) -> None:
    """Build a generated project's images with buildah and Apptainer, as root, and serve them."""
    install(session, "test", "lint")
    session.run("pytest", "tests/deploy/images", "-m", "slow", *session.posargs)


@nox.session
def frontends(session: nox.Session) -> None:
    """Serve through the HTTP and gRPC frontends of Triton 26.09, from NVIDIA's wheel."""
    install(session, "test")
    session.run("pytest", "tests/frontends", "-m", "slow", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Measure against hand-written backends and Python, on an idle machine; see -- --help."""
    install(session, "test")
    path = {"PYTHONPATH": str(TEMPLATE.resolve())}
    session.run("python", "-m", "benchmarks", *session.posargs, env=path)


@nox.session
def properties(session: nox.Session) -> None:
    """Run the template's property tests with 20 times the examples, and new ones."""
    install(session, "test-template", "lint")
    files = ["tests/template/test_properties.py", "tests/template/test_stub.py"]
    session.run("pytest", *files, "-k", "property", env={"PROPERTY_SCALE": "20"})


@nox.session
def presets(session: nox.Session) -> None:
    """Build a generated project with its debug and sanitizers presets."""
    install(session, "test-template")
    session.run("pytest", "tests/template/test_stub.py", "-m", "slow")


@nox.session
@nox.parametrize(
    ("python", "cookiecutter"),
    [("3.10", "cookiecutter==2.4.0"), ("3.15", "cookiecutter")],
    ids=["oldest", "newest"],
)
def versions(session: nox.Session, cookiecutter: str) -> None:
    """Run the template's tests on the oldest and the newest Python and Cookiecutter."""
    install(session, "test-template", "lint", also=(cookiecutter,))
    session.run("python", "--version")
    session.run("cookiecutter", "--version")
    session.run("pytest", *(session.posargs or ["tests/template"]))
