"""The memory layout of pixels and bands. docs/internals.md has a picture."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from detector.features.jit import inline, scratch
from detector.features.simd import LANES

# The planes of sampled pixels: each cell's four grey pixels, then its colour.
TOP_LEFT, TOP_RIGHT, BOTTOM_LEFT, BOTTOM_RIGHT, RED_PLANE, BLUE_PLANE = range(6)
PIXEL_PLANES = 6
NARROWEST = 4  # patches that a block has room for, at least
GAIN = 8  # sampled grey pixels keep three fractional bits
NEUTRAL = 128  # the chroma of grey; sampled chroma is the difference from it


class Lattice(NamedTuple):
    """The layout of flat planes with one item for each cell of 2x2 pixels.

    A tile lies row by row (`across` is 1). A block holds patches side by side in each cell
    (`across` is that many: a power of two, up to LANES). Either way neighbouring items belong to
    different windows, so one vector serves many.
    """

    across: int  # items from a cell to the next on its right
    down: int  # and to the next below
    size: int  # items in use
    plane: int  # items from a plane to the next
    start: int  # spare items before the first plane, and after the last

    @staticmethod
    @lru_cache(4096)
    def of(rows: int, columns: int, across: int = 1) -> "Lattice":
        return lattice_of.py_func(rows, columns, across)

    def offsets(self, places: np.ndarray) -> np.ndarray:
        """Flat offsets, for (3, coefficients) int32 bands, rows and columns."""
        band, row, column = places
        return band * self.plane + row * self.down + column * self.across

    def buffer(self, name: str, planes: int, dtype: type) -> np.ndarray:
        """This thread's buffer of that name, with room for so many planes."""
        return scratch(name, planes * self.plane + 2 * self.start, dtype)

    def planes(self, buffer: np.ndarray, count: int) -> np.ndarray:
        """A (count, rows, columns, across) view of a buffer."""
        whole = buffer[self.start : self.start + count * self.plane].reshape(count, self.plane)
        return whole[:, : self.size].reshape(count, -1, self.down // self.across, self.across)


@inline
def lattice_of(rows: int, columns: int, across: int) -> Lattice:
    """`Lattice.of`, for kernels."""
    down = columns * across
    vectors = rows * down // LANES + 2
    plane = (vectors | 1) * LANES  # an odd count, so that planes don't collide in the cache
    start = (2 * down // LANES + 4) * LANES  # filters read two rows beyond a plane
    return Lattice(across, down, rows * down, plane, start)
