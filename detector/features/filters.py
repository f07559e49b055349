"""Arithmetic on vectors of bytes, and the ways in which a filter's response is cut to a band's 16 steps."""

from typing import Any

import numpy as np

from detector.features.jit import inline
from detector.features.simd import (
    capped_difference,
    capped_sum,
    convert,
    larger,
    look_up,
    mean,
    scaled,
    smaller,
)

STEPS = 16  # values that a band takes
MIDDLE = STEPS // 2  # the value of a signed band at zero
RANGE = 128  # values that a table covers
ZERO = 128  # of a signed value that is kept as an unsigned byte
_signed_values = np.arange(RANGE) - RANGE // 2 + 0.5
_SIGNED_ROOTS = (MIDDLE + np.sign(_signed_values) * np.sqrt(abs(_signed_values))).astype(np.uint8)
_ROOTS = np.minimum(np.sqrt(2 * np.arange(RANGE)), STEPS - 1).astype(np.uint8)


@inline
def blend(before: Any, middle: Any, after: Any) -> Any:
    """The 5/3 wavelet's low-pass, [1 2 1]."""
    return mean(mean(before, after), middle)


@inline
def signed(unsigned: Any) -> Any:
    return convert(unsigned - ZERO, np.int8)


@inline
def difference(left: Any, right: Any) -> Any:
    """Of unsigned bytes, as signed ones."""
    return capped_difference(signed(left), signed(right))


@inline
def distance(left: Any, right: Any) -> Any:
    return larger(left, right) - smaller(left, right)


@inline
def doubled(values: Any) -> Any:
    return capped_sum(values, values)


@inline
def steps(values: Any, gain: Any) -> Any:
    """The band of unsigned values, times a gain in 256ths."""
    return smaller(scaled(values, gain), STEPS - 1)


@inline
def signed_steps(values: Any, gain: Any) -> Any:
    return convert(smaller(larger(scaled(values, gain), -MIDDLE), MIDDLE - 1) + MIDDLE, np.uint8)


@inline
def root(values: Any) -> Any:
    """The band of unsigned values: fine near zero, and coarse far from it."""
    return look_up(_ROOTS, 0, RANGE, smaller(values, RANGE - 1))


@inline
def signed_root(values: Any) -> Any:
    index = smaller(larger(values, -RANGE // 2), RANGE // 2 - 1) + RANGE // 2
    return look_up(_SIGNED_ROOTS, 0, RANGE, convert(index, np.uint8))
