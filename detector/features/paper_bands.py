"""The paper's bands: three levels of the 5/3 wavelet without HH, normalised for light and cut to 16 steps.

Level 1 is the finest. Levels 2 and 3 are left undecimated, so that a window may start at any cell:
its own decimated transform is then every second and every fourth cell.
"""

from typing import NamedTuple

import numpy as np

from detector.features.filters import MIDDLE, STEPS
from detector.features.jit import kernel, scratch
from detector.features.lattice import GAIN, Lattice
from detector.features.simd import LANES, load, store

# The bands, each with its steps in one unit of energy. HL is high-pass across, and LH high-pass down.
SENSITIVITY = {"HL 1": 16, "LH 1": 16, "HL 2": 8, "LH 2": 8, "HL 3": 3, "LH 3": 3, "LL 3": 3}
NAMES = tuple(SENSITIVITY)
REACH = 7
NOISE = 2  # grey levels added to the energy, so that flat regions stay flat

Taps = dict[int, int]  # a filter's weights, by offset
# PyWavelets' bior2.2 analysis filters in integers, each with a gain of 8.
_LOW = {-2: -1, -1: 2, 0: 6, 1: 2, 2: -1}
_HIGH = {-1: -4, 0: 8, 1: -4}
_LEVELS, _LEVEL_BITS = 3, 6  # a level filters twice, and so gains six bits
UNIT = GAIN << _LEVELS * _LEVEL_BITS  # one grey level in a coefficient
_BOX = dict.fromkeys(range(-4, 5), 1)
_DROPPED_BITS = 8  # to make room for the sum over a box
_GREY_PLANES = 4


def coefficients(pixels: np.ndarray, lattice: Lattice) -> dict[str, np.ndarray]:
    """HL, LH and LL of each level, by name, as flat planes of exact integers in UNITs."""
    grey = pixels[lattice.start :][: _GREY_PLANES * lattice.plane].astype(np.int32)
    planes, smooth = {}, grey
    for level in range(1, _LEVELS + 1):
        low, high = (_pass(smooth, taps, level, lattice.down) for taps in (_LOW, _HIGH))
        smooth = _pass(low, _LOW, level, lattice.across)
        to_units = (_LEVELS - level) * _LEVEL_BITS
        planes[f"LL {level}"] = smooth << to_units
        planes[f"HL {level}"] = _pass(low, _HIGH, level, lattice.across) << to_units
        planes[f"LH {level}"] = _pass(high, _LOW, level, lattice.across) << to_units
    return planes


class PaperSpace(NamedTuple):
    bands: np.ndarray


def paper_space(lattice: Lattice) -> PaperSpace:
    return PaperSpace(lattice.buffer("bands", len(NAMES), np.uint8))


def fill_paper(pixels: np.ndarray, lattice: Lattice, poses: np.ndarray, space: PaperSpace) -> None:
    """LL 3 loses the local mean of LL 2. Then all bands are divided by the local energy of level 2."""
    planes = coefficients(pixels, lattice)
    planes["LL 3"] -= _local_mean(planes["LL 2"], lattice)
    energy = _local_mean(abs(planes["HL 2"]) + abs(planes["LH 2"]), lattice).astype(np.float32)
    gain = 1 / (abs(energy) + NOISE * UNIT)  # in the spare items between planes it may be negative
    for index, (name, sensitivity) in enumerate(SENSITIVITY.items()):
        _cut(
            planes[name], gain, np.float32(sensitivity), space.bands[lattice.start + index * lattice.plane :]
        )


def _pass(source: np.ndarray, taps: Taps, level: int, stride: int) -> np.ndarray:
    """One filter of a level, along the way in which the next cell is `stride` items on."""
    if level > 1:
        return _along(source, taps, stride * 2 ** (level - 2))
    # Level 1 decimates. The first half of `source` has each cell's even pixel, and the second its odd one.
    half, centre = len(source) // 2, int(taps is _HIGH)  # high-pass is centred on the odd
    spread = {}
    for offset, weight in taps.items():
        cell, odd = divmod(centre + offset, 2)
        spread[cell * stride + odd * half] = weight
    return _filtered(source, spread, half)


def _local_mean(plane: np.ndarray, lattice: Lattice) -> np.ndarray:
    """Over 9x9 cells."""
    total = _along(_along(plane >> _DROPPED_BITS, _BOX, lattice.down), _BOX, lattice.across)
    return total // len(_BOX) ** 2 << _DROPPED_BITS


def _along(source: np.ndarray, taps: Taps, stride: int) -> np.ndarray:
    return _filtered(source, {offset * stride: weight for offset, weight in taps.items()}, len(source))


def _filtered(source: np.ndarray, taps: Taps, count: int) -> np.ndarray:
    """The first `count` items of the flat source's correlation with the taps."""
    margin = max(map(abs, taps))
    padded, out = scratch("padded", len(source) + 2 * margin, np.int32), np.empty(count, np.int32)
    padded[margin:][: len(source)] = source  # what lies beyond reaches only the lattice's own margins
    _correlate(padded, np.array(list(taps)) + margin, np.array(list(taps.values())), out)
    return out


@kernel
def _correlate(source: np.ndarray, offsets: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, len(out), LANES):
        total = load(source, at + offsets[0]) * weights[0]
        for tap in range(1, len(offsets)):
            total = total + load(source, at + offsets[tap]) * weights[tap]
        store(out, at, total)


@kernel
def _cut(band: np.ndarray, gain: np.ndarray, sensitivity: float, out: np.ndarray) -> None:
    for at in range(len(band)):
        step = np.float32(band[at]) * gain[at] * sensitivity + np.float32(MIDDLE)
        out[at] = np.int32(min(max(step, np.float32(0)), np.float32(STEPS - 1)))
