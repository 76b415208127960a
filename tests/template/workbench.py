"""Build and serve one generated project after another, compiling the runtime once."""

import os
import shutil
import sys

from devtools.server import Server
from tests.template.support import USER_FILES, quick_builds, readme_client, run

NAME = "bench"


class Workbench:
    """A project named NAME whose user-owned files are swapped for those of another."""

    def __init__(self, folder):
        self.project = folder / NAME
        self.build = self.project / "build"

    def load(self, generated):
        if self.project.exists():
            for name in USER_FILES:
                self._replace(generated / name, self.project / name)
        else:
            shutil.copytree(generated, self.project)
        self.rebuild()

    def rebuild(self):
        environment = {**os.environ, **quick_builds(self.project)}
        run("cmake", "-S", self.project, "-B", self.build, env=environment)
        run("cmake", "--build", self.build, env=environment)

    def ctest(self):
        return run("ctest", "--output-on-failure", "--no-tests=error", cwd=self.build).stdout

    def pytest(self):
        environment = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
        return run(sys.executable, "-m", "pytest", cwd=self.project, env=environment).stdout

    def serve(self):
        # A sequence that a test left open would hold the server for 30 s.
        return Server([self.build / "model_repository"], args=["--exit-timeout-secs=1"])

    def run_readme_client(self, server):
        """Return what the README's client call prints."""
        printed = []
        code = readme_client(self.project).replace("localhost:8001", server.grpc_url)
        exec(code, {"print": printed.append})
        return printed

    @staticmethod
    def _replace(source, destination):
        # shutil.copy dates the files now, which is what makes CMake rebuild them.
        if source.is_dir():
            shutil.rmtree(destination)
            shutil.copytree(source, destination, copy_function=shutil.copy)
        else:
            shutil.copy(source, destination)
