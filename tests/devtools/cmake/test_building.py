"""A failed build is summed up by its cause."""

import pytest

from devtools.cmake.building import BuildError, build

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(broken LANGUAGES CXX)
add_executable(broken main.cc)
"""
LINK_ADVICE = "failed: undefined .*neverDefined.*CMakeLists.txt"


@pytest.mark.parametrize(
    ("code", "cmake", "cause"),
    [
        ("int main() { return misspelt; }", "", "misspelt"),
        ("int neverDefined(); int main() { return neverDefined(); }", "", LINK_ADVICE),
        ("int main() {}", "target_link_libraries(broken no_such_library)", "no_such_library"),
        (
            'extern "C" int __cxa_novel(); int main() { return __cxa_novel(); }',
            "",
            "newer compiler",
        ),
    ],
    ids=["compiler", "symbol", "library", "toolchain"],
)
def test_the_message_names_the_cause(tmp_path, code, cmake, cause):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT + cmake)
    (tmp_path / "main.cc").write_text(code)
    with pytest.raises(BuildError, match=cause):
        build(tmp_path)


def test_a_build_with_nothing_to_do_lists_no_targets(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("CMAKE_GENERATOR", "Unix Makefiles")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.cc").write_text("int main() {}")
    build(tmp_path)
    assert "Building CXX object" in capfd.readouterr().err
    build(tmp_path)
    assert "Built target" not in capfd.readouterr().err
