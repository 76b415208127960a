import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from devtools.cli import main
from tests.runtime.building import RUNTIME
from tests.template.support import quick_builds, run

SOURCE = Path(__file__).with_name("project")


class Meter:
    """A copy of tests/production/project, which a test may edit."""

    def __init__(self, root):
        self.root = root

    def edit(self, file, old, new):
        text = (self.root / file).read_text()
        assert old in text
        (self.root / file).write_text(text.replace(old, new))

    def dev(self, *words, status=0):
        return self._run(words, status).output

    def stdout(self, *words):
        return self._run(words, 0).stdout

    def _run(self, words, status):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result


@pytest.fixture(scope="session")
def roots():
    return {}


@pytest.fixture
def meter(request, roots, tmp_path_factory, monkeypatch):
    """In workers, unless a test gives the isolation. Each has one build tree for all tests."""
    isolation = getattr(request, "param", "process")
    is_new = isolation not in roots
    root = roots[isolation] = roots.get(isolation) or tmp_path_factory.mktemp("meter")
    shutil.copytree(SOURCE, root, dirs_exist_ok=True, copy_function=shutil.copy)
    for name, value in quick_builds(root).items():
        monkeypatch.setenv(name, value)
    if is_new:
        shutil.copytree(RUNTIME, root / "runtime")
        run("cmake", "-S", root, "-B", root / "build", f"-DTRITON_PIPELINE_ISOLATION={isolation}")
    monkeypatch.chdir(root)
    return Meter(root)
