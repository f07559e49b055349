"""An image at every scale, and the two ways to sample it: upright tiles, and tilted patches."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from detector.engine.jit import inline, kernel, scratch
from detector.engine.poses import HEIGHT, TILT, X, Y
from detector.engine.simd import (
    HALF,
    LANES,
    convert,
    high_product,
    larger,
    load,
    look_up,
    peek,
    peek_pair,
    peek_tuple,
    prefetch,
    smaller,
    store,
    store_halves,
)

GAIN = 8  # sampled pixels keep three fractional bits
_SPAN = 2 * LANES  # source pixels that a vector of resized ones may come from


class Lattice(NamedTuple):
    """The layout of flat planes with one item for each cell of 2x2 pixels.

    A tile lies row by row (`across` is 1). A block holds LANES or HALF patches side by side in
    each cell (`across` is that many). Either way neighbouring items belong to different windows,
    so one vector serves many.
    """

    across: int  # items from a cell to the next on its right
    down: int  # and to the next below
    size: int  # items in use
    plane: int  # items from a plane to the next
    start: int  # spare items before the first plane, and after the last

    @staticmethod
    @lru_cache(4096)
    def of(rows: int, columns: int, across: int = 1) -> "Lattice":
        down = columns * across
        plane = (rows * down // LANES + 2 | 1) * LANES  # an odd count of cache lines, so planes don't collide
        return Lattice(across, down, rows * down, plane, (2 * down // LANES + 3) * LANES)

    def offsets(self, places: np.ndarray) -> np.ndarray:
        """Flat offsets, for places whose last axis is band, row and column."""
        return places.reshape(-1, 3) @ np.array([self.plane, self.down, self.across], np.int32)

    def buffer(self, name: str, planes: int, dtype: type) -> np.ndarray:
        return scratch(name, planes * self.plane + 2 * self.start, dtype)

    def planes(self, buffer: np.ndarray, count: int) -> np.ndarray:
        """A (count, rows, columns, across) view of a buffer."""
        whole = buffer[self.start : self.start + count * self.plane].reshape(count, self.plane)
        return whole[:, : self.size].reshape(count, -1, self.down // self.across, self.across)


class Pyramid:
    """A grey image and its halvings.

    Samples come as four int16 planes on a `Lattice`: each cell's top left, top right, bottom left and
    bottom right pixel. Beyond the image its edge repeats. They are valid until the thread samples again.
    """

    def __init__(self, grey: np.ndarray) -> None:
        self.height, self.width = grey.shape
        if min(grey.shape) < 2:  # sampling reads pixels in squares of four
            grey = np.pad(grey, (0, 1), "edge")
        height, width = grey.shape
        octaves, used = [(0, height, width)], 0
        while min(height, width) >= 4:
            height, width = height // 2, width // 2
            octaves.append((used, height, width))
            used += height * width
        self._octaves = np.array(octaves)  # where each starts, its height, its width
        self._full, self._halved = grey.ravel()[:], np.empty(used + 1, np.uint8)
        self._full.flags.writeable = False  # so that every image has one type, and one compiled kernel
        halved = self._halved[:]
        self._halved.flags.writeable = False
        _halve(self._full, self._halved, halved, self._octaves)

    def tiles(self, places: Sequence[tuple[float, int, int, int]], lattice: Lattice) -> np.ndarray:
        """Tiles one below another. A place is a step to shrink by, then a top, left and height in cells."""
        pixels, chunks = lattice.buffer("pixels", 4, np.int16), 2 * lattice.down + 2 * LANES
        _resize(
            self._full, self._halved, self._octaves, np.array(places, float),
            scratch("row", 2 * chunks + 4 * LANES, np.uint8), scratch("taps", 2 * chunks, np.uint8),
            pixels, lattice.down, lattice.plane, lattice.start,
        )  # fmt: skip
        return pixels

    def tile(self, step: float, top: int, left: int, lattice: Lattice) -> np.ndarray:
        """One tile that fills the lattice."""
        return self.tiles([(step, top, left, lattice.size // lattice.down)], lattice)

    def patches(self, poses: np.ndarray, height: float, lattice: Lattice) -> np.ndarray:
        """A block of patches, each centred on a pose that it shows upright and `height` high."""
        pixels = lattice.buffer("pixels", 4, np.int16)
        _warp(
            self._full, self._halved, self._octaves, poses, float(height),
            scratch("frames", 7 * LANES, np.int32), scratch("addresses", 2 * lattice.down, np.int32),
            scratch("fractions", 2 * lattice.down, np.int16),
            pixels, *lattice,
        )  # fmt: skip
        return pixels


@kernel
def _halve(full: np.ndarray, halved: np.ndarray, out: np.ndarray, octaves: np.ndarray) -> None:
    for octave in range(1, len(octaves)):
        source = halved if octave > 1 else full
        wide, width = octaves[octave - 1, 2], octaves[octave, 2]
        for y in range(octaves[octave, 1]):
            above, row = octaves[octave - 1, 0] + 2 * y * wide, octaves[octave, 0] + y * width
            for x in range(width):
                at = above + 2 * x
                pair = peek(source, at) + peek(source, at + 1)
                out[np.uint64(row + x)] = (
                    pair + peek(source, at + wide) + peek(source, at + wide + 1) + 2 >> 2
                )


@kernel
def _resize(
    full: np.ndarray, halved: np.ndarray, octaves: np.ndarray, places: np.ndarray,
    row: np.ndarray, taps: np.ndarray, pixels: np.ndarray, down: int, plane: int, start: int,
) -> None:  # fmt: skip
    """Each tile from the smallest octave that is large enough."""
    for index in range(len(places)):
        step, top, left, rows = peek_tuple(places, 4 * index, 4)
        octave = 0
        while step > 1.999999 and octave + 1 < len(octaves):
            step, octave = step / 2, octave + 1
        first, height, width = peek_tuple(octaves, 3 * octave, 3)
        _resize_tile(
            halved if octave else full, first, height, width, int(min(step, 1.99) * 65536 + 0.5),
            2 * int(top), 2 * int(left), 2 * int(rows), row, taps, pixels, down, plane, start,
        )  # fmt: skip
        start += int(rows) * down


@inline
def _resize_tile(
    source: np.ndarray, first: int, height: int, width: int, step: int, top: int, left: int, rows: int,
    row: np.ndarray, taps: np.ndarray, pixels: np.ndarray, down: int, plane: int, start: int,
) -> None:  # fmt: skip
    """Bilinear, in 16.16 fixed point, for steps below 2: then one look-up fetches a vector of pixels."""
    chunks, origin = (2 * down + LANES - 1) // LANES, (step >> 1) - 32768
    last = (width - 1) << 16
    low = min(max(origin + left * step, 0), last) >> 16
    span = min(max(origin + (left + chunks * LANES) * step >> 16, 0) + 2, width) - low
    for chunk in range(chunks):  # which source pixel each lane reads, even pixels first, and how far past it
        x = origin + (left + chunk * LANES) * step
        base = min(max(x, 0), last) >> 16
        for lane in range(LANES):
            at = min(max(x + (2 * lane % LANES + 2 * lane // LANES) * step, 0), last)
            taps[2 * chunk * LANES + lane] = (at >> 16) - base
            taps[(2 * chunk + 1) * LANES + lane] = at >> 10 & 63
    for y in range(rows):
        at = min(max(origin + (top + y) * step, 0), (height - 1) << 16)
        upper, blend = first + (at >> 16) * width + low, at >> 10 & 63
        lower = upper + width * (blend > 0)
        if span >= LANES:
            for x in range(0, span, LANES):
                x = min(x, span - LANES)
                a, b = convert(load(source, upper + x), np.int16), convert(load(source, lower + x), np.int16)
                store(row, x, convert(a + ((b - a) * blend + 32 >> 6), np.uint8))
        else:
            for x in range(span):
                near = peek(source, upper + x)
                row[x] = near + ((peek(source, lower + x) - near) * blend + 32 >> 6)
        for chunk in range(chunks):
            base = (min(max(origin + (left + chunk * LANES) * step, 0), last) >> 16) - low
            lanes = load(taps, 2 * chunk * LANES)
            a = convert(look_up(row, base, _SPAN, lanes), np.int16)
            b = convert(look_up(row, base + 1, _SPAN, lanes), np.int16)
            mixed = a * GAIN + ((b - a) * convert(load(taps, (2 * chunk + 1) * LANES), np.int16) >> 3)
            store_halves(pixels, start + (y & 1) * 2 * plane + (y >> 1) * down + chunk * HALF, plane, mixed)


@kernel
def _warp(
    full: np.ndarray, halved: np.ndarray, octaves: np.ndarray, poses: np.ndarray, height: float,
    frames: np.ndarray, taps: np.ndarray, fractions: np.ndarray,
    pixels: np.ndarray, across: int, down: int, size: int, plane: int, start: int,
) -> None:  # fmt: skip
    """Bilinear, in 22.10 fixed point, from the octave whose pixels are nearest the patch's in size.

    A row at a time: vectors work out the addresses, a scalar loop fetches, and vectors blend.
    """
    rows, columns = size // down, down // across
    for lane in range(len(poses)):
        step, octave = poses[lane, HEIGHT] / height, 0
        while step >= 1.75 * (1 << octave) and octave + 1 < len(octaves):
            octave += 1
        unit = 1024 / (1 << octave)
        dx, dy = (
            int(step * unit * math.cos(poses[lane, TILT])),
            int(step * unit * math.sin(poses[lane, TILT])),
        )
        left = int(poses[lane, X] * unit) - 512 - (columns - 1) * dx + (rows - 1) * dy
        top = int(poses[lane, Y] * unit) - 512 - (columns - 1) * dy - (rows - 1) * dx
        for cell in range(LANES // across):  # a vector of a narrow block holds two cells
            at = cell * across + lane
            frames[at], frames[LANES + at] = left + 2 * cell * dx, top + 2 * cell * dy
            frames[2 * LANES + at], frames[3 * LANES + at] = dx, dy
            frames[4 * LANES + at], frames[5 * LANES + at] = octaves[octave, 2], octaves[octave, 1]
            frames[6 * LANES + at] = octaves[octave, 0] if octave else -1  # its start in `halved`
    for row in range(2 * rows):
        cos, sin, wide = load(frames, 2 * LANES), load(frames, 3 * LANES), load(frames, 4 * LANES)
        right, bottom = wide * 1024 - 1025, load(frames, 5 * LANES) * 1024 - 1025
        x_step, y_step = cos * (2 * LANES // across), sin * (2 * LANES // across)
        for odd in range(2):
            x, y = load(frames, 0) - sin * row + cos * odd, load(frames, LANES) + cos * row + sin * odd
            for item in range(odd * down, (odd + 1) * down, LANES):
                u, v = larger(smaller(x, right), 0), larger(smaller(y, bottom), 0)
                store(taps, item, (v >> 10) * wide + (u >> 10))
                store(fractions, item, convert((u >> 4 & 63) + (v >> 4 & 63) * 256, np.int16))
                x, y = x + x_step, y + y_step
        for lane in range(len(poses)):
            first, below = peek(frames, 6 * LANES + lane), peek(frames, 4 * LANES + lane)
            source, first = halved if first >= 0 else full, max(first, 0)
            for end in (lane, down - across + lane):  # the rows to come, which a large image has to fetch
                prefetch(source, first + peek(taps, end) + 4 * below)
                prefetch(source, first + peek(taps, end) + 5 * below)
            for cell in range(columns):  # each address gives way to the four pixels there
                for odd in range(2):
                    tap = odd * down + cell * across + lane
                    at = first + peek(taps, tap)
                    taps[np.uint64(tap)] = peek_pair(source, at) | peek_pair(source, at + below) << 16
        for item in range(0, 2 * down, LANES):
            share, fours = load(fractions, item), load(taps, item)
            upper = _between(convert(fours, np.int16), share & 63)
            lower = _between(convert(fours >> 16, np.int16), share & 63)
            out = start + (row & 1) * 2 * plane + (row >> 1) * down + item + (item >= down) * (plane - down)
            store(pixels, out, (upper >> 3) + high_product(lower - upper, (share >> 8) * 128))


@inline
def _between(pair: Any, share: Any) -> Any:
    """64 times the value `share` 64ths of the way from each lane's low byte to its high byte."""
    return (pair & 255) * 64 + ((pair >> 8 & 255) - (pair & 255)) * share
