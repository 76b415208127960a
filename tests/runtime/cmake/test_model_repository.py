"""The build's and the installation's copy of model_repository/."""

import subprocess

import pytest

from tests.runtime.building import RUNTIME

LIBRARY = "libtriton_my.backend.so"


def make_repository(name, source, destination, library, mirror):
    given = {"NAMES": name, "SOURCES": source, "DESTINATION": destination}
    given |= {"LIBRARIES": library, "MIRROR": mirror}
    options = [f"-D{key}={value}" for key, value in given.items()]
    script = RUNTIME / "cmake/model_repository.cmake"
    subprocess.run(["cmake", *options, "-P", script], check=True, capture_output=True)


class Project:
    def __init__(self, folder):
        self.source, self.copy, self.library = folder / "source", folder / "copy", folder / LIBRARY
        self.source.mkdir(parents=True)
        self.library.write_text("first")

    def add(self, path, text):
        (self.source / path).parent.mkdir(parents=True, exist_ok=True)
        (self.source / path).write_text(text)

    def make(self, mirror=True):
        make_repository("my.backend", self.source, self.copy, self.library, mirror)
        return sorted(str(path.relative_to(self.copy)) for path in self.copy.rglob("*"))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "a [b] c")


@pytest.mark.parametrize(
    ("config", "ours"),
    [
        ('backend: "my.backend"', True),
        ("name: 'm';backend :\r\n  'my.backend' # [ours]", True),
        ('# backend: "my.backend"\nbackend: "python"', False),
        ('backend: "my_backend"', False),
        ('backend: "my.backend2"', False),
    ],
)
def test_the_library_goes_beside_each_model_that_uses_it(project, config, ours):
    project.add("m/config.pbtxt", config)
    assert project.make() == ["m", "m/1", "m/config.pbtxt", *[f"m/{LIBRARY}"] * ours]


def test_any_config_of_a_model_counts(project):
    project.add("m/configs/site.pbtxt", 'backend: "my.backend"')
    assert f"m/{LIBRARY}" in project.make()


def test_a_mirror_follows_the_source(project):
    project.add("m/config.pbtxt", 'backend: "my.backend"')
    project.add("m/2/old.txt", "x")
    project.add("gone/1/model.py", "x")
    assert "m/1" not in project.make()
    with (project.copy / "m" / LIBRARY).open() as mapped_by_a_server:
        project.library.write_text("second")
        (project.source / "m/2/old.txt").rename(project.source / "m/2/new.txt")
        (project.source / "gone").rename(project.source.parent / "elsewhere")
        assert project.make() == ["m", "m/2", "m/2/new.txt", "m/config.pbtxt", f"m/{LIBRARY}"]
        assert mapped_by_a_server.read() == "first"
    assert (project.copy / "m" / LIBRARY).read_text() == "second"


@pytest.mark.parametrize("mirror", [True, False])
def test_large_files_are_linked_only_in_a_mirror(project, mirror):
    project.add("m/1/weights.bin", "w" * 2_000_000)
    project.make(mirror)
    weights = project.copy / "m/1/weights.bin"
    assert (weights.is_symlink(), weights.stat().st_size) == (mirror, 2_000_000)
    project.add("m/1/weights.bin", "small")
    project.make(mirror)
    assert (weights.is_symlink(), weights.read_text()) == (False, "small")


def test_installing_leaves_other_models_alone(project):
    project.add("m/config.pbtxt", "")
    (project.copy / "theirs/1").mkdir(parents=True)
    assert "theirs/1" in project.make(mirror=False)


def test_the_source_is_never_its_own_copy(project):
    project.copy = project.source
    with pytest.raises(subprocess.CalledProcessError) as caught:
        project.make()
    assert b"outside the source folder" in caught.value.stderr
