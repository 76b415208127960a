"""The commands that need the real C++ runtime, in one generated project."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ml_dtypes import bfloat16

from devtools import perf_analyzer
from devtools.bench import rounds
from devtools.client import Client
from devtools.first_build import run_test
from devtools.project import Project
from tests.devtools.processes import dev_serve, python
from tests.template.support import quick_builds, render

PIPELINE = """
#include <triton_pipeline/pipeline.h>

#include <fstream>

namespace tp = triton_pipeline;

struct Inputs {
  tp::Input<tp::BFloat16, -1> x{"x/in"};
  tp::OptionalInput<tp::Bytes, -1, 2> notes{"NOTES"};
};

struct Outputs {
  tp::Output<tp::BFloat16, -1> y{"Y"};
};

void scale(const Inputs& in, Outputs& out, tp::Context& context)
{
  if (in.notes) {
    std::string seen = "lengths";
    for (std::size_t i = 0; i < in.notes.size(); ++i) {
      seen += " " + std::to_string(in.notes[i].size());
    }
    for (const char* key : {"n", "on", "text"}) {
      seen += " " + context.request().parameter<std::string>(key);
    }
    throw tp::InvalidArgument(seen);
  }
  const tp::Timer timer = context.timer("scaling");
  float offset = 0;
  std::ifstream(context.modelFile("offset.txt")) >> offset;
  auto y = out.y.allocate(in.x.size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (in.x(i) < 0) {
      throw tp::InvalidArgument("negative");
    }
    y(i) = in.x(i) * context.parameter<float>("scale") + offset;
  }
}

TRITON_PIPELINE_FUNCTION(scale)
"""
CONFIG = """\
# Keep this comment.
backend: "my_backend"
input { name: "x/in" data_type: TYPE_BF16 dims: -1 }
input { name: "NOTES" data_type: TYPE_STRING
  dims: [-1, 1, 2] reshape { shape: [-1, 2] } optional: true }
output { name: "Y" data_type: TYPE_BF16 dims: -1 }
instance_group { kind: KIND_CPU }
parameters { key: "scale" value { string_value: "2" } }
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = render(
        tmp_path_factory.mktemp("generated"), inputs="x/in:bf16[-1]", outputs="Y:bf16[-1]"
    )
    test = root / "tests/pipeline_test.cc"
    test.write_text(
        test.read_text().replace('// setup.parameters = {{"cut"', 'setup.parameters = {{"scale"')
    )
    (root / "src/pipeline.cc").write_text(PIPELINE)
    for version, offset in ("1", "0"), ("10", "1"), ("2", "0"):
        (root / "model_repository/my_backend" / version).mkdir(exist_ok=True)
        (root / "model_repository/my_backend" / version / "offset.txt").write_text(offset)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in quick_builds(root, make=True).items():
            patch.setenv(name, value)
        yield Project.find(root)


@pytest.fixture
def config(project, monkeypatch):
    monkeypatch.chdir(project.root)
    path = project.model("my_backend").config_path()
    path.write_text(CONFIG)
    return path


@pytest.fixture
def event(tmp_path):
    (tmp_path / "event").mkdir()
    return tmp_path / "event"


def run(*args):
    return python("-m", "devtools", "run", *args)


def test_doctor_and_config_find_and_fix_a_mismatch(dev, config):
    wrong = CONFIG.replace("TYPE_BF16", "TYPE_FP64", 1)
    config.write_text(wrong)
    cause = 'input "x/in": C++ declares BF16 [-1], the config says FP64 [-1]'
    report = dev("doctor", status=1).stdout
    assert "ok    the library" in report
    assert cause in report
    assert "FAIL  a trial load" in report
    assert cause in dev("config", "--check", "--no-build", status=1).stdout
    assert config.read_text() == wrong
    dev("config", "--write", "--no-build")
    assert config.read_text() == CONFIG
    dev("config", "--check", "--no-build")
    assert "FAIL" not in dev("doctor").stdout


def test_the_generated_cpp_test_finds_model_files_and_takes_parameters(project, config):
    project.build()
    assert run_test(project.root)


def test_a_cpp_test_that_does_not_compile_stops_no_request(dev, project, config):
    test = project.root / "tests/pipeline_test.cc"
    working = test.read_text()
    test.write_text("#error unfinished\n")
    try:
        result = dev("infer", "x/in=[1]", "--json")
        assert '"Y"' in result.stdout
        assert "a C++ test does not build" in result.stderr
        assert "#error unfinished" in dev("doctor", status=1).output
    finally:
        test.write_text(working)


def test_config_leaves_another_backends_model_alone(dev, config):
    config.write_text('backend: "python"')
    assert 'got "python"' in dev("config", "--write", status=1).output
    assert config.read_text() == 'backend: "python"'


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_bfloat16_through_a_real_server(dev, config, protocol):
    result = dev("infer", "x/in=[1.5, 0]", "--protocol", protocol, "--json")
    assert json.loads(result.stdout) == {"Y": [4, 1]}


def test_run_takes_its_settings_from_the_config(config, event, tmp_path):
    np.save(event / "x%2Fin.npy", np.array([1, 2], bfloat16))
    done = run(event, "-o", tmp_path / "one", "--param", "scale=3")
    assert done.returncode == 0, done.stderr
    assert np.load(tmp_path / "one/Y.npy").view(bfloat16).tolist() == [4, 7]

    config.write_text(CONFIG + "model_transaction_policy { decoupled: true } sequence_batching {}")
    done = run(event, "-o", tmp_path / "many", "--no-build")
    assert done.returncode == 0, done.stderr
    assert [np.load(path).view(bfloat16).tolist() for path in tmp_path.glob("many/*/Y.npy")] == [
        [3, 5]
    ]


def test_run_and_the_server_agree_on_a_data_set(dev, config, tmp_path):
    events, saved = tmp_path / "run.parquet", tmp_path / "out.parquet"
    notes = pa.array([None, None, [[["a", ""]]], None])
    pq.write_table(pa.table({"x": [[1, 2], [], [1], [-1]], "NOTES": notes}), events)
    inputs = events, "--column", "x/in=x", "-p", "n=3", "-p", "on=true", "-p", "text=t"
    done = run(*inputs, "-o", saved, "--param", "scale=3", "--repeat", 2)
    assert "Event 2 failed: lengths 1 0 3 true t" in done.stderr
    assert "scaling: " in done.stdout
    assert pq.read_table(saved)["Y"].to_pylist() == [[4, 7], [], None, None]
    line = "compare", *inputs, "--against", saved, "--same-errors", "--no-build"
    line += ("--allow-failures=2",)
    assert "2 event(s) failed on both sides" in dev(*line, "--model-param", "scale=3").stdout


def test_every_server_takes_a_parameter_in_place_of_the_configs(dev, project, config):
    with dev_serve(project.root, "--param", "scale=5"):
        assert dev("infer", "x/in=[1]", "--json").stdout == '{"Y": [6.0]}\n'
        assert (
            dev("infer", "x/in=[1]", "--json", "--model-param=scale=7").stdout == '{"Y": [8.0]}\n'
        )
        assert "or --model-param" in dev("infer", "--param", "scale=7", status=2).stderr
    assert "FAIL  a trial load" in dev("doctor", "--param", "pipeline=absent", status=1).stdout
    test = project.root / "tests/test_scale.py"
    test.write_text('def test_it(model):\n    assert model.infer({"x/in": [1]})["Y"] == 10\n')
    done = python("-m", "pytest", test, "--disable-plugin-autoload", "--triton-param=scale=9")
    assert "1 passed" in done.stdout
    assert config.read_text() == CONFIG


def test_bench_scans_instances_and_shows_the_stages(dev, config, tmp_path, monkeypatch):
    def measure(load, executable):
        groups = Client(load.url).config(load.model).instance_group
        counts.append([group.count for group in groups])
        return perf_analyzer.measure(replace(load, request_count=20), executable)

    counts = []
    monkeypatch.setattr(rounds, "measure", measure)
    scan = "--instances", "3,1", "-c", 2, "--rounds", 2, "--plot", tmp_path / "scan.svg"
    header, *rows = dev("bench", "x/in=[1]", *scan).stdout.splitlines()
    assert counts == [[3], [1], [3], [1]]
    assert header.endswith("scaling ms  scaling p99 ms")
    assert [(row.split()[1], float(row.split()[-1]) > 0) for row in rows] == [
        ("3", True),
        ("1", True),
    ]
    drawn = (tmp_path / "scan.svg").read_text()
    assert all(text in drawn for text in ("3 instance(s)", "median latency", "scaling"))
    assert config.read_text() == CONFIG


@pytest.fixture
def dumps(config, tmp_path):
    setting = f'key: "dump_failed_requests" value {{ string_value: "{tmp_path}" }}'
    config.write_text(f"{CONFIG}parameters {{ {setting} }}")
    return tmp_path


def test_a_dump_is_sent_again_as_it_first_came(dev, dumps):
    sent = "x/in=[1]", r'NOTES=[[["a\u0000", "\u0000\u0000\u0000"]]]'
    parameters = "-p", "n=3", "-p", "on=false", "-p", "text=old"
    assert "lengths 2 3 3 false old" in dev("infer", *sent, *parameters, status=1).output
    (dump,) = dumps.iterdir()
    again = dev("infer", dump, "--no-build", "-p", "text=new", status=1)
    assert "lengths 2 3 3 false new" in again.output


def test_a_failed_request_replays_with_and_without_a_server(dev, dumps):
    failed = dev("infer", "x/in=[-1]", status=1)
    (dump,) = dumps.iterdir()
    assert str(dump) in failed.output
    assert "negative" in dev("infer", dump, "--no-build", status=1).output
    done = run(dump, "--no-build")
    assert done.returncode != 0
    assert "negative" in done.stderr
    assert "--param" not in done.stderr


@pytest.fixture
def site(config):
    path = config.parent / "configs/site.pbtxt"
    path.parent.mkdir()
    path.write_text(CONFIG.replace('"2"', '"10"'))
    yield path
    shutil.rmtree(path.parent)


def test_a_named_config_is_checked_and_fixed(dev, site):
    right = site.read_text()
    site.write_text(right.replace("TYPE_BF16", "TYPE_FP64", 1))
    cause = 'configs/site.pbtxt: input "x/in"'
    assert cause in dev("config", status=1).stdout
    report = dev("doctor", status=1).stdout
    assert cause in report
    assert "ok    a trial load\nFAIL  a trial load with --model-config-name=site" in report
    dev("config", "--write")
    assert site.read_text() == right
    assert "too old to read configs" in dev("doctor", "--server", "2.39").stdout


def test_a_named_config_wins_over_a_dumps(dev, dumps, site, tmp_path_factory):
    dev("infer", "x/in=[-1]", status=1)
    (dump,) = dumps.iterdir()
    (file,) = dump.glob("*.npy")
    np.save(file, np.array([1], bfloat16))
    out = tmp_path_factory.mktemp("out")
    for args, expected in ([], 3), (["--model-config-name=site"], 11):
        assert run(dump, "--no-build", "-o", out, *args).returncode == 0
        assert np.load(out / "Y.npy").view(bfloat16).tolist() == [expected]


@pytest.mark.parametrize("has_default", [True, False])
def test_a_named_config_is_run_and_served(dev, config, site, event, tmp_path, has_default):
    np.save(event / "x%2Fin.npy", np.array([1], bfloat16))
    if not has_default:
        config.unlink()
        assert "choose one of site with --model-config-name" in run(event).stderr
        assert "FAIL" not in dev("doctor").stdout
    assert run(event, "--model-config-name=site", "-o", tmp_path / "out").returncode == 0
    assert np.load(tmp_path / "out/Y.npy").view(bfloat16).tolist() == [11]
    result = dev("infer", event, "--model-config-name=site", "--json")
    assert json.loads(result.stdout) == {"Y": [11]}
    misspelt = "there is no configs/sight.pbtxt"
    assert misspelt in dev("infer", "--model-config-name=sight", status=1).output
    assert misspelt in run(event, "--model-config-name=sight").stderr


def test_a_model_with_no_config_counts(dev, project, config, event):
    np.save(event / "x%2Fin.npy", np.array([1], bfloat16))
    bare = shutil.copytree(config.parent, config.parent.with_name("bare.my_backend"))
    try:
        (bare / "config.pbtxt").unlink()
        assert project.models() == [bare.name, "my_backend"]
        assert "bare.my_backend/config.pbtxt does not exist" in dev("config", "--write").stdout
        assert run(event, "--model", bare.name, "--param", "scale=1").returncode == 0
    finally:
        shutil.rmtree(bare)


def test_dev_serve_is_not_used_after_a_source_is_edited(dev, project, config):
    source = project.root / "src/pipeline.cc"
    with dev_serve(project.root):
        assert "Starting a server" not in dev("infer", "x/in=[1]").output
        try:
            source.write_text(PIPELINE.replace("+ offset", "- offset"))
            result = dev("infer", "x/in=[1]", "--json")
        finally:
            source.write_text(PIPELINE)
    assert "libtriton_my_backend.so" in result.stderr
    assert json.loads(result.stdout) == {"Y": [1]}
