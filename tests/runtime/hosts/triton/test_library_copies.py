"""Models of one backend share its statics, and a load says when the library is not as it seems."""

import shutil

import pytest

from devtools.client import Client
from devtools.server import Server
from tests.runtime import building
from tests.runtime.cmake.test_model_repository import make_repository
from tests.runtime.sanitizers.reporting import preloading
from tests.runtime.scraping import metric
from tests.runtime.serving import Model, Served, refused, serve

COUNTS = Model("process", "counts", isolation="none")
LIBRARY = "libtriton_process.so"


def counts(client, name):
    return client.infer(name, {"X": [0]})["Y"].tolist()


def replace_library(folder, build):
    shutil.copy(building.backend(build), folder / "new")
    (folder / "new").replace(folder / LIBRARY)


@pytest.mark.parametrize("mirror", [True, False], ids=["built", "installed"])
def test_two_models_share_one_copy(tmp_path, mirror):
    for name in "ab":
        COUNTS.write(tmp_path / "source" / name)
        (tmp_path / "source" / name / LIBRARY).unlink()
    shutil.copy(building.backend("process"), tmp_path / LIBRARY)
    for _ in range(2):
        make_repository(
            "process", tmp_path / "source", tmp_path / "made", tmp_path / LIBRARY, mirror
        )
    with (
        Server(tmp_path / "made", env=preloading(None)) as server,
        Client(server.grpc_url) as client,
    ):
        assert [counts(client, name) for name in "aba"] == [[1, 1, 1], [2, 2, 1], [3, 3, 2]]
    assert "two copies" not in server.log()


def test_the_log_names_the_runtimes_version():
    header = (building.RUNTIME / "include/triton_pipeline/version.h").read_text()
    with serve({"a": COUNTS}) as served:
        served.logs(f"triton_pipeline {header.split(chr(34))[1]} loads a")


def test_a_second_copy_is_pointed_out():
    with serve({"a": COUNTS}) as served:
        COUNTS.write(served.repository / "b")
        replace_library(served.repository / "b", "process")
        served.load("b", COUNTS)
        assert [counts(served.grpc, name)[0] for name in "ab"] == [1, 1]
        served.logs("b: this server has two copies of the backend")


def test_the_load_says_who_shares_the_statics():
    two = Model("process", "counts", "instance_group { count: 3 kind: KIND_CPU }", isolation="none")
    with serve({"a": COUNTS}) as served:
        assert "statics" not in served.server.log()
        served.load("b", COUNTS)
        served.logs("b: it and model a version 1 run in the server's process, and share the")
        for name in "ab":
            served.grpc.triton.unload_model(name)
            served.logs(f"successfully unloaded '{name}'")
        served.load("c", two)
        served.logs("c: its instances run in the server's process, and share the pipeline's")
        assert served.server.log().count("share the pipeline") == 2


def test_a_rebuilt_dependency_fails_the_reload(tmp_path):
    library = shutil.copy(building.built("field"), tmp_path)
    source = building.built("backend_hiding")
    (tmp_path / "hiding.so").write_bytes(
        source.read_bytes().replace(bytes(source.parent), b":" * len(bytes(source.parent)))
    )
    model = Model("hiding", isolation="none")
    with serve({}, env={"LD_LIBRARY_PATH": str(tmp_path)}) as served:
        (served.repository / "a").mkdir()
        shutil.copy(tmp_path / "hiding.so", served.repository / "a/libtriton_hiding.so")
        served.load("a", model)
        served.grpc.triton.unload_model("a")
        shutil.move(shutil.copy(building.built("slow_folder"), tmp_path), library)
        with refused("libfield.so has been rebuilt, .* restart the server"):
            served.load("a", model)


def test_a_rebuilt_library_fails_the_reload_and_a_new_version_folder_serves_it():
    with serve({"a": COUNTS}) as served:

        def reload_with(build):
            served.grpc.triton.unload_model("a")
            replace_library(served.repository / "a", build)
            served.load("a", COUNTS)

        reload_with("process")
        assert counts(served.grpc, "a") == [1, 1, 1]
        with refused("the old code would answer; restart the server, or .* a new version folder"):
            reload_with("services")
        assert not served.grpc.triton.is_model_ready("a")

        (served.repository / "a/2").mkdir()
        replace_library(served.repository / "a/2", "services")
        served.load("a", Model("process", "echoParameters", isolation="none"))
        assert served.grpc.infer("a", {"X": [0]}, parameters={"text": ""}).parameters["given"] == 1


@pytest.mark.parametrize(
    "option", [["--model-namespacing=true"], ["--model-namespacing", "On"]], ids=["joined", "apart"]
)
def test_models_of_one_name_in_two_namespaces_have_a_series_each(tmp_path, option):
    ensemble = """platform: "ensemble"
        input { name: "X" data_type: TYPE_INT32 dims: [-1] }
        output { name: "Y" data_type: TYPE_INT32 dims: [-1] }
        ensemble_scheduling { step { model_name: "same" model_version: -1
            input_map { key: "X" value: "X" } output_map { key: "Y" value: "Y" } } }"""
    for space in "ab":
        COUNTS.write(tmp_path / space / "same")
        Model(config=ensemble).write(tmp_path / space / f"via_{space}")
    with Server([tmp_path / "a", tmp_path / "b"], args=option, env=preloading(None)) as server:
        served = Served(server, tmp_path, "", "builtin")
        for space in "abb":
            counts(served.grpc, f"via_{space}")
        totals = [metric(served, "counted_total", namespace=str(tmp_path / s)) for s in "ab"]
    assert totals == [1, 2]
