"""Patches: small upright pictures of candidates, side by side in a block so that a vector serves them all."""

import math
from typing import Any, NamedTuple

import numpy as np

from detector.features.jit import bundled, inline, kernel, scratch
from detector.features.lattice import BLUE_PLANE, BOTTOM_LEFT, NEUTRAL, PIXEL_PLANES, RED_PLANE, Lattice
from detector.features.poses import ASPECT, HEIGHT, IMAGE, MIRRORED, TILT, X, Y
from detector.features.pyramid import BLUE, CHANNELS, GREY, RED, ROWS, START, WIDTH, Pyramid
from detector.features.simd import (
    LANES,
    convert,
    high_product,
    larger,
    load,
    peek,
    peek_pair,
    prefetch,
    smaller,
    store,
)

UNSTRETCHED = 0.0  # as a width: the object keeps its shape
_BITS = 10  # fractional bits of a position
_ONE = 1 << _BITS
_SHARE_BITS = 6  # of those, the bits that weigh two neighbouring pixels
_SHARE_MASK = (1 << _SHARE_BITS) - 1
_BYTE_BITS, _BYTE_MASK = 8, 255
_LONGEST_STEP = 1.75  # source pixels in one of the patch's, from which the next octave is read
_AHEAD = 4  # source rows that are fetched into the cache before their turn

# A frame says where a patch lies in its octave. Each of these starts a vector, with a lane for each patch.
_LEFT, _TOP, _ACROSS_X, _ACROSS_Y, _DOWN_X, _DOWN_Y, _WIDTH, _ROWS, _CHROMA_WIDTH, _CHROMA_ROWS, _FRAME = (
    range(0, 11 * LANES, LANES)
)


class PatchSpace(NamedTuple):
    """What `fill_patches` works in."""

    pixels: np.ndarray  # the result
    frames: np.ndarray  # one for each lane,
    starts: np.ndarray  # and where its channels start in the pyramid
    taps: np.ndarray  # a row's addresses,
    shares: np.ndarray  # and its weights


@bundled
def patch_space(lattice: Lattice) -> PatchSpace:
    """For blocks on this lattice, or a narrower one."""
    return PatchSpace(
        pixels=lattice.buffer("pixels", PIXEL_PLANES, np.int16),
        frames=scratch("frames", _FRAME, np.int32),
        starts=scratch("octave starts", CHANNELS * LANES, np.int64),
        taps=scratch("patch taps", 2 * lattice.down + LANES, np.int32),
        shares=scratch("shares", 2 * lattice.down + LANES, np.int16),
    )


def sample_patches(
    pyramid: Pyramid, poses: np.ndarray, height: float, width: float, lattice: Lattice, colour: bool
) -> np.ndarray:
    """The pixel planes of a block of patches, each centred on a pose that it shows upright.

    The object is `height` pixels high, and `width` wide unless that is UNSTRETCHED. Beyond the image its
    edge repeats. The planes are valid until this thread samples again.
    """
    space = patch_space(lattice)
    fill_patches(pyramid, poses, float(height), float(width), lattice, colour, space)
    return space.pixels


@inline
def stretch_of(pose: np.ndarray, height: float, width: float) -> float:
    """How many times wider than high a pixel of this pose's patch is in the image."""
    return 1.0 if width == UNSTRETCHED else pose[ASPECT] * height / width


@kernel
def fill_patches(
    pyramid: Pyramid, poses: np.ndarray, height: float, width: float, lattice: Lattice, colour: bool,
    space: PatchSpace,
) -> None:  # fmt: skip
    """`sample_patches`, by rows: vectors work out addresses, a scalar loop fetches, and vectors blend."""
    pixels, frames, starts, taps, shares = space
    for lane in range(len(poses)):
        _set_frame(pyramid, poses[lane], height, width, lattice, frames, starts, lane)
    for row in range(2 * lattice.size // lattice.down):
        _address_row(frames, row, lattice, taps, shares)
        _fetch_row(pyramid.pixels, frames, starts, len(poses), lattice, taps)
        _blend_row(taps, shares, row, lattice, pixels)
        if colour and row % 2:
            _chroma_row(pyramid.pixels, frames, starts, len(poses), row // 2, lattice, taps, pixels)


@inline
def _set_frame(
    pyramid: Pyramid, pose: np.ndarray, height: float, width: float, lattice: Lattice,
    frames: np.ndarray, starts: np.ndarray, lane: int,
) -> None:  # fmt: skip
    """Place one patch in the octave whose pixels are nearest its own in size."""
    image, octave = int(pose[IMAGE]), 0
    step, stretch = pose[HEIGHT] / height, stretch_of(pose, height, width)
    while step * math.sqrt(stretch) >= _LONGEST_STEP * (1 << octave) and octave + 1 < pyramid.depths[image]:
        octave += 1
    unit, cos, sin = _ONE / (1 << octave), math.cos(pose[TILT]), math.sin(pose[TILT])
    across, down = step * unit * (-stretch if pose[MIRRORED] else stretch), step * unit
    across_x, across_y, down_x, down_y = (
        int(across * cos),
        int(across * sin),
        -int(down * sin),
        int(down * cos),
    )
    to_left, to_top = lattice.down // lattice.across - 1, lattice.size // lattice.down - 1  # in pixels
    left = int(pose[X] * unit) - _ONE // 2 - to_left * across_x - to_top * down_x
    top = int(pose[Y] * unit) - _ONE // 2 - to_left * across_y - to_top * down_y
    grey, chroma = pyramid.octaves[image, GREY, octave], pyramid.octaves[image, RED, octave]
    for cell in range(LANES // lattice.across):  # a vector of a narrow block holds several cells
        at = cell * lattice.across + lane
        frames[_LEFT + at], frames[_TOP + at] = left + 2 * cell * across_x, top + 2 * cell * across_y
        frames[_ACROSS_X + at], frames[_ACROSS_Y + at] = across_x, across_y
        frames[_DOWN_X + at], frames[_DOWN_Y + at] = down_x, down_y
        frames[_WIDTH + at], frames[_ROWS + at] = grey[WIDTH], grey[ROWS]
        frames[_CHROMA_WIDTH + at], frames[_CHROMA_ROWS + at] = chroma[WIDTH], chroma[ROWS]
    for channel in (GREY, RED, BLUE):
        starts[channel * LANES + lane] = pyramid.octaves[image, channel, octave, START]


@inline
def _address_row(
    frames: np.ndarray, row: int, lattice: Lattice, taps: np.ndarray, shares: np.ndarray
) -> None:
    """For a row's even pixels and then its odd ones: the source pixel above left, and the two weights."""
    across_x, across_y, width = load(frames, _ACROSS_X), load(frames, _ACROSS_Y), load(frames, _WIDTH)
    last_x, last_y = (width - 1) * _ONE - 1, (load(frames, _ROWS) - 1) * _ONE - 1
    pixels_on = 2 * LANES // lattice.across  # from one vector to the next
    for odd in range(2):
        x = load(frames, _LEFT) + load(frames, _DOWN_X) * row + across_x * odd
        y = load(frames, _TOP) + load(frames, _DOWN_Y) * row + across_y * odd
        for item in range(odd * lattice.down, (odd + 1) * lattice.down, LANES):
            inside_x, inside_y = larger(smaller(x, last_x), 0), larger(smaller(y, last_y), 0)
            store(taps, item, (inside_y >> _BITS) * width + (inside_x >> _BITS))
            share_x = (inside_x >> (_BITS - _SHARE_BITS)) & _SHARE_MASK
            share_y = (inside_y >> (_BITS - _SHARE_BITS)) & _SHARE_MASK
            store(shares, item, convert(share_x + share_y * (1 << _BYTE_BITS), np.int16))
            x, y = x + across_x * pixels_on, y + across_y * pixels_on


@inline
def _fetch_row(
    source: np.ndarray, frames: np.ndarray, starts: np.ndarray, lanes: int, lattice: Lattice, taps: np.ndarray
) -> None:
    """Replace each address in `taps` by the four pixels there, a byte each."""
    for lane in range(lanes):
        start, width = peek(starts, GREY * LANES + lane), peek(frames, _WIDTH + lane)
        for end in (lane, lattice.down - lattice.across + lane):
            prefetch(source, start + peek(taps, end) + _AHEAD * width)
            prefetch(source, start + peek(taps, end) + (_AHEAD + 1) * width)
        for cell in range(lattice.down // lattice.across):
            for odd in range(2):
                tap = odd * lattice.down + cell * lattice.across + lane
                at = start + peek(taps, tap)
                taps[np.uint64(tap)] = peek_pair(source, at) | peek_pair(source, at + width) << 2 * _BYTE_BITS


@inline
def _blend_row(taps: np.ndarray, shares: np.ndarray, row: int, lattice: Lattice, pixels: np.ndarray) -> None:
    for odd in range(2):
        target = lattice.start + ((row & 1) * BOTTOM_LEFT + odd) * lattice.plane + (row >> 1) * lattice.down
        for item in range(0, lattice.down, LANES):
            share, four = load(shares, odd * lattice.down + item), load(taps, odd * lattice.down + item)
            upper = _between(convert(four, np.int16), share & _SHARE_MASK)
            lower = _between(convert(four >> 2 * _BYTE_BITS, np.int16), share & _SHARE_MASK)
            # Both are 64 times a pixel, and GAIN keeps 8 of that.
            store(
                pixels, target + item, (upper >> 3) + high_product(lower - upper, (share >> _BYTE_BITS) * 128)
            )


@inline
def _between(pair: Any, share: Any) -> Any:
    """64 times the value `share` 64ths of the way from each lane's low byte to its high byte."""
    low, high = pair & _BYTE_MASK, (pair >> _BYTE_BITS) & _BYTE_MASK
    return low * (1 << _SHARE_BITS) + (high - low) * share


@inline
def _chroma_row(
    source: np.ndarray, frames: np.ndarray, starts: np.ndarray, lanes: int, row: int, lattice: Lattice,
    taps: np.ndarray, pixels: np.ndarray,
) -> None:  # fmt: skip
    """The chroma pixel under the middle of each cell in a row of cells."""
    across_x, across_y = load(frames, _ACROSS_X), load(frames, _ACROSS_Y)
    down_x, down_y = load(frames, _DOWN_X), load(frames, _DOWN_Y)
    width, last_row = load(frames, _CHROMA_WIDTH), load(frames, _CHROMA_ROWS) - 1
    x = load(frames, _LEFT) + down_x * (2 * row) + ((across_x + down_x + _ONE) >> 1)
    y = load(frames, _TOP) + down_y * (2 * row) + ((across_y + down_y + _ONE) >> 1)
    pixels_on = 2 * LANES // lattice.across
    for item in range(0, lattice.down, LANES):
        column, line = (
            larger(smaller(x >> (_BITS + 1), width - 1), 0),
            larger(smaller(y >> (_BITS + 1), last_row), 0),
        )
        store(taps, item, line * width + column)
        x, y = x + across_x * pixels_on, y + across_y * pixels_on
    for lane in range(lanes):
        red, blue = peek(starts, RED * LANES + lane), peek(starts, BLUE * LANES + lane)
        for tap in range(lane, lattice.down, lattice.across):
            at = peek(taps, tap)
            taps[np.uint64(tap)] = peek(source, red + at) | peek(source, blue + at) << _BYTE_BITS
    target = lattice.start + row * lattice.down
    for item in range(0, lattice.down, LANES):
        both = convert(load(taps, item), np.int16)
        store(pixels, target + RED_PLANE * lattice.plane + item, (both & _BYTE_MASK) - NEUTRAL)
        store(
            pixels, target + BLUE_PLANE * lattice.plane + item, ((both >> _BYTE_BITS) & _BYTE_MASK) - NEUTRAL
        )
