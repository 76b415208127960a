"""Each test does what `dev doctor` says, and the model then serves."""

import re
import shutil

import pytest

from devtools.server import Server
from tests.site.sites import NEEDS_THE_PIPELINE, Site, answer, library, says

NEEDS_STATIC_TLS = """
[[gnu::tls_model("initial-exec")]] static thread_local int scratch[25000];
extern "C" int linkedValue() { return scratch[0] + 3; }
"""


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("remedies"))


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.clear()


def served(site, env=None, **parameters):
    with Server(site.repository, env=env) as server:
        return answer(server, "m", **parameters)


def test_a_missing_dependency(site, tmp_path):
    vendor = library(tmp_path / "libvendor.so", says(4))
    site.add("m", f"-L{tmp_path}", "-lvendor")
    advice = site.dev("doctor", status=1)
    folder, variable = re.search(
        r"needs libvendor.so, which is not found; put that beside the config in (.+), or start "
        r"the server with (\w+)=<its folder>",
        advice,
    ).groups()
    assert served(site, {variable: str(tmp_path)}) == 4
    shutil.copy(vendor, folder)
    assert "FAIL" not in site.dev("doctor")
    assert served(site) == 4


def test_no_room_for_static_tls(site, tmp_path):
    site.add("m", library(tmp_path / "libscratch.so", NEEDS_STATIC_TLS))
    advice = site.dev("doctor", status=1)
    name, value, option = re.search(r"Start it with (\w+)=(\S+) .* with (-D\S+)\.", advice).groups()
    assert served(site, {name: value}) == 3
    try:
        site.build(option)
        assert served(site) == 3
    finally:
        site.cmake("-S.", "-Bbuild", "-DTRITON_PIPELINE_ISOLATION=none")


@pytest.mark.parametrize("found_by", ["the library", "a trial load"])
def test_a_symbol_that_a_plugin_needs(site, tmp_path, found_by):
    at_load = found_by == "a trial load"
    plugin = library((tmp_path if at_load else site.model("m")) / "libp.so", NEEDS_THE_PIPELINE)
    parameters = {"plugin": plugin} if at_load else {}
    site.add("m", library(tmp_path / "libvendor.so", says(0)), **parameters)
    advice = site.dev("doctor", status=1)
    assert re.findall("^FAIL +(.*)", advice, re.MULTILINE)[-1:] == [found_by], advice
    words = re.search(r"needs geometry::layers\(\), .* add `(.*)` to triton_pipeline_add", advice)[
        1
    ]
    site.lists.write_text(site.lists.read_text().replace("PIPELINE m ", f"PIPELINE m {words}"))
    assert "FAIL" not in site.dev("doctor")
    assert served(site, plugin=str(plugin)) == 7


def test_a_symbol_that_nothing_in_the_backend_has(site, tmp_path):
    source = 'int field(int); extern "C" int plugged() { return field(2); }'
    plugin = library(tmp_path / "libp.so", source)
    site.add("m", library(tmp_path / "libvendor.so", says(0)), plugin=plugin)
    advice = site.dev("doctor", status=1)
    assert "needs field(int), which neither the backend nor its libraries define. Link it" in advice
    field = library(tmp_path / "libfield.so", "int field(int z) { return z + 4; }")
    library(plugin, source, field, f"-Wl,-rpath,{tmp_path}")
    assert served(site, plugin=str(plugin)) == 6
