"""The later stages: judging patches, the heads, and the way through a cascade."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import assert_same_poses
from synthetic import model_of, random_lookups, random_poses, random_stage

from detector.engine.closing import ask
from detector.engine.grouping import prune
from detector.engine.heads import harmonics
from detector.engine.judge import judge
from detector.engine.narrowing import narrow
from detector.engine.trace import Trace
from detector.features.banks import BANKS, PATCH_BANK
from detector.features.lattice import Lattice
from detector.features.patches import UNSTRETCHED, sample_patches
from detector.features.poses import (
    ASPECT,
    CLASS_SCORES,
    HEIGHT,
    MIRRORED,
    SCORE,
    TAG,
    TILT,
    VIEW,
    X,
    Y,
    blank_poses,
    from_image,
)
from detector.features.pyramid import Pyramid
from detector.features.simd import HALF, LANES
from detector.model.lookups import Lookups
from detector.model.stage import BOX, BOX_OUTPUTS, POINTS, TURN, VIEW_HEAD, Detector

PYRAMID = Pyramid.of([naive.colour_texture(0, 80, 120)])


def naive_judge(stage, pose):
    """The pose as the stage leaves it, and its heads' outputs."""
    bank, lattice = BANKS[stage.bank], Lattice.of(stage.rows, stage.columns, LANES)
    pixels = sample_patches(PYRAMID, pose[None], stage.height, stage.width, lattice, bank.colour)
    bands = lattice.planes(bank.transform(pixels, lattice, pose[None]), len(bank.names))[..., 0]

    def values(lookups):
        return naive.window_sums(lookups, bands, 1, 1).ravel() * lookups.units

    outputs = np.array([values(own.scores) for own in stage.detectors])
    by_look = outputs.reshape(len(outputs), min(len(pose[CLASS_SCORES]), outputs.shape[1]), -1)
    scores = by_look.max(axis=2) + stage.carry * pose[CLASS_SCORES]
    view, pose = scores.max(axis=1).argmax(), pose.copy()
    pose[SCORE], pose[VIEW], pose[CLASS_SCORES] = scores.max(), view, scores[view]
    boxes, (angle,) = (values(lookups) for (lookups,) in stage.detectors[view].heads.values())
    stretch = pose[ASPECT] * stage.height / stage.width if stage.width else 1
    box = boxes.reshape(-1, BOX_OUTPUTS)[outputs[view].argmax() if len(boxes) > BOX_OUTPUTS else 0]
    return naive.corrected(pose, box, angle, stretch), [*boxes, angle]


def saying(**heads):
    """A stage whose heads always give these outputs."""

    def constant(outputs):
        outputs = np.array(outputs, float)
        some = random_lookups(np.random.default_rng(0), 8, 8, 6, outputs=len(outputs))
        tables = np.broadcast_to(np.sign(outputs)[:, None, None], some.tables.shape).astype(np.int8)
        return (Lookups.unbounded(some.coefficients, tables, abs(outputs) / 8),)

    lists = {name: constant(outputs) for name, outputs in heads.items()}
    return replace(random_stage(0), detectors=(Detector(1.0, Lookups.empty(np.ones(1)), lists),))


@pytest.mark.parametrize("count", [1, 7, HALF, LANES + 13])
@pytest.mark.parametrize(
    ("classes", "outputs", "boxes", "width"),
    [
        (1, 1, 1, UNSTRETCHED),
        (3, 3, 1, 9),
        (3, 1, 1, 15),
        (1, 5, 5, 9),
        (3, 3, 3, 9),
        (2, 6, 6, 9),
        (2, 6, 1, 9),
    ],
)
def test_each_pose_gets_its_best_detectors_scores_and_heads(count, classes, outputs, boxes, width):
    stage = replace(random_stage(3, classes=outputs, boxes=boxes, bank=PATCH_BANK), carry=0.5, width=width)
    poses = random_poses(0, count, classes)
    expected_poses, expected_outputs = zip(*(naive_judge(stage, pose) for pose in poses), strict=True)
    found = judge(PYRAMID, stage, poses)
    np.testing.assert_allclose(found.poses, expected_poses, atol=1e-9)
    first = boxes * BOX_OUTPUTS if boxes > 1 else 0  # the poses show that the right expert was asked
    np.testing.assert_allclose(found.outputs[:, first:], np.array(expected_outputs)[:, first:], atol=1e-9)
    assert count < HALF or len(set(found.poses[:, VIEW])) > 1


def test_a_floor_drops_the_scores_below_it():
    stage, poses = random_stage(3, classes=2), random_poses(0, 151, 2)
    every = judge(PYRAMID, stage, poses)
    floor = np.median(every.poses[:, SCORE])
    for found, whole in zip(judge(PYRAMID, replace(stage, floor=floor), poses), every, strict=True):
        np.testing.assert_array_equal(found, whole[every.poses[:, SCORE] >= floor])


@pytest.mark.parametrize(("in_mirror", "y"), [(False, 24), (True, 16)])
def test_a_box_head_moves_along_the_tilted_window_in_heights(in_mirror, y):
    poses = blank_poses(1)
    poses[0, [X, Y, HEIGHT, TILT, MIRRORED]] = 10, 20, 8, np.pi / 2, in_mirror
    (moved,) = judge(PYRAMID, saying(**{BOX: [0.5, 0, np.log(2), np.log(3)]}), poses).poses
    np.testing.assert_allclose(moved[[X, Y, HEIGHT, ASPECT]], [10, y, 16, 3])


def test_a_wild_box_head_leaves_a_finite_box():
    (moved,) = judge(PYRAMID, saying(**{BOX: [1e8] * 4}), random_poses(0, 1)).poses
    assert abs(moved).max() < 1e4


@given(st.integers(-177, 177), st.booleans())
def test_a_turn_head_gives_any_angle(degrees, in_mirror):
    poses = blank_poses(1)
    poses[0, [HEIGHT, MIRRORED]] = 12, in_mirror
    (moved,) = judge(PYRAMID, saying(**{TURN: harmonics(np.radians([degrees]))[0]}), poses).poses
    assert np.degrees(moved[TILT]) == pytest.approx(-degrees if in_mirror else degrees, abs=1.5)


def test_an_object_that_looks_alike_both_ways_up_gets_one_of_its_two_angles():
    poses = blank_poses(1)
    poses[0, HEIGHT] = 12
    (moved,) = judge(PYRAMID, saying(**{TURN: harmonics(np.radians([60, -120])).mean(axis=0)}), poses).poses
    assert np.degrees(moved[TILT]) % 180 == pytest.approx(60)


def test_the_closing_stage_tells_the_view_and_places_the_points():
    points, poses = [(-0.3, -0.2), (0.4, 0.1)], random_poses(0, 5)
    closing = saying(**{POINTS: np.ravel(points), VIEW_HEAD: [-1, 2, 1]})
    model = model_of(random_stage(0), closing=closing, point_names=("one", "other"))
    details = ask(PYRAMID, model, poses)
    assert details.views.tolist() == [1] * 5
    poses[:, MIRRORED] = False
    np.testing.assert_allclose(from_image(details.points, poses), [points] * 5)


def test_points_are_the_mean_of_what_is_seen_plainly_and_of_their_twins_in_a_mirror():
    poses, closing = random_poses(0, 3), saying(**{POINTS: [-0.3, -0.2, 0.5, 0.1], VIEW_HEAD: [-1, 2, 1]})
    model = model_of(random_stage(0), closing=closing, point_names=("left", "right"), point_twins=(1, 0))
    details = ask(PYRAMID, model, poses)
    poses[:, MIRRORED] = False
    np.testing.assert_allclose(from_image(details.points, poses), [[(-0.4, -0.05), (0.4, -0.05)]] * 3)
    np.testing.assert_allclose(details.view_scores, [[-1, 2, 1]] * 3)


def test_a_zoom_looks_twice():
    stage, poses = random_stage(3), random_poses(0, 40)
    poses[:, MIRRORED] = False  # as a search has them
    resized = np.vstack([poses, poses])
    resized[:, HEIGHT] *= np.repeat([2, 0.5], 40)
    found = narrow(PYRAMID, model_of(stage, replace(stage, zoom=2)), poses)
    assert_same_poses(found, judge(PYRAMID, stage, resized).poses)


def test_a_stage_that_judges_twice_looks_first_in_a_mirror():
    stage, poses = replace(random_stage(3), floor=2, carry=0.3), random_poses(0, 40)
    found = narrow(PYRAMID, model_of(stage, replace(stage, second_carry=0.8)), poses)
    poses[:, MIRRORED] = True
    passed = judge(PYRAMID, stage, poses).poses
    passed[:, MIRRORED] = False
    assert len(found) < len(poses)
    assert_same_poses(found, judge(PYRAMID, replace(stage, floor=None, carry=0.8), passed).poses)


def test_a_stage_skips_candidates_that_are_far_behind():
    stage, poses = replace(random_stage(3), behind=1), random_poses(0, 200)
    model = model_of(stage, stage)
    kept = prune(poses, model.pruning, 1)
    assert len(kept) < len(poses)
    assert_same_poses(narrow(PYRAMID, model, poses), judge(PYRAMID, stage, kept).poses)


def test_a_trace_changes_nothing_and_leads_from_each_candidate_back_to_the_scan():
    stages = random_stage(0), replace(random_stage(1), floor=2), replace(random_stage(2), behind=3, carry=0.5)
    model, poses, trace = model_of(*stages), random_poses(0, 1200), Trace()
    found, untraced = narrow(PYRAMID, model, poses, trace=trace), narrow(PYRAMID, model, poses)
    np.testing.assert_array_equal(np.delete(found, TAG, axis=1), np.delete(untraced, TAG, axis=1))
    assert sum(visit.depth == 1 for visit in trace.visits.values()) == len(trace.scanned) == 1200
    for pose in found[::20]:
        last = trace.visits[pose[TAG]]
        first = trace.visits[last.earlier]
        assert (first.depth, first.earlier, last.depth) == (1, None, 2)
        np.testing.assert_array_equal(judge(PYRAMID, stages[2], last.seen[None]).poses, [pose])
        np.testing.assert_array_equal(np.delete(trace.passed[last.earlier], TAG), np.delete(last.seen, TAG))
