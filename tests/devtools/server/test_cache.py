import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from uv import find_uv_bin

from devtools.errors import DevError
from devtools.server import cache


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_PIPELINE_CACHE", str(tmp_path / "cache"))


def test_concurrent_users_share_one_whole_install():
    fills, together = [], threading.Barrier(8)

    def fill(folder):
        fills.append(folder)
        for number in range(200):
            (folder / str(number)).touch()

    def count(_):
        together.wait(60)
        return len(list(cache.cached("thing", fill).iterdir()))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count, range(8))) == [200] * 8
    assert len(fills) == 1


def test_an_interrupted_install_leaves_nothing():
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached("thing", fail)
    assert list(cache.cached("thing", lambda folder: None).iterdir()) == []


def test_an_unusable_cache_names_the_setting(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(DevError, match="TRITON_PIPELINE_CACHE"):
        cache.cached("thing", lambda folder: None)


@pytest.mark.parametrize("installer", ["uv", "ensurepip"])
def test_installs_where_there_is_no_pip(installer, tmp_path, monkeypatch):
    wheel = tmp_path / "thing-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("thing.py", "")
        metadata = "Metadata-Version: 2.1\nName: thing\nVersion: 1\nRequires-Dist: not-wanted\n"
        archive.writestr("thing-1.dist-info/METADATA", metadata)
        archive.writestr("thing-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("thing-1.dist-info/RECORD", "")
    monkeypatch.setattr(cache, "_has_pip", lambda: False)
    monkeypatch.delenv("UV", raising=False)
    monkeypatch.setenv("PATH", str(Path(find_uv_bin()).parent) if installer == "uv" else "")
    folder = cache.cached("thing", lambda target: cache.unpack_wheel(str(wheel), target))
    assert (folder / "thing.py").exists()
    used = (folder / "thing-1.dist-info/INSTALLER").read_text().strip()
    assert used == installer.removeprefix("ensure")


@pytest.mark.parametrize("lost", ["lib/listed.so", "thing-1.dist-info/RECORD"])
def test_a_partly_deleted_folder_is_filled_again(lost, capsys):
    files = {"lib/listed.so": "", "thing-1.dist-info/RECORD": "lib/listed.so,,\n../../bin/x,,\n"}
    fills = []

    def fill(folder):
        fills.append(folder)
        for name, text in files.items():
            (folder / name).parent.mkdir()
            (folder / name).write_text(text)

    def get():
        return cache.cached("thing", fill, [cache.WHEEL_RECORD])

    get()
    (get() / lost).unlink()
    assert (get() / lost).exists()
    assert len(fills) == 2
    assert "has lost" in capsys.readouterr().err
