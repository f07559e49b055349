from dataclasses import replace

import numpy as np
import pytest
import pywt
from scipy.ndimage import uniform_filter

import detector
from detector.engine import paper_bands
from detector.engine.banks import BANKS
from detector.engine.lookups import BAND, COLUMN, ROW
from detector.engine.poses import SCORE, VIEW, X, Y
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.scan import Job, scan
from detector.images import read_grey
from detector.training import paper
from detector.training.views import Group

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
    return np.array(
        [planes[name] * steps / energy + 8 for name, steps in zip(NAMES, paper_bands.STEPS, strict=True)]
    )


def coefficients(grey):
    lattice = Lattice.of(*(np.add(grey.shape, 1) // 2).tolist())
    planes = np.array(paper_bands.coefficients(Pyramid(grey).tile(1, 0, 0, lattice), lattice))
    return planes[:, : lattice.size].reshape(len(planes), -1, lattice.down) / paper_bands.UNIT


def naive_score(steps, lookups, top, left):
    """The formula, and how far coefficients that lie on a threshold could move it."""
    total = slack = 0
    for coefficients, table in zip(lookups.coefficients.tolist(), lookups.tables, strict=True):
        pattern, doubtful = 0, False
        for digit, (band, row, column, low, high) in enumerate(coefficients):
            step = steps[band, top + row, left + column]
            pattern += 3**digit * (0 if step < low else 1 if step < high else 2)
            doubtful |= min(abs(step - low), abs(step - high)) < 1e-4
        total += int(table[pattern]) * lookups.unit
        slack += doubtful * 255 * lookups.unit
    return total, slack


def all_windows(stage, grey):
    """Each window's row, column, view and score, at the scale of the image's own pixels."""
    job = Job(stage.without_bounds(), 4, stage.height, stage.height)
    poses = scan(Pyramid(grey), [job], peaks=False)[0]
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
    for name, found in zip((*NAMES, "LL 2"), coefficients(grey), strict=True):
        np.testing.assert_allclose(found[INNER], expected[name][INNER], atol=1e-9, err_msg=name)


def test_the_score_is_the_formula_on_pywavelets_transform(paper_model, grey):
    stage, steps = paper_model.stages[0], reference_steps(grey)
    scores, exact = all_windows(stage, grey), 0
    for top, left in np.ndindex(4, 4):
        top, left = 3 * top + paper_bands.REACH, 5 * left + paper_bands.REACH
        expected, slack = naive_score(steps, stage.views[0].lookups, top, left)
        assert abs(scores[top + stage.rows // 2, left + stage.columns // 2, 0] - expected) <= slack
        exact += not slack
    assert exact >= 8


def test_a_mirrored_view_reads_the_mirror_images_coefficients(paper_model, grey):
    stage, grey = paper_model.stages[0], grey[:, :-1]  # at an odd width, cells fall on cells
    stage = replace(stage, trained=(replace(stage.trained[0], mirror="opposite"),))
    read, left = [], (grey.shape[1] + 1 - 2 * stage.columns) // 4
    for view, image in zip(stage.views, (grey, grey[:, ::-1]), strict=True):
        planes, where = coefficients(image.copy()), view.lookups.coefficients
        assert where[..., COLUMN].max() < stage.columns
        read.append(planes[where[..., BAND], 10 + where[..., ROW], left + where[..., COLUMN]])
    np.testing.assert_array_equal(*read)


def test_seventeen_attributes_run_from_coarse_bands_to_fine(paper_model):
    (stage,) = paper_model.stages
    lookups = stage.trained[0].lookups
    assert (stage.bank, stage.corrections, paper_model.scales) == ("paper", (), 4)
    assert lookups.tables.shape[1] == 6561
    bands = lookups.coefficients[..., BAND].tolist()
    assert len(set(map(frozenset, bands))) == 17
    finest = [min(NAMES[band][-1] for band in attribute) for attribute in bands]
    assert finest == sorted(finest, reverse=True)


@pytest.mark.parametrize("aspects", [(1 / 12,), (0.7, 0.8), (1.37, 1.9, 2.7), (12,)])
def test_views_of_any_shape_and_their_mirror_images_stay_in_the_window(aspects):
    views = [Group(str(aspect), np.arange(50), np.zeros(50, int), aspect) for aspect in aspects]
    (plan,) = paper.paper_plan(views, mirror=True).stages
    for view in views:
        places = paper.sampled(plan.stage, plan.columns(view))
        lookups = paper.ratios(places, *np.ones((2, len(places), paper.BINS), np.uint8))
        assert 0 < len(lookups) <= sum(plan.rounds)
        for seen in lookups, lookups.mirrored(BANKS["paper"], plan.stage.columns):
            assert (seen.coefficients[..., [ROW, COLUMN]] < (plan.stage.rows, plan.stage.columns)).all()


def test_a_table_is_the_log_ratio_of_the_two_histograms():
    objects, background = np.ones((2, 8, paper.BINS), int)
    objects[:, 5], background[:, 9] = 8, 4
    lookups = paper.ratios(np.zeros((8, 8, 3), int), objects, 3 * background)
    np.testing.assert_allclose(lookups.tables[0, [0, 5, 9]] * lookups.unit, np.log([1, 8, 1 / 4]), atol=0.2)


def kept_share(model, data, **sizes):
    """Of the objects that an exhaustive search reports, the share that coarse to fine reports too."""
    exhaustive = replace(model, stages=(model.stages[0].without_bounds(),))
    full, quick = (detector.evaluate(data, searcher, **sizes) for searcher in (exhaustive, model))
    full, quick = (set(found.claimed[found.right & found.reported]) for found in (full, quick))
    assert len(full) >= 50
    return len(full & quick) / len(full)


def test_coarse_to_fine_keeps_what_an_exhaustive_search_finds(paper_model, signs):
    assert (paper_model.stages[0].trained[0].lookups.bounds > -(2**20)).any()
    assert kept_share(paper_model, signs, min_size=32, max_size=42) >= 0.98


def test_it_finds_objects_it_has_not_seen(paper_model, signs):
    assert detector.evaluate(signs, paper_model, min_size=30).recall_at_equal_error >= 0.9


def test_uiuc_cars(data):
    crops, scenes = data / "uiuc-cars/train", data / "uiuc-cars/single"
    model = detector.train(
        crops / "car", negatives=crops / "background", recipe="paper", threads=1, quiet=True
    )
    assert detector.evaluate(scenes, model, min_size=28).recall_at_equal_error >= 0.85
    assert kept_share(model, scenes, min_size=28) >= 0.98
