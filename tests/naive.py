"""Slow, plain versions of what the kernels compute."""

import cv2
import numpy as np
import pywt
from naive_bands import tile_bands
from scipy import ndimage

from detector.features.banks import Mirrored
from detector.features.lattice import PIXEL_PLANES, RED_PLANE
from detector.features.poses import ASPECT, HEIGHT, MIRRORED, TILT, X, Y
from detector.model.lookups import NEVER, RUN


def texture(seed, height, width):
    """Detail at several scales, with no jump so steep that rounding a position would matter."""
    noise = np.random.default_rng(seed).normal(size=(height, width))
    mixed = ndimage.gaussian_filter(noise, 1) + 2 * ndimage.gaussian_filter(noise, 4)
    return np.clip(128 + 110 * mixed, 0, 255).astype(np.uint8)


def colour_texture(seed, height, width):
    """Grey and chroma, as a pyramid takes them."""
    chroma = np.stack([texture(seed + more, height // 2, width // 2) for more in (1, 2)])
    return texture(seed, height, width), chroma


def halved(grey, times):
    for _ in range(times):
        rows, columns = np.array(grey.shape) // 2
        grey = cv2.resize(grey[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    return grey


def bilinear(grey, y, x):
    """Samples at places where the first pixel's centre is 0.5."""
    return ndimage.map_coordinates(grey.astype(float), [y - 0.5, x - 0.5], order=1, mode="nearest")


def from_cells(pixels, lattice, lane=0):
    """The four pixel planes as one image."""
    planes = lattice.planes(pixels, 4)[..., lane]
    return planes.reshape(2, 2, *planes.shape[1:]).transpose(2, 0, 3, 1).reshape(2 * planes.shape[1], -1)


def chroma_of(pixels, lattice, lane=0):
    """(2, rows, columns), as differences from neutral."""
    return lattice.planes(pixels, PIXEL_PLANES)[RED_PLANE:, ..., lane].astype(int)


def _taps(taps):
    """A filter as the smallest integers."""
    taps = np.trim_zeros(np.array(taps))
    return np.round(taps / abs(taps[0])).astype(int)


_WAVELET, _HAAR = pywt.Wavelet("bior2.2"), pywt.Wavelet("haar")
LOW, HIGH = _taps(_WAVELET.rec_lo), -_taps(_WAVELET.dec_hi)
SLOPE = np.convolve(_taps(_HAAR.dec_lo), _taps(_HAAR.dec_hi))


def _filtered(plane, down, along, apart=1):
    taps = np.zeros((2 * apart + 1,) * 2, int)
    taps[::apart, ::apart] = np.outer(down, along)
    return ndimage.correlate(plane, taps)


def _smooth(plane, apart=1):
    return _filtered(plane, LOW, LOW, apart) >> 4


def _details(plane, apart=1):
    pairs = (LOW, SLOPE), (SLOPE, LOW), (LOW, HIGH), (HIGH, LOW)
    halves = [_filtered(plane, *pair, apart) >> 1 for pair in pairs]
    return np.array([*halves, 2 * _filtered(plane, SLOPE, SLOPE, apart)])


def _edges(plane):
    """Upright, level and diagonal edges, over the four Haar steps that each sample is part of."""
    level, upright, _ = pywt.swt2(np.pad(plane, ((0, len(plane) % 2), (0, plane.shape[1] % 2))), _HAAR, 1)[0][
        1
    ]
    level, upright = np.round(2 * np.array([level, upright])).astype(int)[:, : len(plane), : plane.shape[1]]
    straight, slanted = abs(upright) - abs(level), (abs(upright + level) - abs(upright - level)) // 2
    sums = [
        _filtered(np.maximum(edge, 0), *[(1, 1, 0)] * 2) for edge in (straight, -straight, slanted, -slanted)
    ]
    return np.array([sums[0] >> 3, sums[1] >> 3, (sums[2] >> 2) * 3 >> 2, (sums[3] >> 2) * 3 >> 2])


def format_1_bands(pixels):
    """(bands, rows, columns) in 64 bits, with PyWavelets' filters. Right only away from the border."""
    pixels = pixels.astype(int)
    first = _smooth(pixels)[::2, ::2]
    second = _smooth(first)
    mean, edges = _smooth(second, 2), np.r_[_edges(pixels)[:, ::2, ::2], _edges(first)]
    pooled, energy = np.array([_smooth(edge) for edge in edges]), edges.sum(axis=0) >> 2
    energy = _smooth(energy) + _smooth(energy, 2) + 10
    gain = 2**17 // energy
    bands = [
        *(_details(pixels)[:, ::2, ::2] * (gain + gain // 2) >> 16) + 8,
        *(_details(first) * (gain - gain // 4) >> 16) + 8,
        *(_details(second, 2) * (gain // 2) >> 16) + 8,
        *pooled[:4] * 20 * gain >> 16,
        *pooled[4:] * 16 * gain >> 16,
        ((first - mean) * 2 * gain >> 16) + 8,
        ((second - mean) * 4 * gain >> 16) + 8,
        (pooled.sum(axis=0) * 4 * gain >> 16) - 3,
        1400 // (energy + 80),
        mean >> 7,
    ]
    return np.clip(bands, 0, 15)


def all_bands(pixels, lattice, bank, lane=0):
    """A scanned bank's bands of sampled pixels."""
    grey = from_cells(pixels, lattice, lane)
    return tile_bands(grey, chroma_of(pixels, lattice, lane)) if bank.colour else format_1_bands(grey)


def mirrored_bands(bands, bank):
    mirrored = np.empty_like(bands)
    for name, band in zip(bank.names, bands, strict=True):
        twin, negated, _ = bank.mirrors.get(name, Mirrored(name))
        mirrored[bank.names.index(twin)] = (15 - band if negated else band)[:, ::-1]
    return mirrored


def window_sums(lookups, bands, rows, columns):
    """(outputs, rows, columns): the sums for each window whose first cell is one of these at the top left."""
    totals, rejected = np.zeros((lookups.outputs, rows, columns), int), False
    for index, attribute in enumerate(lookups.coefficients.tolist()):
        pattern = 0
        for digit, (band, row, column, low, high) in enumerate(attribute):
            values = bands[band, row : row + rows, column : column + columns]
            pattern += 3**digit * np.digitize(values, [low, high])
        totals += lookups.tables[:, index, pattern]
        if (index + 1) % RUN == 0:
            rejected |= totals < lookups.bounds[index // RUN]
    return np.where(rejected, NEVER, totals)


def corrected(pose, box, angle=0.0, stretch=1.0):
    """A pose moved by a box head's outputs and an angle head's."""
    pose, (along, down, growth, shape) = pose.copy(), box
    handedness = 1 - 2 * pose[MIRRORED]
    shift = (handedness * along * stretch + 1j * down) * pose[HEIGHT] * np.exp(1j * pose[TILT])
    pose[[X, Y, TILT]] += shift.real, shift.imag, handedness * angle
    pose[[HEIGHT, ASPECT]] = pose[HEIGHT] * np.exp(growth), stretch * np.exp(shape)
    return pose


def assert_same_poses(found, expected):
    """In any order."""
    assert len(found) == len(expected) > 0
    in_order = [poses[np.lexsort(poses.round(6).T)] for poses in (found, expected)]
    np.testing.assert_allclose(*in_order, atol=1e-9)
