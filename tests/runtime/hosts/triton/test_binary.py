"""One library loads in every release, and shows the server nothing but its entry points."""

import pytest
from elftools.elf.elffile import ELFFile

from tests.runtime import building
from tests.runtime.datatypes import sample, transposer
from tests.runtime.serving import VERSIONS, Model, serve


@pytest.mark.parametrize("version", VERSIONS)
def test_the_same_binary_answers_in(version):
    with serve({"model": Model("tensors", transposer("FP32"))}, version) as served:
        assert served.grpc.triton.get_server_metadata().version.startswith(version)
        for client in (served.grpc, served.http):
            x = sample("FP32")
            assert client.infer("model", {"X": x})["Y"].tolist() == x.T.tolist()


def test_only_entry_points_are_exported(mover):
    with building.backend("tensors", mover).open("rb") as file:
        elf = ELFFile(file)
        symbols = elf.get_section_by_name(".dynsym").iter_symbols()
        exported = {each.name for each in symbols if each["st_shndx"] != "SHN_UNDEF"}
        needed = [tag.needed for tag in elf.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
    assert "TRITONBACKEND_ModelInstanceExecute" in exported
    assert [name for name in exported if not name.startswith("TRITONBACKEND_")] == []
    assert [name for name in needed if "triton" in name] == []


@pytest.mark.skipif(building.SANITIZER != "", reason="sanitized builds do not link strictly")
def test_an_undefined_symbol_fails_the_link(mover):
    with pytest.raises(AssertionError, match=r"undefined reference to .forgottenFunction"):
        building.backend("undefined", mover)


def test_a_pipeline_with_another_string_abi_fails_the_link():
    with pytest.raises(AssertionError, match=r"undefined reference to .*WithSameGlibcxxFlags"):
        building.built("run_other_abi")


@pytest.mark.parametrize(("library", "seen"), [("hiding", 0), ("exporting", 4)])
def test_a_header_singleton_is_shared_with_a_library_only_if_exported(library, seen):
    with serve({"model": Model(library)}) as served:
        assert served.grpc.infer("model", {"INPUT0": [4]})["OUTPUT0"] == seen
