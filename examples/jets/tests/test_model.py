"""The served model against the `fastjet` package, which holds another build of FastJet."""

from concurrent.futures import ThreadPoolExecutor

import fastjet
import numpy as np
import pytest
from tritonclient.utils import InferenceServerException

from events import DIJETS, PILEUP, read_events

EVENTS = read_events(DIJETS) + read_events(PILEUP)


def expected(particles, algorithm="antikt", radius=0.4, min_pt=20.0):
    inputs = [fastjet.PseudoJet(*row) for row in particles.tolist()]
    for row, particle in enumerate(inputs):
        particle.set_user_index(row)
    definition = fastjet.JetDefinition(getattr(fastjet, f"{algorithm}_algorithm"), radius)
    clustering = fastjet.ClusterSequence(inputs, definition)
    jets = sorted(clustering.inclusive_jets(min_pt), key=lambda jet: -jet.pt())
    index = np.full(len(inputs), -1)
    for number, jet in enumerate(jets):
        index[[particle.user_index() for particle in jet.constituents()]] = number
    return [[jet.px(), jet.py(), jet.pz(), jet.E()] for jet in jets], index


def check(answer, jets, index):
    assert len(jets) >= 2
    np.testing.assert_allclose(answer["JETS"], jets, rtol=1e-12, atol=1e-9)
    np.testing.assert_array_equal(answer["JET_INDEX"], index)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"radius": 1.0, "min_pt": 5},
        {"algorithm": "kt", "radius": 0.6},
        {"algorithm": "cambridge", "radius": 0.8, "min_pt": 30},
    ],
    ids=str,
)
def test_pythia_events_give_the_same_jets(model, settings):
    assert len(EVENTS) == 11
    for particles in EVENTS:
        answer = model.infer({"PARTICLES": particles}, parameters=settings)
        check(answer, *expected(particles, **settings))


def test_instances_that_run_at_once_agree(model):
    references = [expected(particles) for particles in EVENTS] * 10
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda particles: model.infer({"PARTICLES": particles}), EVENTS * 10)
    for answer, reference in zip(answers, references, strict=True):
        check(answer, *reference)


def test_a_client_may_ask_for_the_jets_alone(model):
    answer = model.infer({"PARTICLES": EVENTS[0]}, outputs=["JETS"])
    assert list(answer) == ["JETS"]


@pytest.mark.parametrize("rows", [[], [[1, 0, 0, 1]], [[0, 0, 0, 0], [0, 0, 7000, 7000]]], ids=str)
def test_an_event_may_have_no_jets(model, rows):
    answer = model.infer({"PARTICLES": np.array(rows, np.float64).reshape(-1, 4)})
    assert answer["JETS"].shape == (0, 4)
    assert answer["JET_INDEX"].tolist() == [-1] * len(rows)


@pytest.mark.parametrize(
    "row", [[np.nan, 0, 0, 1], [1, 0, 0, np.inf], [1e200, 0, 0, 1], [1, 0, 0, -1], [0, 0, 5, 1]]
)
def test_an_impossible_particle_is_refused(model, row):
    with pytest.raises(InferenceServerException, match=r"INVALID_ARGUMENT.*row 1 is not"):
        model.infer({"PARTICLES": [[1, 0, 0, 1], row]})


@pytest.mark.parametrize(
    ("key", "value"), [("algorithm", "cone"), ("radius", 0), ("radius", "wide"), ("min_pt", -1)]
)
def test_a_bad_setting_is_refused(model, key, value):
    with pytest.raises(InferenceServerException, match=f"INVALID_ARGUMENT.*{key}"):
        model.infer({"PARTICLES": EVENTS[0]}, parameters={key: value})
