"""Colour pixels as grey and chroma, in one pass, and straight into the pyramid that a search reads."""

from typing import Any

import cv2
import numpy as np

from detector.features.jit import inline, kernel, scratch
from detector.features.lattice import NEUTRAL
from detector.features.pyramid import Pyramid, pair_sums
from detector.features.simd import LANES, convert, high_product, larger, load_triples, smaller, store
from detector.images.levels import WHITE
from detector.threads import Mapper

_WEIGHT_BITS = 15
_RED_WEIGHT, _GREEN_WEIGHT, _BLUE_WEIGHT = 9798, 19235, 3735  # in grey, as OpenCV has them
_CR_FACTOR, _CB_FACTOR = 1 / 1.402, 1 / 1.772  # of red and of blue, less grey, as JPEG has them
# Chroma is worked out from sums of four pixels, times a headroom, with two fractional bits.
_HEADROOM, _FRACTION_BITS = 32, 2
_FACTOR_UNIT = 2**16 * 2**_FRACTION_BITS // 4 // _HEADROOM
_MOST_FACTOR = 2**15 - 1
_LEAST_WIDTH = 2 * LANES  # a row's last vector is moved back to fit, so a row must hold one of chroma
_STRIP_PIXELS = 1 << 20  # that a thread takes at a time


def split(pixels: np.ndarray, channels: str, gain: float = 1.0, mapper: Mapper = map) -> Pyramid:
    """A pyramid's first octave: grey, and Cr and Cb of each 2x2, `gain` times as far from neutral.

    pixels: C-contiguous (height, width, 3) uint8. An odd last row or column has no part in chroma.
    """
    height, width, _ = pixels.shape
    pyramid = Pyramid.blank([(height, width)], [True])
    grey, chroma = pyramid.grey(), pyramid.chroma()
    if width < _LEAST_WIDTH or height < 2:
        padding = 0, len(grey) - height, 0, max(_LEAST_WIDTH - width, 0)
        wide = split(cv2.copyMakeBorder(pixels, *padding, cv2.BORDER_REPLICATE), channels, gain)
        grey[:], chroma[:] = wide.grey()[:, : grey.shape[1]], wide.chroma()[..., : chroma.shape[2]]
        return pyramid

    source = pixels.view()
    source.flags.writeable = False  # as some are, and Numba would compile the kernel for each kind
    factors = tuple(
        min(round(factor * gain * _FACTOR_UNIT), _MOST_FACTOR) for factor in (_CR_FACTOR, _CB_FACTOR)
    )
    rows = 2 * (_STRIP_PIXELS // width // 2 + 1)

    def split_strip(top: int) -> None:
        spare = scratch("red and blue rows", 4 * width, np.uint8)
        _split(source, channels == "rgb", top, min(top + rows, height), factors, grey, chroma, spare)

    list((mapper if height > rows else map)(split_strip, range(0, height, rows)))
    return pyramid


@kernel
def _split(
    pixels: np.ndarray, red_first: bool, top: int, bottom: int, factors: tuple[int, int], grey: np.ndarray,
    chroma: np.ndarray, spare: np.ndarray,
) -> None:  # fmt: skip
    """Fill these rows of `grey`, and their `chroma`. `spare` keeps two rows of red, and then two of blue."""
    width, (_, half_height, half_width) = grey.shape[1], chroma.shape
    for row in range(top, bottom):
        for column in range(0, width, LANES):
            x = min(column, width - LANES)
            first, green, last = load_triples(pixels, 3 * (row * width + x))
            red, blue = (first, last) if red_first else (last, first)
            store(grey, row * width + x, _grey(red, green, blue))
            store(spare, (row & 1) * width + x, red)
            store(spare, (2 + (row & 1)) * width + x, blue)
        for column in range(0, half_width if row & 1 else 0, LANES):
            x = min(column, half_width - LANES)
            greys = _sum_of_four(grey, (row - 1) * width + 2 * x, width)
            for channel in range(len(factors)):
                excess = _sum_of_four(spare, 2 * channel * width + 2 * x, width) - greys
                fine = high_product(excess * _HEADROOM, factors[channel])
                level = ((fine + (1 << _FRACTION_BITS) // 2) >> _FRACTION_BITS) + NEUTRAL
                at = (channel * half_height + row // 2) * half_width + x
                store(chroma, at, convert(smaller(larger(level, 0), WHITE), np.uint8))


@inline
def _grey(red: Any, green: Any, blue: Any) -> Any:
    total = convert(red, np.int32) * _RED_WEIGHT + convert(green, np.int32) * _GREEN_WEIGHT
    total = total + convert(blue, np.int32) * _BLUE_WEIGHT + (1 << _WEIGHT_BITS) // 2
    return convert(total >> _WEIGHT_BITS, np.uint8)


@inline
def _sum_of_four(plane: np.ndarray, at: int, width: int) -> Any:
    return pair_sums(plane, at) + pair_sums(plane, at + width)
