"""Parameters of requests and responses, the model's facts, shared objects and metrics."""

import json
import re
import shutil

import pytest

from tests.runtime import building
from tests.runtime.cuda.preloading import Preloaded
from tests.runtime.gates import Gate
from tests.runtime.scraping import metric, scrape
from tests.runtime.serving import OLDEST, Model, in_process, refused, serve
from tests.runtime.wire import ints, y_of

THREE = "instance_group { count: 3 kind: KIND_CPU }"
DESCRIBED = """
version_policy { specific { versions: [4] } }
instance_group { name: "group" kind: KIND_CPU }
input { name: "X" data_type: TYPE_INT32 dims: [2, 3] reshape { shape: [6] } }
"""
FILES = {"4/both.txt": "version", "both.txt": "model", "above.txt": "above"}
MEASURED = Model("services", "Measured")
MODELS = {
    "echo": Model("services", "echoParameters"),
    "timeout": Model("services", "readTimeout"),
    "misuse": Model("services", "misuseMetric"),
    "described": Model("services", "describe", DESCRIBED, files=FILES),
    "measured": MEASURED,
}


@pytest.fixture(scope="module")
def served():
    with serve(MODELS) as served:
        yield served


@pytest.fixture(scope="module")
def oldest():
    with serve(MODELS, OLDEST) as served:
        yield served


def test_parameters_keep_their_types_both_ways(served, protocol):
    given = {"text": "a b é", "count": -8, "flag": True, "cut": 0.25}
    result = served.client(protocol).infer("echo", ints(), parameters=given, request_id="event 7")
    expected = {"text": "a b é!", "count": -7, "flag": False, "cut": 0.125, "given": 4}
    assert result.parameters == {**expected, "id": "event 7"}
    assert [type(result.parameters[key]) for key in given] == [str, int, bool, float]


def test_parameters_do_not_reach_the_next_request(served):
    served.grpc.infer("echo", ints(), parameters={"text": "", "count": 5}, request_id="earlier")
    seen = served.grpc.infer("echo", ints(), parameters={"text": ""}).parameters
    assert (seen["count"], seen["given"], seen["id"]) == (1, 1, "")


def test_a_parameter_may_come_as_text(served):
    seen = served.grpc.infer("echo", ints(), parameters={"text": 3, "count": "41"}).parameters
    assert (seen["text"], seen["count"]) == ("3!", 42)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({}, 'needs the parameter "text"'),
        ({"text": "", "count": "many"}, '"count"'),
        ({"text": "", "count": 2**40}, '"count"'),
    ],
)
def test_a_missing_or_wrong_parameter_is_the_clients_fault(served, parameters, message):
    with refused(message, "INVALID_ARGUMENT"):
        served.grpc.infer("echo", ints(), parameters=parameters)


def test_the_oldest_server_sends_a_double_as_text(oldest):
    seen = oldest.grpc.infer("echo", ints(), parameters={"text": "a", "cut": "3"}).parameters
    assert (seen["text"], seen["count"], seen["cut"]) == ("a!", 1, "1.5")


def test_the_clients_timeout_can_be_read(wire):
    assert y_of(wire.start("timeout", [], timeout=5_000_000).result()) == [5_000_000]
    assert y_of(wire.start("timeout", []).result()) == [0]


def test_the_oldest_server_says_which_release_has_the_timeout(oldest):
    with refused(r"timeout\(\) needs Triton 23.12", "UNIMPLEMENTED"):
        oldest.grpc.infer("timeout", ints())


def describe(served, **parameters):
    x = {"X": ints(*range(6))["X"].reshape(2, 3)}
    return served.grpc.infer("described", x, parameters={"file": "both.txt", **parameters})


def test_the_model_knows_its_name_version_and_config(served):
    seen = describe(served).parameters
    config = json.loads(seen.pop("config"))
    assert (config["name"], config["output"][0]["name"]) == ("described", "Y")
    assert seen.pop("instance").startswith("group")
    assert seen == {
        "name": "described",
        "version": 4,
        "directory": str(served.repository / "described"),
        "version_directory": str(served.repository / "described" / "4"),
        "device": -1,
        "max_batch_size": 0,
        "contents": "version",
    }


def test_a_model_file_is_found_in_the_version_then_above_it(served):
    assert describe(served, file="both.txt").parameters["contents"] == "version"
    assert describe(served, file="above.txt").parameters["contents"] == "above"
    with refused('no file "gone.txt" in .*described/4', "NOT_FOUND"):
        describe(served, file="gone.txt")


def test_configured_dims_are_those_before_the_reshape(served):
    assert describe(served)["Y"].tolist() == [2, 3]
    assert describe(served, tensor="Y")["Y"].tolist() == [-1]
    with refused('no tensor "Z", only "X", "Y"'):
        describe(served, tensor="Z")


def test_each_level_reaches_the_servers_log(served):
    describe(served)
    assert "verbose of 6" not in served.server.log()
    served.grpc.triton.update_log_settings({"log_verbose_level": 1})
    describe(served)
    served.grpc.triton.update_log_settings({"log_verbose_level": 0})
    served.logs("verbose of 6")
    for letter, level in [("I", "info"), ("W", "warning"), ("E", "error")]:
        assert re.search(f"^{letter}.*described: {level} of 6", served.server.log(), re.MULTILINE)


def test_a_pipeline_can_say_that_it_is_not_ready(tmp_path):
    """Triton asks from 25.12 on. Here cuda/spy.cc asks in its place, inside the real server."""
    models = {"draining": Model("services", "setReady")}
    with serve(models, env=Preloaded(tmp_path, "spy").env) as served:
        assert served.grpc.triton.is_model_ready("draining")
        for ready in (False, True):
            served.grpc.infer("draining", ints(ready))
            assert served.grpc.triton.is_model_ready("draining") == ready


def unload(served, name):
    served.grpc.triton.unload_model(name)
    served.logs(f"successfully unloaded '{name}'")


@in_process("nothing is shared between instances")
def test_shared_objects_are_made_once_and_go_with_the_model(served, wire, tmp_path):
    served.load("sharing", Model("services", "Sharing", THREE))
    gates = [Gate(tmp_path) for _ in range(3)]
    futures = [wire.start("sharing", [], **gate.parameters) for gate in gates]
    for gate in gates:
        gate.wait_until_reached()  # so each is on another instance
    for gate in gates:
        gate.open()
    assert [y_of(future.result()) for future in futures] == [[1, 1, 2, 3]] * 3
    assert metric(served, "live", model="sharing") == 3

    served.load("sharing_too", Model("services", "Sharing"))
    assert metric(served, "live", model="sharing_too") == 3
    unload(served, "sharing")
    assert metric(served, "live", model="sharing") == 0


def test_a_factory_that_throws_fails_the_load(served):
    with refused("no geometry"):
        served.load("unshared", Model("services", "Sharing", parameters={"broken": True}))
    served.load("unshared", Model("services", "Sharing", THREE))


@in_process("instances start one after another")
def test_instances_start_at_once_where_the_pipeline_allows_it(served):
    served.load("parallel", Model("parallel", config=THREE, parameters={"together": 3}))
    assert served.grpc.infer("parallel", ints())["Y"] == 3


@in_process("nothing is shared between instances")
def test_the_oldest_server_loads_such_a_pipeline_too(oldest):
    oldest.load("parallel", Model("parallel", config=THREE, parameters={"together": 1}))
    assert oldest.grpc.infer("parallel", ints())["Y"] == 3


def test_counters_and_gauges_are_published_and_read_back(served):
    served.load("counting", Model("services", "Measured", THREE))
    odd = 'a "b"\\\n'
    for detector in ("pixel", "pixel", odd):
        result = served.grpc.infer("counting", ints(1, 5), parameters={"detector": detector})
    assert result["Y"].tolist() == [6, 4]
    own = {"model": "counting", "version": "1"}
    assert metric(served, "hits_total", **own) == 6
    assert metric(served, "last_hit", **own) == 4
    assert metric(served, "events_total", detector="pixel", **own) == 2
    assert metric(served, "events_total", detector=odd, **own) == 1
    kinds = {family.name: (family.type, family.documentation) for family in scrape(served)}
    assert kinds["hits"] == ("counter", "Hits seen")
    assert kinds["last_hit"] == ("gauge", "The last hit")


def test_histograms_are_published(served):
    served.grpc.infer("measured", ints(1, 5, 6, 50))
    buckets = [
        metric(served, "hit_size_bucket", model="measured", le=le) for le in ("1", "10", "+Inf")
    ]
    assert buckets == [1, 3, 4]
    assert metric(served, "hit_size_sum", model="measured") == 62


def test_the_oldest_server_keeps_a_histograms_sum_and_count(oldest):
    oldest.grpc.infer("measured", ints(1, 5, 6, 50))
    assert metric(oldest, "hit_size_sum", model="measured") == 62
    assert metric(oldest, "hit_size_count", model="measured") == 4
    assert metric(oldest, "hits_total", model="measured") == 4
    oldest.logs("buckets need Triton 24.08")


def test_timers_count_each_stage_once_even_after_an_exception(served):
    served.load("timed", MEASURED)
    served.grpc.infer("timed", ints(1, 2, 3))
    with refused("as asked"):
        served.grpc.infer("timed", ints(1), parameters={"fail": 1})

    def stage(unit, name):
        return metric(served, f"pipeline_stage_{unit}_total", model="timed", stage=name)

    assert (stage("calls", "whole"), stage("calls", "each")) == (2, 4)
    assert stage("seconds", "whole") > stage("seconds", "each") > 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"name": "hits-total"}, "Prometheus allows letters"),
        ({"name": "nv_inference_count"}, "nv_ is Triton's prefix"),
        ({"label": "9"}, "Prometheus allows letters"),
        ({"label": "model"}, "set by the runtime"),
        ({"name": "sizes", "bucket": 1}, "buckets must increase"),
        ({"by": -1}, "a counter only goes up"),
        ({"gauge": True}, 'metric "fine_total" exists already, as another kind'),
        ({"name": "last_hit"}, 'metric "last_hit": .*different type'),
    ],
)
def test_a_wrong_metric_is_an_error_of_that_request(served, parameters, message):
    served.grpc.infer("misuse", ints())
    with refused(message):
        served.grpc.infer("misuse", ints(), parameters=parameters)


def copy_library(folder):
    """A link would be the same library to the dynamic loader."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(building.backend("services"), folder / "libtriton_services.so")


@pytest.mark.parametrize("library", ["same", "copy"])
def test_metrics_go_on_across_a_reload(served, library):
    """A repository in the cloud gives each load another copy of the library."""
    name = f"reloaded_{library}"
    served.load(name, MEASURED)
    served.grpc.infer(name, ints(1))
    if library == "copy":
        copy_library(served.repository / name / "1")
    served.load(name, Model("services", "Measured", parameters={"join_requests": False}))
    served.logs(f"successfully unloaded '{name}'")
    served.grpc.infer(name, ints(1))
    assert metric(served, "hits_total", model=name) == 2
    assert metric(served, "hit_size_count", model=name) == 2


def test_metrics_go_on_after_an_unload_and_a_load(served):
    served.load("returning", MEASURED)
    served.grpc.infer("returning", ints(1))
    unload(served, "returning")
    served.load("returning", MEASURED)
    served.grpc.infer("returning", ints(1))
    assert metric(served, "hits_total", model="returning") == 2


def test_two_libraries_can_use_one_metric_name(served):
    copy_library(served.repository / "second")
    for name in ("first", "second"):
        served.load(name, MEASURED)
    served.grpc.infer("first", ints(1))
    unload(served, "first")
    served.grpc.infer("second", ints(1, 2))
    assert [metric(served, "hits_total", model=name) for name in ("first", "second")] == [1, 2]


def test_a_pipeline_with_metrics_runs_where_they_are_off():
    with serve({"measured": MEASURED}, args=["--allow-metrics=false"]) as served:
        assert served.grpc.infer("measured", ints(1, 5))["Y"].tolist() == [2, 4]
        assert "Started Metrics Service" not in served.server.log()
