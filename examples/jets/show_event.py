"""Sends one Pythia event to a server, prints its jets, and draws them."""

from pathlib import Path

import click
import numpy as np
import tritonclient.grpc as triton
from matplotlib.figure import Figure
from numpy.typing import NDArray

from events import PILEUP, read_events

Floats = NDArray[np.float64]


def cluster(url: str, particles: Floats) -> tuple[Floats, NDArray[np.int32]]:
    sent = triton.InferInput("PARTICLES", particles.shape, "FP64").set_data_from_numpy(particles)
    with triton.InferenceServerClient(url) as client:
        answer = client.infer("jets", [sent])
    return answer.as_numpy("JETS"), answer.as_numpy("JET_INDEX")


def pt_rapidity_azimuth(momenta: Floats) -> tuple[Floats, Floats, Floats]:
    px, py, pz, energy = momenta.T
    with np.errstate(divide="ignore", invalid="ignore"):  # along the beam, there is no rapidity
        return np.hypot(px, py), np.arctanh(pz / energy), np.arctan2(py, px)


def draw(particles: Floats, jets: Floats, jet_index: NDArray[np.int32], path: Path) -> None:
    figure = Figure(figsize=(7.5, 5))
    axes = figure.subplots()
    pt, rapidity, azimuth = pt_rapidity_azimuth(particles)
    labels = {i: f"jet {i}: {value:.0f} GeV" for i, value in enumerate(np.hypot(*jets.T[:2]))}
    for index, label in {-1: "in no jet", **labels}.items():
        own = jet_index == index
        color = f"C{index}" if index >= 0 else "0.7"
        axes.scatter(rapidity[own], azimuth[own], 14 * pt[own], color, alpha=0.6, lw=0)
        axes.plot([], [], "o", color=color, label=label)
    axes.set(xlim=(-5, 5), ylim=(-np.pi, np.pi), aspect="equal")
    axes.set(xlabel="rapidity", ylabel="azimuth")
    axes.set_title(f"{len(particles):,} particles; a dot's area is its transverse momentum")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    figure.savefig(path, dpi=110, bbox_inches="tight")


@click.command()
@click.option("--url", default="localhost:8001", show_default=True, help="The gRPC address.")
@click.option("-o", "--output", type=Path, default="event.png", show_default=True)
def main(url: str, output: Path) -> None:
    """Cluster a Z' event with pile-up, and draw the server's answer."""
    (particles,) = read_events(PILEUP)
    jets, jet_index = cluster(url, particles)
    print("jet   pt/GeV  rapidity  azimuth  particles")
    for i, (pt, rapidity, azimuth) in enumerate(zip(*pt_rapidity_azimuth(jets), strict=True)):
        print(f"{i:3} {pt:8.1f} {rapidity:9.2f} {azimuth:8.2f} {np.sum(jet_index == i):10}")
    draw(particles, jets, jet_index, output)


if __name__ == "__main__":
    main()
