"""Images with their halvings, from which tiles and patches are sampled."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detector.features.jit import inline, kernel
from detector.features.lattice import NEUTRAL
from detector.features.simd import LANES, convert, load_pairs, store
from detector.threads import Mapper

GREY, RED, BLUE = range(3)  # the channels; the two of chroma have half the resolution
CHANNELS = 3
START, ROWS, WIDTH = range(3)  # what is recorded of each octave
_MOST_OCTAVES = 16
_SMALLEST = 4  # pixels along the side of an octave that is halved again
_WORTH_THREADS = 1 << 22  # bytes
_SLACK = 4 * LANES  # bytes after each image, as vectors read and write past a row's end

Planes = tuple[np.ndarray, np.ndarray | None]  # an image's grey, and its (2, rows, columns) chroma if any


class Pyramid(NamedTuple):
    """One image for a search, or all photos for training. Each halving is an octave."""

    pixels: np.ndarray  # uint8: every octave of every channel of every image, end to end
    octaves: np.ndarray  # (images, CHANNELS, octaves, 3): START in `pixels`, ROWS and WIDTH
    depths: np.ndarray  # (images,) octaves in use
    sizes: np.ndarray  # (images, 2) height and width

    @classmethod
    def of(cls, images: Sequence[Planes]) -> "Pyramid":
        pyramid = cls.blank([grey.shape for grey, _ in images], [chroma is not None for _, chroma in images])
        for image, (grey, chroma) in enumerate(images):
            pyramid.grey(image)[:] = grey  # a single row or column is repeated
            if chroma is not None:
                pyramid.chroma(image)[:] = chroma
        return pyramid.halved()

    @classmethod
    def blank(cls, sizes: Sequence[tuple[int, ...]], coloured: Sequence[bool]) -> "Pyramid":
        """Room for images of these heights and widths. Fill their first octaves, and then call `halved`."""
        octaves = np.empty((len(sizes), CHANNELS, _MOST_OCTAVES, 3), np.int64)
        depths, shapes = np.empty(len(sizes), np.int64), np.array(sizes)
        return cls(
            np.empty(_lay_out(shapes, np.array(coloured), octaves, depths), np.uint8), octaves, depths, shapes
        )

    def halved(self, mapper: Mapper = map) -> "Pyramid":
        """This pyramid, with each octave after the first filled. A large image's channels go to threads."""
        if len(self.pixels) < _WORTH_THREADS:
            _halve_all(self, GREY, CHANNELS)
        else:
            list(mapper(lambda channels: _halve_all(self, *channels), ((GREY, RED), (RED, CHANNELS))))
        return self

    def grey(self, image: int = 0) -> np.ndarray:
        return self.plane(GREY, image)

    def chroma(self, image: int = 0) -> np.ndarray:
        """A (2, rows, columns) view of red and blue in the first octave."""
        start, rows, width = self.octaves[image, RED, 0].tolist()
        return self.pixels[start : start + 2 * rows * width].reshape(2, rows, width)

    def plane(self, channel: int, image: int = 0, octave: int = 0) -> np.ndarray:
        """A 2-D view of one channel."""
        start, rows, width = self.octaves[image, channel, octave].tolist()
        return self.pixels[start : start + rows * width].reshape(rows, width)

    def has_colour(self) -> np.ndarray:
        """(images,) booleans."""
        return self.octaves[:, RED, 0, START] > 0


@kernel
def _lay_out(sizes: np.ndarray, coloured: np.ndarray, octaves: np.ndarray, depths: np.ndarray) -> int:
    """Fill `octaves` and `depths` for images of these sizes, and return the bytes that they take.

    The first byte is one neutral pixel, which serves as the chroma of all grey images.
    """
    used = 1
    for image in range(len(sizes)):
        rows, width = max(sizes[image, 0], 2), max(sizes[image, 1], 2)  # sampling reads squares of four
        for octave in range(_MOST_OCTAVES):
            for channel in range(CHANNELS):
                entry = octaves[image, channel, octave]
                if channel == GREY or coloured[image]:
                    shrink = 1 if channel == GREY else 2
                    entry[START], entry[ROWS], entry[WIDTH] = used, rows // shrink, width // shrink
                    used += entry[ROWS] * entry[WIDTH] + (LANES if octave else 0)  # a gap, for `_halve`
                else:
                    entry[START], entry[ROWS], entry[WIDTH] = 0, 1, 1
            depths[image] = octave + 1
            if min(rows, width) < _SMALLEST:
                break
            rows, width = rows // 2, width // 2
        used += _SLACK
    return used


@kernel
def _halve_all(pyramid: Pyramid, first_channel: int, end_channel: int) -> None:
    """Fill each octave after the first with the means of 2x2 pixels of the one before."""
    pixels = pyramid.pixels
    pixels[0] = NEUTRAL
    for image in range(len(pyramid.depths)):
        for octave in range(1, pyramid.depths[image]):
            for channel in range(first_channel, end_channel):
                small = pyramid.octaves[image, channel, octave]
                if small[START]:
                    _halve(pixels, pyramid.octaves[image, channel, octave - 1], small)


@inline
def _halve(pixels: np.ndarray, large: np.ndarray, small: np.ndarray) -> None:
    """`large` and `small` are two octaves' records. A row's last vector overruns: into the next, or a gap."""
    for row in range(small[ROWS]):
        upper, target = large[START] + 2 * row * large[WIDTH], small[START] + row * small[WIDTH]
        for x in range(0, small[WIDTH], LANES):
            total = pair_sums(pixels, upper + 2 * x) + pair_sums(pixels, upper + large[WIDTH] + 2 * x)
            store(pixels, target + x, convert((total + 2) >> 2, np.uint8))


@inline
def pair_sums(pixels: np.ndarray, at: int) -> Any:
    """An int16 vector: the sum of each two neighbours from `at` on."""
    pairs = load_pairs(pixels, at)
    return (pairs & 0xFF) + ((pairs >> 8) & 0xFF)
