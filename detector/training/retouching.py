"""Applying the changes that `variation.py` draws to a block of patches, in whole numbers.

A block's changes are int16 of shape (FIELDS, LANES): a row for each field below, a column for each patch.
"""

from typing import Any

import numpy as np

from detector.features.jit import inline, kernel
from detector.features.lattice import BLUE_PLANE, BOTTOM_LEFT, GAIN, RED_PLANE, TOP_LEFT, Lattice
from detector.features.simd import LANES, at_least, high_product, keep, larger, load, smaller, store

# The first fields are four rectangles. Each side is so many of the patch's pixels out from its middle.
SIDES = 4
LEFT, RIGHT, TOP, BOTTOM = range(SIDES)
PHOTO = 0  # how far the photo reaches; beyond, its edge repeats
CLEAR = PHOTO + SIDES  # beyond this, the patch fades into background
MIRROR = CLEAR + SIDES  # beyond this, the patch is reflected
COVER = MIRROR + SIDES  # within this, background is shown
_FIRST_NUMBER = COVER + SIDES
FIELDS = _FIRST_NUMBER + 11
(
    BLUR,  # the share that a pixel takes from each neighbour
    CONTRAST,  # the factor for grey in the middle of the patch,
    SHADE_X,  # and what it gains for each pixel to the right
    SHADE_Y,  # and downwards
    CURVE,  # how far the tone curve bends
    OFFSET,  # added to grey
    GRAIN,  # the range of the noise
    SAME_CHROMA,  # the factor for each chroma plane,
    OTHER_CHROMA,  # and for the other one, which turns the hue
    RED_CAST,  # added to chroma
    BLUE_CAST,
) = range(_FIRST_NUMBER, FIELDS)

# `high_product` divides by 2**16. So a value is first scaled up by a headroom, and a factor has a unit.
_PRODUCT = 2**16
WHITE = 255 * GAIN
_HEADROOM, _BLUR_HEADROOM, _CURVE_HEADROOM, _CHROMA_HEADROOM = 16, 2, 8, 128
_CHROMA_BITS = 2  # of a fraction, until chroma is rounded
CAST_UNIT = 2**_CHROMA_BITS
CONTRAST_UNIT = _PRODUCT // _HEADROOM
BLUR_UNIT = _PRODUCT // _BLUR_HEADROOM
CURVE_SCALE = _PRODUCT**2 // (_HEADROOM**2 * _CURVE_HEADROOM)  # over WHITE, the curve's unit
CHROMA_UNIT = _PRODUCT * CAST_UNIT // _CHROMA_HEADROOM

_GREY = TOP_LEFT  # as a plane, it stands for all four of a cell's grey pixels
_BLUR_PASSES = 2
_FADE_BITS = 3
FADE = 1 << _FADE_BITS  # pixels
_COVER_SHIFT = 2  # pixels to the left, since the cover's shifted lanes run on into the next cell
_NOISE = np.random.default_rng(0).integers(-(2**15), 2**15, 1 << 16, np.int16)


def vary(
    pixels: np.ndarray, lattice: Lattice, changes: np.ndarray, background: np.ndarray, seed: int
) -> None:
    """Change a block of patches in place. `background` is another such block, to cover them with."""
    _vary(pixels, lattice, np.ascontiguousarray(changes), background, _NOISE, seed)


@kernel
def _vary(
    pixels: np.ndarray, lattice: Lattice, changes: np.ndarray, background: np.ndarray,
    noise: np.ndarray, seed: int,
) -> None:  # fmt: skip
    """Reflect, cover, blur, relight, recolour and cut the patches.

    pixels, background: flat int16 planes on `lattice`. changes: (FIELDS, LANES). noise: flat int16.
    seed: picks the noise, and which lane of `background` covers which patch.
    """
    for plane in (_GREY, RED_PLANE, BLUE_PLANE):
        _reflect(pixels, lattice, plane, changes)
        _cover(pixels, lattice, plane, changes, background[seed % LANES :])
    for _ in range(_BLUR_PASSES):
        _blur(pixels, lattice, _field(changes, BLUR))
    _relight(pixels, lattice, changes, noise, seed)
    _recolour(pixels, lattice, changes)
    for plane in (_GREY, RED_PLANE, BLUE_PLANE):
        _repeat_edges(pixels, lattice, plane, changes)


@inline
def _field(changes: np.ndarray, field: int) -> Any:
    """A vector of one field, for all patches."""
    return load(changes, field * LANES)


@inline
def _shape(lattice: Lattice, plane: int) -> tuple[int, int, int]:
    """The rows and columns of the grey or of a chroma plane, and the side of its pixels in grey ones."""
    side = 1 if plane == _GREY else 2
    return 2 * (lattice.size // lattice.down) // side, 2 * (lattice.down // LANES) // side, side


@inline
def _at(lattice: Lattice, plane: int, y: int, x: int) -> int:
    """Where the vector of this pixel starts. Grey pixels lie in four planes, by their place in a cell."""
    if plane == _GREY:
        plane, y, x = (y & 1) * BOTTOM_LEFT + (x & 1), y >> 1, x >> 1
    return lattice.start + plane * lattice.plane + y * lattice.down + x * LANES


@inline
def _within(changes: np.ndarray, first_side: int, index: int, count: int, side: int) -> int:
    """A bit for each lane that has this row or column, of `count`, between a rectangle's opposite sides."""
    from_middle = (index - count // 2) * side
    before, after = _field(changes, first_side), _field(changes, first_side + 1)
    return at_least(before, -from_middle) & at_least(after, from_middle + 1)


@inline
def _reflect(pixels: np.ndarray, lattice: Lattice, plane: int, changes: np.ndarray) -> None:
    """Beyond each patch's mirror sides, show the mirror image of what lies within them."""
    rows, columns, side = _shape(lattice, plane)
    for lane in range(LANES):
        left, right = _span(changes[MIRROR + LEFT, lane], changes[MIRROR + RIGHT, lane], columns, side)
        top, bottom = _span(changes[MIRROR + TOP, lane], changes[MIRROR + BOTTOM, lane], rows, side)
        if right - left == columns and bottom - top == rows:
            continue
        for y in range(rows):
            source_y = _reflected(y, top, bottom)
            for x in range(columns):
                if source_y != y or not left <= x < right:
                    source = _at(lattice, plane, source_y, _reflected(x, left, right))
                    pixels[_at(lattice, plane, y, x) + lane] = pixels[source + lane]


@inline
def _span(before: int, after: int, count: int, side: int) -> tuple[int, int]:
    """The first of `count` rows or columns that lies within these distances of the middle, and the end."""
    return max(count // 2 - max(before // side, 1), 0), min(count // 2 + max(after // side, 1), count)


@inline
def _reflected(index: int, first: int, end: int) -> int:
    if index < first:
        return min(2 * first - 1 - index, end - 1)
    return index if index < end else max(2 * end - 1 - index, first)


@inline
def _cover(
    pixels: np.ndarray, lattice: Lattice, plane: int, changes: np.ndarray, background: np.ndarray
) -> None:
    """Show background in the cover, and fade into it beyond the clear part: a seam would give a box away."""
    rows, columns, side = _shape(lattice, plane)
    for y in range(rows):
        rows_beyond = _beyond(changes, CLEAR + TOP, y, rows, side)
        covered_row = _within(changes, COVER + TOP, y, rows, side)
        for x in range(columns):
            beyond = larger(rows_beyond, _beyond(changes, CLEAR + LEFT, x, columns, side))
            covered = covered_row & _within(changes, COVER + LEFT, x, columns, side)
            at = _at(lattice, plane, y, x)
            own, cover = load(pixels, at), load(background, _at(lattice, plane, y, max(x - _COVER_SHIFT, 0)))
            faded = own + ((cover - own) * smaller(larger(beyond, 0), FADE) >> _FADE_BITS)
            store(pixels, at, keep(faded, ~covered, cover))


@inline
def _beyond(changes: np.ndarray, first_side: int, index: int, count: int, side: int) -> Any:
    """By how many grey pixels this row or column lies outside a rectangle; 0 or less if it is `_within`."""
    from_middle = (index - count // 2) * side
    return (
        smaller(
            _field(changes, first_side) + from_middle, _field(changes, first_side + 1) - (from_middle + 1)
        )
        * -1
    )


@inline
def _blur(pixels: np.ndarray, lattice: Lattice, amount: Any) -> None:
    """Give each pixel a share of its two neighbours, along the rows and then down the columns."""
    rows, columns, _ = _shape(lattice, _GREY)
    for lines, length, down, across in ((rows, columns, 0, 1), (columns, rows, 1, 0)):
        for line in range(lines):
            y, x = line * across, line * down
            before = here = load(pixels, _at(lattice, _GREY, y, x))
            for _ in range(length - 1):
                after = load(pixels, _at(lattice, _GREY, y + down, x + across))
                change = high_product((before + after - here - here) * _BLUR_HEADROOM, amount)
                store(pixels, _at(lattice, _GREY, y, x), here + change)
                before, here = here, after
                y, x = y + down, x + across


@inline
def _relight(pixels: np.ndarray, lattice: Lattice, changes: np.ndarray, noise: np.ndarray, seed: int) -> None:
    rows, columns, _ = _shape(lattice, _GREY)
    for y in range(rows):
        row_contrast = _field(changes, CONTRAST) + _field(changes, SHADE_Y) * (y - rows // 2)
        for x in range(columns):
            at = _at(lattice, _GREY, y, x)
            grey = smaller(larger(load(pixels, at), 0), WHITE)
            parabola = high_product(grey * _HEADROOM, (grey - WHITE) * _HEADROOM)  # 0 at black and white
            grey = smaller(grey + high_product(parabola * _CURVE_HEADROOM, _field(changes, CURVE)), WHITE)
            contrast = row_contrast + _field(changes, SHADE_X) * (x - columns // 2)
            grey = high_product(grey * _HEADROOM, contrast)
            grain = high_product(load(noise, (seed + at) % (len(noise) - LANES)), _field(changes, GRAIN))
            store(pixels, at, smaller(larger(grey + grain + _field(changes, OFFSET), 0), WHITE))


@inline
def _recolour(pixels: np.ndarray, lattice: Lattice, changes: np.ndarray) -> None:
    same, other = _field(changes, SAME_CHROMA), _field(changes, OTHER_CHROMA)
    for item in range(lattice.start, lattice.start + lattice.size, LANES):
        red_at, blue_at = item + RED_PLANE * lattice.plane, item + BLUE_PLANE * lattice.plane
        red, blue = load(pixels, red_at) * _CHROMA_HEADROOM, load(pixels, blue_at) * _CHROMA_HEADROOM
        new_red = high_product(red, same) + high_product(blue, other) + _field(changes, RED_CAST)
        new_blue = high_product(blue, same) - high_product(red, other) + _field(changes, BLUE_CAST)
        store(pixels, red_at, (new_red + CAST_UNIT // 2) >> _CHROMA_BITS)
        store(pixels, blue_at, (new_blue + CAST_UNIT // 2) >> _CHROMA_BITS)


@inline
def _repeat_edges(pixels: np.ndarray, lattice: Lattice, plane: int, changes: np.ndarray) -> None:
    """From the middle outwards, each pixel beyond the photo becomes the one before it."""
    rows, columns, side = _shape(lattice, plane)
    for way in (-1, 1):
        for x in range(columns // 2 + way, columns if way > 0 else -1, way):
            inside = _within(changes, PHOTO + LEFT, x, columns, side)
            for y in range(rows):
                at, before = _at(lattice, plane, y, x), _at(lattice, plane, y, x - way)
                store(pixels, at, keep(load(pixels, at), inside, load(pixels, before)))
    for way in (-1, 1):
        for y in range(rows // 2 + way, rows if way > 0 else -1, way):
            inside = _within(changes, PHOTO + TOP, y, rows, side)
            for x in range(columns):
                at, before = _at(lattice, plane, y, x), _at(lattice, plane, y - way, x)
                store(pixels, at, keep(load(pixels, at), inside, load(pixels, before)))
