import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import model_of, random_poses

from detector.boxes import areas, ious, shared_areas
from detector.engine.grouping import group, prune, room_for_groups
from detector.engine.merge import merge
from detector.engine.sorting import FALLING, RISING, sort_rows
from detector.features.poses import (
    ASPECT,
    CLASS_SCORES,
    HEIGHT,
    MIRRORED,
    SCORE,
    TILT,
    X,
    Y,
    blank_poses,
    boxes_of,
)
from detector.model.stage import Grouping

crowds = st.builds(random_poses, st.integers(0, 2**32), st.integers(0, 150))
rules = st.sampled_from([Grouping(0.3, 0.7), Grouping(0.5, 1.01)])
PHOTO_AREA = 200 * 200
ONE_CLASS, TWO_CLASSES = model_of(), model_of(classes=("person", "helmet"))


def naive_groups(poses, labels, rule):
    """The indices of each leader and those that it takes, and their IoU with it."""
    left = np.argsort(-poses[:, SCORE])
    while len(left):
        leader, boxes = poses[left[0]], boxes_of(poses[left])
        (iou,), (shared,) = ious(boxes[:1], boxes), shared_areas(boxes[:1], boxes)
        near = abs(poses[left, X] - leader[X]) <= 0.6 * leader[HEIGHT] * leader[ASPECT]
        taken = near & (labels[left] == labels[left[0]])
        taken &= (iou > rule.overlap) | (shared > rule.inside * areas(boxes))
        yield left[taken], iou[taken]
        left = left[~taken]


def candidates(*rows):
    """Each row is x, y, height, and a score for each class."""
    rows = np.array(rows, float)
    poses = blank_poses(len(rows), rows.shape[1] - 3)
    poses[:, [X, Y, HEIGHT]], poses[:, CLASS_SCORES] = rows[:, :3], rows[:, 3:]
    poses[:, SCORE] = rows[:, 3:].max(axis=1)
    return poses


def merged(model, poses):
    return merge(model, poses, 0, math.inf, PHOTO_AREA)


@given(st.lists(st.integers(0, 20), max_size=150), st.sampled_from([RISING, FALLING]))
def test_rows_are_sorted_as_by_a_stable_sort(keys, direction):
    rows, (order, spare) = np.array([keys, keys], float).T.copy(), np.empty((2, len(keys)), np.int64)
    sort_rows(rows, 1, direction, order, spare)
    assert order.tolist() == np.argsort(direction * rows[:, 1], kind="stable").tolist()


@given(crowds, rules, st.integers(1, 3))
def test_a_group_pools_the_candidates_of_its_class_that_agree_with_the_best(poses, rule, classes):
    labels = np.arange(len(poses)) % classes
    groups, expected = room_for_groups(len(poses)), list(naive_groups(poses, labels, rule))
    count = group(poses, labels, rule, groups)
    assert groups.leaders[:count].tolist() == [members[0] for members, _ in expected]
    for found, (members, iou) in zip(groups.merged[:count], expected, strict=True):
        pooled, weights = poses[members[0]].copy(), (iou >= 0.5) * np.exp(poses[members, SCORE] / 2)
        pooled[:TILT] = np.average(poses[members, :TILT], axis=0, weights=weights)
        pooled[SCORE] = 2 * np.log(weights.sum())
        np.testing.assert_allclose(found, pooled[: len(found)], atol=1 / 512)
        assert (groups.best_scores[members] == poses[members[0], SCORE]).all()


@given(crowds, rules)
def test_pruning_drops_only_candidates_far_behind_their_groups_best(poses, rule):
    groups, scores = naive_groups(poses, np.zeros(len(poses)), rule), poses[:, SCORE]
    near = [index for members, _ in groups for index in members if scores[index] >= scores[members[0]] - 4]
    np.testing.assert_array_equal(prune(poses, rule, 4), poses[sorted(near)])


@given(st.integers(0, 2**32), st.integers(0, 100))
def test_objects_come_best_first_each_with_its_own_leader(seed, count):
    poses = random_poses(seed, count, classes=2)
    objects = merged(TWO_CLASSES, poses)
    assert (np.diff(objects.boxes[:, SCORE]) <= 0).all()
    np.testing.assert_array_equal(objects.boxes[:, TILT], objects.leaders[:, TILT])
    assert all((poses == leader).all(axis=1).any() for leader in objects.leaders)


def test_a_part_of_an_object_goes_and_its_neighbour_stays():
    objects = merged(ONE_CLASS, candidates((20, 20, 40, 3), (10, 10, 10, 2), (55, 20, 40, 1)))
    assert boxes_of(objects.boxes).tolist() == [[0, 0, 40, 40], [35, 0, 75, 40]]


def test_an_object_inside_one_of_another_class_stays():
    objects = merged(TWO_CLASSES, candidates((20, 20, 40, 5, -9), (10, 10, 10, -9, 3)))
    assert (objects.labels.tolist(), objects.boxes[:, SCORE].tolist()) == ([0, 1], [5, 3])


def test_classes_share_a_candidates_probability_and_the_runner_up_is_then_demoted():
    objects = merged(TWO_CLASSES, candidates((20, 20, 40, 1, 2)))
    shares = np.exp([2, 1]) / np.exp([0, 1, 2]).sum()
    assert objects.labels.tolist() == [1, 0]
    np.testing.assert_allclose(objects.boxes[:, SCORE], np.log(shares / (1 - shares)) - (0, 3), atol=1e-3)


def test_of_two_classes_that_are_each_sure_of_one_box_only_the_surer_stays_likely():
    objects = merged(TWO_CLASSES, candidates((20, 20, 40, 3, -9), (21, 20, 40, -9, 4)))
    winner, loser = TWO_CLASSES.confidence(objects.boxes[:, SCORE])
    assert objects.labels.tolist() == [1, 0]
    assert winner > 0.98 and 0.02 < loser < 0.5


CROWD = candidates((20, 20, 40, 9), (38, 20, 40, 8), (20, 38, 40, -2), (100, 20, 40, 1))


@pytest.mark.parametrize(("slope", "intercept"), [(1, 0), (0.5, -2), (2, 3)])
def test_a_box_that_crowds_a_stronger_one_stays_but_is_unlikely(slope, intercept):
    model = model_of(merging=Grouping(0.5, 1.0), slope=slope, intercept=intercept)
    boxes = merged(replace(model, exclusion=Grouping(0.3, 0.7)), CROWD).boxes
    scores = {(x, y): score for x, y, score in boxes[:, [X, Y, SCORE]].tolist()}
    assert merged(model, CROWD).boxes[:, SCORE].tolist() == [9, 8, 1, -2]
    assert (scores[20, 20], scores[100, 20], scores[20, 38]) == (9, 1, -5)
    assert model.confidence(scores[20, 38]) < model.confidence(scores[38, 20]) < 0.5


def test_boxes_of_two_classes_do_not_crowd_each_other():
    model = replace(TWO_CLASSES, exclusion=Grouping(0.3, 0.7))
    objects = merged(model, candidates((20, 20, 40, 5, -9), (38, 20, 40, -9, 3)))
    assert objects.boxes[:, SCORE].tolist() == [5, 3]


def test_the_prior_on_size_follows_a_boxs_share_of_the_photo_within_limits():
    poses = candidates(
        *[(1000 * index, 0, height, 0) for index, height in enumerate((1, 2, 20, 40, 200, 400))]
    )
    shares = np.array([1, 1, 0.04, 0.01, 1e-4, 1e-4])
    scores = merged(model_of(size_gain=0.5), poses).boxes[:, SCORE]
    np.testing.assert_allclose(scores, 0.5 * np.log(shares / 0.01), atol=1e-3)


def test_only_heights_about_those_asked_for_are_merged():
    poses = candidates(*[(100 * index, 0, height, -index) for index, height in enumerate((15, 18, 45, 55))])
    assert merge(ONE_CLASS, poses, 20, 40, PHOTO_AREA).boxes[:, HEIGHT].tolist() == [18, 45]


@pytest.mark.parametrize(
    ("outline", "degrees", "mirrored", "expected"),
    [
        ([], 30, False, (-20, -10, 20, 10)),
        ([], 80, False, (-10, -20, 10, 20)),
        (
            [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)],
            45,
            False,
            np.multiply((-1, -1, 1, 1), 450**0.5),
        ),
        ([(-0.5, -0.5), (0.5, -0.5), (-0.5, 0.5)], 45, False, np.multiply((-3, -3, 3, 1), 50**0.5)),
        ([(-0.5, -0.5), (0.5, -0.5), (-0.5, 0.5)], -45, True, np.multiply((-3, -3, 3, 1), 50**0.5)),
    ],
)
def test_a_tilted_object_gets_the_upright_box_round_its_outline(outline, degrees, mirrored, expected):
    poses = candidates((0, 0, 20, 1))
    poses[0, [ASPECT, TILT, MIRRORED]] = 2, np.radians(degrees), mirrored
    objects = merged(model_of(outlines=np.reshape(outline, (1, len(outline), 2))), poses)
    np.testing.assert_allclose(boxes_of(objects.boxes), [expected])
