"""The parts that need builds of their own, or many servers."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from benchmarks import models, throughput
from benchmarks.__main__ import main
from benchmarks.parts import why_skipped
from devtools.server import Server
from tests.runtime.cuda.hardware import needs_nvcc
from tests.runtime.cuda.simulation import simulated_gpus

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("part", ["allocators", "boxes", "onnx", "gpu", "build", "clients"])
def test_a_part_runs(part, tmp_path):
    if reason := why_skipped(part):
        pytest.skip(reason)
    result = CliRunner().invoke(main, [part, "-o", str(tmp_path), "--rounds=1"])
    assert result.exit_code == 0, result.output
    record = json.loads((tmp_path / f"{part}.json").read_text())
    assert record["format"] == 1
    assert record["results"]


@needs_nvcc
def test_both_cuda_echoes_are_right_on_simulated_gpus(tmp_path):
    models.add_gpu_models(tmp_path / "models", tmp_path)
    cases = [replace(case, payload=min(case.payload, 40_000)) for case in throughput.gpu_cases()]
    with (
        simulated_gpus([tmp_path / "cuda_echo/src/kernels.cu"]) as gpus,
        Server(tmp_path / "models", args=gpus.args, env=gpus.env) as server,
    ):
        throughput.check_answers(server, cases)
        assert len(gpus.events("launch")) == 2 * len(cases)
