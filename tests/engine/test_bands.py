import naive
import numpy as np
import pytest

from detector.engine.banks import BANKS
from detector.engine.pyramid import GAIN, Lattice, Pyramid
from detector.engine.simd import LANES

BANK = BANKS["default"]
INSIDE = np.s_[:, BANK.reach : -BANK.reach, BANK.reach : -BANK.reach]
_Y, _X = np.indices((48, 90))
IMAGES = {
    "texture": naive.texture(0, 48, 90),
    "faint": naive.texture(1, 48, 90) // 32,
    "white": np.full((48, 90), 255),
    "black and white noise": 255 * np.random.default_rng(0).integers(2, size=(48, 90)),
    "stripes": 255 * (_X // 4 % 2),
    "fine stripes": 255 * (_Y % 2),
    "diagonals": 255 * ((_X + _Y) // 2 % 2),
}


def planes(pixels, lattice):
    return lattice.planes(BANK.transform(pixels, lattice), len(BANK.names)).astype(int)


def bands_of(grey):
    lattice = Lattice.of(*(np.add(grey.shape, 1) // 2).tolist())
    return planes(Pyramid(np.ascontiguousarray(grey, np.uint8)).tile(1, 0, 0, lattice), lattice)[..., 0]


@pytest.mark.parametrize("image", IMAGES)
def test_the_bands_are_pywavelets_filters_and_never_overflow(image):
    found, expected = bands_of(IMAGES[image]), naive.default_bands(IMAGES[image].astype(int) * GAIN)
    for name, band, wanted in zip(BANK.names, found[INSIDE], expected[INSIDE], strict=True):
        np.testing.assert_array_equal(band, wanted, name)


def test_a_patch_with_a_margin_has_the_bands_of_a_tile():
    grey, lattice = IMAGES["texture"], Lattice.of(14, 16, LANES)
    corners = [(0, 0), (3, 11), (9, 28)]
    poses = np.array([[2 * left + 15.5, 2 * top + 13.5, 20, 1, 0, 0, 0] for top, left in corners])
    patches, whole = planes(Pyramid(grey).patches(poses, 20, lattice), lattice), bands_of(grey)
    for lane, (top, left) in enumerate(corners):
        np.testing.assert_array_equal(
            patches[..., lane][INSIDE], whole[:, top : top + 14, left : left + 16][INSIDE]
        )


def test_a_mirror_image_has_the_mirrored_bands():
    grey = IMAGES["texture"][:, :-1]  # an odd width puts a cell's first pixel at both ends
    gap = abs(bands_of(grey[:, ::-1]) - naive.mirrored_bands(bands_of(grey), BANK))[INSIDE]
    assert gap.max() <= 1  # a coefficient of exactly 0 has no sign to change
    assert (gap.mean(axis=(1, 2)) < 0.03).all()


def test_only_two_bands_follow_the_light():
    grey = IMAGES["texture"]
    gaps = abs(bands_of(grey // 2 + 10) - bands_of(grey))[INSIDE].mean(axis=(1, 2))
    assert {name for name, gap in zip(BANK.names, gaps, strict=True) if gap > 1} == {"contrast", "brightness"}
