from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.training.attributes import PATTERNS, WIDTH, choose, patterns
from detector.training.boosting import Estimation, Separation, boost, draw

seeds = st.integers(0, 2**32)
DAMPING = 1e-3


def random_matrix(random, rows, samples):
    return random.integers(16, size=(rows, samples), dtype=np.uint8)


def naive_patterns(matrix, chosen):
    return sum(3**digit * np.digitize(matrix[row], steps) for digit, (row, *steps) in enumerate(chosen))


def learnt(matrix, goal, count, random):
    """What `count` new look-ups add up to for each sample."""
    places = np.c_[np.arange(len(matrix)), np.zeros((len(matrix), 2), int)]
    lookups = boost(matrix, places, goal, count, random, lambda _: None)
    pairs = zip(lookups.coefficients[..., [0, 3, 4]], lookups.tables.astype(int), strict=True)
    return lookups.unit * sum(table[naive_patterns(matrix, chosen)] for chosen, table in pairs)


@given(seeds, st.integers(1, WIDTH))
def test_patterns_are_the_quantized_coefficients_in_base_three(seed, width):
    random = np.random.default_rng(seed)
    matrix, out = random_matrix(random, 9, 192), np.empty(192, np.uint8)
    chosen = np.c_[random.integers(9, size=width), np.sort(random.integers(17, size=(width, 2)))]
    patterns(matrix, chosen, out)
    np.testing.assert_array_equal(out, naive_patterns(matrix, chosen))


@pytest.mark.parametrize("seed", range(4))
def test_each_coefficient_is_the_best_split_given_those_before(seed):
    random = np.random.default_rng(seed)
    pool, weights = random_matrix(random, 12, 512), random.exponential(size=512)
    gradients, candidates = weights * random.choice([-1, 1], 512), random.integers(12, size=(WIDTH, 5))

    def gain(chosen):
        pattern = naive_patterns(pool, chosen)
        return (
            np.bincount(pattern, gradients) ** 2 / (np.bincount(pattern, weights) + DAMPING * weights.sum())
        ).sum()

    chosen = choose(pool, gradients, weights, candidates, DAMPING)
    for member, rows in enumerate(candidates):
        splits = [(row, *steps) for row in rows for steps in combinations(range(1, 16), 2)]
        best = max(gain([*chosen[:member], split]) for split in splits)
        assert gain(chosen[: member + 1]) == pytest.approx(best, rel=1e-4)


def test_a_draw_keeps_the_heavy_samples_and_is_unbiased():
    random = np.random.default_rng(0)
    weights, stood_for = np.r_[1000, 1000, random.uniform(1, 3, 48)], np.zeros(50)
    for _ in range(2000):
        samples, worth = draw(weights, 20, random)
        assert len(set(samples)) == 20 and samples[:2].tolist() == [0, 1]
        stood_for[samples] += worth
    np.testing.assert_allclose(stood_for / 2000, 1, atol=0.15)


def test_a_draw_from_few_samples_takes_them_all():
    samples, worth = draw(np.array([5.0, 0, 1]), 3, np.random.default_rng(0))
    assert (samples.tolist(), worth.tolist()) == ([0, 1, 2], [1, 1, 1])


def test_a_table_is_proportional_to_the_log_ratio_of_the_weighted_histograms():
    random, count = np.random.default_rng(0), 20_000
    pattern = np.concatenate([random.choice(3, count, p=p) for p in ([0.6, 0.3, 0.1], [0.1, 0.2, 0.7])])
    scores, worth = random.uniform(-1, 1, 2 * count), random.uniform(1, 2, 2 * count)
    weights = worth * np.exp(np.repeat([-1, 1], count) * scores / 2)
    objects, background = map(np.bincount, np.split(pattern, 2), np.split(weights, 2))
    table = Separation(scores, count, worth).learn(pattern.astype(np.uint8))
    shrinkage = table[:3] * Separation.unit / np.log(objects / background)
    assert 0 < shrinkage[0] <= 1
    np.testing.assert_allclose(shrinkage, shrinkage[0], rtol=0.06)
    assert table[3:].tolist() == [0] * (PATTERNS - 3)


def test_boosting_separates_classes_that_differ_in_a_few_coefficients():
    random = np.random.default_rng(0)
    matrix = random_matrix(random, 40, 4096)
    matrix[:6, :2048] = matrix[:6, :2048] // 2 + 4
    scores = learnt(matrix, Separation(np.zeros(4096), 2048, np.ones(4096)), 24, random)
    assert (scores[:2048] > 0).mean() > 0.98 and (scores[2048:] < 0).mean() > 0.95


def test_boosting_estimates_a_number_with_its_mean():
    random = np.random.default_rng(0)
    matrix = random_matrix(random, 40, 4096)
    targets = 0.9 + (matrix[3] - matrix[7].astype(float)) / 50
    errors = learnt(matrix, Estimation(targets), 48, random) - targets
    assert np.sqrt(np.mean(errors**2)) < 0.2 * targets.std()
