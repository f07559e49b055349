"""The working planes of bytes that bands are made from, and how a vector of cells reads its neighbours there.

Above and below a plane, its first and last row repeat. Past a side, a cell stands in for its neighbour.
"""

from typing import Any

import numpy as np

from detector.features.filters import blend
from detector.features.jit import inline
from detector.features.lattice import Lattice
from detector.features.simd import LANES, at_least, convert, keep, load, store

NEAR, FAR = 1, 2  # cells from the middle of a square to its sides
FIRST_PLANE = 1  # the room of the one before holds what `mark_sides` writes

Sides = tuple[int, int]  # a bit for each lane that has a neighbour on its left; and on its right


def work_size(lattice: Lattice, planes: int) -> int:
    return planes * (lattice.plane + 2 * lattice.start)


@inline
def place(lattice: Lattice, plane: int, item: int) -> int:
    """Where an item of a working plane lies."""
    return plane * (lattice.plane + 2 * lattice.start) + lattice.start + item


@inline
def mark_sides(work: np.ndarray, lattice: Lattice) -> None:
    """Write each cell's distance from the left, up to FAR, for a row and a vector more. Then the right."""
    across, last = lattice.across, lattice.down - lattice.across
    for item in range(0, lattice.down + LANES, LANES):
        store(work, item, convert(FAR, np.uint8))
        store(work, lattice.start + item, convert(FAR, np.uint8))
    for row in range(0, lattice.down + LANES, lattice.down):
        for cells in range(FAR):
            for lane in range(row, row + across):
                work[np.uint64(cells * across + lane)] = cells
                work[np.uint64(lattice.start + last - cells * across + lane)] = cells


@inline
def sides(work: np.ndarray, lattice: Lattice, item: int, cells: int) -> Sides:
    """For the vector at this item, and neighbours so many cells away."""
    in_row: Any = np.int64(np.uint32(item) % np.uint32(lattice.down))
    return at_least(load(work, in_row), cells), at_least(load(work, lattice.start + in_row), cells)


@inline
def repeat_rows(work: np.ndarray, lattice: Lattice, first: int, end: int, rows: int) -> None:
    """Repeat the first and the last row so many times, for the planes from `first` to before `end`."""
    down = lattice.down
    for done in range(0, rows * down, min(down, LANES)):
        for plane in range(first, end):
            above, below = place(lattice, plane, -LANES - done), place(lattice, plane, lattice.size + done)
            store(work, above, load(work, above + down))
            store(work, below, load(work, below - down))


@inline
def row(work: np.ndarray, at: int, apart: int, inside: Sides) -> Any:
    """Three vectors: the left neighbours, the cells themselves, and the right neighbours."""
    centre, (left, right) = load(work, at), inside
    return keep(load(work, at - apart), left, centre), centre, keep(load(work, at + apart), right, centre)


@inline
def square(work: np.ndarray, lattice: Lattice, at: int, cells: int, inside: Sides) -> Any:
    """Nine vectors: the 3x3 samples round `at`, so many cells apart, row by row."""
    x, y = cells * lattice.across, cells * lattice.down
    return row(work, at - y, x, inside) + row(work, at, x, inside) + row(work, at + y, x, inside)


@inline
def low_pass(samples: Any) -> Any:
    """Of a square: down, then across. The names are those of a compass."""
    nw, north, ne, west, centre, east, sw, south, se = samples
    return blend(blend(nw, west, sw), blend(north, centre, south), blend(ne, east, se))


@inline
def smooth(work: np.ndarray, lattice: Lattice, at: int, cells: int, inside: Sides) -> Any:
    """The `low_pass` of a `square`, in fewer steps."""
    x, y, (left, right) = cells * lattice.across, cells * lattice.down, inside
    middle = _column(work, at, y)
    return blend(
        keep(_column(work, at - x, y), left, middle), middle, keep(_column(work, at + x, y), right, middle)
    )


@inline
def _column(work: np.ndarray, at: int, apart: int) -> Any:
    return blend(load(work, at - apart), load(work, at), load(work, at + apart))
