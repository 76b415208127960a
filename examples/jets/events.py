"""Reads the Pythia events that come with FastJet's examples."""

import gzip
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

# Where the fastjet-examples package puts them. FastJet's sources have them in example/data/.
FOLDER = Path(os.environ.get("FASTJET_EVENTS", "/usr/share/doc/fastjet-examples/examples"))
DIJETS = "Pythia-PtMin1000-LHC-10ev.dat"
PILEUP = "Pythia-Zp2jets-lhc-pileup-1ev.dat"


def read_events(name: str) -> list[NDArray[np.float64]]:
    """Each event as rows of px, py, pz and E."""
    plain, packed = FOLDER / name, FOLDER / f"{name}.gz"
    if not plain.exists() and not packed.exists():
        raise FileNotFoundError(f"no {plain}; install fastjet-examples, or set FASTJET_EVENTS")
    data = plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes())
    events = data.decode("utf-8-sig", errors="replace").split("#END")
    return [
        np.loadtxt(lines, usecols=range(4), ndmin=2)
        for lines in map(str.splitlines, events)
        if any(line.partition("#")[0].strip() for line in lines)
    ]
