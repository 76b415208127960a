"""Settings for each machine: --backend-config, and the thread that runs requests."""

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from tests.runtime.serving import NEWEST, OLDEST, Model, refused, serve


def bound(isolation="none", **parameters):
    return Model("steps", "ThreadBound", "max_batch_size: 1", parameters, isolation=isolation)


def calls(served, model):
    return served.grpc.infer(model, {"X": np.zeros((1, 1), np.int32)})["Y"][0].tolist()


def failures(served, model):
    """The value of that parameter, as the pipeline read it."""
    for count in range(9):
        try:
            calls(served, model)
        except InferenceServerException:
            continue
        return count
    return None


def test_initialize_thread_runs_once_where_requests_run():
    models = {
        "plain": bound(),
        "worker": bound("process"),
        "watched": bound(max_request_seconds=60),
        "failing": bound(failures=1),
    }
    with serve(models) as served:
        for model in ("plain", "worker", "watched"):
            assert [calls(served, model) for _ in range(3)] == [[1, 1]] * 3
        with refused("no threads today"):
            calls(served, "failing")
        assert calls(served, "failing") == [1, 2]


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
def test_backend_config_overrides_a_parameter(version):
    models = {"set": bound(failures=1), "unset": bound("process"), "own": bound()}
    flags = ["failures=2", "own:failures=3", "misspelt=1"]
    with serve(
        models, version, args=[f"--backend-config=steps,{flag}" for flag in flags]
    ) as served:
        assert [failures(served, model) for model in models] == [2, 2, 3]
        served.logs("model set has the parameter failures=2 from --backend-config, which overrides")
        served.logs("model own has the parameter failures=3 from --backend-config")
        served.logs("model set has these parameters from config.pbtxt: pipeline")
        served.logs('own: parameter "misspelt" is set, but the pipeline has not read it')
        assert "parameter backend-directory" not in served.server.log()
