"""That the benchmark runs and reports truly. No test here depends on a speed."""

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import allocators, intervals, models, report, throughput
from benchmarks.__main__ import main
from benchmarks.build_times import BuildTime
from benchmarks.data_set import Run, measure_data_set
from benchmarks.echo_call import WrongAnswerError, check_echo
from benchmarks.fan_out import FanOut, measure_fan_out
from benchmarks.jobs import jobs
from benchmarks.parts import PARTS
from benchmarks.parts import Run as Parts
from benchmarks.plot import plot
from benchmarks.restart import Restart, measure_restarts
from benchmarks.scaling import measure_scaling
from benchmarks.throughput import CALL, ISOLATED_LARGE, LARGE, RELAY, SMALL, Case, Rates
from devtools.server import Server
from tests.template.support import quick_builds


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    work = tmp_path_factory.mktemp("bench")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in quick_builds(work / "echo").items():
            patch.setenv(name, value)
        models.add_echo_models(work / "models", work)
        models.add_isolation_models(work / "models", work)
        models.add_call_models(work / "models", work)
    return work / "models"


def test_every_contender_echoes_and_can_be_measured(repository, tmp_path):
    cases = [Case("echo", 40_000, "http", 2), Case("batched", 64, "shm", 4)]
    names = [models.model_name(case.job, peer) for case in cases for peer in case.peers]
    with Server(repository, args=models.serve_only(names)) as server:
        throughput.check_answers(server, cases)
        results = throughput.measure_rates(server, cases, rounds=1, seconds=0.5)
        server.stop(timeout=0)
    assert {"ours", "floor", "python"} <= set(results[0].rounds)
    assert all(rates.median(peer) > 0 for rates in results for peer in rates.case.peers)
    plot(results, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_worker_is_measured_and_restarted(repository):
    names = [models.model_name("isolation", peer) for peer in ISOLATED_LARGE.peers]
    others = [models.FRAGILE, "echo_ours", "relay_worker", "relay_python"]
    with Server(repository, args=models.serve_only([*names, *others])) as server:
        throughput.check_answers(server, [ISOLATED_LARGE, RELAY])
        (rates,) = throughput.measure_rates(server, [ISOLATED_LARGE], rounds=1, seconds=0.5)
        restarts = measure_restarts(server, 3)
        assert server.log().count("pipeline died of SIGSEGV") >= len(restarts) == 3
    assert all(rates.median(peer) > 0 for peer in ("ours", "worker", "python"))
    assert [path.parts[-3] for path in repository.glob("isolation_*/1/*_worker")] == [names[1]]


def test_the_workers_tables():
    rounds = {"ours": [100] * 6, "worker": [80] * 6, "python": [50] * 6}
    results = [Rates(case, rounds) for case, _, _ in report.WORKER_TARGETS]
    table = report.targets_table(results, "worker", report.WORKER_TARGETS)
    rows = [line.split(" | ") for line in table.splitlines()[2:]]
    assert [(row[1], row[3], row[5].strip(" |")) for row in rows] == [
        ("python", "1.600", "missed"),
        ("python", "1.600", "missed"),
        ("python", "1.600", "met"),
        ("ours", "0.800", "missed"),
        ("python", "1.600", "missed"),
        ("ours", "0.800", "missed"),
        ("ours", "0.800", "missed"),
        ("ours", "0.800", "met"),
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
    assert row == "| 4 | 500 | 667 | 1000 and 500 | 0.8 | 0.75 | too few rounds | not settled |"


def test_calls_are_checked_and_many_are_seen_in_flight(repository):
    names = [*(models.model_name("calls", p) for p in CALL.peers), models.FAN_OUT, models.SLOW]
    with Server(repository, args=models.serve_only([*names, "echo_ours"])) as server:
        throughput.check_answers(server, [CALL])
        run = measure_fan_out(server, calls=200, seconds=0.1)
        server.stop(timeout=0)
    assert run.seconds >= 200 * 0.001 / models.SLOW_INSTANCES
    assert run.threads_gained < 20


def test_the_tables_of_calls_allocators_and_builds():
    rates = Rates(CALL, {"infer": [95] * 6, "stream": [80] * 6, "ensemble": [100] * 6})
    assert report.rates_table([rates], "ensemble").endswith(
        "| 95.0 | 80.0 | 100 | 0.95 (0.95 to 0.95) | 0.80 (0.80 to 0.80) |\n"
    )
    assert report.targets_table([rates], "infer", report.CALL_TARGETS).endswith("| met |\n")
    table = report.fan_out_table([FanOut(10_000, 3, 1, 0.02, 0)] * 6)
    assert "needs 2.5 | 3.00 (" in table
    assert "they wait | 2.0 (" in table
    columns = ({"glibc": [n] * 6, "jemalloc": [2 * n] * 6} for n in (50, 300e6, 100e6))
    assert report.allocators_table([allocators.RatesAndMemory(SMALL, *columns)]).endswith(
        "| jemalloc | 100 | 2.00 (2.00 to 2.00) | 600 (600 to 600) | 200 (200 to 200) |\n"
    )
    rows = report.build_table([BuildTime(11, 3, 1.5)] * 6).splitlines()[2:]
    assert [row.split(" | ")[-1] for row in rows] == ["met |", "missed |", "met |"]


def test_each_round_measures_every_peer_in_another_order():
    order = []
    intervals.take_turns({"case": "abc"}, 6, lambda _, peer: order.append(peer))
    rounds = [tuple(order[i : i + 3]) for i in range(0, 18, 3)]
    assert all(sorted(each) == ["a", "b", "c"] for each in rounds)
    assert len(set(rounds)) > 1


def test_the_parts_of_release_1_remain_and_one_that_cannot_run_says_why(monkeypatch):
    assert {"targets", "sweep", "jets", "scaling"} <= set(PARTS)
    assert all(hasattr(Parts, part) for part in PARTS)
    monkeypatch.delenv("ONNXRUNTIME_PREFIX", raising=False)
    assert "onnx is skipped: ONNXRUNTIME_PREFIX" in CliRunner().invoke(main, ["onnx"]).output


@pytest.mark.parametrize(("rows", "shift", "kind"), [(1, 5, 0), (1, 0, 1), (2, 0, 0), (0, 0, 0)])
def test_other_boxes_are_not_measured(rows, shift, kind):
    ours = {"BOXES": np.array([[0, 0, 9, 9]]), "CLASSES": np.array([0])}
    jobs()["boxes"].check("boxes_python", {}, ours, ours)
    theirs = {"BOXES": ours["BOXES"].repeat(rows, 0) + shift, "CLASSES": np.full(rows, kind)}
    with pytest.raises(WrongAnswerError, match="boxes_python"):
        jobs()["boxes"].check("boxes_python", {}, ours, theirs)


def test_a_wrong_echo_is_not_measured():
    with pytest.raises(WrongAnswerError, match="echo_floor"):
        check_echo("echo_floor", np.arange(4), np.zeros(4))


def test_targets_are_judged_on_the_interval_of_paired_rounds():
    rounds = {"ours": [98, 49, 10], "floor": [100, 50, 100], "python": [50, 50, 50]}
    small = Rates(SMALL, {peer: rates * 2 for peer, rates in rounds.items()})
    large = Rates(LARGE, {"ours": [88] * 6, "floor": [100] * 6, "python": [11] * 6})
    rows = [line.split(" | ") for line in report.targets_table([small, large]).splitlines()[2:]]
    assert [(row[1], row[3], row[5].strip(" |")) for row in rows] == [
        ("floor", "0.980", "not settled"),
        ("floor", "0.880", "missed"),
        ("python", "0.980", "missed"),
        ("python", "8.000", "met"),
        ("usual", "not run", ""),
    ]


@pytest.mark.parametrize(("count", "ranks"), [(5, None), (6, (1, 6)), (21, (6, 16))])
def test_the_interval_is_that_of_the_sign_test(count, ranks):
    assert intervals.median_interval(range(count, 0, -1)) == ranks
