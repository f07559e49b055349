"""The parts of a model: look-ups, views and stages. All are immutable."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from detector.engine.banks import BANKS, Bank
from detector.engine.lookups import BAND, COLUMN, HIGH, LOW, NEVER, RUN, Program
from detector.engine.poses import CORRECTIONS, TILT, X
from detector.engine.pyramid import Lattice


@dataclass(frozen=True, eq=False)
class Lookups:
    """An ordered list of attributes, each with a table that its pattern indexes."""

    coefficients: np.ndarray  # (look-ups, 4 or 8, 5) uint8: band, row, column, low, high
    tables: np.ndarray  # (look-ups, 81 or 6561) int8; coefficient k is the pattern's digit of weight 3**k
    bounds: np.ndarray  # (look-ups / 8,) int32: a window is dropped when its partial sum is below these
    unit: float  # the worth of 1 in a table

    def __post_init__(self) -> None:
        for array in (self.coefficients, self.tables, self.bounds):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.tables)

    @classmethod
    def unbounded(cls, coefficients: np.ndarray, tables: np.ndarray, unit: float) -> Lookups:
        return cls(coefficients, tables, np.full(len(tables) // RUN, NEVER, np.int32), unit)

    def mirrored(self, bank: Bank, columns: int) -> Lookups:
        """The look-ups that see in a window what these see in its mirror image."""
        twins, negated = np.array([bank.mirror(band) for band in range(len(bank.names))]).T
        old, new = self.coefficients, self.coefficients.copy()
        new[..., BAND] = twins[old[..., BAND]]
        new[..., COLUMN] = columns - 1 - old[..., COLUMN] - np.array(bank.shifts)[old[..., BAND]]
        turned = negated[old[..., BAND]] > 0
        new[turned, LOW], new[turned, HIGH] = 16 - old[turned, HIGH], 16 - old[turned, LOW]
        tables = self.tables.copy()
        for digit, rows in enumerate(turned.T):  # a change of sign swaps a digit's 0 and 2
            split = tables.reshape(len(tables), -1, 3, 3**digit)
            split[rows] = split[rows, :, ::-1]
        return replace(self, coefficients=new, tables=tables)


@dataclass(frozen=True, eq=False)
class View:
    """A detector for one look of the object."""

    name: str
    aspect: float  # the object's usual width over its height
    lookups: Lookups
    mirror: str | None = None  # the name of the opposite view, if this one serves for both
    azimuth: float | None = None


@dataclass(frozen=True, eq=False)
class Stage:
    """Detectors that judge windows at one resolution, and the look-ups that correct a window's pose."""

    bank: str
    height: int  # of the object in a window, in pixels
    rows: int  # the window in cells of 2x2 pixels; both are even
    columns: int
    trained: tuple[View, ...]
    # Look-ups for x, y, height, aspect and tilt: none, five for all views, or five for each trained view.
    corrections: tuple[Lookups, ...] = ()
    carry: float = 0.0  # the share of the stage before's score that this one's starts from
    floor: float | None = None  # the score that a later stage's candidates must reach
    zoom: float = 1.0  # above 1, it sees each candidate twice: so much larger, and so much smaller

    @cached_property
    def views(self) -> tuple[View, ...]:
        """The trained views, then the mirror images of those that have one."""
        opposite = (
            View(
                view.mirror,
                view.aspect,
                view.lookups.mirrored(BANKS[self.bank], self.columns),
                azimuth=None if view.azimuth is None else -view.azimuth % 360,
            )
            for view in self.trained
            if view.mirror
        )
        return (*self.trained, *opposite)

    @cached_property
    def sums(self) -> tuple[Lookups, ...]:
        """All that is added up for a window: each view's score, then the corrections."""
        opposite = []
        for index, lookups in enumerate(self.corrections if len(self.corrections) > CORRECTIONS else ()):
            if self.trained[index // CORRECTIONS].mirror:
                mirrored = lookups.mirrored(BANKS[self.bank], self.columns)
                sign = -1 if index % CORRECTIONS in (X, TILT) else 1
                opposite.append(replace(mirrored, tables=sign * mirrored.tables))
        return (*(view.lookups for view in self.views), *self.corrections, *opposite)

    @cached_property
    def program(self) -> Program:
        sums = self.sums
        return Program.of([s.coefficients for s in sums], [s.tables for s in sums], [s.bounds for s in sums])

    @cached_property
    def units(self) -> np.ndarray:
        return np.array([lookups.unit for lookups in self.sums])

    @cached_property
    def aspects(self) -> np.ndarray:
        return np.array([view.aspect for view in self.views], float)

    @cached_property
    def names(self) -> np.ndarray:
        return np.array([view.name for view in self.views])

    @cached_property
    def azimuths(self) -> np.ndarray:
        return np.array([view.azimuth for view in self.views], float)

    def offsets(self, lattice: Lattice) -> np.ndarray:
        """Where each coefficient of the program lies, from a window's start on this lattice."""
        if lattice not in self._offsets:
            self._offsets[lattice] = lattice.offsets(self.program.places.T)
        return self._offsets[lattice]

    @cached_property
    def _offsets(self) -> dict[Lattice, np.ndarray]:
        return {}

    def without_bounds(self) -> Stage:
        """The same stage, giving every window a score from every view."""
        views = []
        for view in self.trained:
            old = view.lookups
            views.append(replace(view, lookups=Lookups.unbounded(old.coefficients, old.tables, old.unit)))
        return replace(self, trained=tuple(views), floor=None)
