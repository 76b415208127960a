"""Files as users have them, through `dev infer`: the right values, or a message with the cause."""

import base64
import json
import struct
from decimal import Decimal
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from tests.devtools.processes import python


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def infer(dev, address):
    def infer(*words, model="types", status=0):
        """What it printed as JSON, or else its message."""
        line = "infer", *words, "--url", address.grpc_url, "-m", model, "--json"
        result = dev(*line, status=status)
        return result.output if status else list(map(json.loads, result.stdout.splitlines()))

    return infer


def outputs(lines, name):
    return {line["event"]: line["outputs"].get(f"OUT_{name}") for line in lines}


def write_tree(path, name="Events", **branches):
    with (uproot.update if Path(path).exists() else uproot.recreate)(path) as file:
        file.mktree(name, {key: array.dtype for key, array in branches.items()})
        if len(next(iter(branches.values()))):
            file[name].extend(branches)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("1,2,3\n,,\n4,5,6\n", "line 2, column 1"),
        ("?,?,?\n1,2,3\n", "line 1, column 1"),
        ("1,,2,3\n4,,5,6\n", "line 1, column 2"),
    ],
)
def test_no_row_or_column_of_a_csv_vanishes(infer, text, said):
    Path("e.csv").write_text(text)
    assert said in infer("e.csv", model="hits", status=1)


@pytest.mark.parametrize(
    "text",
    ["a,b,c,note\n1,2,3,x;y\n", "a,b,c,note\n1,2,3,\ufffd\n", "A,B,C\n1,2,3\n"],
)
def test_chosen_columns_of_a_csv_are_read_whatever_the_others_hold(infer, text):
    Path("e.csv").write_text(text, encoding="utf-8")
    assert infer("e.csv", "--column=HITS=a,b,c", model="hits") == [{"OUT_HITS": [[1, 2, 3]]}]


def test_a_quoted_string_keeps_its_spaces(infer):
    Path("e.csv").write_text('n,s\n1," a "\n2,room 12\n')
    assert infer("e.csv", "--column=STRING=s") == [{"OUT_STRING": [[" a ", "room 12"]]}]


@pytest.mark.parametrize("source", ["INT64=[9007199254740993.0]", "INT64=e.csv"])
def test_a_whole_number_with_a_decimal_point_stays_exact(infer, source):
    Path("e.csv").write_text("9007199254740993.0\n")
    assert infer(source) == [{"OUT_INT64": [[9007199254740993]]}]


def test_raw_strings_in_perf_analyzers_data_have_their_lengths(infer):
    raw = base64.b64encode(struct.pack("<I2sI1s", 2, b"ab", 1, b"c")).decode()
    Path("e.json").write_text(json.dumps({"data": [{"STRING": {"b64": raw}}]}))
    assert infer("e.json") == [{"OUT_STRING": [["ab", "c"]]}]
    Path("e.json").write_text(json.dumps({"data": [{"STRING": {"b64": "aGVsbG8="}}]}))
    assert "follows its length" in infer("e.json", status=1)


def test_every_file_that_a_shell_lists_is_an_event(infer):
    np.savez("a.npz")
    np.savez("b.npz", INT8=[1])
    np.savez("c.npz", INT8=[2])
    said = infer("a.npz", "b.npz", "c.npz", "BOOL=[true]")
    assert outputs(said, "INT8") == {"a": None, "b": [[1]], "c": [[2]]}


def test_a_footer_that_says_no_rows_drops_none(infer):
    Path("parts").mkdir()
    for name in "ab":
        pq.write_table(pa.table({"INT8": [1, 2, 3]}), f"parts/{name}.parquet")
    data = Path("parts/a.parquet").read_bytes()
    # In Thrift: the field num_rows with the value 3, and then a list of one row group.
    assert data.count(b"\x16\x06\x19\x1c") == 1
    Path("parts/a.parquet").write_bytes(data.replace(b"\x16\x06\x19\x1c", b"\x16\x00\x19\x1c"))
    assert list(outputs(infer("parts"), "INT8")) == ["a:0", "a:1", "a:2", "b:0", "b:1", "b:2"]


def test_partitions_are_read_and_their_keys_are_columns(infer):
    table = pa.table({"INT8": [1, 2, 3], "year": [2024, 2025, 2024]})
    pq.write_to_dataset(table, "set", partition_cols=["year"], basename_template="p{i}.parquet")
    said = infer("set", "--column=INT32=year")
    assert list(outputs(said, "INT8").values()) == [[[1]], [[3]], [[2]]]
    assert outputs(said, "INT32")["year=2025:p0:0"] == [[2025]]


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("FP64", pa.array([Decimal("1.25"), None]), [[[1.25]], None]),
        ("INT64", pa.array([Decimal(2**53 + 1)]), [[[2**53 + 1]]]),
        ("STRING", pa.array(["a", None], pa.string_view()), [[["a"]], None]),
        ("INT8", pa.array([[1, 2], None, [3]], pa.list_view(pa.int8())), [[[1, 2]], None, [[3]]]),
    ],
    ids=["decimal", "whole decimal", "string_view", "list_view"],
)
def test_parquets_other_types(infer, name, column, expected):
    pq.write_table(pa.table({name: column}), "run.parquet")
    assert list(outputs(infer("run.parquet", "BOOL=[true]"), name).values()) == expected


@pytest.mark.parametrize("branch", ["pt", "pt.err", "E/p"])
def test_every_branch_can_be_named(infer, branch):
    values = {"pt": 1, "pt.err": 2, "E/p": 3}
    write_tree("run.root", **{name: np.int32([value]) for name, value in values.items()})
    said = infer("run.root", f"--column=INT32={branch}")
    assert outputs(said, "INT32") == {"0": [[values[branch]]]}


def test_a_member_of_a_record_can_be_named(infer):
    with uproot.recreate("run.root") as file:
        file.mkrntuple("Events", ak.Array({"hit": [{"at": {"x": 1}}], "hits": [[{"x": 2}]]}))
    said = infer("run.root", "--column=INT32=hit.at.x", "--column=INT8=hits.x")
    assert said[0]["outputs"] == {"OUT_INT32": [[1]], "OUT_INT8": [[2]]}


def test_a_folder_of_files_with_several_trees(infer):
    Path("runs").mkdir()
    for number in 1, 2:
        write_tree(f"runs/r{number}.root", INT32=np.int32([number]))
        write_tree(f"runs/r{number}.root", "Runs", n=np.int32([0]))
    assert "the name of the file or of its folder" in infer("runs", status=1)
    assert list(outputs(infer("runs:Events"), "INT32").values()) == [[[1]], [[2]]]


def write_tree_that_claims(entries):
    with uproot.recreate("run.root") as file:
        file.mktree("Events", {"INT32": "i4"}).extend({"INT32": np.int32([1, 2, 3, 4, 5, 6, 7])})
    data = Path("run.root").read_bytes()
    at = data.index(struct.pack(">q", 7), data.rindex(b"TTree", 0, data.index(b"TBranch")))
    Path("run.root").write_bytes(data[:at] + struct.pack(">q", entries) + data[at + 8 :])


def test_a_branch_with_no_entries(infer):
    write_tree_that_claims(9)
    assert "fewer entries than its tree" in infer("run.root", status=1)


def test_a_tree_that_says_no_entries_drops_none(infer):
    write_tree_that_claims(0)
    assert len(outputs(infer("run.root"), "INT32")) == 7


PEAK = """
import sys
from devtools.cli import main
main(sys.argv[1:], standalone_mode=False)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.parametrize("name", ["large.json", "large.csv"])
def test_memory_stays_within_a_small_multiple_of_the_file(address, name):
    def peak(*words):
        done = python("-c", PEAK, "infer", *words, "--url", address.grpc_url, "-m", "hits")
        return 1024 * int(done.stdout.split()[-1])

    hits = np.random.default_rng(0).integers(10**5, 10**6, (300, 1000, 3)) / 1000
    if name == "large.csv":
        np.savetxt(name, hits.reshape(-1, 3), "%.3f", ",")
    else:
        Path(name).write_text(json.dumps({"data": [{"HITS": each.tolist()} for each in hits]}))
    assert peak(name, "--limit=1") - peak("HITS=[]") < 5 * Path(name).stat().st_size
