"""The bands that models are trained on, in plain whole numbers. They are right up to a patch's edge."""

import numpy as np

ACROSS, DOWN = 1, 0


def _neighbours(plane, axis, apart):
    """Before and after. Past the top or bottom the row repeats, and past a side the cell stands in."""
    own = np.arange(plane.shape[axis])
    places = own - apart, own + apart
    if axis == ACROSS:
        places = [np.where((place >= 0) & (place < len(own)), place, own) for place in places]
    return [plane.take(place, axis, mode="clip") for place in places]


def _mean(one, other):
    return (one + other + 1) // 2


def _blend(before, middle, after):
    return _mean(_mean(before, after), middle)


def _square(plane, apart=1):
    """(3, 3, rows, columns)"""
    above, below = _neighbours(plane, DOWN, apart)
    rows = [(row, *_neighbours(row, ACROSS, apart)) for row in (above, plane, below)]
    return np.array([(left, middle, right) for middle, left, right in rows])


def _pixel_square(grey):
    """Round each cell's first pixel. Past the top and the left, the cell's other pixel stands in."""
    padded = np.pad(grey, ((1, 0), (1, 0)), "reflect")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3))[::2, ::2].transpose(2, 3, 0, 1)


def _low_pass(square):
    return _blend(*_blend(*square))


def _byte(values):
    return np.clip(values, -128, 127)


def _slopes_and_ridges(square):
    ways = _blend(*square), _blend(*square.swapaxes(0, 1))
    slopes = [_byte(after - before) for before, _, after in ways]
    return np.array(slopes), np.array(
        [_byte(2 * (own - _mean(before, after))) for before, own, after in ways]
    )


def _edges(quarter):
    """Upright, level and the two slanted, from Haar's differences of 2x2 samples."""
    (nw, ne), (sw, se) = quarter
    across, down = abs(ne + se - nw - sw), abs(sw + se - nw - ne)
    straight, slanted = (across - down) // 2, abs(se - nw) - abs(ne - sw)
    return np.maximum([straight, -straight, slanted, -slanted], 0)


def _signed_root(values):
    middles = np.clip(values, -64, 63) + 0.5
    return np.floor(8 + np.sign(middles) * np.sqrt(abs(middles)))


def _root(values):
    return np.minimum(np.sqrt(2 * values), 15)


def _levels(grey, chroma):
    """The pixels' square, the two low-passes of grey, and chroma in halves round 128."""
    fine = _pixel_square((grey.astype(int) + 4) // 8)
    return fine, _low_pass(fine), _low_pass(_square(_low_pass(fine))), _byte(2 * chroma) + 128


def tile_bands(grey, chroma):
    """grey: 8 times the pixels. chroma: Cr and Cb less 128, one of each for a cell."""
    fine, first, second, halves = _levels(grey, chroma)
    medium, coarse = _square(first), _square(second, 2)
    quarters = [fine[top : top + 2, left : left + 2] for top in range(2) for left in range(2)]
    edges = np.minimum([sum(map(_edges, quarters)), 4 * _edges(medium[1:, 1:])], 255)
    energy = sum(_mean(_mean(*level[:2]), _mean(*level[2:])) for level in edges)
    energy = _low_pass(_square(np.minimum(energy, 255), 2))
    energy = np.where(energy <= 85, energy, energy // 4 * 4)
    gain = np.minimum(2400 // (energy + 3), 255)
    twice, half = np.minimum(2 * gain, 255), gain // 2
    (slopes, ridges), brightness = _slopes_and_ridges(medium), _low_pass(coarse)
    greys = [
        *(_slopes_and_ridges(fine)[1] * _mean(gain, twice) >> 8) + 8,
        *(np.r_[ridges, slopes] * _mean(gain, half) >> 8) + 8,
        *(_slopes_and_ridges(coarse)[0] * half >> 8) + 8,
        *(_low_pass(_square(edge)) * twice >> 8 for edge in np.concatenate(edges)),
        (_byte(second - brightness) * twice >> 8) + 8,
        350 // (energy + 21),
        brightness // 16,
    ]
    squares = [_square(plane) for plane in halves]
    low = np.array([_low_pass(square) for square in squares])
    contrast = low - [_low_pass(_square(plane, 2)) for plane in low]
    slope = sum(abs(square[1, 2] - square[1, 0]) + abs(square[2, 1] - square[0, 1]) for square in squares)
    signed = _signed_root(np.array([*chroma, *low - 128, low.sum(axis=0) - 256, *2 * contrast]))
    return np.clip([*greys, *signed, _root(_mean(*abs(low - 128))), _root(slope)], 0, 15).astype(int)


def against_middle(grey, chroma):
    """A patch's colour and grey, each cell's against the mean of the middle four."""

    def middle(plane):
        top, left = np.array(plane.shape) // 2 - 1
        return _mean(*_mean(*plane[top : top + 2, left : left + 2].T))

    _, first, second, halves = _levels(grey, chroma)
    colour = sum(abs(low - middle(low)) for low in (_low_pass(_square(plane)) for plane in halves))
    return np.array([_root(colour), _signed_root(_byte(first - middle(second)) >> 1)]).astype(int)
