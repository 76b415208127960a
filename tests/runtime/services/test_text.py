"""Whatever bytes a pipeline takes for text, metrics, parameters and the log stay readable."""

import json

import numpy as np
import pytest

from tests.runtime.scraping import metric, scrape
from tests.runtime.serving import NEWEST, OLDEST, Model, refused, serve
from tests.runtime.standalone import run_pipeline

# What is sent, and what a reader then gets.
TEXTS = {
    "newline": (b"one\nE0101 forged", "one\nE0101 forged"),
    "latin1": (b"caf\xe9", r"caf\xE9"),
    "nul": (b"a\0b", r"a\x00b"),
    "quotes": (b'"a\\n" \\', '"a\\n" \\'),
    "utf8": ("é✓".encode(), "é✓"),
}


def text(data):
    return {"TEXT": np.array([data], object)}


@pytest.fixture(scope="module", params=[NEWEST, OLDEST])
def served(request):
    models = {name: Model("process", name) for name in ("publish", "passOn")}
    with serve(models, request.param) as served:
        yield served


@pytest.mark.parametrize("name", TEXTS)
def test_text_stays_text(served, protocol, name):
    sent, read = TEXTS[name]
    result = served.client(protocol).infer("publish", text(sent), parameters={"name": name})
    assert result.parameters == {"said": read, read: True}
    assert metric(served, f"{name}_total", detector=read) >= 1
    assert metric(served, "pipeline_stage_calls_total", stage=read) >= 1
    (help_text,) = [each.documentation for each in scrape(served) if each.name == name]
    assert help_text == read.replace("\n", r"\n")
    lines = [line for line in served.server.log().splitlines() if f"{name} says" in line]
    assert lines
    assert all("and ends" in line for line in lines)


def test_a_parameter_is_not_cut_short_on_its_way_to_another_model(served):
    with refused('parameter "name" holds a NUL'):
        served.grpc.infer("passOn", text(b"a\0b"))


def test_the_json_that_we_save_is_utf8(tmp_path):
    np.save(tmp_path / "TEXT.npy", [b"caf\xe9"])
    run_pipeline("process", ".", "--pipeline=publish", "--request-param=name=n", cwd=tmp_path)
    (stage,) = json.loads((tmp_path / "outputs/timings.json").read_text("utf-8"))["stages"]
    assert stage.encode(errors="surrogateescape") == b"caf\xe9"
