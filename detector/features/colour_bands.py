"""The colour bands: low-passes and details of the two chroma channels, cut to 16 steps by a square root.

Saved models depend on every number here: other arithmetic needs a new bank.
"""

from typing import Any

import numpy as np

from detector.features.filters import ZERO, difference, distance, doubled, root, signed, signed_root
from detector.features.grey_bands import END_PLANE as _CHROMA
from detector.features.jit import inline
from detector.features.lattice import RED_PLANE, Lattice
from detector.features.neighbours import FAR, NEAR, low_pass, place, repeat_rows, sides, smooth, square
from detector.features.simd import LANES, capped_sum, convert, load, mean, store

NAMES = (
    "red", "blue", "red LL", "blue LL", "purple LL",
    "red contrast", "blue contrast", "saturation", "colour edges",
)  # fmt: skip
# Each blue band follows its red one.
_RED, _BLUE, _RED_LL, _BLUE_LL, _PURPLE_LL, _RED_CONTRAST, _BLUE_CONTRAST, _SATURATION, _EDGES = range(
    len(NAMES)
)

# The working planes, in halves of a chroma level: red and blue as sampled, and then their low-passes.
_CHANNELS = 2
LOW_RED, LOW_BLUE, END_PLANE = range(_CHROMA + _CHANNELS, _CHROMA + 2 * _CHANNELS + 1)


@inline
def fill_colour(
    pixels: np.ndarray, lattice: Lattice, work: np.ndarray, bands: np.ndarray, first: int
) -> None:
    """From the chroma planes of `pixels` to the planes of `bands` from the `first` on."""
    plane = lattice.plane
    for channel in range(_CHANNELS):
        for item in range(0, lattice.size, LANES):
            chroma = convert(load(pixels, lattice.start + (RED_PLANE + channel) * plane + item), np.int8)
            store(work, place(lattice, _CHROMA + channel, item), convert(doubled(chroma), np.uint8) + ZERO)
            # In whole levels, these tell strong colours apart, which the finer low-passes cannot.
            store(bands, lattice.start + (first + _RED + channel) * plane + item, signed_root(chroma))
    repeat_rows(work, lattice, _CHROMA, LOW_RED, NEAR)
    for item in range(0, lattice.size, LANES):
        out, near = lattice.start + first * plane + item, sides(work, lattice, item, NEAR)
        reds = square(work, lattice, place(lattice, _CHROMA, item), NEAR, near)
        blues = square(work, lattice, place(lattice, _CHROMA + 1, item), NEAR, near)
        red, blue = low_pass(reds), low_pass(blues)
        store(work, place(lattice, LOW_RED, item), red)
        store(work, place(lattice, LOW_BLUE, item), blue)
        store(bands, out + _RED_LL * plane, signed_root(signed(red)))
        store(bands, out + _BLUE_LL * plane, signed_root(signed(blue)))
        store(bands, out + _PURPLE_LL * plane, signed_root(capped_sum(signed(red), signed(blue))))
        store(bands, out + _SATURATION * plane, root(mean(distance(red, ZERO), distance(blue, ZERO))))
        store(bands, out + _EDGES * plane, root(capped_sum(_slope(reds), _slope(blues))))
    repeat_rows(work, lattice, LOW_RED, END_PLANE, FAR)
    for item in range(0, lattice.size, LANES):
        out, far = lattice.start + first * plane + item, sides(work, lattice, item, FAR)
        for channel in range(_CHANNELS):
            own = place(lattice, LOW_RED + channel, item)
            contrast = difference(load(work, own), smooth(work, lattice, own, FAR, far))
            store(bands, out + (_RED_CONTRAST + channel) * plane, signed_root(doubled(contrast)))


@inline
def _slope(samples: Any) -> Any:
    _, north, _, west, _, east, _, south, _ = samples
    return capped_sum(distance(east, west), distance(south, north))
