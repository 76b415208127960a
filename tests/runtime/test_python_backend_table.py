"""Each row of docs/python-backend.md names a test that exists, or says why it is left out."""

import re

from tests.runtime.building import ROOT, SOURCE


def rows():
    lines = (ROOT / "docs" / "python-backend.md").read_text().splitlines()
    table = [line for line in lines if line.startswith("| ") and not line.startswith("| Python |")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table]


def exists(test):
    file, _, function = test.strip("`").partition("::")
    paths = SOURCE.rglob(file) if file.endswith(".py") else ()
    return any(f"\ndef {function}(" in path.read_text() for path in paths)


def test_each_row_has_a_test_or_a_reason():
    assert rows()
    unbacked = [
        (python, test)
        for python, ours, test in rows()
        if not (exists(test) or re.fullmatch(r"Left out: \w.+", ours))
    ]
    assert unbacked == []
