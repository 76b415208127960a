"""`dev compare` on the jet example, against the Python model that the benchmark has for it."""

import json
import shlex
import sys

import awkward as ak
import numpy as np
import uproot

from benchmarks.example_models import add_built_jets
from examples.jets import events
from tests.template.support import ROOT, run

COLUMNS = "--column", "PARTICLES=px,py,pz,E"
PLANTED = 7654


def old_model(jets, folder):
    """Under the same name as the port."""
    add_built_jets(folder, {"ours": [jets.root / "build/libtriton_jets.so"]})
    return (folder / "jets_python").rename(folder / "jets")


def as_columns(rows):
    flat, counts = np.concatenate(rows).T.copy(), list(map(len, rows))
    names = "px", "py", "pz", "E"
    return ak.Array({name: ak.unflatten(flat[i], counts) for i, name in enumerate(names)})


def dev(jets, *words, status=0):
    done = run(sys.executable, "-m", "devtools", *words, "--no-build", cwd=jets.root, check=False)
    assert done.returncode == status, done.stdout
    return done.stdout


def check_pythia_events(jets, folder):
    columns = as_columns(events.read_events(events.DIJETS) + events.read_events(events.PILEUP))
    ak.to_parquet(columns, folder / "pythia.parquet")
    with uproot.recreate(folder / "pythia.root") as file:
        branches = {name: columns[name] for name in columns.fields}
        file.mktree("Events", dict.fromkeys(branches, "var * float64")).extend(branches)
    old = old_model(jets, folder)
    for name in "pythia.parquet", "pythia.root":
        said = dev(jets, "compare", folder / name, *COLUMNS, "--against", old)
        shown = said[said.index("   output  events") :]
        assert shown.endswith("No difference in 11 events.\n")
        assert shown in (ROOT / "docs/porting.md").read_text(encoding="utf-8")


def check_planted_difference(jets, folder):
    """The reference's answers come from `dev run`, since Python would take a minute."""
    hard = [e[np.hypot(e[:, 0], e[:, 1]) > 50] for e in events.read_events(events.DIJETS)]
    sample = [hard[row % len(hard)] * (1 + row / 10_000) for row in range(10_000)]
    ak.to_parquet(as_columns(sample), folder / "sample.parquet")
    sample[PLANTED][0, 3] *= 1.001
    ak.to_parquet(as_columns(sample), folder / "planted.parquet")
    saved = folder / "expected.parquet"
    dev(jets, "run", folder / "planted.parquet", *COLUMNS, "-o", saved)
    line = "compare", folder / "sample.parquet", *COLUMNS, "--against", saved, "--json"
    said = dev(jets, *line, status=1)
    found, _ = json.JSONDecoder().raw_decode(said, said.index('{\n  "format"'))
    assert (found["events"], found["differing_events"]) == (10_000, [str(PLANTED)])
    assert [output["differing"] for output in found["outputs"].values()] == [1, 0]
    replayed = dev(jets, *shlex.split(found["replay"])[1:], status=1)
    assert f'Event {PLANTED}: output "JETS": 1 of ' in replayed
