"""The bands that models are trained on, made in one go: grey, colour, and those that only a patch has."""

from typing import NamedTuple

import numpy as np

from detector.features.colour_bands import END_PLANE, fill_colour
from detector.features.colour_bands import NAMES as COLOUR_NAMES
from detector.features.grey_bands import NAMES as GREY_NAMES
from detector.features.grey_bands import fill_grey
from detector.features.jit import kernel, scratch
from detector.features.lattice import Lattice
from detector.features.neighbours import mark_sides, work_size
from detector.features.patch_bands import COLOUR_AGAINST_MIDDLE, fill_patch
from detector.features.patch_bands import NAMES as ONLY_PATCH_NAMES

TILE_NAMES = GREY_NAMES + COLOUR_NAMES
PATCH_NAMES = TILE_NAMES + ONLY_PATCH_NAMES
OF_COLOUR = frozenset({*COLOUR_NAMES, COLOUR_AGAINST_MIDDLE})  # the bands that read chroma


class BandSpace(NamedTuple):
    bands: np.ndarray
    work: np.ndarray  # the working planes


def band_space(lattice: Lattice) -> BandSpace:
    work = scratch("working planes", work_size(lattice, END_PLANE), np.uint8)
    return BandSpace(lattice.buffer("bands", len(PATCH_NAMES), np.uint8), work)


@kernel
def fill_bands(pixels: np.ndarray, lattice: Lattice, poses: np.ndarray, space: BandSpace) -> None:
    """Without `poses`, one for each lane in use, the bands that only a patch has are left out."""
    bands, work = space
    mark_sides(work, lattice)
    fill_grey(pixels, lattice, work, bands)
    fill_colour(pixels, lattice, work, bands, len(GREY_NAMES))
    if len(poses):
        fill_patch(poses, lattice, work, bands, len(TILE_NAMES))
