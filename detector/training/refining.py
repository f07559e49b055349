"""Correcting all of a list's tables together, on one small batch of fresh samples after another.

Boosting counts each table before it knows the later ones. Here the attributes stay, and every table moves a
little towards the histogram of what the whole list still gets wrong.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from detector.features.jit import kernel
from detector.features.simd import LANES, ROW_LENGTH, add_row, peek
from detector.model.lookups import PATTERNS, Lookups
from detector.model.stage import Stage
from detector.training.blanks import DRAW_WORTH, SCORES, lists_of, with_lists
from detector.training.goals import MOST_ENTRY, Goal
from detector.training.round import Goals, RoundLearner, Samples
from detector.training.windows import Windows

BATCH = 1024  # samples
_PART = 32 * BATCH  # samples that are measured at a time
_MEMORY = np.float32(0.98)  # of a bin's mean square, from one batch to the next
_DAMPING = np.float32(0.3)  # of a table's mean square: it is added to each bin's, so rare ones move less


def refined(
    rounds: RoundLearner, stage: Stage, draw: Callable[[Stage], Samples], draws: int,
    random: np.random.Generator, settled: int = 0,
) -> Stage:  # fmt: skip
    """The stage after so many draws of samples, in ever smaller steps. Its first `settled` scores stay."""
    sampler, lists = rounds.sampler, lists_of(stage)
    refiners = {name: Refiner(own, settled * (name == SCORES)) for name, own in lists.items() if len(own)}
    windows = Windows(sampler.subject.scenes.pyramid, stage, rounds.scanned)

    def learn(samples: Samples, pace: float) -> None:
        goals = Goals(sampler.subject, stage, rounds.recipe, samples)
        shown = rounds.varied(stage, goals.poses, goals.targets.shares > 0, random)
        measures = windows.patterns(shown, list(lists.values()), sampler.mapper)
        sums, patterns = (dict(zip(lists, part, strict=True)) for part in (measures.sums, measures.patterns))
        aims = goals.of_lists(refiners, sums, rounds.scanned, rounds.own_shape)
        list(sampler.mapper(lambda name: refiners[name].learn(patterns[name], aims[name], pace), refiners))

    for done in range(draws):
        for samples in _shuffled_parts(rounds.prepared(stage, draw(stage), random), random):
            learn(samples, pace=1 - done / draws)
        lists |= {name: refiner.lookups() for name, refiner in refiners.items()}
        stage = with_lists(stage, lists)
        rounds.advance(DRAW_WORTH)
    return stage


def _shuffled_parts(samples: Samples, random: np.random.Generator) -> Iterator[Samples]:
    """In whole batches; the few samples that are left over are not used."""
    order = random.permutation(len(samples.poses))[: len(samples.poses) // BATCH * BATCH]
    for first in range(0, len(order), _PART):
        yield samples.select(order[first : first + _PART])


class Refiner:
    """Holds a list's tables as real numbers: (groups of outputs, look-ups, PATTERNS, ROW_LENGTH)."""

    def __init__(self, lookups: Lookups, settled: int = 0) -> None:
        self.start, self.settled, self.batches = lookups, settled, 0
        groups = math.ceil(lookups.outputs / ROW_LENGTH)
        padded = np.zeros((groups * ROW_LENGTH, len(lookups), PATTERNS), np.float32)
        padded[: lookups.outputs] = lookups.tables
        self.tables = padded.reshape(groups, ROW_LENGTH, -1, PATTERNS).transpose(0, 2, 3, 1).copy()
        self.squares = np.zeros(self.tables.shape[:-1], np.float32)

    def lookups(self) -> Lookups:
        tables = np.concatenate(self.tables.transpose(0, 3, 1, 2))[: self.start.outputs]
        return replace(
            self.start, tables=tables.round().clip(-MOST_ENTRY, MOST_ENTRY).astype(np.int8, order="C")
        )

    def learn(self, patterns: np.ndarray, goal: Goal, pace: float) -> None:
        """patterns: (vectors, look-ups, LANES) of the goal's samples. pace: the share of a full step."""
        groups, outputs = len(self.tables), self.start.outputs
        rate = pace * goal.stride / math.sqrt(len(self.start))
        histogram, units = (
            np.empty((PATTERNS, ROW_LENGTH), np.float32),
            goal.units[:, None].astype(np.float32),
        )
        for first in range(0, len(goal.weights), BATCH):
            batch = patterns[first // LANES : (first + BATCH) // LANES]
            sums = np.zeros((groups, BATCH, ROW_LENGTH), np.float32)
            for tables, own_sums in zip(self.tables, sums, strict=True):
                _sum_rows(batch, tables, own_sums)
            errors = np.zeros((groups * ROW_LENGTH, BATCH), np.float32)
            values = np.concatenate(sums.swapaxes(1, 2))[:outputs] * units
            errors[:outputs] = goal.errors(values, slice(first, first + BATCH))
            self.batches += 1
            step = np.float32(rate * np.sqrt(1 - _MEMORY**self.batches))  # the squares start at 0
            by_group = errors.reshape(groups, ROW_LENGTH, BATCH).swapaxes(1, 2).copy()
            for own_errors, tables, squares in zip(by_group, self.tables, self.squares, strict=True):
                _move_rows(batch, own_errors, step, self.settled, tables, squares, histogram)


@kernel
def _sum_rows(patterns: np.ndarray, tables: np.ndarray, sums: np.ndarray) -> None:
    """Add each sample's rows of `tables` (look-ups, PATTERNS, ROW_LENGTH) to `sums` (samples, ROW_LENGTH)."""
    for lookup in range(len(tables)):
        for vector in range(len(patterns)):
            first = (vector * len(tables) + lookup) * LANES
            for lane in range(LANES):
                row = lookup * PATTERNS + peek(patterns, first + lane)
                add_row(sums, vector * LANES + lane, tables, row)


@kernel
def _move_rows(
    patterns: np.ndarray, errors: np.ndarray, step: float, settled: int, tables: np.ndarray,
    squares: np.ndarray, histogram: np.ndarray,
) -> None:  # fmt: skip
    """Add to each table the histogram of `errors` (samples, ROW_LENGTH), each bin over its usual size.

    squares: (look-ups, PATTERNS) the bins' mean squares. histogram: (PATTERNS, ROW_LENGTH) working space.
    """
    for lookup in range(settled, len(tables)):
        table, own_squares = tables[lookup], squares[lookup]
        for pattern in range(PATTERNS):
            for output in range(ROW_LENGTH):
                histogram[pattern, output] = 0
        for vector in range(len(patterns)):
            first = (vector * len(tables) + lookup) * LANES
            for lane in range(LANES):
                add_row(histogram, peek(patterns, first + lane), errors, vector * LANES + lane)
        total = np.float32(1e-30)
        for pattern in range(PATTERNS):
            square = np.float32(0)
            for output in range(ROW_LENGTH):
                square += histogram[pattern, output] * histogram[pattern, output]
            own_squares[pattern] += (np.float32(1) - _MEMORY) * (square - own_squares[pattern])
            total += own_squares[pattern]
        least = _DAMPING * total / np.float32(PATTERNS)
        for pattern in range(PATTERNS):
            factor = step / np.sqrt(own_squares[pattern] + least)
            for output in range(ROW_LENGTH):
                table[pattern, output] += factor * histogram[pattern, output]
