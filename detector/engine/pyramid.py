"""An image at every scale, and the two ways to sample it: upright tiles, and tilted patches."""

import math
from typing import NamedTuple

import numpy as np

from detector.engine.jit import kernel, scratch
from detector.engine.poses import HEIGHT, TILT, X, Y
from detector.engine.simd import LANES, convert, load, look_up, peek, store, store_halves

GAIN = 8  # sampled pixels keep three fractional bits


class Lattice(NamedTuple):
    """The layout of flat planes with one item for each cell of 2x2 pixels.

    A tile lies row by row (`across` is 1). A block holds 64 patches side by side in each cell
    (`across` is 64). Either way neighbouring items belong to different windows, so one vector serves 64.
    """

    across: int  # items from a cell to the next on its right
    down: int  # and to the next below
    size: int  # items in use
    plane: int  # items from a plane to the next
    start: int  # spare items before the first plane, and after the last

    @classmethod
    def of(cls, rows: int, columns: int, across: int = 1) -> "Lattice":
        down = columns * across
        plane = (rows * down // LANES + 2 | 1) * LANES  # an odd count of cache lines, so planes don't collide
        return cls(across, down, rows * down, plane, (2 * down // LANES + 3) * LANES)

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
        self.height, self.width = height, width = grey.shape
        octaves, used = [(0, height, width)], 0
        while min(height, width) >= 2:
            height, width = height // 2, width // 2
            octaves.append((used, height, width))
            used += height * width
        self._octaves = np.array(octaves)  # where each starts, its height, its width
        self._full, self._halved = grey.ravel()[:], np.empty(used + 1, np.uint8)
        self._full.flags.writeable = False  # so that every image has one type, and one compiled kernel
        halved = self._halved[:]
        self._halved.flags.writeable = False
        _halve(self._full, self._halved, halved, self._octaves)

    def tile(self, step: float, top: int, left: int, lattice: Lattice) -> np.ndarray:
        """Cells from (`top`, `left`) of the image shrunk `step` times."""
        octave = min(max(math.floor(math.log2(step) + 1e-6), 0), len(self._octaves) - 1)
        first, height, width = self._octaves[octave].tolist()
        pixels, chunks = lattice.buffer("pixels", 4, np.int16), 2 * lattice.down + 2 * LANES
        _resize(
            self._halved if octave else self._full, first, height, width,
            round(min(step / 2**octave, 1.99) * 65536), 2 * top, 2 * left,
            scratch("row", 2 * chunks + 4 * LANES, np.uint8), scratch("taps", 2 * chunks, np.uint8),
            pixels, *lattice,
        )  # fmt: skip
        return pixels

    def patches(self, poses: np.ndarray, height: float, lattice: Lattice) -> np.ndarray:
        """A block of up to 64 patches, each centred on a pose that it shows upright and `height` high."""
        pixels = lattice.buffer("pixels", 4, np.int16)
        _warp(self._full, self._halved, self._octaves, poses, float(height), pixels, *lattice)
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
    source: np.ndarray, first: int, height: int, width: int, step: int, top: int, left: int,
    row: np.ndarray, taps: np.ndarray, pixels: np.ndarray,
    across: int, down: int, size: int, plane: int, start: int,
) -> None:  # fmt: skip
    """Bilinear, in 16.16 fixed point, for steps below 2: then 64 pixels come from one 128-byte look-up."""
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
    for y in range(2 * size // down):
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
            a = convert(look_up(row, base, 128, lanes), np.int16)
            b = convert(look_up(row, base + 1, 128, lanes), np.int16)
            mixed = a * GAIN + ((b - a) * convert(load(taps, (2 * chunk + 1) * LANES), np.int16) >> 3)
            store_halves(pixels, start + (y & 1) * 2 * plane + (y >> 1) * down + chunk * 32, plane, mixed)


@kernel
def _warp(
    full: np.ndarray, halved: np.ndarray, octaves: np.ndarray, poses: np.ndarray, height: float,
    pixels: np.ndarray, across: int, down: int, size: int, plane: int, start: int,
) -> None:  # fmt: skip
    """Bilinear, in 16.16 fixed point, from the octave whose pixels are nearest the patch's in size."""
    rows, columns = size // down, down // across
    for lane in range(len(poses)):
        step, octave = poses[lane, HEIGHT] / height, 0
        while step >= 1.75 * (1 << octave) and octave + 1 < len(octaves):
            octave += 1
        source, unit = halved if octave else full, 65536 / (1 << octave)
        first, wide = octaves[octave, 0], octaves[octave, 2]
        right, bottom = (wide - 1) << 16, (octaves[octave, 1] - 1) << 16
        cos = int(step * unit * math.cos(poses[lane, TILT]))
        sin = int(step * unit * math.sin(poses[lane, TILT]))
        for row in range(2 * rows):
            x = int(poses[lane, X] * unit) - 32768 - (columns - 1) * cos - (row - rows + 1) * sin
            y = int(poses[lane, Y] * unit) - 32768 - (columns - 1) * sin + (row - rows + 1) * cos
            out = start + (row & 1) * 2 * plane + (row >> 1) * down + lane
            for column in range(2 * columns):
                u, v = min(max(x + column * cos, 0), right), min(max(y + column * sin, 0), bottom)
                at, beside, below = first + (v >> 16) * wide + (u >> 16), u < right, wide * (v < bottom)
                a, b = peek(source, at), peek(source, at + beside)
                c, d = peek(source, at + below), peek(source, at + below + beside)
                upper, lower = (a << 6) + (b - a) * (u >> 10 & 63), (c << 6) + (d - c) * (u >> 10 & 63)
                value = (upper << 6) + (lower - upper) * (v >> 10 & 63) >> 9
                pixels[np.uint64(out + (column & 1) * plane + (column >> 1) * across)] = value
