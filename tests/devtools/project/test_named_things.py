"""A command uses the server and the options that it was given, or says why it cannot."""

import json
import shutil

import pytest

from devtools.client import PROTOCOLS, Client
from devtools.project import Project
from tests.devtools.cmake.test_build_trees import DOUBLING, SOURCE, answer, copy
from tests.devtools.models import ECHO, add_model, add_project, echo_config
from tests.devtools.processes import address_in, dev_serve, eventually
from tests.devtools.test_fixtures import run_tests

CONFIG = echo_config("HITS", "FP32", [1])


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = add_project(tmp_path / "project")
    add_model(root / "model_repository", "hits", CONFIG)
    monkeypatch.chdir(root)
    return root


def test_another_build_dir_is_not_answered_by_dev_serve(root, dev):
    shutil.copytree(root / "model_repository", root / "other/model_repository")
    (root / "other" / SOURCE).write_text(DOUBLING)
    with dev_serve(root):
        assert answer(dev, "HITS=3", "--build-dir", "other", "--no-build") == {"OUT_HITS": [6]}
        assert "Starting a server" not in dev("infer", "--build-dir", "build").output
        report = run_tests(root, "--triton-attach", "--triton-build-dir=other")
        assert f"serves {root}/build, not {root}/other" in report


def test_an_outdated_dev_serve_is_not_used(root, dev):
    with dev_serve(root):
        assert "Starting a server" not in dev("infer").output
        (root / SOURCE).write_text(DOUBLING)
        assert answer(dev, "HITS=3", "--no-build") == {"OUT_HITS": [3]}
        assert answer(dev, "HITS=3") == {"OUT_HITS": [6]}
        said = "`dev serve` is out of date: hits changed"
        assert said in dev("infer", "--no-build").output
        assert said in run_tests(root, "--triton-attach")


def test_a_copy_does_not_call_the_originals_server(root, tmp_path, dev, monkeypatch):
    with dev_serve(root):
        monkeypatch.chdir(copied := copy(root, tmp_path / "copy"))
        (copied / SOURCE).write_text(DOUBLING)
        assert "no `dev serve` is running" in run_tests(copied, "--triton-attach")
        assert answer(dev, "HITS=3") == {"OUT_HITS": [6]}


def test_watch_without_building_follows_another_builder(root):
    project = Project.find(root)
    project.build()
    with dev_serve(root, "--watch", "--no-build") as (_, output):
        (root / SOURCE).write_text(DOUBLING)
        project.build()
        eventually(lambda: output.read_text().count("Ready.") > 1)
        assert Client(address_in(root).grpc_url).infer("hits", {"HITS": 3})["OUT_HITS"] == 6


@pytest.mark.parametrize("command", ["infer", "bench"])
@pytest.mark.parametrize(
    "option", ["--server=2.33", "--model-repository=.", "--build-dir=x", "--model-config-name=x"]
)
def test_url_refuses_what_it_would_override(root, dev, address, command, option):
    output = dev(command, "--url", address.grpc_url, option, status=2).output
    assert f"'{option.partition('=')[0]}' would have no effect with '--url'" in output


def test_doctors_library_refuses_what_it_would_override(root, dev):
    for option in "--build-dir=x", "--log-verbose=1":
        assert "no effect" in dev("doctor", "--library", "step.cmake", option, status=2).output


def test_the_fixtures_refuse_what_they_would_override(root, address):
    url = f"--triton-url={address.grpc_url}"
    for args in (
        [url, "--triton-server=2.33"],
        [url, "--triton-build-dir=x"],
        [url, "--triton-attach"],
        ["--triton-attach", "--triton-server=2.33"],
    ):
        assert "would have no effect" in run_tests(root, *args)
    assert "not applied: triton_args" in run_tests(root, url, "-o", "triton_args=--log-verbose=1")


def test_bench_takes_a_batch_size_of_one(served, dev, monkeypatch):
    monkeypatch.chdir(served)
    args = "-m", "types", "INT32=[[1],[2]]", "-c", 1, "--rounds", 1, "--seconds", 0.6, "--json"
    (result,) = json.loads(dev("bench", *args, "--batch-size", 1).stdout)["results"]
    assert result["batch_size"] == 1


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "url", ["127.0.0.1:abc", "127.0.0.1:99999", "", ":1", "[::1", "ftp://127.0.0.1:1"]
)
def test_a_bad_url_is_a_message(root, dev, url, protocol):
    output = dev("infer", "--url", url, "--protocol", protocol, status=1).output
    assert f'"{url}" is not an address' in output


def test_the_other_protocols_port_is_a_message(root, dev, address):
    output = dev("infer", "--url", address.grpc_url, "--protocol", "http", status=1).output
    assert address.grpc_url in output


def test_mistakes_in_other_options_are_messages(root, dev):
    assert "--under" in dev("run", ".", "--under", "gdb 'x", status=2).output
    assert "--plot" in dev("bench", "--plot", "plot.docx", status=2).output


@pytest.mark.parametrize("release", ["2.33", "2.51"])
def test_two_models_of_one_name_are_both_named(root, tmp_path, dev, release):
    more = add_model(tmp_path / "more", "hits", CONFIG, ECHO)
    shutil.rmtree(more / "hits/1")
    shutil.rmtree(root / "model_repository/hits/1")
    output = dev("infer", "-r", more, "--server", release, status=1).output
    assert f'{root}/build/model_repository/hits and {more}/hits are both the model "hits"' in output
