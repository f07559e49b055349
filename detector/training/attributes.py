"""Learning attributes: the four coefficients, and their thresholds, that best split a weighted sample."""

import numpy as np

from detector.engine.jit import kernel
from detector.engine.simd import LANES, convert, load, look_up, peek, store

WIDTH = 4  # coefficients in an attribute
PATTERNS = 3**WIDTH


def choose(
    pool: np.ndarray, gradients: np.ndarray, weights: np.ndarray, candidates: np.ndarray, damping: float
) -> np.ndarray:
    """(4, 3): the row of `pool` and the low and high threshold of each coefficient, chosen one at a time.

    `pool` is (coefficients, samples). Each row of `candidates` lists the pool rows to try for one choice;
    after four, further ones reconsider the earlier choices. The measure is the sum over patterns of
    gradient squared over weight, and `damping` is the share of all weight added to each pattern's.
    """
    scale = 2**29 / max(weights.sum(), np.abs(gradients).sum(), 1e-30)
    packed = ((gradients * scale).astype(np.int64) << 32) + (weights * scale).astype(np.int64)
    chosen, bins = np.full((WIDTH, 3), (0, 16, 16)), np.zeros(pool.shape[1], np.uint8)
    work = np.empty(16 * PATTERNS // 3, np.int64), np.zeros((2, 17), np.float32), np.empty(256, np.float32)
    added = np.float32(damping * weights.sum() * scale + 1)
    for turn, rows in enumerate(candidates):
        member = turn % WIDTH
        if turn:
            patterns(pool, chosen[np.arange(WIDTH) != member], bins)
        if turn >= WIDTH:
            rows[0] = chosen[member, 0]
        chosen[member] = _best_split(pool, rows, bins, packed, added, *work)
    return chosen


def patterns(matrix: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
    """Each sample's pattern. The count of samples is a multiple of LANES."""
    _patterns(matrix, chosen, np.empty((WIDTH, 16), np.uint8), out)


@kernel
def _patterns(matrix: np.ndarray, chosen: np.ndarray, digits: np.ndarray, out: np.ndarray) -> None:
    for member in range(len(chosen)):
        for step in range(16):
            digits[member, step] = 3**member * (
                int(step >= chosen[member, 1]) + int(step >= chosen[member, 2])
            )
    for first in range(0, len(out), LANES):
        pattern = convert(0, np.uint8)
        for member in range(len(chosen)):
            pattern = pattern + look_up(
                digits, 16 * member, 16, load(matrix, chosen[member, 0] * len(out) + first)
            )
        store(out, first, pattern)


@kernel
def _best_split(
    pool: np.ndarray, rows: np.ndarray, bins: np.ndarray, packed: np.ndarray, damping: float,
    counts: np.ndarray, sums: np.ndarray, gains: np.ndarray,
) -> tuple[int, int, int]:  # fmt: skip
    """Gradient and weight share one integer, so that a sample costs one addition."""
    best, best_gain, size = (rows[0], 16, 16), -1.0, len(bins)
    for row in rows:
        for cell in range(len(counts)):
            counts[cell] = 0
        for sample in range(size):
            counts[np.uint64(peek(bins, sample) * 16 + peek(pool, row * size + sample))] += peek(
                packed, sample
            )
        for span in range(len(gains)):
            gains[span] = 0
        for other in range(PATTERNS // 3):  # gains[16 * low + high - 1] is the worth of steps low to high - 1
            both = 0
            for step in range(16):
                both += counts[16 * other + step]
                sums[0, step + 1], sums[1, step + 1] = both >> 32, np.int32(both)
            if both:
                for low in range(16):
                    gradient, weight = sums[0, low], sums[1, low] - damping
                    for last in range(16):
                        part = sums[0, last + 1] - gradient
                        gains[16 * low + last] += part * part / (sums[1, last + 1] - weight)
        for low in range(1, 15):
            for high in range(low + 1, 16):
                gain = gains[low - 1] + gains[16 * low + high - 1] + gains[16 * high + 15]
                if gain > best_gain:
                    best, best_gain = (row, low, high), gain
    return best
