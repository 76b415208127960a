"""A toy simulation: straight tracks, a cloud of charge in each plane, and noisy pixels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

PLANES = np.loadtxt(Path(__file__).parent / "model_repository/telescope/1/geometry.txt")
ROWS, COLUMNS = 512, 1024
CLOUD_WIDTH = 0.6  # pixels
THRESHOLD = 30


@dataclass(frozen=True)
class Event:
    tracks: NDArray[np.float64]
    """The truth: x and y at z = 0, dx/dz and dy/dz."""
    inputs: dict[str, NDArray[Any]]


def simulate(seed: int, count: int = 12, noise: int = 20) -> Event:
    """`count` tracks, and `noise` stray pixels in each plane."""
    random = np.random.default_rng(seed)
    tracks = random.uniform(-1, 1, (count, 4)) * [8, 4, 0.002, 0.002]
    images = np.zeros((len(PLANES), ROWS, COLUMNS), np.uint16)
    for image, (x, y, z, angle, pitch) in zip(images, PLANES, strict=True):
        crossings = (tracks[:, :2] + z * tracks[:, 2:] - [x, y]) @ [1, 1j]
        for crossing in crossings * np.exp(-1j * angle) / pitch:
            rows, columns = np.mgrid[-2:3, -2:3]
            rows, columns = rows + round(crossing.imag), columns + round(crossing.real)
            distances = np.abs(columns + 1j * rows - crossing) / CLOUD_WIDTH
            charges = random.poisson(400 * np.exp(-0.5 * distances**2))
            image[rows, columns] += charges.astype(np.uint16)
        image[random.integers(ROWS, size=noise), random.integers(COLUMNS, size=noise)] += 50
    lit = images >= THRESHOLD
    return Event(tracks, {"CELLS": np.argwhere(lit).astype(np.int32), "ADC": images[lit]})


if __name__ == "__main__":
    inputs = simulate(seed=0).inputs
    np.savez("event.npz", CELLS=inputs["CELLS"], ADC=inputs["ADC"])
    print("Wrote event.npz")
