"""What all goals have in common.

A goal holds the sums so far for all samples of a round. Tables are counted on a focus: a part of the
samples, drawn anew now and then, in which those that are still wrong are the likeliest.
"""

from abc import ABC, abstractmethod

import numpy as np

from detector.engine.program import TABLE_SLACK
from detector.features.jit import kernel
from detector.features.simd import LANES, convert, load, look_up, store
from detector.model.lookups import PATTERNS

MOST_ENTRY = 127  # of a table, either way


class Goal(ABC):
    stride: float  # how far a step of refining moves a list's sums, in their units

    def __init__(self, sums: np.ndarray, units: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """sums: (outputs, samples) int32, in `units`. targets: a column for each. weights: (samples,)."""
        self.sums, self.units = sums, units
        self.targets, self.weights = targets.astype(np.float32, order="C"), weights.astype(np.float32)

    def values(self) -> np.ndarray:
        """(outputs, samples): what the sums so far amount to."""
        return self.sums.astype(np.float32) * self.units.astype(np.float32)[:, None]

    def add(self, patterns: np.ndarray, tables: np.ndarray) -> None:
        """Add look-ups to all samples' sums, by their (look-ups, samples) patterns and their tables."""
        _add_tables(patterns, np.append(tables, np.zeros(TABLE_SLACK, np.int8)), self.sums)

    @abstractmethod
    def errors(self, values: np.ndarray, samples: slice) -> np.ndarray:
        """(outputs, samples): by how much these values of these samples fall short, times their weights."""

    @abstractmethod
    def focus(self, size: int, random: np.random.Generator) -> np.ndarray:
        """Draw a new focus, and return its samples."""

    @abstractmethod
    def direction(self, random: np.random.Generator) -> np.ndarray:
        """Draw which outputs the next attributes are to serve. Only `pull` reads the result."""

    @abstractmethod
    def pull(self, direction: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradients in that direction, and the weights, of these members of the focus."""

    @abstractmethod
    def learn(self, pattern: np.ndarray, shrink: float, old: np.ndarray) -> np.ndarray:
        """(outputs, PATTERNS): what to add to the `old` tables of an attribute with these focus patterns.

        The focus is brought up to date at once, and all other samples later, by `add`.
        """


def table_changes(changes: np.ndarray, old: np.ndarray) -> np.ndarray:
    """The changes as whole numbers that fit a table, alone and when added to the old entries."""
    whole = changes.round().clip(-MOST_ENTRY, MOST_ENTRY)
    new = np.clip(whole + old, -MOST_ENTRY, MOST_ENTRY)
    return (new - old).astype(np.int8)


@kernel
def _add_tables(patterns: np.ndarray, tables: np.ndarray, sums: np.ndarray) -> None:
    """Add each sample's entries to its `sums` (outputs, samples).

    patterns: (look-ups, samples), for 256 look-ups at most.
    tables: (outputs, look-ups, PATTERNS) made flat, and TABLE_SLACK more.
    """
    lookups, samples = patterns.shape
    for first in range(0, samples, LANES):
        for output in range(len(sums)):
            total = convert(0, np.int16)
            for lookup in range(lookups):
                pattern = load(patterns, lookup * samples + first)
                table = (output * lookups + lookup) * PATTERNS
                total = total + convert(look_up(tables, table, PATTERNS, pattern), np.int16)
            at = output * samples + first
            store(sums, at, load(sums, at) + convert(total, np.int32))
