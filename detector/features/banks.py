"""The sets of bands that a model may be built on.

A model file names its banks by id, so a bank is frozen: better bands get a new id.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from detector.features.bands import PATCH_NAMES, TILE_NAMES, BandSpace, band_space, fill_bands
from detector.features.format_1_bands import NAMES as FORMAT_1_NAMES
from detector.features.format_1_bands import REACH as FORMAT_1_REACH
from detector.features.format_1_bands import Format1Space, fill_format_1, format_1_space
from detector.features.grey_bands import REACH
from detector.features.jit import OPTIONS
from detector.features.lattice import NARROWEST, Lattice
from detector.features.paper_bands import NAMES as PAPER_NAMES
from detector.features.paper_bands import REACH as PAPER_REACH
from detector.features.paper_bands import PaperSpace, fill_paper, paper_space
from detector.features.patch_bands import POSE_CELLS
from detector.features.poses import blank_poses
from detector.features.simd import HALF

GREY_BANK, COLOUR_BANK, PATCH_BANK, PAPER_BANK = "grey-1", "colour-2", "patch-2", "paper-1"
NO_POSES = blank_poses(0)
_FILLS: dict[type, Any] = {BandSpace: fill_bands, Format1Space: fill_format_1, PaperSpace: fill_paper}


def fill(pixels: np.ndarray, lattice: Lattice, poses: np.ndarray, space: Any) -> None:
    """Fill `space.bands` for the bank whose space it is. A kernel that calls this compiles only that bank."""
    _FILLS[type(space)](pixels, lattice, poses, space)


@overload(fill, jit_options=OPTIONS, strict=False)
def _fill_in_kernel(pixels: Any, lattice: Any, poses: Any, space: Any) -> Any:
    own = _FILLS[space.instance_class]
    return lambda pixels, lattice, poses, space: own(pixels, lattice, poses, space)


class Mirrored(NamedTuple):
    """Where a mirror image shows a band."""

    twin: str
    negated: bool = False
    shift: int = 0  # cells further left


class Bank(NamedTuple):
    names: tuple[str, ...]
    reach: int  # cells beyond its own that a coefficient depends on
    colour: bool  # whether it reads chroma
    space: Callable[[Lattice], Any]  # its `bands` and working space, for that lattice or a smaller one
    mirrors: Mapping[str, Mirrored] = {}  # the bands that a mirror changes, if its look-ups are ever mirrored
    patches_only: bool = False  # it ends with the bands that need a patch, and so cannot be scanned
    narrowest: int = NARROWEST  # of the blocks that it can transform

    def transform(self, pixels: np.ndarray, lattice: Lattice, poses: np.ndarray = NO_POSES) -> np.ndarray:
        """Planes of values from 0 to 15, one for each name. They are valid until this thread's next.

        poses: those of a block's patches.
        """
        space = self.space(lattice)
        fill(pixels, lattice, poses if self.patches_only else NO_POSES, space)
        return space.bands

    def pose_places(self) -> np.ndarray:
        """(coefficients, 3): the band, row and column of those that describe a patch's pose."""
        cells = range(POSE_CELLS if self.patches_only else 0)
        return np.array([(len(self.names) - 1, 0, cell) for cell in cells], np.int32).reshape(-1, 3)


_GREY_MIRRORS = {
    **{
        f"{kind} {level}": Mirrored(f"{kind} {level}", negated=True)
        for kind in ("slope x", "HH")
        for level in (1, 2, 3)
    },
    **{
        f"edges {one} {level}": Mirrored(f"edges {other} {level}")
        for one, other in ("/\\", "\\/")
        for level in (1, 2)
    },
}
BANKS = {
    COLOUR_BANK: Bank(TILE_NAMES, REACH, True, band_space),
    PATCH_BANK: Bank(PATCH_NAMES, REACH, True, band_space, patches_only=True),
    GREY_BANK: Bank(FORMAT_1_NAMES, FORMAT_1_REACH, False, format_1_space, _GREY_MIRRORS, narrowest=HALF),
    # HL 1 is centred between two cells.
    PAPER_BANK: Bank(PAPER_NAMES, PAPER_REACH, False, paper_space, {"HL 1": Mirrored("HL 1", shift=1)}),
}
