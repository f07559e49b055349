import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.engine.lookups import NEVER
from detector.training.calibration import confidence_curve, rejection_bounds

RUNS = 10


def walks(random, drift, count):
    return random.normal(drift, 100, (RUNS, count)).astype(np.int32).cumsum(axis=0)


def survivors(sums, bounds):
    return (sums >= bounds[:, None]).all(axis=0)


@given(st.integers(0, 2**32), st.integers(-50, 100), st.floats(0, 0.2), st.integers(1, 4))
def test_bounds_lose_no_more_objects_than_allowed(seed, drift, loss, copies):
    random = np.random.default_rng(seed)
    objects, owners = walks(random, drift, 200 * copies), np.tile(np.arange(200) * 3, copies)
    bounds = rejection_bounds(objects, owners, walks(random, -50, 2000), RUNS, 0.01, loss)
    assert len(set(owners[survivors(objects, bounds)])) >= 200 * (1 - loss)


def test_where_objects_are_safe_the_background_thins_out_as_asked():
    random = np.random.default_rng(0)
    objects, background = walks(random, 900, 100), walks(random, -50, 20_000)
    bounds = rejection_bounds(objects, np.arange(100), background, RUNS, 0.02, 0)
    assert survivors(background, bounds).mean() == pytest.approx(0.02, rel=0.05)
    assert survivors(background[:1], bounds[:1]).mean() < 0.6


def test_an_object_needs_only_its_best_window():
    bounds = rejection_bounds(np.array([[5, 50, 70]]), np.array([0, 0, 1]), np.full((1, 99), 90), 1, 0.1, 0)
    assert bounds.tolist() == [50]


@pytest.mark.parametrize(("objects", "background"), [(0, 10), (10, 0)])
def test_without_samples_nothing_is_rejected(objects, background):
    random = np.random.default_rng(0)
    sums = walks(random, 0, objects), np.arange(objects), walks(random, 0, background)
    assert (rejection_bounds(*sums, RUNS, 0.1, 0.1) == NEVER).all()


def test_the_confidence_curve_recovers_the_true_odds():
    random = np.random.default_rng(0)
    scores = random.normal(4, 5, 20_000)
    right = random.random(len(scores)) < 1 / (1 + np.exp(3 - 0.6 * scores))
    assert confidence_curve(scores, right) == pytest.approx((0.6, -3), rel=0.05)


@pytest.mark.parametrize(
    "right", [[], [True] * 6, [False] * 6, [False] * 3 + [True] * 3, [True] * 3 + [False] * 3]
)
def test_few_detections_give_a_gentle_rising_curve(right):
    slope, intercept = confidence_curve(np.arange(len(right)) * 4.0, np.array(right, bool))
    assert 0 < slope < 1.01 and abs(intercept) < 5
