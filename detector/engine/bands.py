"""The default wavelet bands: three undecimated levels, normalised for light and cut to 16 steps.

Each level filters 3x3 samples of the level before, twice as far apart, with the 5/3 wavelet's
[1 2 1] and [-1 2 -1] and with Haar's differences. All levels share one lattice of 2x2-pixel cells.
"""

from typing import Any

import numpy as np

from detector.engine.jit import inline, kernel
from detector.engine.pyramid import Lattice
from detector.engine.simd import (
    HALF,
    LANES,
    convert,
    high_product,
    larger,
    load,
    load_parts,
    magnitude,
    quotient,
    smaller,
    store,
)

_DETAILS = ("slope x", "slope y", "HL", "LH", "HH")
_EDGES = ("edges |", "edges -", "edges /", "edges \\")
NAMES = (
    *(f"{name} {level}" for level in (1, 2, 3) for name in _DETAILS),
    *(f"{name} {level}" for level in (1, 2) for name in _EDGES),
    *("LL 1", "LL 2", "energy", "contrast", "brightness"),
)
REACH = 4  # cells beyond its own that a coefficient depends on

# The working planes. A level's low-pass is followed by its four edge strengths.
_LEVEL_1, _LEVEL_2, _ENERGY, _PLANES = 0, 5, 10, 11
_NOISE = 10  # added to the energy, so that flat regions stay flat


def transform(pixels: np.ndarray, lattice: Lattice) -> np.ndarray:
    bands = lattice.buffer("bands", len(NAMES), np.uint8)
    _transform(pixels, lattice.buffer("levels", _PLANES, np.int16), bands, *lattice)
    return bands


Steps = tuple[int, int, int, int]  # offsets to the left, right, upper and lower neighbour


@inline
def _half_steps(item: int, cells: int, across: int, down: int, size: int) -> Steps:
    x, y = cells * across, cells * down
    if across == 1:  # a tile has margins; a patch repeats its edge
        return -x, x, -y, y
    column: Any = np.int64(np.uint32(item) % np.uint32(down))
    return -x * (column >= x), x * (column + x < down), -y * (item >= y), y * (item + y < size)


@inline
def _steps(item: int, cells: int, across: int, down: int, size: int) -> tuple[Steps, Steps]:
    """For each half of a vector, since in a narrow block they are different cells."""
    return _half_steps(item, cells, across, down, size), _half_steps(item + HALF, cells, across, down, size)


@inline
def _row(planes: np.ndarray, first: int, second: int, steps: tuple[Steps, Steps]) -> Any:
    one, two = steps
    return (
        load_parts(planes, (first + one[0], second + two[0]), 0),
        load_parts(planes, (first, second), 0),
        load_parts(planes, (first + one[1], second + two[1]), 0),
    )


@inline
def _square(planes: np.ndarray, at: int, steps: tuple[Steps, Steps]) -> Any:
    """The 3x3 samples around `at`, row by row."""
    one, two = steps
    above, below = (
        _row(planes, at + one[2], at + HALF + two[2], steps),
        _row(planes, at + one[3], at + HALF + two[3], steps),
    )
    return above + _row(planes, at, at + HALF, steps) + below


@inline
def _in_pixels(steps: Steps, plane: int) -> Steps:
    return plane + steps[0], plane, 2 * plane + steps[2], 2 * plane


@inline
def _pixel_square(pixels: np.ndarray, at: int, plane: int, steps: tuple[Steps, Steps]) -> Any:
    """The 3x3 pixels around a cell's first, from the four pixel planes."""
    return _square(pixels, at, (_in_pixels(steps[0], plane), _in_pixels(steps[1], plane)))


@inline
def _smooth(square: Any) -> Any:
    a, b, c, d, e, f, g, h, i = square
    return a + c + g + i + (b + d + f + h + e + e) * 2 >> 4


@inline
def _edges(a: Any, b: Any, c: Any, d: Any) -> Any:
    """From one 2x2 Haar step: the strength of upright, level and the two diagonal edges."""
    falling, rising = d - a, b - c
    straight = magnitude(falling + rising) - magnitude(falling - rising)
    slanted = magnitude(falling) - magnitude(rising)
    upright, diagonal = larger(straight, 0), larger(slanted, 0)
    return upright, upright - straight, diagonal, diagonal - slanted


@inline
def _store_level(levels: np.ndarray, at: int, plane: int, square: Any) -> None:
    a, b, c, d, e, f, g, h, i = square
    store(levels, at, _smooth(square))
    p, q, r, s = _edges(a, b, d, e), _edges(b, c, e, f), _edges(d, e, g, h), _edges(e, f, h, i)
    store(levels, at + plane, p[0] + q[0] + r[0] + s[0] >> 3)
    store(levels, at + 2 * plane, p[1] + q[1] + r[1] + s[1] >> 3)
    store(levels, at + 3 * plane, (p[2] + q[2] + r[2] + s[2] >> 2) * 3 >> 2)
    store(levels, at + 4 * plane, (p[3] + q[3] + r[3] + s[3] >> 2) * 3 >> 2)


@inline
def _edge_plane(edge: int) -> int:
    return _LEVEL_1 + 1 + edge if edge < 4 else _LEVEL_2 + edge - 3


@inline
def _cut(value: Any) -> Any:
    return convert(smaller(larger(value, 0), 15), np.uint8)


@inline
def _store_details(bands: np.ndarray, at: int, plane: int, square: Any, gain: Any) -> None:
    a, b, c, d, e, f, g, h, i = square
    left, middle, right = a + d + d + g, b + e + e + h, c + f + f + i
    above, level, below = a + b + b + c, d + e + e + f, g + h + h + i
    store(bands, at, _cut(high_product(right - left >> 1, gain) + 8))
    store(bands, at + plane, _cut(high_product(below - above >> 1, gain) + 8))
    store(bands, at + 2 * plane, _cut(high_product(middle + middle - left - right >> 1, gain) + 8))
    store(bands, at + 3 * plane, _cut(high_product(level + level - above - below >> 1, gain) + 8))
    store(bands, at + 4 * plane, _cut(high_product((a + i - c - g) * 2, gain) + 8))


@kernel
def _transform(
    pixels: np.ndarray, levels: np.ndarray, bands: np.ndarray,
    across: int, down: int, size: int, plane: int, start: int,
) -> None:  # fmt: skip
    for level in (_LEVEL_1, _LEVEL_2):
        for item in range(0, size, LANES):
            at, steps = start + item, _steps(item, 1, across, down, size)
            square = _square(levels, at, steps) if level else _pixel_square(pixels, at, plane, steps)
            _store_level(levels, at + level * plane, plane, square)
    for item in range(0, size, LANES):
        at = start + item
        energy = convert(0, np.int16)
        for edge in range(8):
            energy = energy + load(levels, at + _edge_plane(edge) * plane)
        store(levels, at + _ENERGY * plane, energy >> 2)
    for item in range(0, size, LANES):
        at = start + item
        near, far = _steps(item, 1, across, down, size), _steps(item, 2, across, down, size)
        energies = at + _ENERGY * plane
        energy = _smooth(_square(levels, energies, far)) + _smooth(_square(levels, energies, near)) + _NOISE
        gain = quotient(1 << 17, energy)
        coarse = _square(levels, at + _LEVEL_2 * plane, far)
        _store_details(bands, at, plane, _pixel_square(pixels, at, plane, near), gain + (gain >> 1))
        _store_details(bands, at + 5 * plane, plane, _square(levels, at, near), gain - (gain >> 2))
        _store_details(bands, at + 10 * plane, plane, coarse, gain >> 1)
        total = convert(0, np.int16)
        for edge in range(8):
            pooled = _smooth(_square(levels, at + _edge_plane(edge) * plane, near))
            total, weight = total + pooled, 10 if edge < 4 else 8
            store(bands, at + (15 + edge) * plane, _cut(high_product(pooled * weight, gain + gain)))
        mean = _smooth(coarse)
        store(bands, at + 23 * plane, _cut(high_product((load(levels, at) - mean) * 2, gain) + 8))
        store(bands, at + 24 * plane, _cut(high_product((coarse[4] - mean) * 4, gain) + 8))
        store(bands, at + 25 * plane, _cut(high_product(total * 4, gain) - 3))
        store(bands, at + 26 * plane, _cut(quotient(1400, energy + 80)))
        store(bands, at + 27 * plane, _cut(mean >> 7))
