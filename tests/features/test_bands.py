import naive
import naive_bands
import numpy as np
import pytest
from synthetic import random_poses

from detector.features.banks import BANKS, COLOUR_BANK, GREY_BANK, NO_POSES, PATCH_BANK
from detector.features.lattice import GAIN, NARROWEST, NEUTRAL, Lattice
from detector.features.patches import UNSTRETCHED, sample_patches
from detector.features.poses import ASPECT, HEIGHT, PIXEL, X, Y, blank_poses
from detector.features.pyramid import Pyramid
from detector.features.simd import HALF, LANES
from detector.features.tiles import sample_tiles

GREY, COLOUR, PATCH = BANKS[GREY_BANK], BANKS[COLOUR_BANK], BANKS[PATCH_BANK]
INSIDE = np.s_[:, GREY.reach : -GREY.reach, GREY.reach : -GREY.reach]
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


def planes(bank, pixels, lattice, poses=NO_POSES):
    return lattice.planes(bank.transform(pixels, lattice, poses), len(bank.names)).astype(int)


def bands_of(grey, chroma=None, bank=GREY):
    rows, columns = (np.add(grey.shape, 1) // 2).tolist()
    lattice = Lattice.of(rows, columns)
    pixels = sample_tiles(Pyramid.of([(grey, chroma)]), [(1, 0, 0, rows)], lattice, bank.colour)
    return planes(bank, pixels, lattice)[..., 0]


def assert_same_bands(found, expected, bank):
    for name, band, wanted in zip(bank.names, found[INSIDE], expected[INSIDE], strict=True):
        np.testing.assert_array_equal(band, wanted, name)


@pytest.mark.parametrize("image", IMAGES)
def test_the_format_1_bands_are_pywavelets_filters_and_never_overflow(image):
    assert_same_bands(bands_of(IMAGES[image]), naive.format_1_bands(IMAGES[image].astype(int) * GAIN), GREY)


@pytest.mark.parametrize("image", IMAGES)
def test_the_trained_bands_are_the_naive_ones_up_to_the_edge(image):
    grey, chroma = IMAGES[image], np.stack([IMAGES[image][:24, :45], IMAGES["texture"][:23:-1, 45:]])
    expected = naive_bands.tile_bands(grey.astype(int) * GAIN, chroma.astype(int) - NEUTRAL)
    for name, band, wanted in zip(COLOUR.names, bands_of(grey, chroma, COLOUR), expected, strict=True):
        np.testing.assert_array_equal(band, wanted, name)


def test_a_grey_image_has_the_bands_of_a_neutral_one():
    grey, neutral = IMAGES["texture"], np.full((2, 24, 45), NEUTRAL)
    assert_same_bands(bands_of(grey, None, COLOUR), bands_of(grey, neutral, COLOUR), COLOUR)


@pytest.mark.parametrize("across", [NARROWEST, HALF, LANES])
def test_a_patch_with_a_margin_has_the_bands_of_a_tile(across):
    image, lattice = naive.colour_texture(0, 48, 90), Lattice.of(14, 16, across)
    corners, poses = [(0, 0), (3, 11), (9, 28)], blank_poses(3)
    poses[:, [X, Y, HEIGHT]] = [(2 * left + 15.5, 2 * top + 13.5, 20) for top, left in corners]
    pixels = sample_patches(Pyramid.of([image]), poses, 20, UNSTRETCHED, lattice, colour=True)
    patches, whole = planes(COLOUR, pixels, lattice), bands_of(*image, COLOUR)
    for lane, (top, left) in enumerate(corners):
        assert_same_bands(patches[..., lane], whole[:, top : top + 14, left : left + 16], COLOUR)


@pytest.mark.parametrize("bank", [GREY, PATCH])
def test_a_patch_has_the_same_bands_to_its_edge_in_any_lane_of_any_block(bank):
    pyramid, poses, seen = Pyramid.of([naive.colour_texture(0, 48, 90)]), blank_poses(LANES), []
    poses[:, [X, Y, HEIGHT]] = np.random.default_rng(0).uniform(10, 40, (LANES, 3))
    for across, lane in ((LANES, LANES - 1), (HALF, 3), (2 * bank.narrowest, 7), (bank.narrowest, 0)):
        lattice = Lattice.of(8, 6, across)
        pixels = sample_patches(pyramid, poses[-lane - 1 :], 10, UNSTRETCHED, lattice, colour=True)
        seen.append(planes(bank, pixels, lattice, poses[-lane - 1 :])[..., lane])
    np.testing.assert_array_equal(seen, [seen[0]] * 4)


def patch_bands(poses):
    """The sampled pixels, their lattice, and the bands that only a patch has."""
    pyramid, lattice = Pyramid.of([naive.colour_texture(0, 48, 90)]), Lattice.of(8, 10, LANES)
    pixels = sample_patches(pyramid, poses, 10, UNSTRETCHED, lattice, colour=True)
    return pixels, lattice, planes(PATCH, pixels, lattice, poses)[len(COLOUR.names) :, ..., : len(poses)]


def test_a_patch_has_bands_of_each_cell_against_its_middle():
    pixels, lattice, bands = patch_bands(random_poses(0, 5, height=48, width=90))
    for lane in range(5):
        expected = naive_bands.against_middle(
            naive.from_cells(pixels, lattice, lane), naive.chroma_of(pixels, lattice, lane)
        )
        np.testing.assert_array_equal(bands[:2, ..., lane], expected)


def test_the_pose_band_holds_the_size_in_the_photo_if_it_is_told_and_the_aspect():
    poses = blank_poses(5)
    poses[:, [HEIGHT, ASPECT, PIXEL]] = (32, 1, 1), (8, 4, 2), (32, 1, 0), (1, 1e-3, 1), (1e4, 1e3, 1)
    first_row, *other_rows = patch_bands(poses)[2][-1]
    assert first_row[:6].T.tolist() == [
        [size] * 4 + [aspect] * 2 for size, aspect in ((5, 8), (5, 14), (0, 8), (1, 0), (15, 15))
    ]
    assert not first_row[6:].any() and not np.any(other_rows)


def test_a_mirror_image_has_the_mirrored_bands():
    grey = IMAGES["texture"][:, :-1]  # an odd width puts a cell's first pixel at both ends
    gap = abs(bands_of(grey[:, ::-1]) - naive.mirrored_bands(bands_of(grey), GREY))[INSIDE]
    assert gap.max() <= 1  # a coefficient of exactly 0 has no sign to change
    assert (gap.mean(axis=(1, 2)) < 0.03).all()


@pytest.mark.parametrize("bank", [GREY, COLOUR])
def test_only_two_bands_follow_the_light(bank):
    grey = IMAGES["texture"]
    gaps = abs(bands_of(grey // 2 + 10, bank=bank) - bands_of(grey, bank=bank))[INSIDE].mean(axis=(1, 2))
    assert {name for name, gap in zip(bank.names, gaps, strict=True) if gap > 1.2} == {
        "contrast",
        "brightness",
    }
