"""The examples hold their own tests. One file runs them all, so that the runtime compiles once."""

import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from benchmarks.example_models import add_built_jets
from benchmarks.throughput import check_answers, jet_cases
from devtools.client import Client
from devtools.server import Server
from examples import generate
from examples.jets import events
from examples.onnx_engine.get_models import MINILM_ON_THE_HUB
from tests.client.support import needs_grpc
from tests.examples import porting
from tests.examples.projects import Example
from tests.template.support import ROOT, quick_builds, run


@pytest.fixture(scope="module")
def jets(tmp_path_factory):
    if not shutil.which("fastjet-config"):
        pytest.skip("FastJet (libfastjet-dev) is not installed")
    if not any(events.FOLDER.glob(f"{events.DIJETS}*")):
        pytest.skip("fastjet-examples, which has the Pythia events, is not installed")
    return Example.built("jets", tmp_path_factory.mktemp("examples"))


def test_jets_agree_with_the_fastjet_package(jets):
    jets.check_ctest()
    jets.check_pytest()


def test_dev_check_finds_no_fault_in_the_jets(jets):
    assert "Advice: safe for isolation=none" in jets.dev_check()


def test_dev_check_finds_the_race_in_fastjets_areas(jets, tmp_path):
    areas = Example.generated("jets", tmp_path)
    shutil.copy(Path(__file__).with_name("jet_areas.cc"), areas.root / "src/pipeline.cc")
    areas.build("-DBUILD_TESTING=OFF")
    areas.python("-m", "devtools", "config", "--write", "--no-build")
    said = areas.dev_check("--only=instances")
    assert 'output "AREAS"' in said
    assert "Advice: not safe for isolation=none" in said


def test_the_tutorial_shows_what_the_server_answers(jets):
    with Server(jets.repository) as server:
        printed = jets.python("show_event.py", "--url", server.grpc_url)
        server.stop(timeout=0)
    table = printed[printed.index("jet   pt") :]
    assert table in (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
    assert (jets.root / "event.png").read_bytes().startswith(b"\x89PNG")


def test_the_benchmarks_python_model_finds_the_same_jets(jets, tmp_path):
    files = [jets.root / "build" / name for name in ("libtriton_jets.so", "triton_jets_worker")]
    add_built_jets(tmp_path, {"ours": files})
    with Server(tmp_path) as server:
        check_answers(server, jet_cases())
        server.stop(timeout=0)


def test_a_port_of_the_python_model_is_checked_in_one_line(jets, tmp_path):
    porting.check_pythia_events(jets, tmp_path)


def test_a_difference_in_one_event_of_10_000_is_found_and_named(jets, tmp_path):
    porting.check_planted_difference(jets, tmp_path)


def test_an_event_loop_gets_the_same_jets_from_two_servers_and_locally(jets, tmp_path):
    needs_grpc()
    environment = os.environ | quick_builds(tmp_path)
    run("cmake", "-S", jets.root / "client", "-B", tmp_path, env=environment)
    run("cmake", "--build", tmp_path, "--target", "event_loop", "-j2", env=environment)
    text = "".join(
        "".join(" ".join(map(repr, row)) + "\n" for row in event.tolist()) + "#END\n"
        for event in events.read_events(events.DIJETS)
    )
    with Server(jets.repository) as first, Server(jets.repository) as second:
        said = run(tmp_path / "event_loop", f"{first.grpc_url},{second.grpc_url}", input=text)
        for server in first, second:
            with Client(server.grpc_url) as client:
                (counts,) = client.triton.get_inference_statistics("jets").model_stats
            assert counts.inference_count > 0
            server.stop(timeout=0)
    assert said.stdout.endswith("All 1000 events got the same jets in both ways.\n")


def test_pixels_agree_with_scipy(tmp_path):
    pixels = Example.built("pixels", tmp_path)
    pixels.check_ctest()
    pixels.check_pytest()
    assert "No fault" in pixels.dev_check()


def test_the_telescope_finds_the_simulated_tracks(tmp_path):
    telescope = Example.built("telescope", tmp_path)
    telescope.check_ctest()
    telescope.check_pytest()
    telescope.python("simulate.py")
    assert "No fault" in telescope.dev_check("event.npz", "--skip=growth")


def test_the_track_finder_gives_each_track_its_hits(tmp_path):
    tracks = Example.built("tracks", tmp_path)
    tracks.check_ctest()
    tracks.check_pytest()
    assert "No fault" in tracks.dev_check()


def test_the_ensemble_finds_the_boxes_that_were_drawn(tmp_path):
    if not Path("/usr/include/turbojpeg.h").exists():
        pytest.skip("TurboJPEG (libturbojpeg0-dev) is not installed")
    boxes = Example.built("boxes", tmp_path)
    boxes.check_ctest()
    boxes.check_pytest()
    assert "No fault" in boxes.dev_check("-m", "postprocess")
    boxes.python("-m", "devtools", "config", "--no-build")


def test_the_onnx_engine_agrees_with_the_onnxruntime_package(tmp_path):
    if not (prefix := os.environ.get("ONNXRUNTIME_PREFIX")):
        pytest.skip("onnxruntime-cpp is not installed; ONNXRUNTIME_PREFIX names where it is")
    engine = Example.generated("onnx_engine", tmp_path)
    try:
        hf_hub_download(MINILM_ON_THE_HUB, "onnx/model.onnx")
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        pytest.skip(f"cannot download {MINILM_ON_THE_HUB} from Hugging Face: {error}")
    engine.python("get_models.py")
    engine.build(f"-DCMAKE_PREFIX_PATH={prefix}")
    engine.check_ctest()
    engine.check_pytest()
    assert "No fault" in engine.dev_check("-m", "tagger")


def test_an_existing_project_is_left_alone(tmp_path):
    (tmp_path / "jets").mkdir()
    result = CliRunner().invoke(generate.main, ["jets", "-o", str(tmp_path)])
    assert result.exit_code == 1
    assert "already exists" in result.output
    assert not list((tmp_path / "jets").iterdir())
