import pytest
from click.testing import CliRunner

from devtools.cli import main
from tests.devtools.models import add_examples, add_project
from tests.devtools.processes import address_in, dev_serve


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """A project of Python models, with `dev serve` running in it."""
    root = add_project(tmp_path_factory.mktemp("a project"))
    add_examples(root / "model_repository")
    with dev_serve(root, "--exit-timeout-secs=2"):
        yield root


@pytest.fixture(scope="session")
def address(served):
    return address_in(served)


@pytest.fixture
def dev():
    """Runs `dev` in the current folder, and checks its exit status."""

    def run(*args, status=0, stdin=None):
        result = CliRunner().invoke(main, list(map(str, args)), stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
