"""`dev check` on the corpus. It is one file, so that the corpus is built once."""

import itertools
import json
import os
import shlex
import shutil
import time
from types import SimpleNamespace

import numpy as np
import pytest

from devtools.check import growth, instances, repeats, sanitized
from devtools.check.runs import Run
from devtools.check.settings import CHECKS
from devtools.check.subject import Subject
from devtools.project import Project
from tests.devtools.check import corpus
from tests.devtools.processes import ENV, python
from tests.template.support import files_of, quick_builds, run


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = corpus.generate(tmp_path_factory.mktemp("corpus"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in quick_builds(root).items():
            patch.setenv(name, value)
        # The build with sanitizers inherits the last. Lines are enough, and quicker to compile.
        run("cmake", "-B", "build", "-DBUILD_TESTING=OFF", "-DCMAKE_CXX_FLAGS_DEBUG=-g1", cwd=root)
        project = Project.find(root)
        project.build()
        sanitized.project_for(project, project.backends()[0], builds=True)
    return root


@pytest.fixture
def check(built, dev, monkeypatch):
    """Gives the report."""
    monkeypatch.chdir(built)

    def check(model, *words, status=0):
        line = "check", "-m", model, "--no-build", "--json", *words
        return json.loads(dev(*line, status=status).stdout)

    return check


def statuses(report):
    return {name: each["status"] for name, each in report["checks"].items()}


def each_of(table, slow=()):
    return [
        pytest.param(
            check,
            model,
            id=f"{check}-{model.name}",
            marks=[pytest.mark.slow] * (model.name in slow),
        )
        for check, model in corpus.pairs(table)
    ]


@pytest.mark.parametrize(("name", "model"), each_of(corpus.BUGGY, slow=["endlessCache"]))
def test_a_planted_bug_is_found_and_its_command_shows_it_again(check, dev, name, model):
    quick = ["--timeout=2"] * (model.name == "wrapsAnAngle")
    report = check(model.name, "--only", name, *quick, status=1)
    assert report["checks"][name]["status"] == "failed"
    finding = report["checks"][name]["findings"][0]
    assert model.said in "\n".join([finding["problem"], *finding["details"]]), finding
    if model.line:
        assert finding["line"] == model.place
    if name in ("order", "joining"):
        assert len(finding["events"]) == 2
    if name != "growth":  # which takes long
        program, *words = shlex.split(finding["command"])
        assert program == "dev"
        assert f"fails: {name}" in dev(*words, "--no-build", status=1).stdout
    assert ("tp::Dim<'N'>" in finding["cause"]) == (model.name == "takesOneLength")


@pytest.mark.parametrize(("name", "model"), each_of(corpus.SOUND))
def test_a_sound_pipeline_passes_the_check_that_it_provokes(check, name, model):
    assert statuses(check(model.name, "--only", name))[name] == "passed"


@pytest.mark.slow
@pytest.mark.parametrize("model", dict.fromkeys(m.name for _, m in corpus.pairs(corpus.SOUND)))
def test_a_sound_pipeline_passes_every_check(check, model):
    assert set(statuses(check(model)).values()) <= {"passed", "no need"}


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("instances", "not safe for more than one instance"),
        ("joining", "not safe for join_requests"),
        ("order", "if an instance had several slots"),
    ],
)
def test_what_only_other_settings_would_break_is_advice(check, name, advice):
    found = check(corpus.ADVISED[name].name, "--only", name)["checks"][name]
    assert found["status"] == "advice"
    assert advice in f"{found['advice']} {found['findings'][0]['problem']}"


@pytest.fixture
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


@pytest.mark.parametrize("model", ["staticScratch", "briefScratch"])
def test_a_race_is_found_on_one_core_too(check, one_core, model):
    for _ in range(3):
        check(model, "--only=instances", status=1)


def test_calls_of_a_few_milliseconds_pass_only_after_600_meetings(check, one_core, monkeypatch):
    runs, close = [], Run.close
    monkeypatch.setattr(Run, "close", lambda run: runs.append(run) or close(run))
    check("briefScratch", "--only=instances", "--atol=1e30")
    assert sum(run.meetings for run in runs) >= 600


def test_a_busy_machine_does_not_cut_the_repeats_short(check, monkeypatch):
    monkeypatch.setattr(repeats, "time", SimpleNamespace(monotonic=itertools.count(0, 9).__next__))
    monkeypatch.setattr(repeats.Subject, "repeats_in", lambda *_: 2000)
    check("NarrowStamp", "--only=repeats", status=1)


@pytest.mark.parametrize(("always", "status"), [(False, 1), (True, 0)], ids=["once", "always"])
def test_events_stop_growing_only_if_they_always_take_80_ms(check, monkeypatch, always, status):
    def timed(subject, run, case, real=Subject._timed):
        is_first, answers = case not in subject.seconds, real(subject, run, case)
        if always or is_first:
            subject.seconds[case] = 0.08
        return answers

    monkeypatch.setattr(Subject, "_timed", timed)
    check("stopsAtAThousand", "--only=edges", status=status)


def test_one_late_answer_does_not_drop_a_kind_of_new_event(check, monkeypatch):
    readings = itertools.count()

    def clock():
        return time.monotonic() + min(next(readings), 1)  # a second passes after the first reading

    def takes(*arguments, real=growth._takes):
        nonlocal readings
        readings = itertools.count()
        return real(*arguments)

    monkeypatch.setattr(growth, "time", SimpleNamespace(monotonic=clock))
    monkeypatch.setattr(growth, "_takes", takes)
    assert "new integers" in check("wrapsUnsigned", "--only=growth")["checks"]["growth"]["summary"]


def test_instances_that_never_met_have_not_passed(check, monkeypatch):
    monkeypatch.setattr(instances, "_MEETINGS", 10**12)
    monkeypatch.setattr(instances, "_MEETING_SECONDS", 10**12)
    monkeypatch.setattr(instances, "_MOST_ROUND_SECONDS", 0.1)
    found = check("constantTable", "--only=instances", status=2)["checks"]["instances"]
    assert (found["status"], found["advice"]) == ("not run", None)


def test_every_check_runs_and_nothing_of_the_users_changes(built, check):
    def sources():
        return [files_of(built / name) for name in ("src", "model_repository")]

    before = sources()
    report = check("refusesABadRow", "--param", "join_requests=false")
    assert statuses(report) == dict.fromkeys(CHECKS, "passed")
    assert report["checks"]["instances"]["advice"] == "safe for isolation=none"
    assert report["checks"]["joining"]["advice"] == "safe for join_requests"
    assert sources() == before


@pytest.fixture
def few_models(built, monkeypatch):
    """The default model is an ensemble. Of the others, one cannot start and one has a bug."""
    monkeypatch.chdir(built)
    models = built / "model_repository"
    whole = models.rename(built / "whole_corpus")
    for name in "Reseeded", "unseeded":
        shutil.copytree(whole / name, models / name)
    for name, config in {
        "my_backend/config.pbtxt": 'platform: "ensemble"',
        "NoPipeline/config.pbtxt": 'backend: "my_backend"',
        "site/configs/site.pbtxt": (whole / "Reseeded/config.pbtxt").read_text(),
    }.items():
        (models / name).parent.mkdir(parents=True)
        (models / name).write_text(config)
    yield models
    shutil.rmtree(models)
    whole.rename(models)


def test_with_no_model_and_no_data_set_every_model_is_checked(few_models, dev):
    line = "check", "--no-build", "--only=repeats", "--limit=2"

    def passed(result):
        return {
            each["model"]: each["passed"] for each in map(json.loads, result.stdout.splitlines())
        }

    result = dev(*line, "--json", status=1)
    assert passed(result) == {"Reseeded": True, "unseeded": False}
    assert 'Error: "NoPipeline": as it starts' in result.stderr
    assert "Failed or not checked: NoPipeline, unseeded." in result.stderr
    assert passed(dev(*line, "--json", "--model-config-name=site")) == {"site": True}
    assert '"my_backend" is not a model that runs' in dev(*line, "X=[1]", status=1).stderr
    for name in "NoPipeline", "unseeded":
        shutil.rmtree(few_models / name)
    assert 'No fault in "Reseeded"' in dev(*line).stdout


def test_a_pipeline_that_is_random_on_purpose(check):
    report = check("KeptGenerator", "--skip=repeats", "--skip=growth", "--skip=memory")
    assert statuses(report)["edges"] == "passed"
    assert statuses(report)["order"] == statuses(report)["instances"] == "not run"
    assert "Not run: order, instances" in report["verdict"]
    check("KeptGenerator", "--only=repeats", "--atol=100")


def test_a_saved_crash_is_an_event_for_dev_run(check, dev):
    report = check("dividesByAValue", "--only=edges", status=1)
    saved = report["checks"]["edges"]["findings"][0]["saved"]
    assert np.load(saved)["X"].tolist() == [-1]
    said = dev("run", "--no-build", "-m", "dividesByAValue", saved, status=1).output
    assert "signal 8" in said


def test_a_crash_is_a_fault_whichever_check_meets_it(check):
    assert statuses(check("largestOfNone", "--only=order", status=1))["edges"] == "failed"
    assert statuses(check("largestOfNone", "--only=order", "--skip=edges"))["order"] == "passed"


def findings(report):
    return [(name, one) for name, each in report["checks"].items() for one in each["findings"]]


def test_a_crash_that_needs_an_earlier_event_is_reported_once_as_kept_state(check):
    report = check("sizedByTheFirst", status=1)
    ((name, finding),) = findings(report)
    assert name == "order"
    assert finding["cause"].startswith("state kept between events")
    assert finding["log"] == ["fit: no room"]
    assert {statuses(report)[name] for name in ("repeats", "instances", "edges")} == {"not run"}


def test_two_crashes_at_one_line_are_not_mixed_up(check, dev):
    (first, kept), (second, alone) = findings(check("abortsTwoWays", "--only=edges", status=1))
    assert (first, kept["log"], len(kept["events"])) == ("order", ["fit: no room"], 2)
    assert (second, alone["log"], len(alone["events"])) == ("edges", ["fit: too few"], 1)
    assert "after" not in alone["problem"]
    said = dev(*shlex.split(alone["command"])[1:], "--no-build", status=1).stdout
    assert "It wrote: fit: too few" in said


def test_an_abort_is_not_a_memory_error(check):
    report = check("abortsOnNone", "--only=memory", status=1)
    assert [name for name, _ in findings(report)] == ["edges"]


def test_a_leak_with_no_line_speaks_of_none(check, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "symbolize=0")
    ((_, finding),) = findings(check("leaks", "--only=memory", status=1))
    assert finding["line"] is None
    assert "that line" not in finding["cause"]


def test_a_data_set_names_the_two_events(check, tmp_path):
    for name, values in {"a": [1, 2], "b": [3], "c": [4, 5]}.items():
        np.save(tmp_path / f"{name}.npy", np.float32(values))
    report = check("KeyedBySize", tmp_path, "--only=order", status=1)
    assert report["checks"]["order"]["findings"][0]["events"] == ["event a", "event c"]


def test_events_that_are_left_out_are_counted(check):
    many = json.dumps({"data": [{"X": [number]} for number in range(203)]})
    assert "other 3 are not checked" in check("Reseeded", many, "--only=repeats")["remarks"][0]


def test_nothing_passes_where_no_event_is_answered(check):
    report = check("refusesTheEdges", "X=[1e9,1e9]", "--skip=memory", status=2)
    assert not report["passed"]
    assert statuses(report)["repeats"] == "not run"
    assert "at most 1e6" in report["remarks"][1]


def test_a_check_that_cannot_run_is_listed_as_such(built, check):
    program = built / "build/sanitizers/run_pipeline"
    kept = program.rename(program.with_name("kept"))
    try:
        report = check("Reseeded", "--only=memory", status=2)
    finally:
        kept.rename(program)
    assert statuses(report)["memory"] == "not run"


def test_the_sanitizers_are_those_of_the_preset(built):
    presets = json.loads((built / "CMakePresets.json").read_text())["configurePresets"]
    (preset,) = (each for each in presets if each["name"] == "sanitizers")
    assert preset["cacheVariables"]["CMAKE_CXX_FLAGS"] == sanitized.FLAGS
    assert preset["binaryDir"].endswith("/build/sanitizers")


TESTS = """
from devtools.fixtures import Model

def test_sound(triton_client):
    Model(triton_client, "ReusedBuffer").assert_sound([{"X": [1, 2]}], only="order,edges")

def test_stale(triton_client):
    Model(triton_client, "StaleTail").assert_sound(only=["order"])

def test_own_function(triton_client):
    Model(triton_client, "unseeded").assert_sound(only="repeats", compare={"Y": lambda *_: True})

def test_together(triton_client):
    Model(triton_client, "roundsByBatch").assert_together_equals_alone()

def test_mixed(triton_client):
    Model(triton_client, "firstRowOnly").assert_together_equals_alone()
"""


def test_the_fixture(built):
    (built / "tests/test_checks.py").write_text(TESTS)
    words = "--disable-plugin-autoload", "--triton-no-build", "-rf", "tests/test_checks.py"
    said = python("-m", "pytest", *words, cwd=built, env=ENV).stdout
    assert "2 failed, 3 passed" in said, said
    assert "FAILED tests/test_checks.py::test_stale" in said
    assert "the rows of a batch come from different clients" in said
