"""The served pipeline against the truth of a simulation."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from simulate import simulate

STAGES = ("cluster", "locate", "find", "fit")


def by_x(tracks):
    return tracks[np.argsort(tracks[:, 0])]


def metric(server, name, label=""):
    with urlopen(f"http://{server.metrics_url}/metrics") as page:
        found = re.search(rf"^{name}{{.*{label}.*}} (\S+)$", page.read().decode(), re.MULTILINE)
    return float(found[1]) if found else 0.0


def test_every_track_is_found_to_a_quarter_of_a_pixel(model):
    events = [simulate(seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(model.infer, [event.inputs for event in events]))
    for event, answer in zip(events, answers, strict=True):
        found, truth = by_x(answer["TRACKS"]), by_x(event.tracks)
        np.testing.assert_allclose(found[:, :2], truth[:, :2], atol=0.005)
        np.testing.assert_allclose(found[:, 2:], truth[:, 2:], atol=3e-5)
    # Twelve coordinates and four parameters leave eight degrees of freedom.
    assert 4 < np.mean([answer["CHI2"] for answer in answers]) < 12


@pytest.mark.parametrize("noise", [0, 50])
def test_an_event_may_have_no_tracks(model, noise):
    answer = model.infer(simulate(seed=1, count=0, noise=noise).inputs)
    assert (answer["TRACKS"].shape, answer["CHI2"].shape) == ((0, 4), (0,))


def test_each_worker_reads_the_geometry_once(model, triton_server):
    assert model.client.config(model.name).instance_group[0].count == 3
    model.infer(simulate(seed=1, count=1).inputs)
    assert triton_server.log().count("reading the geometry") == 3


def test_stages_are_timed_and_tracks_counted(model, triton_server):
    def read():
        seconds = [
            metric(triton_server, "pipeline_stage_seconds_total", f'stage="{stage}"')
            for stage in STAGES
        ]
        return np.array([metric(triton_server, "tracks_total"), *seconds])

    before = read()
    model.infer(simulate(seed=2, count=5).inputs)
    tracks, *seconds = read() - before
    assert tracks == 5
    assert min(seconds) > 0


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[0, 5, 5], [6, 5, 5]], "expected modules 0 to 5, got 6"),
        ([[0, 5, 5], [0, 4, 5]], "pixels.*expected cells sorted"),
    ],
)
def test_errors_reach_the_client_from_either_model(model, cells, message):
    with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{message}"):
        model.infer({"CELLS": cells, "ADC": [50, 50]})
