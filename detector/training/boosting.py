"""Learning tables one after another, each on what the earlier ones still get wrong."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from detector.engine.jit import kernel
from detector.engine.simd import LANES, peek
from detector.engine.stage import Lookups
from detector.training.attributes import PATTERNS, WIDTH, choose, patterns

_SAMPLE = 40_960  # samples on which an attribute is chosen, at most; its table is then counted on all
_POOL = 256  # coefficients drawn with each sample, mostly from one part of the window
_SPREAD = 12  # cells that such a part spans, roughly
_REDRAW = 4  # look-ups between draws
_TRIES = 80  # coefficients tried for each place in an attribute
_TURNS = 8  # places chosen: all four, then each again beside the other three
_SHRINK = 0.27  # the part of each log ratio that is kept, since attributes are far from independent
_SMOOTH = 1e-3  # the share of the weight added to every bin
_CAPS = 2.0, 16.0  # the most that an object and a background sample may weigh: some objects are hopeless


class Goal(Protocol):
    """What the tables should add up to."""

    unit: float

    def pull(self, samples: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """These samples' gradients and weights."""

    def learn(self, pattern: np.ndarray) -> np.ndarray:
        """The table for an attribute with these patterns, which from now on counts as added."""


class Separation:
    """Real AdaBoost: a table is the log ratio of the weighted object and background histograms."""

    unit = 1 / 128

    def __init__(self, scores: np.ndarray, objects: int, worth: np.ndarray, level: bool = False) -> None:
        """Objects come first. `worth` weighs each sample; `level` gives both classes equal weight."""
        self.parts = slice(objects), slice(objects, None)
        self.signs = np.where(np.arange(len(scores)) < objects, 1, -1).astype(np.float32)
        self.losses = np.exp(np.clip(-self.signs * scores / 2, -30, 30)).astype(np.float32)
        self.worth = worth.astype(np.float32)
        for part in self.parts if level else ():
            self.losses[part] /= self.losses[part].mean()

    def pull(self, samples: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        signs = self.signs[samples]
        weights = np.minimum(self.losses[samples], np.where(signs > 0, *_CAPS)) * self.worth[samples]
        return signs * weights, weights

    def learn(self, pattern: np.ndarray) -> np.ndarray:
        histograms = np.zeros((2, PATTERNS))
        for part, cap, histogram in zip(self.parts, _CAPS, histograms, strict=True):
            _count(pattern[part], self.losses[part], cap, self.worth[part], histogram)
        histograms += _SMOOTH * histograms.sum() / 2 + 1e-300
        table = _rounded(_SHRINK * np.log(histograms[0] / histograms[1]) / self.unit)
        for part, sign in zip(self.parts, (-1, 1), strict=True):
            _multiply(
                pattern[part], self.losses[part], np.exp(sign * self.unit / 2 * table).astype(np.float32)
            )
        return table


class Estimation:
    """Gradient boosting of one number, robust to outliers: a table is each pattern's mean error."""

    def __init__(self, targets: np.ndarray) -> None:
        self.mean, self.spread = float(targets.mean()), float(targets.std())
        self.unit = max(self.spread / 160, abs(self.mean) / 1024, 1e-5)
        self.errors = (targets - self.mean).astype(np.float32)
        self.ones, self.limit = np.ones_like(self.errors), self.spread

    def pull(self, samples: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        self.limit = 2 * float(np.abs(self.errors[samples]).mean())
        return np.clip(self.errors[samples], -self.limit, self.limit), self.ones[samples]

    def learn(self, pattern: np.ndarray) -> np.ndarray:
        errors, counts = np.zeros((2, PATTERNS))
        _count(pattern, self.errors, self.limit, self.ones, errors)
        _count(pattern, self.ones, 1.0, self.ones, counts)
        step = np.clip(round(self.mean / self.unit), -48, 48)  # the first tables also carry the mean
        table = _rounded(0.4 * errors / (counts + 20) / self.unit, 79)
        self.errors -= (table * np.float32(self.unit))[pattern]
        self.mean -= step * self.unit
        return table + np.int8(step)


def boost(
    matrix: np.ndarray, places: np.ndarray, goal: Goal, count: int, random: np.random.Generator,
    advance: Callable[[int], object],
) -> Lookups:  # fmt: skip
    """`count` look-ups, from a (coefficients, samples) matrix and each coefficient's band, row and column."""
    coefficients, tables = np.empty((count, WIDTH, 5), np.uint8), np.empty((count, PATTERNS), np.int8)
    pattern = np.empty(matrix.shape[1], np.uint8)
    size = min(_SAMPLE, max(len(pattern) // 3 // LANES, 1) * LANES)
    for index in range(count):
        if index % _REDRAW == 0:
            samples, worth = draw(goal.pull(slice(None))[1], size, random)
            apart = np.hypot(*(places[:, 1:] - places[random.integers(len(places)), 1:]).T)
            rows = np.argsort(apart + _SPREAD * random.random(len(places)))[:_POOL]
            pool = np.empty((len(rows), len(samples)), np.uint8)
            _gather(matrix, rows, samples, pool)
        gradients, weights = goal.pull(samples)
        tries = random.integers(len(rows), size=(_TURNS, _TRIES))
        chosen = choose(pool, gradients * worth, weights * worth, tries, _SMOOTH)
        chosen[:, 0] = rows[chosen[:, 0]]
        patterns(matrix, chosen, pattern)
        coefficients[index], tables[index] = np.c_[places[chosen[:, 0]], chosen[:, 1:]], goal.learn(pattern)
        advance(1)
    return Lookups.unbounded(coefficients, tables, goal.unit)


def draw(weights: np.ndarray, size: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Priority sampling: up to `size` indices, the heavy ones for certain, and how many each stands for."""
    if len(weights) <= size:
        return np.arange(len(weights)), np.ones(len(weights))
    weights = weights + 1e-30
    priority = weights / (1 - random.random(len(weights)))
    order = np.argpartition(-priority, size)
    samples = np.sort(order[:size])
    return samples, np.maximum(priority[order[size]] / weights[samples], 1)


def _rounded(values: np.ndarray, limit: int = 127) -> np.ndarray:
    return np.clip(values.round(), -limit, limit).astype(np.int8)


@kernel
def _gather(matrix: np.ndarray, rows: np.ndarray, samples: np.ndarray, pool: np.ndarray) -> None:
    for row in range(len(rows)):
        first = rows[row] * matrix.shape[1]
        for sample in range(len(samples)):
            pool[row, sample] = peek(matrix, first + samples[sample])


@kernel
def _count(
    pattern: np.ndarray, values: np.ndarray, cap: float, worth: np.ndarray, histogram: np.ndarray
) -> None:
    for sample in range(len(pattern)):
        histogram[pattern[sample]] += min(max(values[sample], -cap), cap) * worth[sample]


@kernel
def _multiply(pattern: np.ndarray, values: np.ndarray, factors: np.ndarray) -> None:
    for sample in range(len(pattern)):
        values[sample] = max(values[sample] * factors[pattern[sample]], np.float32(1e-25))
