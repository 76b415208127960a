"""Draws pictures whose boxes are known. Run it to save one as a request, scene.json."""

import base64
import io
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

CELLS = 4


def draw(
    seed: int, count: int, width: int = 640, height: int = 480
) -> tuple[bytes, NDArray[np.int64]]:
    """Return a JPEG with up to 16 rectangles, and their left, top, right, bottom and colour."""
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 40, (height, width, 3), np.uint8)
    cell = np.array([width, height]) // CELLS
    truth = np.zeros((count, 5), np.int64)
    for row, place in zip(truth, random.permutation(CELLS * CELLS), strict=False):
        corner = cell * divmod(place, CELLS)
        row[:2] = corner + cell * random.uniform(0.05, 0.25, 2)
        row[2:4] = corner + cell * random.uniform(0.75, 0.95, 2)
        row[4] = random.integers(3)
        left, top, right, bottom, colour = row
        pixels[top:bottom, left:right, colour] = random.integers(200, 256)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    return file.getvalue(), truth


if __name__ == "__main__":
    jpeg, boxes = draw(seed=0, count=3)
    Path("scene.json").write_text(json.dumps({"JPEG": [{"b64": base64.b64encode(jpeg).decode()}]}))
    print(boxes)
