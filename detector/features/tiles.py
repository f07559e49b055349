"""Tiles: upright parts of an image, shrunk to the scale at which they are scanned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.features.jit import inline, kernel, scratch
from detector.features.lattice import BOTTOM_LEFT, GAIN, NEUTRAL, PIXEL_PLANES, RED_PLANE, Lattice
from detector.features.pyramid import BLUE, GREY, RED, ROWS, START, WIDTH, Pyramid
from detector.features.simd import HALF, LANES, convert, load, look_up, peek_tuple, store, store_halves

_BITS = 16  # fractional bits of a position
_ONE = 1 << _BITS
_SHARE_BITS = 6  # of those, the bits that weigh two neighbouring pixels
_SHARES = 1 << _SHARE_BITS
_SPAN = 2 * LANES  # source pixels that a vector of resized ones may come from, as steps are below 2


class Place(NamedTuple):
    """Where a tile lies. Its width is the lattice's."""

    step: float  # image pixels in one of the tile's
    top: int  # in cells of the shrunk image
    left: int
    rows: int


class TileSpace(NamedTuple):
    """What `fill_tiles` works in."""

    pixels: np.ndarray  # the result
    blended: np.ndarray  # a row of the source
    taps: np.ndarray  # where each lane reads in it


def tile_space(lattice: Lattice) -> TileSpace:
    """For tiles on this lattice, or a smaller one."""
    longest = 4 * lattice.down + 8 * LANES
    rows = (scratch(name, longest, np.uint8) for name in ("blended row", "tile taps"))
    return TileSpace(lattice.buffer("pixels", PIXEL_PLANES, np.int16), *rows)


def sample_tiles(pyramid: Pyramid, places: Sequence[Place], lattice: Lattice, colour: bool) -> np.ndarray:
    """The pixel planes of tiles of the pyramid's first image, one below another.

    Beyond the image its edge repeats. The planes are valid until this thread samples again.
    """
    space = tile_space(lattice)
    fill_tiles(pyramid, np.array(places, float), lattice, colour, space)
    return space.pixels


@kernel
def fill_tiles(
    pyramid: Pyramid, places: np.ndarray, lattice: Lattice, colour: bool, space: TileSpace
) -> None:
    """`sample_tiles`, for (tiles, 4) places. Each comes from the smallest octave that is large enough."""
    pixels, blended, taps = space
    start = lattice.start
    for index in range(len(places)):
        step, top, left, rows = peek_tuple(places, 4 * index, 4)
        octave = 0
        while step > 1.999999 and octave + 1 < pyramid.depths[0]:
            step, octave = step / 2, octave + 1
        place = int(min(step, 1.99) * _ONE + 0.5), int(top), int(left), int(rows)
        _resize_grey(
            pyramid.pixels, pyramid.octaves[0, GREY, octave], place, lattice, pixels, start, blended, taps
        )
        for channel in range(RED, BLUE + 1 if colour else RED):
            target = start + (RED_PLANE + channel - RED) * lattice.plane
            _resize_chroma(
                pyramid.pixels, pyramid.octaves[0, channel, octave], place, lattice, pixels, target, taps
            )
        start += int(rows) * lattice.down


@inline
def _position(pixel: int, step: int, length: int) -> int:
    """Where a resized pixel lies among the `length` of the source, in fixed point."""
    return min(max((step - _ONE >> 1) + pixel * step, 0), (length - 1) << _BITS)


@inline
def _share(position: int) -> int:
    """The weight of the further of the two pixels round a position."""
    return (position >> (_BITS - _SHARE_BITS)) & (_SHARES - 1)


@inline
def _resize_grey(
    source: np.ndarray, octave: np.ndarray, place: tuple[int, int, int, int], lattice: Lattice,
    pixels: np.ndarray, start: int, blended: np.ndarray, taps: np.ndarray,
) -> None:  # fmt: skip
    """Bilinear: blend two source rows, then let one shuffle fetch a vector of pixels from the blend."""
    step, top, left, rows = place
    first, height, width = octave[START], octave[ROWS], octave[WIDTH]
    vectors = (2 * lattice.down + LANES - 1) // LANES
    leftmost = _position(2 * left, step, width) >> _BITS
    span = min((_position(2 * left + vectors * LANES, step, width) >> _BITS) + 2, width) - leftmost
    for vector in range(vectors):
        x = 2 * left + vector * LANES
        base = _position(x, step, width) >> _BITS
        for lane in range(LANES):  # even pixels fill the first half of the lanes, and odd ones the second
            at = _position(x + 2 * (lane % HALF) + lane // HALF, step, width)
            taps[2 * vector * LANES + lane] = (at >> _BITS) - base
            taps[(2 * vector + 1) * LANES + lane] = _share(at)
    for y in range(2 * rows):
        at = _position(2 * top + y, step, height)
        upper_row, share = first + (at >> _BITS) * width + leftmost, _share(at)
        lower_row = upper_row + width * (share > 0)
        for x in range(0, span, LANES):
            upper, lower = (
                convert(load(source, upper_row + x), np.int16),
                convert(load(source, lower_row + x), np.int16),
            )
            store(
                blended,
                x,
                convert(upper + (((lower - upper) * share + _SHARES // 2) >> _SHARE_BITS), np.uint8),
            )
        target = start + (y & 1) * BOTTOM_LEFT * lattice.plane + (y >> 1) * lattice.down
        for vector in range(vectors):
            base = (_position(2 * left + vector * LANES, step, width) >> _BITS) - leftmost
            lanes, shares = (
                load(taps, 2 * vector * LANES),
                convert(load(taps, (2 * vector + 1) * LANES), np.int16),
            )
            near = convert(look_up(blended, base, _SPAN, lanes), np.int16)
            far = convert(look_up(blended, base + 1, _SPAN, lanes), np.int16)
            mixed = near * GAIN + ((far - near) * shares >> 3)  # 64 shares, of which GAIN keeps 8
            store_halves(pixels, target + vector * HALF, lattice.plane, mixed)


@inline
def _nearest(cell: int, step: int, length: int) -> int:
    return (_position(cell, step, length) + _ONE // 2) >> _BITS


@inline
def _resize_chroma(
    source: np.ndarray, octave: np.ndarray, place: tuple[int, int, int, int], lattice: Lattice,
    pixels: np.ndarray, start: int, taps: np.ndarray,
) -> None:  # fmt: skip
    """The nearest chroma pixel for each cell."""
    step, top, left, rows = place
    first, height, width = octave[START], octave[ROWS], octave[WIDTH]
    for x in range(0, lattice.down, LANES):
        base = _nearest(left + x, step, width)
        for lane in range(LANES):
            taps[x + lane] = _nearest(left + x + lane, step, width) - base
    for y in range(rows):
        row = first + _nearest(top + y, step, height) * width
        for x in range(0, lattice.down, LANES):
            values = look_up(source, row + _nearest(left + x, step, width), _SPAN, load(taps, x))
            store(pixels, start + y * lattice.down + x, convert(values, np.int16) - NEUTRAL)
