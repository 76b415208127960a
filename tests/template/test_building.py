"""A failed build is summed up by its cause."""

import pytest

from devtools.building import BuildError, build

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(broken LANGUAGES CXX)
add_executable(broken main.cc)
"""


@pytest.mark.parametrize(
    ("code", "cmake", "cause"),
    [
        ("int main() { return misspelt; }", "", "misspelt"),
        ("int neverDefined(); int main() { return neverDefined(); }", "", "neverDefined"),
        ("int main() {}", "target_link_libraries(broken no_such_library)", "no_such_library"),
    ],
    ids=["compiler", "symbol", "library"],
)
def test_the_message_names_the_cause(tmp_path, code, cmake, cause):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT + cmake)
    (tmp_path / "main.cc").write_text(code)
    with pytest.raises(BuildError, match=cause):
        build(tmp_path)
