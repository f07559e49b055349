"""The paper's bands: three levels of the 5/3 wavelet without HH, normalised for light and cut to 16 steps.

Levels 2 and 3 are left undecimated, so that a window may start at any cell: its own decimated transform
is then every second and every fourth cell. The arithmetic is exact.
"""

import numpy as np

from detector.engine.jit import kernel
from detector.engine.pyramid import GAIN, Lattice
from detector.engine.simd import LANES, load, store

NAMES = ("HL 1", "LH 1", "HL 2", "LH 2", "HL 3", "LH 3", "LL 3")
REACH = 11
NOISE = 2  # grey levels added to the energy, so that flat regions stay flat
STEPS = (4, 4, 2, 2, 2, 2, 2)  # of each band's 16, in one unit of energy

# PyWavelets' bior2.2 analysis filters in integers, each with a gain of 8, as {offset: weight}.
_LOW = {-2: -1, -1: 2, 0: 6, 1: 2, 2: -1}
_HIGH = {0: -4, 1: 8, 2: -4}
_BOX = dict.fromkeys(range(-4, 5), 1)


def coefficients(pixels: np.ndarray, lattice: Lattice) -> list[np.ndarray]:
    """The seven bands as flat planes, with a gain of GAIN * 8**6."""
    planes = pixels[lattice.start : lattice.start + 4 * lattice.plane].astype(np.int64)
    across, down, plane = lattice.across, lattice.down, lattice.plane

    def decimate(source: np.ndarray, taps: dict[int, int], stride: int, half: int) -> np.ndarray:
        """Filter along pixels whose odd samples lie `half` items after the even ones."""
        return _filtered(source, {at // 2 * stride + at % 2 * half: tap for at, tap in taps.items()})[:half]

    low, high = (decimate(planes, taps, down, 2 * plane) for taps in (_LOW, _HIGH))
    bands = [decimate(low, _HIGH, across, plane) << 12, decimate(high, _LOW, across, plane) << 12]
    smooth = decimate(low, _LOW, across, plane)
    for apart, shift in ((1, 6), (2, 0)):
        low, high = (_along(smooth, taps, apart * down) for taps in (_LOW, _HIGH))
        bands += [_along(low, _HIGH, apart * across) << shift, _along(high, _LOW, apart * across) << shift]
        smooth = _along(low, _LOW, apart * across)
    return [*bands, smooth]


def transform(pixels: np.ndarray, lattice: Lattice) -> np.ndarray:
    def around(plane: np.ndarray) -> np.ndarray:  # the sum over 9x9 cells
        return _along(_along(plane, _BOX, lattice.down), _BOX, lattice.across)

    *details, smooth = coefficients(pixels, lattice)
    energy = around(abs(details[2]) + abs(details[3])) + 81 * NOISE * GAIN * 8**6
    centred = [*(81 * detail for detail in details), 81 * smooth - around(smooth)]
    bands = lattice.buffer("bands", len(NAMES), np.uint8)
    for index, (band, steps) in enumerate(zip(centred, STEPS, strict=True)):
        at = lattice.start + index * lattice.plane
        with np.errstate(all="ignore"):  # the spare items between planes hold anything
            bands[at : at + lattice.plane] = np.clip(2 * steps * band / np.maximum(energy, 1) + 8, 0, 15)
    return bands


def _along(source: np.ndarray, taps: dict[int, int], stride: int) -> np.ndarray:
    return _filtered(source, {at * stride: tap for at, tap in taps.items()})


def _filtered(source: np.ndarray, taps: dict[int, int]) -> np.ndarray:
    margin = max(map(abs, taps))
    padded, out = np.zeros(len(source) + 2 * margin, np.int64), np.empty_like(source)
    padded[margin:-margin] = source
    _correlate(padded, np.array(list(taps)) + margin, np.array(list(taps.values())), out)
    return out


@kernel
def _correlate(source: np.ndarray, offsets: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    for at in range(0, len(out), LANES):
        total = load(source, at + offsets[0]) * weights[0]
        for tap in range(1, len(offsets)):
            total = total + load(source, at + offsets[tap]) * weights[tap]
        store(out, at, total)
