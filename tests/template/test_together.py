"""A batched project's own C++ test fails for a pipeline that mixes its clients' rows."""

import re

import pytest

from tests.template.support import render, run
from tests.template.workbench import NAME, Workbench

ELEMENTS = {
    "normalises": "input[i] / std::accumulate(input.begin(), input.end(), 0.0F)",
    "reads_row_0": "input[i % input.extent(1)]",
}
OPT_IN = 'parameters { key: "join_requests" value { string_value: "true" } }\n'


@pytest.fixture(scope="module")
def workbench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("workbench"))


@pytest.mark.parametrize("mistake", ELEMENTS)
@pytest.mark.parametrize("dims", ["[3]", "[-1]"], ids=["fixed", "open"])
def test_mixing_rows_fails_exactly_where_requests_are_joined(workbench, tmp_path, mistake, dims):
    tensors = {"inputs": f"X:fp32{dims}", "outputs": f"Y:fp32{dims}"}
    project = render(tmp_path, backend_name=NAME, max_batch_size="8", **tensors)
    source = project / "src/pipeline.cc"
    text, edits = re.subn(r"= input\[i\];", f"= {ELEMENTS[mistake]};", source.read_text())
    assert edits == 1
    source.write_text(f"#include <numeric>\n{text}")
    workbench.load(project)
    assert "Passed" in workbench.ctest()
    with (workbench.project / f"model_repository/{NAME}/config.pbtxt").open("a") as file:
        file.write(OPT_IN)
    workbench.rebuild()
    done = run("ctest", "--output-on-failure", cwd=workbench.build, check=False)
    assert done.returncode != 0
    assert "gets another answer in a batch than alone" in done.stdout
