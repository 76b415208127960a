import pytest

from tests.template.support import ROOT, copy_template


@pytest.fixture(autouse=True)
def private_cookiecutter_folders(tmp_path_factory, monkeypatch):
    """Keep replays and clones out of the home folder, and its defaults out of the tests."""
    home = tmp_path_factory.mktemp("cookiecutter")
    config = home / "config.yaml"
    config.write_text(f"cookiecutters_dir: {home}/clones\nreplay_dir: {home}/replay\n")
    monkeypatch.setenv("COOKIECUTTER_CONFIG", str(config))


@pytest.fixture
def bake(cookies):
    def generate(**answers):
        result = cookies.bake({"build": "false", **answers}, template=str(ROOT))
        assert result.exception is None
        return result.project_path

    return generate


@pytest.fixture(scope="session")
def template_repository(tmp_path_factory):
    return copy_template(tmp_path_factory.mktemp("origin") / "template")
