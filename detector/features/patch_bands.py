"""Bands that only a patch has: how each cell differs from the patch's middle, and the pose's size and shape.

Saved models depend on every number here: other arithmetic needs a new bank.
"""

import math
from typing import Any

import numpy as np

from detector.features.colour_bands import LOW_BLUE, LOW_RED
from detector.features.filters import MIDDLE, STEPS, difference, distance, root, signed_root
from detector.features.grey_bands import LOW_1, LOW_2
from detector.features.jit import inline
from detector.features.lattice import Lattice
from detector.features.neighbours import place
from detector.features.poses import ASPECT, HEIGHT, PIXEL
from detector.features.simd import LANES, capped_sum, convert, load, mean, store

COLOUR_AGAINST_MIDDLE = "colour against middle"
NAMES = (COLOUR_AGAINST_MIDDLE, "grey against middle", "pose")
_COLOUR, _GREY, _POSE = range(len(NAMES))

# The pose band is not a picture. The cells of its first row hold the size, then the aspect, each cut into
# steps at slightly different places; the other cells are 0.
SIZE_CELLS, ASPECT_CELLS = 4, 2
POSE_CELLS = SIZE_CELLS + ASPECT_CELLS
_UNKNOWN_SIZE, _SMALLEST, _STEPS_IN_OCTAVE, _ASPECT_STEPS_IN_OCTAVE = 0, 8, 2.5, 3


@inline
def fill_patch(poses: np.ndarray, lattice: Lattice, work: np.ndarray, bands: np.ndarray, first: int) -> None:
    """From each used lane's pose, and what the other bands left in `work`, to `bands` from the `first` on."""
    plane, out = lattice.plane, lattice.start + first * lattice.plane
    grey, red, blue = (
        _middle(work, lattice, LOW_2),
        _middle(work, lattice, LOW_RED),
        _middle(work, lattice, LOW_BLUE),
    )
    for item in range(0, lattice.size, LANES):
        redder = distance(load(work, place(lattice, LOW_RED, item)), red)
        bluer = distance(load(work, place(lattice, LOW_BLUE, item)), blue)
        lighter = difference(load(work, place(lattice, LOW_1, item)), grey)
        store(bands, out + _COLOUR * plane + item, root(capped_sum(redder, bluer)))
        store(bands, out + _GREY * plane + item, signed_root(lighter >> 1))
        store(bands, out + _POSE * plane + item, convert(0, np.uint8))
    for lane in range(len(poses)):
        pose, at = poses[lane], out + _POSE * plane + lane
        size = pose[HEIGHT] * math.sqrt(pose[ASPECT]) * pose[PIXEL]
        for cell in range(SIZE_CELLS):
            step = _STEPS_IN_OCTAVE * math.log2(max(size, 1) / _SMALLEST) + (cell + 0.5) / SIZE_CELLS
            bands[at + cell * lattice.across] = min(max(step, 1), STEPS - 1) if size else _UNKNOWN_SIZE
        for cell in range(ASPECT_CELLS):
            step = MIDDLE + _ASPECT_STEPS_IN_OCTAVE * math.log2(pose[ASPECT]) + (cell + 0.5) / ASPECT_CELLS
            bands[at + (SIZE_CELLS + cell) * lattice.across] = min(max(step, 0), STEPS - 1)


@inline
def _middle(work: np.ndarray, lattice: Lattice, plane: int) -> Any:
    """For each lane, the mean of its patch's four middle cells. It is put together at the start of `work`."""
    x, y = lattice.across, lattice.down
    at = place(lattice, plane, (lattice.size // y // 2 - 1) * y + (y // x // 2 - 1) * x)
    middle = mean(mean(load(work, at), load(work, at + x)), mean(load(work, at + y), load(work, at + x + y)))
    for lane in range(0, LANES, x):  # a vector of a narrow block holds several cells of each patch
        store(work, lane, middle)
    return load(work, 0)
