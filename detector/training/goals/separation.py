"""The goal of scores and of views: telling classes from each other and from background."""

import numpy as np

from detector.features.jit import inline, kernel
from detector.model.lookups import PATTERNS
from detector.training.attributes import FULL_SCALE, HALF_BITS
from detector.training.goals.goal import Goal, table_changes
from detector.training.importance import draw

SCORE_UNIT = 1 / 256
MOST_LOG_ODDS = 30  # either way, for the sake of exp
_BACKGROUND = -1  # its row, after the classes'
_FOCUSING = np.float32(0.75)  # a sample's importance is its doubt to this power
_LEAST_DOUBT = np.float32(1e-4)
_SMOOTHING = 1e-3  # the share of a class's weight that is added to every bin,
_COMMON_SMOOTHING = 0.25  # counting so much of the mean class's weight as its own
_OFFSETS = np.linspace(-8, 8, 33)  # that `even_offset` tries


class Separation(Goal):
    """A table is the log ratio of two histograms: of a class's samples, and of all others.

    Each sample is weighted by how wrong the tables so far are about it. The sums are then the classes' log
    odds against background. A sample's targets are its shares in the classes; the rest is background.
    """

    stride = 20.0
    agreement = np.float32(0)  # see `_wrongs`

    def __init__(
        self, sums: np.ndarray, targets: np.ndarray, weights: np.ndarray, offset: float = 0.0
    ) -> None:
        """`offset` is added to all log odds while learning."""
        shares = np.vstack([targets, 1 - targets.sum(axis=0)])
        super().__init__(sums, np.full(len(sums), SCORE_UNIT), shares, weights)
        self.offset = offset

    def chances(self) -> np.ndarray:
        """(classes + 1, samples), with background last."""
        return self._chances_of(self.values())

    def _chances_of(self, values: np.ndarray) -> np.ndarray:
        log_odds = values + np.float32(self.offset)
        odds = np.ones((len(values) + 1, values.shape[1]), np.float32)
        np.exp(log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS), out=odds[:_BACKGROUND])
        return odds / odds.sum(axis=0)

    def errors(self, values: np.ndarray, samples: slice) -> np.ndarray:
        chances = self._chances_of(values)
        return (self._wanted(chances, samples) - chances)[:_BACKGROUND] * self.weights[samples]

    def _wanted(self, chances: np.ndarray, samples: slice) -> np.ndarray:
        return self.targets[:, samples]

    def doubts(self, chances: np.ndarray) -> np.ndarray:
        """(samples,) the chance that each is taken for what it is not."""
        return 1 - (chances * self.targets).sum(axis=0)

    def focus(self, size: int, random: np.random.Generator) -> np.ndarray:
        chances = self.chances()
        samples, worth = draw(self.weights * (self.doubts(chances) + _LEAST_DOUBT) ** _FOCUSING, size, random)
        # The underscored arrays are those of the focus.
        self._chances, self._targets = chances.take(samples, axis=1), self.targets.take(samples, axis=1)
        self._weights = self.weights[samples] * worth
        self._weights *= FULL_SCALE / self._weights.sum()
        self._packed, self._totals = np.empty(size, np.int64), np.empty(size, np.float32)  # working space
        return samples

    def direction(self, random: np.random.Generator) -> np.ndarray:
        """Some classes, or background, to tell from the rest. Each side has samples."""
        present = np.flatnonzero(self._targets.any(axis=1))
        return random.permutation(present)[: random.integers(1, max(len(present), 2))]

    def pull(self, direction: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradients, doubts = np.empty((2, len(members)), np.float32)
        chances, targets, weights = self._chances, self._targets, self._weights
        _pull_classes(chances, targets, weights, self.agreement, direction, members, gradients, doubts)
        return gradients, doubts

    def learn(self, pattern: np.ndarray, shrink: float, old: np.ndarray) -> np.ndarray:
        own, others = self._histograms(pattern)
        totals = (own + others).sum(axis=1, keepdims=True)
        smoothing = _SMOOTHING * (totals + totals.mean() * _COMMON_SMOOTHING) / 2 + 1
        ratios = np.log((own + smoothing) / (others + smoothing))
        # Halved, since with one class background's ratio is the class's, negated.
        changes = shrink / 2 * (ratios[:_BACKGROUND] - ratios[_BACKGROUND])
        tables = table_changes(changes / SCORE_UNIT, old)
        _reweigh(pattern, np.exp(tables * np.float32(SCORE_UNIT)), self._chances, self._totals)
        return tables

    def _histograms(self, pattern: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(classes + 1, PATTERNS) twice: of each class's own samples in the focus, and of the others."""
        one_class = len(self.sums) == 1
        chances = self._chances[:_BACKGROUND] if one_class else self._chances
        counts = np.zeros((len(self._chances), PATTERNS), np.int64)
        _count_classes(pattern, chances, self._targets, self._weights, self.agreement, self._packed, counts)
        own, others = counts >> HALF_BITS, counts & (2**HALF_BITS - 1)
        if one_class:  # background's two histograms are the same two, exchanged
            own[_BACKGROUND], others[_BACKGROUND] = others[0], own[0]
        return own, others


class Mixture(Separation):
    """Each class has several outputs, its looks. A sample belongs to those that explain it best so far."""

    agreement = np.float32(1)

    def __init__(
        self, sums: np.ndarray, shares: np.ndarray, allowed: np.ndarray, weights: np.ndarray
    ) -> None:
        """shares: (samples,) how far each is an object. allowed: (outputs, samples) the looks open to it."""
        super().__init__(sums, allowed * shares / allowed.sum(axis=0), weights)
        self.allowed = allowed.astype(np.float32, order="C")

    def doubts(self, chances: np.ndarray) -> np.ndarray:
        """This first shares the targets out anew, by these chances."""
        _share_out(chances, self.allowed, self.targets, np.empty(len(self.weights), np.float32))
        return abs(chances - self.targets).sum(axis=0) / 2

    def _wanted(self, chances: np.ndarray, samples: slice) -> np.ndarray:
        targets = self.targets[:, samples].copy()
        _share_out(chances, self.allowed[:, samples].copy(), targets, np.empty(chances.shape[1], np.float32))
        return targets

    def focus(self, size: int, random: np.random.Generator) -> np.ndarray:
        samples = super().focus(size, random)
        self._allowed = self.allowed.take(samples, axis=1)
        return samples

    def learn(self, pattern: np.ndarray, shrink: float, old: np.ndarray) -> np.ndarray:
        tables = super().learn(pattern, shrink, old)
        _share_out(self._chances, self._allowed, self._targets, self._totals)
        return tables


def even_offset(sums: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> float:
    """What to add to one output's log odds, for it to expect as much weight of objects as there is."""
    expected = []
    for offset in _OFFSETS:
        log_odds = (sums * SCORE_UNIT + offset).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
        expected.append(weights @ (1 / (1 + np.exp(-log_odds))))
    return float(np.interp(weights @ shares, expected, _OFFSETS))


@inline
def _wrongs(target: float, chance: float, agreement: float) -> tuple[float, float]:
    """How much a sample counts in a class's own histogram, and in the others'. They differ by its error.

    With an `agreement` of 0 they are target * (1 - chance) and chance * (1 - target). With 1 they are only
    the shortfall and the excess, so a sample counts for nothing once its chance equals its target.
    """
    both = target * chance + agreement * (min(target, chance) - target * chance)
    zero = both - both  # in the same precision
    return max(target - both, zero), max(chance - both, zero)


@kernel
def _pull_classes(
    chances: np.ndarray, targets: np.ndarray, weights: np.ndarray, agreement: float, rows: np.ndarray,
    members: np.ndarray, gradients: np.ndarray, doubts: np.ndarray,
) -> None:  # fmt: skip
    """Take the classes in `rows` as one, and weigh how wrong it is about each of `members`.

    chances, targets: (classes + 1, samples). weights: (samples,).
    gradients, doubts: (members,) get the weighted error, and the weight in both histograms together.
    """
    for index in range(len(members)):
        sample, chance, target = np.uint64(members[index]), np.float32(0), np.float32(0)
        for row in rows:
            chance += chances[np.uint64(row), sample]
            target += targets[np.uint64(row), sample]
        too_low, too_high = _wrongs(target, chance, agreement)
        gradients[index] = weights[sample] * (too_low - too_high)
        doubts[index] = weights[sample] * (too_low + too_high)


@kernel
def _count_classes(
    pattern: np.ndarray, chances: np.ndarray, targets: np.ndarray, weights: np.ndarray, agreement: float,
    packed: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Add to `counts` (classes, PATTERNS): a class's own histogram in the high half, the others' in the low.

    pattern, weights: (samples,). chances, targets: (classes, samples). packed: (samples,) working space.
    """
    for label in range(len(chances)):
        chance, target, histogram = chances[label], targets[label], counts[label]
        for sample in range(len(pattern)):
            own, other = _wrongs(target[sample], chance[sample], agreement)
            high, low = np.int32(weights[sample] * own), np.int32(weights[sample] * other)
            packed[sample] = (np.int64(high) << HALF_BITS) + low
        for sample in range(len(pattern)):
            histogram[pattern[sample]] += packed[sample]


@kernel
def _share_out(chances: np.ndarray, allowed: np.ndarray, targets: np.ndarray, totals: np.ndarray) -> None:
    """Share each sample's target among its allowed looks, as their chances stand.

    chances, targets: (looks + 1, samples). allowed: (looks, samples) 1 or 0. totals: (samples,) to work in.
    """
    background = targets[len(allowed)]
    for sample in range(len(totals)):
        totals[sample] = 1e-30
    for look in range(len(allowed)):
        chance, mask = chances[look], allowed[look]
        for sample in range(len(totals)):
            totals[sample] += chance[sample] * mask[sample]
    for look in range(len(allowed)):
        chance, mask, target = chances[look], allowed[look], targets[look]
        for sample in range(len(totals)):
            object_share = np.float32(1) - background[sample]
            target[sample] = chance[sample] * mask[sample] / totals[sample] * object_share


@kernel
def _reweigh(pattern: np.ndarray, factors: np.ndarray, chances: np.ndarray, totals: np.ndarray) -> None:
    """Multiply each class's odds by its factor for the sample's pattern, and make the chances sum to 1.

    factors: (classes, PATTERNS). chances: (classes + 1, samples). totals: (samples,) working space.
    """
    background = chances[len(factors)]
    for sample in range(len(pattern)):
        totals[sample] = background[sample]
    for label in range(len(factors)):
        chance, factor = chances[label], factors[label]
        for sample in range(len(pattern)):
            chance[sample] *= factor[pattern[sample]]
            totals[sample] += chance[sample]
    for label in range(len(chances)):
        chance = chances[label]
        for sample in range(len(pattern)):
            chance[sample] /= totals[sample]
