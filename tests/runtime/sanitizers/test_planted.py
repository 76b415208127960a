"""A clean run means something only if these faults are caught in the same way."""

import contextlib

import pytest
from tritonclient.utils import InferenceServerException

from tests.runtime import building
from tests.runtime.sanitizers import reporting
from tests.runtime.serving import Model, serve

pytestmark = pytest.mark.skipif(not building.SANITIZER, reason="needs `nox -s sanitizers`")
PLANTED = {
    "address": {
        "leak": "detected memory leaks",
        "overrun": "heap-buffer-overflow",
        "overflow": "signed integer overflow",
    },
    "thread": {"race": "data race"},
}.get(building.SANITIZER, {})


def reports_from(pipeline, folder, exit_status):
    models = {"planted": Model("planted", pipeline)}
    with (
        serve(models, env=reporting.options(folder), exit_status=exit_status) as served,
        contextlib.suppress(InferenceServerException),
    ):
        served.grpc.infer("planted", {"X": [1]})
    return reporting.reports_in(folder) + served.server.log()


def test_an_innocent_pipeline_is_not_reported(tmp_path):
    assert "Sanitizer" not in reports_from("innocent", tmp_path, exit_status=0)


@pytest.mark.parametrize("pipeline", PLANTED)
def test_a_planted_fault_is_reported_and_fails_the_server(tmp_path, pipeline):
    reports = reports_from(pipeline, tmp_path, reporting.EXIT_STATUS)
    assert PLANTED[pipeline] in reports
    assert "planted.cc" in reports
