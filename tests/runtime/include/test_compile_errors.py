"""A mistake that the compiler can see gets a message that says what to write."""

import pytest

from tests.runtime.building import compiler_errors

MISTAKES = {
    "a dim is above 0, or -1 where it varies": 'tp::Input<float, 3, tp::Batch> a{"A"};',
    "a tensor's element is bool, an integer": 'tp::Input<long double> b{"B"};',
    "a tensor has at most 16 dims": f'tp::Input<float{", 1" * 17}> c{{"C"}};',
    "BYTES tensors live on the host": 'tp::DeviceInput<tp::Bytes, -1> d{"D"};',
    "give one index for each dim": "float e(const tp::Input<float, -1, 3>& x) { return x(0); }",
    "takes one extent for each -1": "void f(tp::Output<int, -1, 3>& y) { y.allocate(1, 3); }",
    "assign can infer one open extent": (
        "void g(tp::Output<int, -1, -1>& y) { y.assign(std::vector<int>()); }"
    ),
    "keep the result in a variable first": 'auto h = tp::Result().output<float, 1>("Y");',
    "add: void runPipeline(const Inputs& in, Outputs& out) override": (
        "struct I {}; struct O {}; struct P : tp::Pipeline<I, O> {}; TRITON_PIPELINE(P)"
    ),
}


@pytest.fixture(scope="module")
def complaints():
    """One compilation for them all; only the lines that are errors, not quoted source."""
    errors = compiler_errors("\n".join(MISTAKES.values()))
    return "\n".join(line for line in errors.splitlines() if "error: static" in line)


@pytest.mark.parametrize("advice", MISTAKES)
def test_the_compiler_says(complaints, advice):
    assert advice in complaints
