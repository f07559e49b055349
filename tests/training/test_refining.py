from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import TINY, random_lookups, scenes, train

import detector
from detector.features.simd import LANES
from detector.model.lookups import PATTERNS
from detector.training.goals import SCORE_UNIT, Estimation, Mixture, Separation
from detector.training.refining import BATCH, Refiner

LOOKUPS = 16


def blank_lookups(random, outputs):
    lookups = random_lookups(random, LOOKUPS, 4, 4, outputs=outputs, unit=SCORE_UNIT)
    return replace(lookups, tables=np.zeros_like(lookups.tables))


def by_vector(patterns):
    """(look-ups, samples) as a refiner takes them."""
    return patterns.reshape(LOOKUPS, -1, LANES).swapaxes(0, 1).astype(np.uint8, order="C")


def values_of(tables, patterns):
    return tables[:, np.arange(LOOKUPS)[:, None], patterns].sum(axis=1) * SCORE_UNIT


def estimation(targets):
    sums, units = np.zeros(targets.shape, np.int32), np.full(len(targets), SCORE_UNIT)
    return Estimation(sums, units, targets, np.ones(targets.shape[1]), robust=False)


@given(st.integers(0, 2**32), st.sampled_from([1, 8, 11]), st.sampled_from([0, 8]))
def test_a_step_adds_the_errors_histogram_with_each_bin_over_its_usual_size(seed, outputs, settled):
    random = np.random.default_rng(seed)
    start = random_lookups(random, LOOKUPS, 4, 4, outputs=outputs, unit=SCORE_UNIT)
    patterns, targets = random.integers(PATTERNS, size=(LOOKUPS, BATCH)), random.normal(size=(outputs, BATCH))
    refiner, goal = Refiner(start, settled), estimation(targets)
    refiner.learn(by_vector(patterns), goal, pace=20)

    errors = targets - values_of(start.tables, patterns)
    histograms = np.array([[np.bincount(own, error, PATTERNS) for own in patterns] for error in errors])
    for first in range(0, outputs, 8):  # each eight outputs share their sizes
        squares = (histograms[first : first + 8] ** 2).sum(axis=0)
        histograms[first : first + 8] /= np.sqrt(squares + 0.3 * squares.mean(axis=1, keepdims=True))
    histograms[:, :settled] = 0
    expected = np.clip(start.tables + histograms * 20 * goal.stride / np.sqrt(LOOKUPS), -127, 127)
    assert abs(refiner.lookups().tables - expected).max() < 0.51


@pytest.mark.parametrize("looks", [1, 2])
def test_scores_come_to_the_true_log_odds(looks):
    random, samples = np.random.default_rng(0), 400 * BATCH
    patterns = random.integers(4, size=(LOOKUPS, samples))
    (truth,) = values_of(random.integers(-100, 100, (1, LOOKUPS, PATTERNS)), patterns)
    shares, weights = (random.random(samples) < 1 / (1 + np.exp(-truth))).astype(float), np.ones(samples)
    sums, refiner = np.zeros((looks, samples), np.int32), Refiner(blank_lookups(random, looks))
    goal = Mixture(sums, shares, sums == 0, weights) if looks > 1 else Separation(sums, shares[None], weights)
    for pace in (0.5, 0.05):
        refiner.learn(by_vector(patterns), goal, pace)
    found = np.logaddexp.reduce(values_of(refiner.lookups().tables, patterns))
    assert abs(found - truth).mean() < 0.05 < truth.std() / 10


def test_an_experts_errors_count_in_full_only_for_its_own_outputs():
    targets, experts = np.array([[1.0, np.nan], [2.0, 4.0]]), np.array([1, 0])
    goal = Estimation(np.zeros((4, 2), np.int32), np.ones(4), targets, np.array([1, 2]), False, experts)
    errors = goal.errors(np.array([[9, 9], [9, 1], [0.5, 9], [0.5, 9]]), slice(None))
    np.testing.assert_allclose(errors, [[0.05, 0], [0.15, 6], [0.5, 0], [1.5, 0.6]], rtol=1e-6)


def test_a_refined_model_finds_its_objects_and_is_the_same_on_any_number_of_threads():
    def with_refining(stage):
        return replace(
            stage, rounds=tuple(replace(plan, refining=2 * bool(plan.scores)) for plan in stage.rounds)
        )

    recipe, data = replace(TINY, stages=tuple(map(with_refining, TINY.stages))), scenes(0, 30)
    model = train(data, recipe=recipe)
    assert model.fingerprint == train(data, recipe=recipe, threads=2).fingerprint
    assert detector.evaluate(scenes(1, 20), model).ap > 0.9
