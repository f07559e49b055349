"""The grey wavelet bands: three undecimated levels, divided by the strength of the edges round them.

Each level filters 3x3 samples of the level before, twice as far apart, with the 5/3 wavelet's [1 2 1] and
[-1 2 -1] and with Haar's differences. All levels share one lattice of 2x2-pixel cells, and all is in bytes.
Saved models depend on every number here: other arithmetic needs a new bank.
"""

from typing import Any

import numpy as np

from detector.features.filters import RANGE, STEPS, blend, difference, doubled, signed_steps, steps
from detector.features.jit import inline
from detector.features.lattice import BOTTOM_LEFT, BOTTOM_RIGHT, GAIN, TOP_LEFT, TOP_RIGHT, Lattice
from detector.features.neighbours import (
    FAR,
    FIRST_PLANE,
    NEAR,
    Sides,
    low_pass,
    place,
    repeat_rows,
    sides,
    smooth,
    square,
)
from detector.features.simd import (
    LANES,
    capped_difference,
    capped_sum,
    convert,
    keep,
    load,
    look_up,
    mean,
    smaller,
    store,
)

_WAYS = ("|", "-", "/", "\\")
NAMES = (
    "HL 1", "LH 1", "HL 2", "LH 2", "slope x 2", "slope y 2", "slope x 3", "slope y 3",
    *(f"edges {way} {level}" for level in (1, 2) for way in _WAYS), "LL 2", "contrast", "brightness",
)  # fmt: skip
REACH = 4  # cells beyond its own that a coefficient depends on
_RIDGES_1, _RIDGES_2, _SLOPES_2, _SLOPES_3, _EDGE_BANDS, _LL_2, _CONTRAST, _BRIGHTNESS = map(
    NAMES.index, ("HL 1", "HL 2", "slope x 2", "slope x 3", "edges | 1", "LL 2", "contrast", "brightness")
)

# The working planes, in the order in which they are filled.
_PIXELS = FIRST_PLANE  # four, as sampled
LOW_1 = _PIXELS + 4
_EDGES_1 = LOW_1 + 1
_EDGES_2 = _EDGES_1 + len(_WAYS)
LOW_2 = _EDGES_2 + len(_WAYS)
_ENERGY = LOW_2 + 1  # the sum of all edges
END_PLANE = _ENERGY + 1

# Tables by energy. To fit one, high energies count in fours, from an offset.
_HIGH_OFFSET = RANGE // 2
_energies = np.maximum(np.arange(RANGE), 4 * (np.arange(RANGE) - _HIGH_OFFSET))
_FULL_GAIN, _NOISE = 2400, 3  # noise is added to the energy, so that flat regions stay flat
_GAINS = np.minimum(_FULL_GAIN / (_energies + _NOISE), 255).astype(np.uint8)
_CONTRAST_SCALE, _CONTRAST_OFFSET = 350, 21
_CONTRASTS = np.minimum(_CONTRAST_SCALE / (_energies + _CONTRAST_OFFSET), STEPS - 1).astype(np.uint8)


@inline
def fill_grey(pixels: np.ndarray, lattice: Lattice, work: np.ndarray, bands: np.ndarray) -> None:
    """From the int16 planes of `pixels` to the first planes of `bands`."""
    for item in range(0, lattice.size, LANES):
        for corner in range(BOTTOM_RIGHT + 1):
            grey = load(pixels, lattice.start + corner * lattice.plane + item)
            store(work, place(lattice, _PIXELS + corner, item), convert((grey + GAIN // 2) >> 3, np.uint8))
    repeat_rows(work, lattice, _PIXELS + BOTTOM_LEFT, LOW_1, NEAR)
    for item in range(0, lattice.size, LANES):
        _store_level_1(work, lattice, item)
    repeat_rows(work, lattice, LOW_1, _EDGES_2, NEAR)
    for item in range(0, lattice.size, LANES):
        _store_level_2(work, lattice, item)
    repeat_rows(work, lattice, _EDGES_2, LOW_2, NEAR)
    repeat_rows(work, lattice, LOW_2, END_PLANE, FAR)
    for item in range(0, lattice.size, LANES):
        _store_bands(work, lattice, item, bands)


@inline
def _store_level_1(work: np.ndarray, lattice: Lattice, item: int) -> None:
    """The low-pass of the pixels round a cell's first, and the edges of the four Haar steps there."""
    samples = _pixel_square(work, lattice, item, sides(work, lattice, item, NEAR))
    nw, north, ne, west, centre, east, sw, south, se = samples
    upper = _plus(_edges(nw, north, west, centre), _edges(north, ne, centre, east))
    lower = _plus(_edges(west, centre, sw, south), _edges(centre, east, south, se))
    store(work, place(lattice, LOW_1, item), low_pass(samples))
    _store_edges(work, lattice, _EDGES_1, item, _plus(upper, lower))


@inline
def _store_level_2(work: np.ndarray, lattice: Lattice, item: int) -> None:
    """The same of level 1's low-pass, where one Haar step counts for four. Then the energy of both levels."""
    samples = square(work, lattice, place(lattice, LOW_1, item), NEAR, sides(work, lattice, item, NEAR))
    _, _, _, _, centre, east, _, south, se = samples
    once = _edges(centre, east, south, se)
    twice = _plus(once, once)
    store(work, place(lattice, LOW_2, item), low_pass(samples))
    _store_edges(work, lattice, _EDGES_2, item, _plus(twice, twice))
    energy = capped_sum(_mean_edge(work, lattice, _EDGES_1, item), _mean_edge(work, lattice, _EDGES_2, item))
    store(work, place(lattice, _ENERGY, item), energy)


@inline
def _store_bands(work: np.ndarray, lattice: Lattice, item: int, bands: np.ndarray) -> None:
    at, plane = lattice.start + item, lattice.plane
    near, far = sides(work, lattice, item, NEAR), sides(work, lattice, item, FAR)
    energy = smooth(work, lattice, place(lattice, _ENERGY, item), FAR, far)
    energy = smaller(energy, (energy >> 2) + _HIGH_OFFSET)
    gain = look_up(_GAINS, 0, RANGE, energy)
    twice, half = doubled(gain), gain >> 1  # these spread each band's usual values over its steps
    store(bands, at + _CONTRAST * plane, look_up(_CONTRASTS, 0, RANGE, energy))

    fine = _pixel_square(work, lattice, item, near)
    medium = square(work, lattice, place(lattice, LOW_1, item), NEAR, near)
    coarse = square(work, lattice, place(lattice, LOW_2, item), FAR, far)
    _store_pair(bands, at + _RIDGES_1 * plane, plane, _ridges(fine), mean(gain, twice))
    _store_pair(bands, at + _RIDGES_2 * plane, plane, _ridges(medium), mean(gain, half))
    _store_pair(bands, at + _SLOPES_2 * plane, plane, _slopes(medium), mean(gain, half))
    _store_pair(bands, at + _SLOPES_3 * plane, plane, _slopes(coarse), half)

    brightness, own = low_pass(coarse), load(work, place(lattice, LOW_2, item))
    store(bands, at + _LL_2 * plane, signed_steps(difference(own, brightness), twice))
    store(bands, at + _BRIGHTNESS * plane, brightness >> 4)
    for edge in range(2 * len(_WAYS)):
        pooled = smooth(work, lattice, place(lattice, _EDGES_1 + edge, item), NEAR, near)
        store(bands, at + (_EDGE_BANDS + edge) * plane, steps(pooled, twice))


@inline
def _pixel_square(work: np.ndarray, lattice: Lattice, item: int, near: Sides) -> Any:
    """The 3x3 pixels round a cell's first. Those above it and on its left are in other cells."""
    upper = place(lattice, _PIXELS + TOP_LEFT, item), place(lattice, _PIXELS + TOP_RIGHT, item)
    even, odd = place(lattice, _PIXELS + BOTTOM_LEFT, item), place(lattice, _PIXELS + BOTTOM_RIGHT, item)
    above, x = (even - lattice.down, odd - lattice.down), lattice.across
    return (
        _pixel_row(work, above, x, near)
        + _pixel_row(work, upper, x, near)
        + _pixel_row(work, (even, odd), x, near)
    )


@inline
def _pixel_row(work: np.ndarray, places: tuple[int, int], across: int, near: Sides) -> Any:
    (even, odd), (has_left, _) = places, near
    right = load(work, odd)
    return keep(load(work, odd - across), has_left, right), load(work, even), right


@inline
def _edges(nw: Any, ne: Any, sw: Any, se: Any) -> Any:
    """From one 2x2 Haar step: the strength of the edges that lie each way.

    Where both diagonals change, what they share is an upright or a level edge. The rest is a slanted one.
    """
    to_se, to_nw = capped_difference(se, nw), capped_difference(nw, se)  # how much brighter, or 0
    to_ne, to_sw = capped_difference(ne, sw), capped_difference(sw, ne)
    upright = smaller(to_se, to_ne) + smaller(to_nw, to_sw)
    level = smaller(to_se, to_sw) + smaller(to_nw, to_ne)
    falling, rising = to_se + to_nw, to_ne + to_sw
    return upright, level, capped_difference(falling, rising), capped_difference(rising, falling)


@inline
def _plus(edges: Any, more: Any) -> Any:
    return (
        capped_sum(edges[0], more[0]), capped_sum(edges[1], more[1]),
        capped_sum(edges[2], more[2]), capped_sum(edges[3], more[3]),
    )  # fmt: skip


@inline
def _store_edges(work: np.ndarray, lattice: Lattice, first: int, item: int, edges: Any) -> None:
    for way in range(len(_WAYS)):
        store(work, place(lattice, first + way, item), edges[way])


@inline
def _mean_edge(work: np.ndarray, lattice: Lattice, first: int, item: int) -> Any:
    straight = mean(load(work, place(lattice, first, item)), load(work, place(lattice, first + 1, item)))
    slanted = mean(load(work, place(lattice, first + 2, item)), load(work, place(lattice, first + 3, item)))
    return mean(straight, slanted)


@inline
def _slopes(samples: Any) -> Any:
    """Haar's difference across and down, each smoothed the other way."""
    nw, north, ne, west, _, east, sw, south, se = samples
    across = difference(blend(ne, east, se), blend(nw, west, sw))
    return across, difference(blend(sw, south, se), blend(nw, north, ne))


@inline
def _ridges(samples: Any) -> Any:
    """The 5/3 wavelet's HL and LH."""
    nw, north, ne, west, centre, east, sw, south, se = samples
    across = difference(blend(north, centre, south), mean(blend(nw, west, sw), blend(ne, east, se)))
    down = difference(blend(west, centre, east), mean(blend(nw, north, ne), blend(sw, south, se)))
    return doubled(across), doubled(down)


@inline
def _store_pair(bands: np.ndarray, at: int, plane: int, details: Any, gain: Any) -> None:
    across, down = details
    store(bands, at, signed_steps(across, gain))
    store(bands, at + plane, signed_steps(down, gain))
