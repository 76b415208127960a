"""What works in run_pipeline works in the server: libraries beside the model, and plugins."""

import re
import shutil
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile
from tritonclient.utils import InferenceServerException

from devtools.client import Client
from devtools.server import Server
from tests.site.sites import NEEDS_THE_PIPELINE, Site, answer, library, says
from tests.template.support import run

OPENS_A_PLUGIN = """
#include <dlfcn.h>
extern "C" int linkedValue() {
  void* plugin = dlopen("libplugin.so", RTLD_NOW);
  return plugin ? ((int (*)())dlsym(plugin, "plugged"))() : -1;
}
"""
NEEDS_A_LIBRARY = (
    'extern "C" int linkedValue(); extern "C" int plugged() { return 10 * linkedValue(); }'
)
# Every Python has this extension as a file of its own, which does not link libpython.
EMBEDS_PYTHON = """
extern "C" void Py_InitializeEx(int);
extern "C" int PyRun_SimpleString(const char*);
extern "C" int linkedValue() {
  Py_InitializeEx(0);
  return 5 + PyRun_SimpleString("import _ctypes; assert _ctypes.__file__.endswith('.so')");
}
"""
LIBPYTHON = Path(*sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))
HAS_LIBPYTHON = ".so" in LIBPYTHON.suffixes and LIBPYTHON.exists()
PYTHON_HOME = {"PYTHONHOME": sys.base_prefix}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dependencies")
    site = Site(folder)
    for name, value in ("one", 1), ("two", 2):
        site.add(name, library(site.model(name) / f"libtracker_{name}.so", says(value)))
    library(site.model("one") / "libplugin_one.so", NEEDS_A_LIBRARY)
    library(site.model("one") / "libbroken.so", "extern int absent; int f() { return absent; }")
    for name, isolation in ("here", "none"), ("apart", "process"):
        # Linked from a folder that then goes, so that only the copy beside the model is left.
        framework = library(folder / "vendor" / name / "libframework.so", OPENS_A_PLUGIN)
        site.add(name, framework, options=f"ISOLATION {isolation} EXPORT geometry::")
        shutil.copy(framework, site.model(name))
        library(site.model(name) / "libplugin.so", NEEDS_THE_PIPELINE)
        if HAS_LIBPYTHON:
            rpath = f"-Wl,-rpath,{LIBPYTHON.parent}"
            embedding = library(folder / "libembedding.so", EMBEDS_PYTHON, LIBPYTHON, rpath)
            site.add(f"python_{name}", embedding, options=f"ISOLATION {isolation}")
    site.build()
    site.cmake("--install", "build", "--prefix=installed")
    site.cmake("-S.", "-Bbuild", "-DTRITON_PIPELINE_INSTALL_IN_BACKENDS=ON")
    site.cmake("--install", "build", "--prefix=cloud")
    shutil.rmtree(folder / "vendor")
    return site


def serving(repository, *models, args=()):
    control = ["--model-control-mode=explicit", *(f"--load-model={name}" for name in models)]
    return Server(repository, args=[*control, *args], env=PYTHON_HOME)


@pytest.mark.parametrize("tree", ["build", "installed", "cloud"])
def test_a_library_beside_the_model_opens_a_plugin_that_needs_an_export(site, tree, tmp_path):
    top = site.root / tree
    args = [f"--backend-directory={top / 'backends'}"] * (tree == "cloud")
    with serving(top / "model_repository", "here", "apart", args=args) as server:
        assert [answer(server, name) for name in ("here", "apart")] == [7, 7]
    assert bool(list(top.glob("model_repository/*/*triton_*"))) == (tree != "cloud")

    np.save(tmp_path / "INPUT0.npy", np.int32([0]))
    (program,) = top.rglob("run_pipeline_here")
    run(program, tmp_path, "-o", tmp_path / "out")
    assert np.load(tmp_path / "out/OUTPUT0.npy") == 7


def test_the_server_never_searches_its_current_folder(site):
    served = sorted(site.repository.glob("*/*triton_*"))
    assert len(served) >= 5
    for path in served:
        with path.open("rb") as file:
            (tag,) = ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_RPATH")
        assert "" not in tag.rpath.split(":")


def test_backends_with_no_plugin_keep_their_libraries_apart(site):
    with serving(site.repository, "one") as server, Client(server.grpc_url) as client:
        assert answer(server, "one") == 1
        client.triton.load_model("two")
        assert answer(server, "two") == 2


def test_a_plugin_sees_the_linked_libraries_and_the_clash_that_follows_is_loud(site):
    with serving(site.repository, "one") as server, Client(server.grpc_url) as client:
        assert answer(server, "one", plugin="libplugin_one.so") == 10
        clash = r"would get linkedValue from \S+libtracker_one\.so.*ISOLATION process"
        with pytest.raises(InferenceServerException, match=clash):
            client.triton.load_model("two")
        client.triton.load_model("apart")
        assert answer(server, "apart") == 7


def test_a_plugin_never_runs_another_backends_code_unnoticed(site):
    with serving(site.repository, "one") as server, Client(server.grpc_url) as client:
        client.triton.load_model("here")
        with pytest.raises(InferenceServerException, match="would run another backend's code"):
            answer(server, "one", plugin="libplugin_one.so")
        assert re.search(r"would get linkedValue from \S+libframework\.so", server.log())
        assert "also see" not in server.log()
        with pytest.raises(InferenceServerException, match="undefined symbol: absent"):
            answer(server, "one", plugin="libbroken.so")
        assert "libtriton_one.so also see" in server.log()


@pytest.mark.skipif(not HAS_LIBPYTHON, reason="this Python has no shared library")
def test_an_embedded_python_imports_an_extension_and_shows_nothing_else(site):
    models = ["python_here", "python_apart"]
    with serving(site.repository, *models) as server, Client(server.grpc_url) as client:
        assert [answer(server, name) for name in models] == [5, 5]
        client.triton.load_model("two")
        assert answer(server, "two") == 2
