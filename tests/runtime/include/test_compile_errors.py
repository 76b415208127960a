"""A mistake that the compiler can see gets a message that says what to write."""

import re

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
    "a dim is named by one letter": "constexpr auto i = tp::Dim<'3'>;",
    "for one value, call set": "void j(tp::Output<int>& y) { y.assign(3); }",
    "for one string, call set": "void k(tp::Output<tp::Bytes>& y) { y.assign(std::string()); }",
    "for a container or an input, call assign": (
        "void l(const tp::Input<int>& x, tp::Output<int>& y) { y.set(x); }"
    ),
    "set takes one value of the output's type": (
        "void v(const tp::OptionalInput<bool>& x, tp::Output<bool>& y) { y.set(x); }"
    ),
    "use tp::jagged and tp::assignJagged": (
        "void m(tp::Output<int, -1, 3>& y) { y.assign(std::vector<std::vector<int>>()); }"
    ),
    "the row type must have the size": (
        "struct Two { float x, y; }; void n(const tp::Input<float, -1, 3>& x) { x.rows<Two>(); }"
    ),
    "the row holds another type of number": (
        "void o(const tp::Input<float, -1, 3>& x) { x.rows<std::array<int, 3>>(); }"
    ),
    "every member of a row must have the tensor's type": (
        "struct Layered { float x, y; int layer; };"
        "void w(const tp::Input<float, -1, 3>& x) { x.rows<Layered>(); }"
    ),
    "the row type has padding": (
        "struct Rec { std::uint8_t kind; double value; };"
        "void x(tp::Output<std::uint8_t, -1>& y) { y.assignRows(std::vector<Rec>()); }"
    ),
    "write tp::Raw<Row> in its place": (
        "class Hidden { float x, y; };"
        "void y(tp::Output<float, -1, 2>& y) { y.appender().push_back(Hidden()); }"
    ),
    "derive the class from tp::DeferringPipeline": (
        "struct Plain : tp::Pipeline<int, int> { void work() { request().defer(); } };"
    ),
    "a row may be aligned to 16 bytes": (
        "struct alignas(32) Wide {};"
        "void p(const tp::Input<std::uint8_t, -1>& x) { x.rows<Wide>(); }"
    ),
    "rows can be appended along one open dim": (
        "void q(tp::Output<int, -1, -1>& y) { y.appender().push_back(1); }"
    ),
    "offsets are integers with one dim": (
        "void r(const tp::Input<int, tp::Batch, -1>& x) { tp::jagged(x, x); }"
    ),
    "offsets are checked on the host": (
        "void s(const tp::DeviceInput<int, -1>& x) { tp::jagged(x, x); }"
    ),
    "assignJagged takes a range of lists": (
        "void t(tp::Output<long, -1>& y) { tp::assignJagged(y, y, std::vector<int>()); }"
    ),
    "a copy to the GPU cannot convert": (
        "void u(tp::DeviceOutput<float, -1>& y) { y.assign(std::vector<int>()); }"
    ),
    "keep the result in a variable first": 'auto h = tp::Result().output<float, 1>("Y");',
    "add: void runPipeline(const Inputs& in, Outputs& out) override": (
        "struct I {}; struct O {}; struct P : tp::Pipeline<I, O> {}; TRITON_PIPELINE(P)"
    ),
}


@pytest.fixture(scope="module")
def complaints():
    """One compilation for them all."""
    return compiler_errors("\n".join(MISTAKES.values()))


def errors_in(complaints):
    return [line for line in complaints.splitlines() if " error: " in line]


@pytest.mark.parametrize("advice", MISTAKES)
def test_the_compiler_says(complaints, advice):
    assert any(advice in line for line in errors_in(complaints) if "error: static" in line)


def test_each_mistake_gets_one_error(complaints):
    assert len(errors_in(complaints)) == len(MISTAKES), errors_in(complaints)


def test_a_row_of_the_wrong_size_is_told_both_sizes(complaints):
    assert re.search(r"rowSizesAgree.*\b8\b.*\b12\b", complaints)


BYTES, FLOATS = "std::uint8_t, -1", "float, -1, 4"
BAD_ROWS = [
    (BYTES, "std::uint32_t id; double energy;"),
    (BYTES, "double energy; std::uint32_t id;"),
    (BYTES, "struct { char a; float b; } nested[2];"),
    (BYTES, "std::array<Padded, 2> nested;"),
    (BYTES, "long double wide;"),
    (BYTES, "std::uint32_t a : 3, b : 4;"),
    (BYTES, "union { char a; double b; } either;"),
    (FLOATS, "float a; double b;"),
    (FLOATS, "float a[3]; std::uint32_t b;"),
    (FLOATS, "struct { float a; int b; } nested[2];"),
    (FLOATS, "alignas(16) float a[3];"),
    ("int, -1, 2", "int a; unsigned b;"),
    ("int, -1, 2", "int a : 16, b : 16, c;"),
]
GOOD_ROWS = [
    (BYTES, "std::uint32_t id, spare; double energy;"),
    (BYTES, "std::uint32_t id; [[gnu::packed]] double energy;"),
    (BYTES, "bool a, b; tp::Half c; float d[2]; enum class Kind : int {} e;"),
    (BYTES, "std::uint32_t a : 12, b : 20;"),
    (FLOATS, "struct { float a, b; } nested; std::array<float, 1> c; float d = 1;"),
    ("std::int64_t, -1, 2", "long a; long long b;"),
    ("tp::Half, -1, 2", "tp::Half a, b;"),
    ("float, -1, 784", "float pixels[28][28];"),
]


def reading(rows):
    return "struct Padded { char a; int b; };\n" + "\n".join(
        f"struct Row{n} {{ {members} }};"
        f"void f{n}(const tp::Input<{tensor}>& x) {{ x.rows<Row{n}>(); }}"
        for n, (tensor, members) in enumerate(rows)
    )


def test_a_row_with_padding_or_with_members_of_another_type_does_not_compile():
    errors = errors_in(compiler_errors(reading(BAD_ROWS)))
    assert len(errors) == len(BAD_ROWS), errors
    assert all(re.search("has padding|must have the tensor's type", each) for each in errors)


def test_a_row_that_the_right_numbers_fill_compiles():
    assert compiler_errors(reading(GOOD_ROWS)) == ""


def test_views_and_inputs_convert_to_spans():
    source = """
    struct Hit { float x, y, z; };
    void fit(std::span<const Hit>, std::span<const float>, std::span<int>);
    void f(const tp::Input<float, -1, 3>& x, tp::Output<int, -1>& y) {
      fit(x.rows<Hit>(), x, y.allocate(3));
      y.assign(std::span<const int>());
    }"""
    assert compiler_errors(source, standard=20) == ""


def test_a_row_may_be_any_number_of_the_last_fixed_dims():
    source = """
    using Box = std::array<float, 4>;
    void f(const tp::Input<float, -1, 2, 4>& x, tp::Output<double, -1, 2, 4>& y) {
      const tp::View<const Box, 2> boxes = x.rows<Box>();
      const tp::View<const std::array<Box, 2>, 1> pairs = x.rows<std::array<Box, 2>>();
      y.assignRows(boxes);
      y.appender().push_back(pairs(0));
    }"""
    assert compiler_errors(source) == ""


def test_rows_and_lists_of_device_tensors_stay_on_the_device():
    source = """
    struct Hit { float x, y, z; };
    void f(const tp::DeviceInput<float, -1, 3>& x, const tp::Input<int, -1>& offsets,
           tp::DeviceOutput<float, -1, 3>& y, tp::DeviceOutput<int, -1>& z) {
      const tp::DeviceView<const Hit, 1> hits = tp::jagged(x.rows<Hit>(), offsets)[0];
      const tp::DeviceView<const float, 1> first = x.view().slice(0);
      const tp::DeviceView<Hit, 1> room = y.allocateRows<Hit>(1);
      y.assignRows(hits);
      tp::assignJagged(y, z, std::vector<std::vector<Hit>>());
    }"""
    assert compiler_errors(source) == ""
