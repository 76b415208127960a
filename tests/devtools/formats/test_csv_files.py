"""A CSV as it was really saved gives the clean file's tensor, or a message with the cause."""

import numpy as np
import pytest

from devtools.errors import DevError
from tests.devtools.formats.test_input_files import HITS, gather_inputs, signature

CLEAN = "x,y,z\n1.5,2,-3\n1234.5,5,0.125\n"
VALUES = [[1.5, 2, -3], [1234.5, 5, 0.125]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FLAT = signature(("HITS", "FP64", [-1]))
XYZ = {"HITS": ["x", "y", "z"]}


@pytest.fixture
def read(tmp_path):
    def read(content, model=HITS, **options):
        path = tmp_path / "hits.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return gather_inputs([str(path)], model, **options)["HITS"].tolist()

    return read


@pytest.mark.parametrize("columns", [{}, XYZ])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        f"sep=;\n{EUROPEAN}",
        f"Hits, second try;;\n;;\n{EUROPEAN};;\n\n",
        f"Messung in Zürich\n{EUROPEAN}".replace("\n", "\r\n").encode("cp1252"),
        EUROPEAN.replace(";", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n\n"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "# " + CLEAN.replace(",", "  "),
        '"x","y","z"\n"1,5","2","-3"\n"1234,5","5","0,125"',
    ],
)
def test_forms_of_one_table(read, content, columns):
    assert read(content, columns=columns) == VALUES


def test_columns_are_chosen_by_name_in_the_order_given(read):
    assert read("note,z,y,x\na b,3,2,1\n", columns=XYZ) == [[1, 2, 3]]
    assert read("id,HITS\n1,0.5\n2,0.25\n", FLAT) == [0.5, 0.25]
    strings = signature(("HITS", "STRING", [-1]))
    assert read('n,s\n1,"a, b"\n2,007\n', strings, columns={"HITS": ["s"]}) == [b"a, b", b"007"]


def test_shapes_and_types(read):
    assert read("1\n2\n", FLAT) == read("1,2\n", FLAT) == [1, 2]
    assert read("1,2,3") == [[1, 2, 3]]
    assert read("x,y,z\n") == []
    assert read(CLEAN, signature(("HITS", "FP32", [-1, 3]), batch=4)) == [VALUES]
    assert read(f"n\n{2**64 - 1}\nTRUE\n", signature(("HITS", "UINT64", [-1]))) == [2**64 - 1, 1]
    assert np.isnan(read("NaN\n1\n", FLAT)[0])


@pytest.mark.parametrize(
    ("content", "model", "message"),
    [
        ("1,n/a,3\n4,5,6", HITS, "line 1, column 2: expected a plain number, got 'n/a'"),
        ("x,y,z\n1,,3\n4,5,6", HITS, "line 2, column 2: .* an empty cell"),
        (f"{CLEAN}Total,7,2", HITS, "line 4, column 1"),
        ("x;y;z\n1.234;2;3", HITS, 'line 2, column 1: the mark in "1.234" may be decimal'),
        ('x,y,z\n"1,234",2.5,3', HITS, 'the mark in "1,234"'),
        ("x,y,z\n1,5,2,3\n", HITS, r"line 2 has 4 cells under 3 name\(s\)"),
        (",a,b\n0,1.5,2\n", HITS, "first column has no name.* --column HITS=a,b"),
        ("0,1,2\n0.5,1.5,2.5\n", HITS, "the header that pandas writes"),
        ("1,2\n3,4\n", HITS, r"got 2 row\(s\) of 2 column\(s\)"),
        ("1,5\n2,5\n", FLAT, "check the delimiter and the decimal mark"),
        ("e\n1,5\n2,5\n", FLAT, "commas are decimal marks"),
        ("#N/A\n1\n", FLAT, "line 1, column 1"),
        ("e\nabout 1.5\n2\n", FLAT, "line 2, column 1"),
        ('e\n1\n""\n2\n', FLAT, "line 3: .* an empty cell"),
        ("1e999\n2\n", FLAT, "too large"),
        ("some\nwords, only\n", HITS, "holds no rows of numbers"),
        ("some words\n", signature(("HITS", "STRING", [1])), "--bytes HITS=FILE"),
    ],
)
def test_what_could_be_misread_is_refused(read, content, model, message):
    with pytest.raises(DevError, match=f"hits.csv: .*{message}"):
        read(content, model)
