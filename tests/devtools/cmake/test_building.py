"""A failed build is summed up by its cause."""

import shutil

import pytest

from devtools.cmake.building import BrokenTestError, BuildError, build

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


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
@pytest.mark.parametrize(
    "fault", ["int main() { misspelt; }", "int f(); int main() { return f(); }"]
)
def test_a_broken_test_is_told_from_any_other_failure(tmp_path, monkeypatch, generator, fault):
    if generator == "Ninja" and not shutil.which("ninja"):
        pytest.skip("ninja is not installed")
    monkeypatch.setenv("CMAKE_GENERATOR", generator)
    monkeypatch.setenv("CMAKE_BUILD_PARALLEL_LEVEL", "1")
    test = """
    add_executable(a_test test.cc)
    enable_testing()
    add_test(NAME a_test COMMAND a_test)
    set_tests_properties(a_test PROPERTIES LABELS triton_pipeline)
    add_test(NAME broken COMMAND broken --help)  # named like the real target
    """
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.replace("add_exec", test + "add_exec"))
    (tmp_path / "test.cc").write_text(fault)
    (tmp_path / "main.cc").write_text(fault)
    with pytest.raises(BuildError) as raised:
        build(tmp_path)
    assert raised.type is BuildError
    (tmp_path / "main.cc").write_text("int main() {}")
    with pytest.raises(BrokenTestError):
        build(tmp_path)
    assert (tmp_path / "build/broken").is_file()


def test_a_build_with_nothing_to_do_lists_no_targets(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("CMAKE_GENERATOR", "Unix Makefiles")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.cc").write_text("int main() {}")
    build(tmp_path)
    assert "Building CXX object" in capfd.readouterr().err
    build(tmp_path)
    assert "Built target" not in capfd.readouterr().err
