"""The bands of format-1 models: three undecimated levels of grey, in 16-bit arithmetic.

Each level filters 3x3 samples of the level before, twice as far apart, with the 5/3 wavelet's
[1 2 1] and [-1 2 -1] and with Haar's differences. All levels share one lattice of 2x2-pixel cells.
Saved models depend on every number here: other arithmetic needs a new bank.
"""

from typing import Any, NamedTuple

import numpy as np

from detector.features.filters import MIDDLE, STEPS
from detector.features.jit import inline, kernel
from detector.features.lattice import BOTTOM_LEFT, TOP_RIGHT, Lattice
from detector.features.simd import (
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
_DETAILS_1, _DETAILS_2, _DETAILS_3, _EDGES_1, _EDGES_2, _LL_1, _LL_2, _ENERGY, _CONTRAST, _BRIGHTNESS = map(
    NAMES.index,
    (
        "slope x 1",
        "slope x 2",
        "slope x 3",
        "edges | 1",
        "edges | 2",
        "LL 1",
        "LL 2",
        "energy",
        "contrast",
        "brightness",
    ),
)

# The working planes: each level's low-pass followed by its four edge strengths, then the sum of all edges.
_LEVEL_1, _LEVEL_2, _ALL_EDGES, _WORKING_PLANES = 0, 5, 10, 11
_NOISE = 10  # added to the energy, so that flat regions stay flat
_FULL_GAIN = 1 << 17  # over the energy, it gives the factor that normalises a coefficient, in 65,536ths
_EDGE_WEIGHT_1, _EDGE_WEIGHT_2 = 10, 8  # these spread each band's usual values over its steps
_LEAST_ENERGY = 3
_CONTRAST_SCALE, _CONTRAST_OFFSET = 1400, 80
_BRIGHTNESS_BITS = 7

Reach = tuple[int, int, int, int]  # offsets to the left, right, upper and lower neighbour
Reaches = tuple[Reach, Reach]  # for each half of a vector, since in a narrow block they are different cells


class Format1Space(NamedTuple):
    bands: np.ndarray
    levels: np.ndarray  # the int16 working planes


def format_1_space(lattice: Lattice) -> Format1Space:
    return Format1Space(
        lattice.buffer("bands", len(NAMES), np.uint8), lattice.buffer("levels", _WORKING_PLANES, np.int16)
    )


@kernel
def fill_format_1(pixels: np.ndarray, lattice: Lattice, poses: np.ndarray, space: Format1Space) -> None:
    """From the int16 planes of `pixels` to the uint8 planes of the bands."""
    bands, levels = space
    plane = lattice.plane
    for item in range(0, lattice.size, LANES):
        at, near = lattice.start + item, _reaches(item, 1, lattice)
        _store_level(levels, at + _LEVEL_1 * plane, plane, _pixel_square(pixels, at, plane, near))
    for item in range(0, lattice.size, LANES):
        at, near = lattice.start + item, _reaches(item, 1, lattice)
        _store_level(levels, at + _LEVEL_2 * plane, plane, _square(levels, at + _LEVEL_1 * plane, near))
        edges = convert(0, np.int16)
        for edge in range(1, len(_EDGES) + 1):
            edges = (
                edges
                + load(levels, at + (_LEVEL_1 + edge) * plane)
                + load(levels, at + (_LEVEL_2 + edge) * plane)
            )
        store(levels, at + _ALL_EDGES * plane, edges >> 2)
    for item in range(0, lattice.size, LANES):
        _store_bands(pixels, levels, bands, item, lattice)


@inline
def _store_bands(
    pixels: np.ndarray, levels: np.ndarray, bands: np.ndarray, item: int, lattice: Lattice
) -> None:
    """All bands of one vector of cells, divided by the strength of the edges round them."""
    at, plane = lattice.start + item, lattice.plane
    near, far = _reaches(item, 1, lattice), _reaches(item, 2, lattice)
    edges = at + _ALL_EDGES * plane
    energy = _smooth(_square(levels, edges, far)) + _smooth(_square(levels, edges, near)) + _NOISE
    gain = quotient(_FULL_GAIN, energy)

    coarse = _square(levels, at + _LEVEL_2 * plane, far)
    _store_details(
        bands, at + _DETAILS_1 * plane, plane, _pixel_square(pixels, at, plane, near), gain + (gain >> 1)
    )
    _store_details(
        bands,
        at + _DETAILS_2 * plane,
        plane,
        _square(levels, at + _LEVEL_1 * plane, near),
        gain - (gain >> 2),
    )
    _store_details(bands, at + _DETAILS_3 * plane, plane, coarse, gain >> 1)

    total = convert(0, np.int16)
    for level, first_band, weight in (
        (_LEVEL_1, _EDGES_1, _EDGE_WEIGHT_1),
        (_LEVEL_2, _EDGES_2, _EDGE_WEIGHT_2),
    ):
        for edge in range(len(_EDGES)):
            pooled = _smooth(_square(levels, at + (level + 1 + edge) * plane, near))
            store(
                bands, at + (first_band + edge) * plane, _to_steps(high_product(pooled * weight, gain + gain))
            )
            total = total + pooled

    mean, low_pass_1, low_pass_2 = (
        _smooth(coarse),
        load(levels, at + _LEVEL_1 * plane),
        load(levels, at + _LEVEL_2 * plane),
    )
    store(bands, at + _LL_1 * plane, _signed((low_pass_1 - mean) * 2, gain))
    store(bands, at + _LL_2 * plane, _signed((low_pass_2 - mean) * 4, gain))
    store(bands, at + _ENERGY * plane, _to_steps(high_product(total * 4, gain) - _LEAST_ENERGY))
    store(bands, at + _CONTRAST * plane, _to_steps(quotient(_CONTRAST_SCALE, energy + _CONTRAST_OFFSET)))
    store(bands, at + _BRIGHTNESS * plane, _to_steps(mean >> _BRIGHTNESS_BITS))


@inline
def _in_pixels(reach: Reach, plane: int) -> Reach:
    """The pixel left of a cell's first is in the cell to the left; that on its right, in the same cell."""
    left, _, up, _ = reach
    return TOP_RIGHT * plane + left, TOP_RIGHT * plane, BOTTOM_LEFT * plane + up, BOTTOM_LEFT * plane


@inline
def _pixel_square(pixels: np.ndarray, at: int, plane: int, near: Reaches) -> Any:
    """The 3x3 pixels round a cell's first, from the four pixel planes."""
    first_half, second_half = near
    return _square(pixels, at, (_in_pixels(first_half, plane), _in_pixels(second_half, plane)))


@inline
def _edges(nw: Any, ne: Any, sw: Any, se: Any) -> Any:
    """From one 2x2 Haar step: the strength of upright, level and the two diagonal edges."""
    falling, rising = se - nw, ne - sw
    straight = magnitude(falling + rising) - magnitude(falling - rising)
    slanted = magnitude(falling) - magnitude(rising)
    upright, diagonal = larger(straight, 0), larger(slanted, 0)
    return upright, upright - straight, diagonal, diagonal - slanted


@inline
def _plus(edges: Any, more: Any) -> Any:
    return edges[0] + more[0], edges[1] + more[1], edges[2] + more[2], edges[3] + more[3]


@inline
def _store_level(levels: np.ndarray, at: int, plane: int, samples: Any) -> None:
    """A square's low-pass, then the mean edge strengths of its four quarters."""
    nw, north, ne, west, centre, east, sw, south, se = samples
    upper = _plus(_edges(nw, north, west, centre), _edges(north, ne, centre, east))
    lower = _plus(_edges(west, centre, sw, south), _edges(centre, east, south, se))
    upright, level, rising, falling = _plus(upper, lower)
    store(levels, at, _smooth(samples))
    store(levels, at + plane, upright >> 3)
    store(levels, at + 2 * plane, level >> 3)
    store(levels, at + 3 * plane, ((rising >> 2) * 3) >> 2)  # 3/4 for 1/sqrt(2), as diagonals are longer
    store(levels, at + 4 * plane, ((falling >> 2) * 3) >> 2)


@inline
def _signed(value: Any, gain: Any) -> Any:
    return _to_steps(high_product(value, gain) + MIDDLE)


@inline
def _store_details(bands: np.ndarray, at: int, plane: int, samples: Any, gain: Any) -> None:
    """One level's five details, in the order of _DETAILS."""
    nw, north, ne, west, centre, east, sw, south, se = samples
    left, middle, right = nw + west + west + sw, north + centre + centre + south, ne + east + east + se
    above, level, below = nw + north + north + ne, west + centre + centre + east, sw + south + south + se
    store(bands, at, _signed((right - left) >> 1, gain))
    store(bands, at + plane, _signed((below - above) >> 1, gain))
    store(bands, at + 2 * plane, _signed((middle + middle - left - right) >> 1, gain))
    store(bands, at + 3 * plane, _signed((level + level - above - below) >> 1, gain))
    store(bands, at + 4 * plane, _signed((nw + se - ne - sw) * 2, gain))


@inline
def _reach(item: int, cells: int, lattice: Lattice) -> Reach:
    x, y = cells * lattice.across, cells * lattice.down
    if lattice.across == 1:  # a tile has margins; a patch repeats its edge
        return -x, x, -y, y
    column: Any = np.int64(np.uint32(item) % np.uint32(lattice.down))
    return (
        -x * (column >= x),
        x * (column + x < lattice.down),
        -y * (item >= y),
        y * (item + y < lattice.size),
    )


@inline
def _reaches(item: int, cells: int, lattice: Lattice) -> Reaches:
    """The way to the neighbours that lie `cells` from the vector at this item of a plane."""
    return _reach(item, cells, lattice), _reach(item + HALF, cells, lattice)


@inline
def _row(planes: np.ndarray, first_half: int, second_half: int, around: Reaches) -> Any:
    (left, right, _, _), (second_left, second_right, _, _) = around
    return (
        load_parts(planes, (first_half + left, second_half + second_left), 0),
        load_parts(planes, (first_half, second_half), 0),
        load_parts(planes, (first_half + right, second_half + second_right), 0),
    )


@inline
def _square(planes: np.ndarray, at: int, around: Reaches) -> Any:
    """Nine vectors: the 3x3 samples round `at`, row by row."""
    (_, _, up, down), (_, _, second_up, second_down) = around
    above = _row(planes, at + up, at + HALF + second_up, around)
    below = _row(planes, at + down, at + HALF + second_down, around)
    return above + _row(planes, at, at + HALF, around) + below


@inline
def _smooth(samples: Any) -> Any:
    """The mean of a square, weighted by [1 2 1] both ways. The names are those of a compass."""
    nw, north, ne, west, centre, east, sw, south, se = samples
    return (nw + ne + sw + se + (north + west + east + south + centre + centre) * 2) >> 4


@inline
def _to_steps(value: Any) -> Any:
    return convert(smaller(larger(value, 0), STEPS - 1), np.uint8)
