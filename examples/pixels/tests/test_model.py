"""The served model against scipy.ndimage, which works on whole images."""

import numpy as np
import pytest
from scipy import ndimage
from tritonclient.utils import InferenceServerException

# Sides and corners touch; modules do not.
TOUCHING = np.pad(np.ones((1, 3, 3)), [(1, 1), (0, 0), (0, 0)])


def check(model, images):
    """`images` holds a charge for each module, row and column."""
    lit = images > 0
    cells = np.argwhere(lit).astype(np.int32)
    answer = model.infer({"CELLS": cells, "ADC": images[lit].astype(np.uint16)})

    labels, count = ndimage.label(lit, TOUCHING)
    centres = np.array(ndimage.center_of_mass(images, labels, range(1, count + 1)))
    np.testing.assert_array_equal(answer["CLUSTER_INDEX"], labels[lit] - 1)
    np.testing.assert_array_equal(answer["MODULES"], centres[:, 0].round())
    np.testing.assert_allclose(answer["CENTROIDS"], centres[:, 1:], rtol=1e-6)


# Near 0.4, clusters branch and join across a whole module.
@pytest.mark.parametrize("occupancy", [0.002, 0.1, 0.4, 1.0])
def test_random_modules(model, occupancy):
    random = np.random.default_rng(1)
    shape = (6, 80, 112)
    check(model, random.integers(1, 65536, shape) * (random.random(shape) < occupancy))


@pytest.mark.parametrize(
    "picture",
    [
        "#",
        "#.#.# #.#.# #####",  # three arms that meet only in the last row
        "#...# .#.#. ..#.. .#.#. #...#",
        "....# #....",  # the end of a row does not touch the start of the next
        "#.. ... #..",
        "##### ....# ###.# #...# #####",
    ],
)
def test_awkward_shapes(model, picture):
    image = np.array([[mark == "#" for mark in row] for row in picture.split()])
    check(model, np.stack([image, image]) * 9)


def test_the_far_corner_of_the_largest_module(model):
    cells = [[7, 65534, 65535], [7, 65535, 65534]]
    answer = model.infer({"CELLS": cells, "ADC": [65535, 65535]})
    assert answer["CENTROIDS"].tolist() == [[65534.5, 65534.5]]


def test_an_empty_event_has_no_clusters(model):
    answer = model.infer({"CELLS": np.zeros((0, 3), np.int32), "ADC": np.zeros(0, np.uint16)})
    shapes = {name: array.shape for name, array in answer.items()}
    assert shapes == {"CENTROIDS": (0, 2), "MODULES": (0,), "CLUSTER_INDEX": (0,)}


@pytest.mark.parametrize(
    ("second", "adc", "message"),
    [
        ([0, 4, 9], [1, 1], "cell 1: expected cells sorted"),
        ([0, 5, 5], [1, 1], "cell 1: .* none twice"),
        ([1, -1, 0], [1, 1], "cell 1: .* from 0 to 65535"),
        ([0, 5, 2**31 - 1], [1, 1], "cell 1: .* from 0 to 65535"),
        ([0, 5, 6], [1, 0], "cell 1: .* ADC above 0"),
        ([0, 5, 6], [1], "(CELLS.*ADC|ADC.*CELLS)"),
    ],
)
def test_bad_cells_are_refused(model, second, adc, message):
    with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{message}"):
        model.infer({"CELLS": [[0, 5, 5], second], "ADC": adc})
