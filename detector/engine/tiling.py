"""How the scales of an image are cut into tiles, and which small ones are scanned together."""

import math
from typing import NamedTuple

import numpy as np

from detector.features.jit import inline, kernel
from detector.features.lattice import Lattice
from detector.features.tiles import Place

# A tile: the image's pixels in one of its own; its first window centre, in cells; and how many centres.
STEP, TOP, LEFT, ROWS, COLUMNS, _FIELDS = range(6)
_PLACE_FIELDS = len(Place._fields)
assert Place._fields == ("step", "top", "left", "rows"), "a place starts as a tile does"
_FIRST, _END, _ROWS, _COLUMNS, _SHAPE_FIELDS = range(5)  # a stack: its range of tiles, and its cells
_INSET = 2  # cells between the image's edge and the nearest window centre
_TILE_ROWS, _TILE_COLUMNS = 128, 256  # window centres in a tile, at most: its bands should stay in the cache
_SMALL = 8000  # centres, in a tile that others may be stacked below
_STACKED = 16  # tiles, at most
_SPARE = 1500  # unused cells that cost as much as the kernel calls for a tile


class Margins(NamedTuple):
    """The cells that are needed round a window's centre."""

    above: int
    beside: int


class Stack(NamedTuple):
    """Tiles that are scanned in one go, one below another."""

    tiles: np.ndarray  # (tiles, 5)
    places: np.ndarray  # (tiles, 4) the same with their margins, as the fields of a `Place`
    lattice: Lattice


def stacks(steps: np.ndarray, height: int, width: int, margins: Margins) -> list[Stack]:
    """An image's tiles at these rising steps."""
    across_first = height / steps[0] / 2 // _TILE_ROWS + 2, width / steps[0] / 2 // _TILE_COLUMNS + 2
    most = len(steps) * int(math.prod(across_first))
    tiles, places, shapes = (
        np.empty((most, _FIELDS)),
        np.empty((most, _PLACE_FIELDS)),
        np.empty((most, _SHAPE_FIELDS), int),
    )
    count = _stack(tiles[: _cut(steps, height, width, tiles)], margins, places, shapes)
    return [
        Stack(tiles[first:end], places[first:end], Lattice.of(rows, columns))
        for first, end, rows, columns in shapes[:count].tolist()
    ]


@kernel
def _cut(steps: np.ndarray, height: int, width: int, tiles: np.ndarray) -> int:
    """Fill `tiles`, and count them. A window is centred on each corner of a cell, except near the edges."""
    count = 0
    for step in steps:
        rows = max(round(height / step / 2) + 1 - 2 * _INSET, 1)
        columns = max(round(width / step / 2) + 1 - 2 * _INSET, 1)
        tall, wide = _even_part(rows, _TILE_ROWS), _even_part(columns, _TILE_COLUMNS)
        for top in range(0, rows, tall):
            for left in range(0, columns, wide):
                tile, count = tiles[count], count + 1
                tile[STEP], tile[TOP], tile[LEFT] = step, top + _INSET, left + _INSET
                tile[ROWS], tile[COLUMNS] = min(tall, rows - top), min(wide, columns - left)
    return count


@inline
def _even_part(length: int, most: int) -> int:
    """The length of each of the fewest equal parts that are `most` long at most."""
    return math.ceil(length / math.ceil(length / most))


@kernel
def _stack(tiles: np.ndarray, margins: Margins, places: np.ndarray, shapes: np.ndarray) -> int:
    """Fill a row of `places` for each tile, and one of `shapes` for each stack. Count the stacks."""
    count = first = 0
    for index in range(len(tiles)):
        tile, place, top = tiles[index], places[index], tiles[first]
        place[STEP], place[ROWS] = tile[STEP], tile[ROWS] + both_sides(margins.above)
        place[TOP], place[LEFT] = tile[TOP] - margins.above, tile[LEFT] - margins.beside
        spare = (top[COLUMNS] - tile[COLUMNS]) * place[ROWS]
        fits_below = 0 <= spare < _SPARE and top[ROWS] * top[COLUMNS] < _SMALL and index - first < _STACKED
        if not (count and fits_below):
            count, first, shape = count + 1, index, shapes[count]
            shape[_FIRST], shape[_ROWS], shape[_COLUMNS] = (
                index,
                0,
                tile[COLUMNS] + both_sides(margins.beside),
            )
        shapes[count - 1, _END] = index + 1
        shapes[count - 1, _ROWS] += place[ROWS]
    return count


@inline
def both_sides(margin: int) -> int:
    """The cells that a margin adds to a tile's centres, which lie on corners."""
    return 2 * margin - 1
