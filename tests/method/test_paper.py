import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter

import detector
from detector.datasets import Dataset
from detector.engine.ladder import ScanRequest
from detector.engine.scan import scan
from detector.features import paper_bands
from detector.features.banks import BANKS, PAPER_BANK
from detector.features.lattice import Lattice
from detector.features.poses import CENTRE, HEIGHT, SCORE, TILT, VIEW, X, Y, blank_poses, to_image
from detector.features.pyramid import Pyramid
from detector.features.tiles import sample_tiles
from detector.images import read_grey
from detector.model.lookups import BAND, COLUMN, ROW
from detector.model.stage import Stage
from detector.training.paper.attributes import BINS, patterns_of, positions
from detector.training.paper.examples import aligned
from detector.training.paper.histograms import Samples, histograms, recounted
from detector.training.paper.learner import as_lookups
from detector.training.paper.recipe import PAPER

NAMES = paper_bands.NAMES
INNER = np.s_[paper_bands.REACH : -paper_bands.REACH, paper_bands.REACH : -paper_bands.REACH]


def reference_coefficients(grey):
    """PyWavelets' decimated transform at every even shift, interleaved to one value for each cell."""
    planes = {name: np.zeros(np.array(grey.shape) // 2) for name in (*NAMES, "LL 1", "LL 2")}
    for shift in np.ndindex(4, 4):
        smooth = np.roll(grey.astype(float), np.multiply(shift, -2), (0, 1))
        for level, apart in (1, 1), (2, 2), (3, 4):
            smooth, (lh, hl, _) = pywt.dwt2(smooth / 2, "bior2.2", "periodization")
            # PyWavelets' high-pass has the other sign and half the gain, and lies between samples.
            half = apart // 2
            for name, values, phase in (
                ("LL", smooth, 0),
                ("HL", -2 * hl, (0, half)),
                ("LH", -2 * lh, (half, 0)),
            ):
                plane = planes[f"{name} {level}"]
                top, left = np.add(shift, phase)
                rows, columns = np.indices(values.shape) * apart
                plane[(rows + top) % plane.shape[0], (columns + left) % plane.shape[1]] = values
    return planes


def reference_steps(grey):
    planes = reference_coefficients(grey)
    energy = uniform_filter(abs(planes["HL 2"]) + abs(planes["LH 2"]), 9) + paper_bands.NOISE
    planes["LL 3"] -= uniform_filter(planes["LL 2"], 9)
    return np.array([planes[name] * steps / energy + 8 for name, steps in paper_bands.SENSITIVITY.items()])


def coefficients(grey):
    lattice = Lattice.of(*(np.add(grey.shape, 1) // 2).tolist())
    whole = [(1.0, 0, 0, lattice.size // lattice.down)]
    planes = paper_bands.coefficients(
        sample_tiles(Pyramid.of([(grey, None)]), whole, lattice, False), lattice
    )
    return {
        name: plane[: lattice.size].reshape(-1, lattice.down) / paper_bands.UNIT
        for name, plane in planes.items()
    }


def naive_score(steps, lookups, top, left):
    """The formula, and how far coefficients that lie on a threshold could move it."""
    total = slack = 0
    for coefficients, table in zip(lookups.coefficients.tolist(), lookups.tables[0], strict=True):
        pattern, doubtful = 0, False
        for digit, (band, row, column, low, high) in enumerate(coefficients):
            step = steps[band, top + row, left + column]
            pattern += 3**digit * (0 if step < low else 1 if step < high else 2)
            doubtful |= min(abs(step - low), abs(step - high)) < 1e-4
        total += int(table[pattern]) * lookups.units[0]
        slack += doubtful * 255 * lookups.units[0]
    return total, slack


def all_windows(stage, grey):
    """Each window's row, column, view and score, at the scale of the image's own pixels."""
    request = ScanRequest(stage.without_rejection(), 4, stage.height, stage.height)
    (poses,) = scan(Pyramid.of([(grey, None)]), [request], peaks=False)
    keys = np.c_[poses[:, [Y, X]] / 2, poses[:, VIEW]].round().astype(int)
    return dict(zip(map(tuple, keys.tolist()), poses[:, SCORE], strict=True))


@pytest.fixture(scope="module")
def grey(samples):
    return read_grey(samples / "astronaut.png")[64:160, 176:280].copy()


@pytest.mark.parametrize("extreme", [False, True])
def test_the_transform_is_pywavelets_bior22(grey, extreme):
    if extreme:  # the largest coefficients must not overflow
        grey = np.kron(np.random.default_rng(0).integers(2, size=(24, 26)), np.full((4, 4), 255)).astype(
            np.uint8
        )
    expected = reference_coefficients(grey)
    for name, found in coefficients(grey).items():
        np.testing.assert_allclose(found[INNER], expected[name][INNER], atol=1e-9, err_msg=name)


def test_the_score_is_the_formula_on_pywavelets_transform(paper_model, grey):
    stage, steps = paper_model.stages[0], reference_steps(grey)
    scores, exact = all_windows(stage, grey), 0
    for top, left in np.ndindex(4, 4):
        top, left = 3 * top + paper_bands.REACH, 5 * left + paper_bands.REACH
        expected, slack = naive_score(steps, stage.detectors[0].scores, top, left)
        assert abs(scores[top + stage.rows // 2, left + stage.columns // 2, 0] - expected) <= slack
        exact += not slack
    assert exact >= 8


def test_the_opposite_view_reads_the_mirror_images_coefficients(paper_model, grey):
    stage, grey = paper_model.stages[0], grey[:, :-1]  # at an odd width, cells fall on cells
    read, left = [], (grey.shape[1] + 1 - 2 * stage.columns) // 4
    for view, image in zip(stage.detectors, (grey, grey[:, ::-1]), strict=True):
        planes, where = coefficients(image.copy()), view.scores.coefficients
        planes = np.array([planes[name] for name in NAMES])
        read.append(planes[where[..., BAND], 10 + where[..., ROW], left + where[..., COLUMN]])
    np.testing.assert_array_equal(*read)


def test_seventeen_attributes_run_from_coarse_bands_to_fine(paper_model):
    (stage,) = paper_model.stages
    lookups = stage.detectors[0].scores
    assert (stage.bank, stage.detectors[0].heads, paper_model.scales) == ("paper-1", {}, 4)
    assert lookups.tables.shape[-1] == 6561
    bands = lookups.coefficients[..., BAND].tolist()
    assert len(set(map(frozenset, bands))) == 17
    finest = [min(NAMES[band][-1] for band in attribute) for attribute in bands]
    assert finest == sorted(finest, reverse=True)


def test_the_model_holds_its_settings(paper_model, small_paper):
    assert paper_model.recipe == json.loads(json.dumps(asdict(small_paper)))


@given(rows=st.integers(2, 12), columns=st.integers(4, 12), spare=st.integers(0, 3), stride=st.integers(2, 3))
def test_attributes_and_their_mirror_images_stay_in_their_part_of_the_window(rows, columns, spare, stride):
    stage = Stage(PAPER_BANK, 8, 2 * rows, 2 * (columns + spare))
    places = positions(stage, 2 * columns, stride)
    lookups = as_lookups(places, np.zeros((len(places), BINS), np.float32), PAPER)
    for seen in lookups, lookups.mirrored(BANKS[PAPER_BANK], stage.columns):
        assert (seen.coefficients[..., ROW] < stage.rows).all()
        assert np.isin(seen.coefficients[..., COLUMN], range(spare, stage.columns - spare)).all()


def test_a_pattern_has_a_digit_for_each_coefficient():
    bands = np.array([0, 5, 6, 9, 10, 15, 0, 7], np.uint8).reshape(1, 1, 8, 1)
    places = np.array([[(0, 0, column) for column in range(8)]])
    assert patterns_of(bands, places, (6, 10)).item() == int("10221100", 3)


def test_a_count_is_shared_with_the_patterns_one_level_away():
    middle = int("11111111", 3)
    samples = Samples(
        np.array([[0, middle]], np.uint16), np.array([False, True]), np.ones(2), np.zeros(2, bool)
    )
    background, objects = histograms(samples, 0, np.array([3.0, 5.0]), replace(PAPER, spread=0.1, even=0))
    np.testing.assert_allclose(
        background[[0, 1, 2, 3**7]], [0.9**8, 0.1 * 0.9**7, 0, 0.1 * 0.9**7], rtol=1e-5
    )
    np.testing.assert_allclose(objects[[middle, middle - 1, 0]], [0.8**8, 0.1 * 0.8**7, 0.1**8], rtol=1e-5)


@pytest.mark.parametrize("together", [1, 8])
def test_copies_of_an_attribute_add_up_to_its_log_odds_once(together):
    random = np.random.default_rng(0)
    is_object = np.arange(40_000) % 2 == 0
    shown = random.random(len(is_object)) < np.where(is_object, 0.6, 0.2)
    weights, checking = np.where(is_object, 1.0, 2.0), random.random(len(is_object)) < 0.5
    samples = Samples(np.tile(shown.astype(np.uint16), (8, 1)), is_object, weights, checking)
    recipe = replace(PAPER, spread=0, together=together, passes=4)
    tables = recounted(np.zeros((8, BINS), np.float32), 0, samples, recipe)
    np.testing.assert_allclose(tables.sum(axis=0)[:2], np.log([0.4 / 0.8 / 2, 0.6 / 0.2 / 2]), atol=0.06)


def test_points_put_sloppy_boxes_right():
    random, count = np.random.default_rng(0), 400
    truth, mirrored = blank_poses(count), random.random(count) < 0.5
    truth[:, CENTRE], truth[:, HEIGHT] = random.uniform(0, 500, (count, 2)), random.uniform(30, 60, count)
    truth[:, TILT] = random.uniform(-0.2, 0.2, count)
    shapes = np.tile([(-0.2, -0.1), (0.3, -0.1), (0.1, 0.3)], (count, 1, 1))
    shapes[mirrored, :, X] *= -1
    points, boxes = to_image(shapes, truth), truth.copy()
    boxes[:, CENTRE] += random.uniform(-4, 4, (count, 2))
    boxes[:, HEIGHT] *= random.uniform(0.85, 1.15, count)
    boxes[:, TILT], points[0, 1], points[1] = 0, np.nan, points[1, 0]  # a point unknown, and all in one place
    found = aligned(boxes, points, mirrored)
    np.testing.assert_array_equal(found[:2], boxes[:2])
    np.testing.assert_allclose(found[2:, CENTRE], truth[2:, CENTRE], atol=0.5)
    np.testing.assert_allclose(found[2:, HEIGHT], truth[2:, HEIGHT], rtol=0.02)
    np.testing.assert_allclose(found[2:, TILT], truth[2:, TILT], atol=0.02)


def test_several_classes_are_refused(facing_signs):
    photos = tuple(
        replace(photo, objects=(replace(photo.objects[0], label="ab"[index % 2]),))
        for index, photo in enumerate(facing_signs.photos)
    )
    with pytest.raises(detector.DetectorError, match=r"one class, and the data has 2 \(a, b\).*--class"):
        detector.train(Dataset(("a", "b"), photos), recipe="paper", threads=1, quiet=True)


def test_threads_change_nothing_and_without_views_or_mirror_there_is_one_detector(signs, small_paper):
    recipe = replace(small_paper, stages=(replace(small_paper.stages[0], rounds=(), samples=2000),), stride=6)
    one, two = (
        detector.train(signs[:30], recipe=recipe, mirror=False, threads=threads, quiet=True)
        for threads in (1, 2)
    )
    assert one.fingerprint == two.fingerprint
    assert one.view_names == ("any",)


def test_each_view_has_a_detector_that_tells_it(paper_model, facing_signs):
    assert paper_model.view_names == ("left", "right")
    told = [paper_model.detect(photo.source, min_confidence=0).view[0] for photo in facing_signs.photos]
    assert np.mean(np.array(told) == [photo.objects[0].view for photo in facing_signs.photos]) >= 0.9


def kept_share(model, data, **sizes):
    """Of the objects that an exhaustive search reports, the share that coarse to fine reports too."""
    exhaustive = replace(model, stages=(model.stages[0].without_rejection(),))
    full, quick = (detector.evaluate(data, searcher, **sizes) for searcher in (exhaustive, model))
    full, quick = (set(found.claimed[found.right & found.reported]) for found in (full, quick))
    assert len(full) >= 50
    return len(full & quick) / len(full)


def test_coarse_to_fine_keeps_what_an_exhaustive_search_finds(paper_model, signs):
    assert (paper_model.stages[0].detectors[0].scores.bounds > -(2**20)).any()
    assert kept_share(paper_model, signs, min_size=32, max_size=42) >= 0.98


def test_it_finds_objects_it_has_not_seen(paper_model, signs):
    assert detector.evaluate(signs, paper_model, min_size=30).recall_at_equal_error >= 0.9


def test_uiuc_cars(data):
    crops, scenes = data / "uiuc-cars/train", data / "uiuc-cars/single"
    model = detector.train(
        crops / "car", negatives=crops / "background", recipe="paper", threads=1, quiet=True
    )
    assert detector.evaluate(scenes, model, min_size=28).recall_at_equal_error >= 0.95
    assert kept_share(model, scenes, min_size=28) >= 0.98
