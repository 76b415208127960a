"""The served model against the tracks that made the hits."""

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException


def simulate(count):
    """Return a request with noise, and each track's slopes by the ids of its hits."""
    random = np.random.default_rng(count)
    cells, positions, truth = [], [], {}
    for number in range(count + 20):
        slopes = random.uniform(-0.5, 0.5, 2)
        layers = random.permutation(8)[: random.integers(3, 9) if number < count else 1]
        ids = 2**40 + 10 * number + layers
        cells += [[hit, layer, 0, 50] for hit, layer in zip(ids, layers, strict=True)]
        positions += [random.normal(slopes * 100 * (layer + 1), 0.01) for layer in layers]
        if number < count:
            truth[frozenset(ids)] = slopes
    order = random.permutation(len(cells))
    request = {"CELLS": np.int64(cells)[order], "POSITIONS": np.float32(positions)[order]}
    return request, truth


@pytest.mark.parametrize("count", [0, 1, 200])
def test_each_track_comes_with_its_own_hits(model, count):
    request, truth = simulate(count)
    answer = model.infer(request)
    assert answer["TRACKS"].shape == (count, 8)
    assert answer["OFFSETS"].shape == (count + 1,)
    lists = np.split(answer["HITS"], answer["OFFSETS"])[1:-1]
    assert set(map(frozenset, lists)) == set(truth)
    for track, hits in zip(answer["TRACKS"], lists, strict=True):
        np.testing.assert_allclose(track[:2], truth[frozenset(hits)], atol=5 * track[2])
        assert track[4] == 2 * len(hits) - 2


@pytest.mark.parametrize(
    ("positions", "message"),
    [([[1, 2], [3, 4]], "CELLS.*POSITIONS|POSITIONS.*CELLS"), ([[np.nan, 0]], "hit 7: expected")],
)
def test_bad_hits_are_refused(model, positions, message):
    with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*({message})"):
        model.infer({"CELLS": [[7, 0, 0, 50]], "POSITIONS": np.float32(positions)})
