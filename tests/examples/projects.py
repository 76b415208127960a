"""Makes each example with the documented command, and runs its own tests."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.template.support import ROOT, quick_builds, run


@dataclass(frozen=True)
class Example:
    root: Path

    @classmethod
    def generated(cls, name, folder):
        run(sys.executable, ROOT / "examples/generate.py", name, "-o", folder, env=_plain(ROOT))
        return cls(folder / name)

    @classmethod
    def built(cls, name, folder):
        example = cls.generated(name, folder)
        example.build()
        return example

    def build(self, *options):
        environment = {**_plain(), **quick_builds(self.root)}
        run("cmake", "-S", self.root, "-B", self.root / "build", *options, env=environment)
        run("cmake", "--build", self.root / "build", env=environment)
        assert list(self.repository.glob("*/triton_*_worker")), "an example runs in workers"

    @property
    def repository(self):
        return self.root / "build/model_repository"

    def python(self, *arguments):
        return run(sys.executable, *arguments, cwd=self.root, env=_plain()).stdout

    def dev_check(self, *words, env=None):
        """Gives the report, which must have no fault. Only the corpus is built with sanitizers."""
        line = sys.executable, "-m", "devtools", "check", "--no-build", "--skip=memory", *words
        return run(*line, cwd=self.root, env={**_plain(), **(env or {})}).stdout

    def check_ctest(self, env=None):
        command = ["ctest", "--output-on-failure", "--no-tests=error"]
        output = run(*command, cwd=self.root / "build", env={**os.environ, **(env or {})}).stdout
        assert "Passed" in output, output

    def check_pytest(self, *arguments):
        """Every test must pass, and none be skipped."""
        output = self.python("-m", "pytest", "-q", "--triton-no-build", *arguments)
        assert re.search(r"^\d+ passed(, \d+ warnings?)? in ", output, re.MULTILINE), output


def _plain(python_path=""):
    return {
        **os.environ,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": "",
        "PYTHONPATH": str(python_path),
    }
