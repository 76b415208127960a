"""The build's and the installation's copy of model_repository/."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.runtime.building import RUNTIME

LIBRARY = "libtriton_my.backend.so"
OURS = 'backend: "my.backend"'
both_ways = pytest.mark.parametrize("mirror", [True, False], ids=["built", "installed"])


def make_repository(name, source, destination, library, mirror, **more):
    given = {"NAMES": name, "SOURCES": source, "DESTINATION": destination, **more}
    given |= {"LIBRARIES": library, "MIRROR": mirror}
    options = [f"-D{key}={value}" for key, value in given.items()]
    script = RUNTIME / "cmake/model_repository.cmake"
    return subprocess.run(["cmake", *options, "-P", script], check=True, capture_output=True)


class Project:
    def __init__(self, folder):
        self.source, self.copy, self.library = folder / "source", folder / "copy", folder / LIBRARY
        self.source.mkdir(parents=True)
        self.library.write_text("first")

    def add(self, path, text):
        (self.source / path).parent.mkdir(parents=True, exist_ok=True)
        (self.source / path).write_text(text)

    def make(self, mirror=True, **more):
        more["PROJECT"] = self.source.parent
        done = make_repository("my.backend", self.source, self.copy, self.library, mirror, **more)
        self.said = os.fsdecode(done.stderr)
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


@both_ways
def test_a_large_file_is_no_symbolic_link_and_only_a_mirror_shares_it(project, mirror):
    project.add("m/1/model.onnx.data", "w" * 2_000_000)
    original, weights = (each / "m/1/model.onnx.data" for each in (project.source, project.copy))
    project.make(mirror)
    assert (weights.is_symlink(), weights.stat().st_size) == (False, 2_000_000)
    assert weights.samefile(original) == mirror
    original.write_text("small")
    project.make(mirror)
    assert (weights.samefile(original), weights.read_text()) == (False, "small")


@both_ways
def test_only_what_has_changed_is_replaced_and_by_renaming(project, mirror):
    for name in "m/config.pbtxt", "n/config.pbtxt", "m/1/cuts.txt", "README":
        project.add(name, OURS)
    project.add("m/1/weights", "w" * 2_000_000)
    (project.source / "m/1/beside").symlink_to("cuts.txt")
    (project.source / "m/followed").symlink_to("../README")

    def stamps():
        return {name: (project.copy / name).lstat().st_ctime_ns for name in project.make(mirror)}

    before = stamps()
    assert stamps() == before
    assert (project.copy / "m" / LIBRARY).samefile(project.copy / "n" / LIBRARY)
    with (project.copy / "m/1/cuts.txt").open() as held_by_a_server:
        project.add("m/1/cuts.txt", "new")
        assert {name for name, _ in stamps().items() ^ before.items()} == {"m/1", "m/1/cuts.txt"}
        assert held_by_a_server.read() == OURS


def test_a_large_file_on_another_file_system_is_copied_once(project):
    project.add("m/config.pbtxt", "")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        Path(elsewhere, "w").write_text("w" * 2_000_000)
        (project.source / "m/w").symlink_to(Path(elsewhere, "w"))
        project.make()
        with (project.copy / "m/w").open() as first:
            project.make()
            assert os.path.samestat(os.fstat(first.fileno()), (project.copy / "m/w").lstat())
    assert (project.copy / "m/w").stat().st_size == 2_000_000


@both_ways
def test_any_name_and_mode(project, mirror):
    names = [
        "tree;1.root",
        "a[",
        "]b",
        "back\\slash",
        "new\nline\n",
        "-rf",
        "*",
        "$(x) ${y} @",
        "é",
    ]
    names += [os.fsdecode(b"latin\xe9"), "x", "x.new", "n" * 255, ".hidden", "#config.pbtxt#"]
    modes = [0o600, 0o644, 0o755, 0o440]
    for i, name in enumerate(names):
        project.add(f"{name}/1/{name}", str(i))
        (project.source / name / "1" / name).chmod(modes[i % 4])
    (project.source / "x/1").chmod(0o750)
    project.make(mirror)
    (project.source / "x/1/x").chmod(0o640)
    project.make(mirror)

    def facts(root):
        return {
            path.relative_to(root): (
                stat.S_IMODE(path.stat().st_mode),
                path.is_dir() or path.read_text(),
            )
            for path in root.rglob("*")
        }

    assert len(facts(project.copy)) == 3 * len(names)
    assert facts(project.copy) == facts(project.source)


def test_many_files_and_ones_that_were_folders(project):
    project.add("README", "for people")
    project.add("m/1/0/inside", "")
    project.make()
    shutil.rmtree(project.source / "m/1/0")
    for i in range(1001):
        project.add(f"m/1/{i}", str(i))
    assert len(project.make()) == 3 + 1001
    assert all((project.copy / f"m/1/{i}").read_text() == str(i) for i in range(1001))


def test_an_editors_lock_is_left_out(project):
    project.add("m/config.pbtxt", "")
    (project.source / "m/.#config.pbtxt").symlink_to("someone@host.1234:5678")
    assert project.make() == ["m", "m/1", "m/config.pbtxt"]


@both_ways
@pytest.mark.parametrize("mounted", [True, False])
def test_a_link_to_a_sites_folder_stays_a_link(project, tmp_path, mirror, mounted):
    project.add("m/config.pbtxt", OURS)
    site = tmp_path / "cvmfs/geometry"
    if mounted:
        site.mkdir(parents=True)
    (project.source / "m/absolute").symlink_to(site)
    (project.source / "m/relative").symlink_to("../../../cvmfs/geometry")
    (project.source / "whole").symlink_to(site)
    project.make(mirror)
    for link in "m/absolute", "m/relative", "whole":
        assert (project.copy / link).readlink() == site
    assert ("must exist where it is served" in project.said) != mounted


def test_nothing_is_written_through_a_link(project, tmp_path):
    (tmp_path / "site/1").mkdir(parents=True)
    (tmp_path / "site/config.pbtxt").write_text("")
    (project.source / "m").symlink_to(tmp_path / "site")
    project.make()
    (tmp_path / "site/config.pbtxt").write_text(OURS)
    assert project.make() == ["m", "m/1", "m/config.pbtxt", f"m/{LIBRARY}"]
    assert sorted(path.name for path in (tmp_path / "site").iterdir()) == ["1", "config.pbtxt"]


def test_nothing_is_removed_through_a_link(project, tmp_path):
    project.add("m/geometry/cells.txt", "cells")
    project.make()
    (project.source / "m/geometry").rename(tmp_path / "site")
    (project.source / "m/geometry").symlink_to(tmp_path / "site")
    assert project.make() == ["m", "m/1", "m/geometry"]
    assert (tmp_path / "site/cells.txt").exists()


def test_an_install_needs_nothing_that_the_project_links_to_in_itself(project):
    project.add("../data/cells.txt", "cells")
    project.add("m/libv.so.1", "library")
    (project.source / "m/data").symlink_to(project.source.parent / "data")
    (project.source / "m/cells.txt").symlink_to("../../data/cells.txt")
    (project.source / "m/libv.so").symlink_to("libv.so.1")
    project.make(mirror=False)
    links = [path.name for path in project.copy.rglob("*") if path.is_symlink()]
    assert links == ["libv.so"]
    texts = [
        (project.copy / "m" / n).read_text() for n in ("data/cells.txt", "cells.txt", "libv.so")
    ]
    assert texts == ["cells", "cells", "library"]


@pytest.mark.parametrize(("target", "cause"), [("..", "that holds it"), ("typo", "does not exist")])
def test_a_broken_link_is_named(project, target, cause):
    project.add("m/1/x", "")
    (project.source / "m/1/link").symlink_to(target)
    with pytest.raises(subprocess.CalledProcessError) as caught:
        project.make()
    assert "m/1/link is a link to" in caught.value.stderr.decode()
    assert cause in caught.value.stderr.decode()


def test_two_folders_that_link_to_each_other_are_refused(project):
    for name, other in ("a", "b"), ("b", "a"):
        project.add(f"m/{name}/x", "")
        (project.source / "m" / name / "link").symlink_to(f"../{other}")
    with pytest.raises(subprocess.CalledProcessError) as caught:
        project.make()
    assert b"link/link is a link to a folder that holds it" in caught.value.stderr


def test_two_backends_may_not_have_models_of_one_name(project, tmp_path):
    project.add("m/config.pbtxt", "")
    other = shutil.copytree(project.source, tmp_path / "other")
    sources, libraries = f"{project.source};{other}", f"{project.library};{tmp_path}/b.so"
    with pytest.raises(subprocess.CalledProcessError) as caught:
        make_repository("a;b", sources, project.copy, libraries, mirror=False)
    assert b"each have a model m;" in caught.value.stderr


def test_an_install_in_backends_leaves_no_library_in_the_repository(project):
    project.add("m/config.pbtxt", OURS)
    project.add("m/libvendor.so.2", "")
    project.make(mirror=False)
    backends = project.copy.parent / "backends"
    made = project.make(mirror=False, BACKENDS=backends)
    assert made == ["m", "m/1", "m/1/.keep", "m/config.pbtxt", "m/libvendor.so.2"]
    beside = sorted(path.name for path in (backends / "my.backend").iterdir())
    assert beside == [LIBRARY, "libvendor.so.2"]


def test_installing_leaves_other_models_alone(project):
    project.add("m/config.pbtxt", "")
    (project.copy / "theirs/1").mkdir(parents=True)
    assert "theirs/1" in project.make(mirror=False)


def test_the_source_is_never_its_own_copy(project):
    project.copy = project.source
    with pytest.raises(subprocess.CalledProcessError) as caught:
        project.make()
    assert b"outside the source folder" in caught.value.stderr
