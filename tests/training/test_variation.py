from dataclasses import fields, replace

import naive
import numpy as np
import pytest

from detector.features.banks import COLOUR_BANK
from detector.features.lattice import GAIN, NEUTRAL, PIXEL_PLANES, Lattice
from detector.features.patches import sample_patches
from detector.features.poses import HEIGHT, IMAGE, X, Y, blank_poses
from detector.features.pyramid import Pyramid
from detector.features.simd import LANES
from detector.model.stage import Stage
from detector.training.recipe import Variation
from detector.training.retouching import vary
from detector.training.variation import draw_changes

STAGE, COUNT = Stage(COLOUR_BANK, 16, 12, 12), 256
LATTICE = Lattice.of(STAGE.rows, STAGE.columns, LANES)
NONE = Variation(**{field.name: 0 for field in fields(Variation)})
COLOURED, GREY = range(2)
PYRAMID = Pyramid.of([naive.colour_texture(0, 90, 90), (naive.texture(0, 90, 90), None)])


def poses_in(images, x=45.5):
    poses = blank_poses(COUNT)
    poses[:, X], poses[:, [Y, HEIGHT]], poses[:, IMAGE] = x, (45.5, 16), images
    return poses


def shown(variation=None, poses=None, is_object=True, stale=0):
    """Grey (samples, rows, columns) and chroma (samples, 2, rows, columns). What covers them is black."""
    poses, greys, chromas = poses_in(COLOURED) if poses is None else poses, [], []
    black = np.full_like(LATTICE.buffer("pixels", PIXEL_PLANES, np.int16), stale)
    LATTICE.planes(black, PIXEL_PLANES)[:] = 0
    changes = variation and draw_changes(
        variation, PYRAMID, STAGE, poses, np.broadcast_to(is_object, COUNT), np.random.default_rng(0)
    )
    for first in range(0, COUNT, LANES):
        pixels = sample_patches(
            PYRAMID, poses[first : first + LANES], STAGE.height, STAGE.width, LATTICE, True
        )
        if variation:
            vary(pixels, LATTICE, changes[:, first : first + LANES], black, seed=first + 7)
        greys += [naive.from_cells(pixels, LATTICE, lane) / GAIN for lane in range(LANES)]
        chromas += [naive.chroma_of(pixels, LATTICE, lane) for lane in range(LANES)]
    return np.array(greys), np.array(chromas)


@pytest.fixture(scope="module")
def plain():
    greys, chromas = shown()
    return greys[0], chromas[0]


def only(**changes):
    return shown(replace(NONE, **changes))


def test_no_variation_changes_nothing(plain):
    for found, expected in zip(only(), plain, strict=True):
        assert (found == expected).all()


def test_the_light_changes_by_a_gain_and_an_offset_of_the_spreads_asked_for(plain):
    greys, _ = only(gain_spread=0.1, offset_spread=10)
    (gains, offsets), residuals, *_ = np.polyfit(
        plain[0].ravel() - 64, greys.reshape(COUNT, -1).T, 1, full=True
    )
    assert residuals.max() / plain[0].size < 0.01
    assert (np.log(gains).std(), offsets.std()) == pytest.approx((0.1, 10), rel=0.15)


def test_the_tone_curve_is_a_parabola_that_keeps_black_and_white(plain):
    bends = (only(curve_spread=0.3)[0] - plain[0]) / (plain[0] * (1 - plain[0] / 255))
    assert bends.std(axis=(1, 2)).max() < 0.01
    assert bends.mean(axis=(1, 2)).std() == pytest.approx(0.3, rel=0.15)


def test_shading_is_a_ramp_across_the_window(plain):
    ratios = only(shading_spread=0.2)[0] / plain[0]
    assert np.percentile(abs(np.diff(ratios, 2, axis=1)), 99) < 0.005  # but where it reaches white
    assert (ratios[:, 12, -1] - ratios[:, 12, 0]).std() == pytest.approx(0.2, rel=0.15)


def test_a_change_of_hue_turns_the_chroma_and_leaves_the_grey(plain):
    greys, chromas = only(hue_spread=0.3)
    before, after = plain[1][0] + 1j * plain[1][1], chromas[:, 0] + 1j * chromas[:, 1]
    turns = np.angle((after * before.conj()).sum(axis=(1, 2)))
    assert (greys == plain[0]).all() and turns.std() == pytest.approx(0.3, rel=0.15)
    assert abs(after - before * np.exp(1j * turns[:, None, None])).max() < 1.5


def test_beyond_a_photos_edge_a_patch_fades_into_background_with_no_seam():
    poses = poses_in(COLOURED, x=2.5)  # the patch's middle is 12 pixels from its left
    (plain, *_), (faded, *_) = (shown(variation, poses)[0] for variation in (None, replace(NONE, filled=1)))
    shares = (faded / plain).mean(axis=0)
    np.testing.assert_allclose(shares, np.clip((np.arange(24) - 2) / 8, 0, 1), atol=0.01)


def test_blur_smooths_and_grain_roughens(plain):
    blurred, grainy = only(blurred=1)[0], only(grainy=1, most_grain=10)[0]
    assert (np.diff(blurred).std(axis=(1, 2)) < np.diff(plain[0]).std()).all()
    assert blurred.mean() == pytest.approx(plain[0].mean(), abs=1)
    assert 8 < abs(grainy - plain[0]).max() < 10.5


@pytest.mark.parametrize("name", ["grey", "blurred", "covered", "cut"])
def test_a_share_of_the_samples_is_changed(plain, name):
    greys, chromas = only(**{name: 0.3})
    changed = (greys != plain[0]).any(axis=(1, 2)) | (chromas != plain[1]).any(axis=(1, 2, 3))
    assert changed.mean() == pytest.approx(0.3, abs=0.09)


def test_a_cover_is_a_rectangle_of_background_that_hides_less_than_half(plain):
    for grey in only(covered=1)[0]:
        hidden = grey != plain[0]
        assert not grey[hidden].any() and 0 < hidden.mean() < 0.5
        assert hidden.sum() == hidden.any(axis=0).sum() * hidden.any(axis=1).sum()


def test_nothing_outside_the_covers_own_planes_is_shown():
    variation = replace(NONE, cut=1, covered=1)
    np.testing.assert_equal(shown(variation, stale=NEUTRAL), shown(variation))


def test_background_is_grey_as_often_as_objects_are():
    is_object = np.arange(COUNT) < COUNT // 2
    images = np.where(is_object & (np.arange(COUNT) % 4 > 0), GREY, COLOURED)
    coloured = shown(NONE, poses_in(images), is_object)[1].any(axis=(1, 2, 3))
    assert coloured[~is_object].mean() == pytest.approx(coloured[is_object].mean(), abs=0.1)


def test_background_lacks_its_surroundings_where_objects_do(plain):
    is_object = np.arange(COUNT) < COUNT // 2
    greys, _ = shown(NONE, poses_in(COLOURED, x=np.where(is_object, 8, 45.5)), is_object)
    background = greys[~is_object]
    assert (background[..., :3] == background[..., :1]).all()
    assert (background[..., 5:] == plain[0][:, 5:]).all()
