"""Generated projects, built as a user would."""

import os

from tests.template.support import quick_builds, render, run


def configured(folder, *options, env=None, **answers):
    """A new project, and what CMake said as it configured it."""
    project = render(folder, **answers)
    environment = {**(os.environ if env is None else env), **quick_builds(project)}
    command = ["cmake", "-S", project, "-B", project / "build", *options]
    return project, run(*command, env=environment, check=False)


def built_project(folder, *options, **answers):
    project, done = configured(folder, *options, **answers)
    assert done.returncode == 0, done.stdout
    run("cmake", "--build", project / "build", env={**os.environ, **quick_builds(project)})
    return project
