"""A CSV as it was really saved gives the clean file's tensor, or a message with the cause."""

import numpy as np
import pytest

from devtools.errors import DevError
from devtools.formats.csv_files import Dialect
from tests.devtools.formats.test_input_files import HITS, gather_inputs, signature

CLEAN = "x,y,z\n1.5,2,-3\n1234.5,5,0.125\n"
VALUES = [[1.5, 2, -3], [1234.5, 5, 0.125]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FLAT = signature(("HITS", "FP64", [-1]))
XYZ = {"HITS": ["x", "y", "z"]}


@pytest.fixture
def read(tmp_path):
    def read(content, model=HITS, columns=None, **dialect):
        path = tmp_path / "event.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        options = {"columns": columns or {}, "dialect": Dialect(**dialect)}
        return gather_inputs([str(path)], model, **options)["HITS"].tolist()

    return read


@pytest.mark.parametrize("columns", [{}, XYZ])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        CLEAN.replace(",", ";"),
        CLEAN.upper(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\n  \n"),
        "# " + CLEAN.replace(",", "  "),
        "# " + CLEAN,
        '"x","y","z"\n"1,5","2","-3"\n"1234,5","5","0,125"',
    ],
)
def test_forms_of_one_table(read, content, columns):
    assert read(content, columns=columns) == VALUES


@pytest.mark.parametrize("columns", [{}, XYZ])
@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (f"sep=;\n{EUROPEAN}", {"skip_rows": 1}),
        (f"Hits, second try;;\n;;\n{EUROPEAN}", {"skip_rows": 2}),
        (f"Run 42\n{CLEAN}", {"skip_rows": 1}),
        (EUROPEAN.replace(";", "\t").encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.replace(",", ":"), {"delimiter": ":"}),
    ],
)
def test_a_message_names_the_flag_that_settles_it(read, content, settings, columns):
    (flag,) = settings
    with pytest.raises(DevError, match=f"--{flag.replace('_', '-')}"):
        read(content, columns=columns)
    assert read(content, columns=columns, **settings) == VALUES


def test_flags_settle_what_has_two_readings(read):
    assert read("x;y;z\n1.234;2;3", decimal=".") == read("1,234;2;3") == [[np.float32(1.234), 2, 3]]
    assert read("0,1,2\n3,4,5", skip_rows=0) == [[0, 1, 2], [3, 4, 5]]
    assert read("1,5\n2,5\n", FLAT, delimiter=";") == [1.5, 2.5]


def test_columns_are_chosen_by_name_in_the_order_given(read):
    assert read("note,z,y,x\na b,3,2,1\n", columns=XYZ) == [[1, 2, 3]]
    assert read("id,HITS\n1,0.5\n2,0.25\n", FLAT) == [0.5, 0.25]
    strings = signature(("HITS", "STRING", [-1]))
    assert read('n,s\n1,"a, b"\n2,007\n', strings, columns={"HITS": ["s"]}) == [b"a, b", b"007"]
    assert read("HITS\nroom 12\n", strings) == [b"room 12"]


def test_shapes_and_types(read):
    assert read("1\n2\n", FLAT) == read("1,2\n", FLAT) == [1, 2]
    assert read("1,2,3") == [[1, 2, 3]]
    assert read("x,y,z\n") == []
    assert read(CLEAN, signature(("HITS", "FP32", [-1, 3]), batch=4)) == [VALUES]
    assert read(f"hits\n{2**64 - 1}\nTRUE\n", signature(("HITS", "UINT64", [-1]))) == [2**64 - 1, 1]
    assert np.isnan(read("NaN\n1\n", FLAT)[0])


@pytest.mark.parametrize(
    ("content", "model", "message"),
    [
        ("1,n/a,3\n4,5,6", HITS, "line 1, column 2: expected a plain number, got 'n/a'"),
        ("x,y,z\n1,,3\n4,5,6", HITS, "line 2, column 2: .* an empty cell"),
        (f"{CLEAN}Total,7,2", HITS, "line 4, column 1"),
        ("x;y;z\n1.234;2;3", HITS, 'line 2, column 1: the mark in "1.234" may separate'),
        ('x,y,z\n"1,234",2.5,3', HITS, 'the mark in "1,234"'),
        ('x,y,z\n"1,234",2,3', HITS, "--decimal ,"),
        ("x,y,z\n1,5,2,3\n", HITS, r"line 2 has 4 cell\(s\)"),
        (",a,b\n0,1.5,2\n", HITS, "line 1, column 1: .* an empty cell.*--column"),
        ("x,y,z,\n1,2,3,", HITS, "line 2, column 4: .* an empty cell"),
        ("NA,NA,NA\n1,2,3", HITS, "line 1, column 1"),
        ("missing\n1\n", FLAT, "line 1, column 1.*--skip-rows"),
        ("1\n\n2\n", FLAT, "line 2 is empty"),
        ('1,2,"3\n4,5,6\n', HITS, "unexpected end of data"),
        ("0,1,2\n0.5,1.5,2.5\n", HITS, "the header that pandas writes"),
        ("1,2\n3,4\n", HITS, r"got 2 row\(s\) of 2 column\(s\)"),
        ("1,5\n2,5\n", FLAT, "name the --delimiter"),
        ("#N/A\n1\n", FLAT, "line 1, column 1"),
        ("HITS\nabout 1.5\n2\n", FLAT, "line 2, column 1"),
        ('HITS\n1\n""\n2\n', FLAT, "line 3, column 1: .* an empty cell"),
        ("1e999\n2\n", FLAT, "too large"),
        ("\n\n", HITS, "holds no rows"),
        ("some words\n", signature(("HITS", "STRING", [1])), "--bytes HITS=FILE"),
    ],
)
def test_what_could_be_misread_is_refused(read, content, model, message):
    with pytest.raises(DevError, match=f"event.csv: .*{message}"):
        read(content, model)
