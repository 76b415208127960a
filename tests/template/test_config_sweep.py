"""Every config under CONFIGS_FOLDER builds, loads and answers, or is refused for a named cause."""

import os
import re
from pathlib import Path

import pytest

from tests.template.support import check_cpp_format, new
from tests.template.workbench import NAME, Workbench

pytestmark = pytest.mark.slow

FOLDER = os.environ.get("CONFIGS_FOLDER")
FILES = sorted(Path(FOLDER).rglob("*.pbtxt")) if FOLDER else []
NO_FILES = pytest.param(None, marks=pytest.mark.skip(reason="CONFIGS_FOLDER has no *.pbtxt"))


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("sweep"))


@pytest.mark.parametrize("path", FILES or [NO_FILES], ids=lambda path: path and path.stem)
def test_config(path, workbench, tmp_path):
    arguments = ["--no-input", "--from-config", path, "-o"]
    as_it_is = new(*arguments, tmp_path / "as_it_is")
    if as_it_is.exit_code != 0:
        (line,) = as_it_is.output.splitlines()
        assert re.search(r"line \d+: (an ensemble|the placeholder|syntax error)|1 MiB", line)
        assert not (tmp_path / "as_it_is").exists()
        return
    check_cpp_format(*(tmp_path / "as_it_is").iterdir())

    # On the CPU, so that the sweep needs no GPU.
    assert new(*arguments, tmp_path, f"backend_name={NAME}", "device=cpu").exit_code == 0
    workbench.load(tmp_path / NAME)
    assert "Passed" in workbench.ctest()
    assert re.search("[234] passed", workbench.pytest())
    with workbench.serve() as server:
        assert workbench.run_readme_client(server)[0].size > 0
