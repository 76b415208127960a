"""That the benchmark runs and reports truly. No test here depends on a speed."""

import numpy as np
import pytest

from benchmarks import models, report, throughput
from benchmarks.data_set import Run, measure_data_set
from benchmarks.echo_call import WrongAnswerError, check_echo
from benchmarks.instructions import read_profile
from benchmarks.plot import plot
from benchmarks.restart import Restart, measure_restarts
from benchmarks.scaling import measure_scaling
from benchmarks.throughput import ISOLATED_LARGE, ISOLATED_SMALL, LARGE, SMALL, Case, Rates
from devtools.server import Server
from tests.template.support import compiler_cache


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    work = tmp_path_factory.mktemp("bench")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in compiler_cache(work / "echo").items():
            patch.setenv(name, value)
        models.add_echo_models(work / "models", work)
        models.add_isolation_models(work / "models", work)
    return work / "models"


def test_every_contender_echoes_and_can_be_measured(repository, tmp_path):
    cases = [Case("echo", 40_000, "http", 2), Case("batched", 64, "shm", 4)]
    with Server(repository) as server:
        throughput.check_answers(server, cases)
        results = throughput.measure_rates(server, cases, rounds=1, seconds=0.5)
        server.stop(timeout=0)
    assert {"ours", "floor", "python"} <= set(results[0].rounds)
    assert all(rates.median(peer) > 0 for rates in results for peer in rates.case.peers)
    plot(results, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_worker_is_measured_and_restarted(repository):
    names = [models.model_name("isolation", peer) for peer in ISOLATED_LARGE.peers]
    with Server(repository, args=models.serve_only([*names, models.FRAGILE])) as server:
        throughput.check_answers(server, [ISOLATED_LARGE])
        (rates,) = throughput.measure_rates(server, [ISOLATED_LARGE], rounds=1, seconds=0.5)
        restarts = measure_restarts(server, 3)
        assert server.log().count("pipeline died of SIGSEGV") >= len(restarts) == 3
    assert all(rates.median(peer) > 0 for peer in ("ours", "worker", "python"))
    assert [path.parts[-3] for path in repository.glob("isolation_*/1/*_worker")] == [names[1]]


def test_the_workers_tables():
    rounds = {"ours": [100], "worker": [80], "python": [50]}
    results = [Rates(case, rounds) for case in (ISOLATED_SMALL, ISOLATED_LARGE)]
    table = report.targets_table(results, "worker", report.WORKER_TARGETS)
    rows = [line.split(" | ") for line in table.splitlines()[2:]]
    assert [(row[1], row[3], row[5].strip(" |")) for row in rows] == [
        ("python", "1.600", "met"),
        ("python", "1.600", "missed"),
        ("ours", "0.800", "missed"),
        ("ours", "0.800", ""),
    ]
    table = report.restart_table([Restart(error=0.03, answer=0.04)])
    assert [line.split(" | ")[1] for line in table.splitlines()[2:]] == ["30.00", "10.00", "40.00"]


def test_scaling_sees_the_memory_that_a_request_takes(repository):
    points = measure_scaling(repository, [8_000_000], requests=1)
    assert len(points) == 6
    assert all(point.peak_bytes > point.size for point in points)


def test_dev_infer_is_measured_beside_the_loop(repository, tmp_path):
    with Server(repository, args=models.serve_only(["echo_ours"])) as server:
        runs = measure_data_set(server, tmp_path, rounds=1, events=100, sizes=[100])
    assert [run.peer for run in runs].count("dev") == [run.peer for run in runs].count("loop") == 3
    assert runs[-1].peak_bytes > 10_000_000


def test_the_data_sets_table():
    runs = [Run("dev", 4, 100, 0.2, 0.1), Run("loop", 4, 100, 0.15, 0.05)]
    row = report.data_set_tables(runs).splitlines()[2]
    assert row == "| 4 | 500 | 667 | 1000 and 500 | 0.8 | 0.75 | too few rounds | missed |"


def test_a_wrong_echo_is_not_measured():
    with pytest.raises(WrongAnswerError, match="echo_floor"):
        check_echo("echo_floor", np.arange(4), np.zeros(4))


def test_targets_are_judged_on_the_median_of_paired_rounds():
    small = Rates(SMALL, {"ours": [98, 49, 10], "floor": [100, 50, 100], "python": [50, 50, 50]})
    large = Rates(LARGE, {"ours": [96], "floor": [100], "python": [12]})
    rows = [line.split(" | ") for line in report.targets_table([small, large]).splitlines()[2:]]
    assert [(row[1], row[3], row[5].strip(" |")) for row in rows] == [
        ("floor", "0.980", "met"),
        ("floor", "0.960", "missed"),
        ("python", "0.980", "missed"),
        ("python", "8.000", "met"),
        ("usual", "not run", ""),
    ]


@pytest.mark.parametrize(("count", "ranks"), [(5, None), (6, (1, 6)), (21, (6, 16))])
def test_the_interval_is_that_of_the_sign_test(count, ranks):
    assert report.median_interval(range(count, 0, -1)) == ranks


def test_a_profile_counts_each_instruction_once():
    profile = """\
summary: 1157
ob=/bin/tritonserver
fn=serve
0 100
cob=/models/libtriton_echo.so
cfn=TRITONBACKEND_ModelInstanceExecute
calls=1 0
0 57
fn=absl::Mutex::UnlockSlow()
0 1000
ob=/models/libtriton_echo.so
fn=TRITONBACKEND_ModelInstanceExecute
0 7
cob=/lib/libc.so.6
cfn=memcpy
calls=1 0
0 50
ob=/lib/libc.so.6
fn=memcpy
12 50
"""
    assert read_profile(profile.splitlines()) == (157, 57, 7)
