import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from detector.engine.merge import BEHIND, INSIDE, SAME_OBJECT, merge, prune
from detector.engine.poses import ASPECT, HEIGHT, SCORE, TILT, X, boxes_of


@st.composite
def crowds(draw):
    random, count = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.integers(0, 150))
    return random.uniform((0, 0, 10, 0.6, -1, -5, 0), (80, 50, 40, 1.5, 1, 5, 3), (count, 7))


def naive_groups(poses):
    """Each leader, with the poses that it takes (itself first) and their IoU with it."""
    left = poses[np.argsort(-poses[:, SCORE])]
    while len(left):
        boxes = boxes_of(left)
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        sides = np.minimum(boxes[:, 2:], boxes[0, 2:]) - np.maximum(boxes[:, :2], boxes[0, :2])
        shared = sides.clip(0).prod(axis=1)
        iou = shared / (areas + areas[0] - shared)
        near = abs(left[:, X] - left[0, X]) <= 0.6 * left[0, HEIGHT] * left[0, ASPECT]
        taken = near & ((iou > SAME_OBJECT) | (shared > INSIDE * areas))
        yield left[taken], iou[taken]
        left = left[~taken]


@given(crowds())
def test_merging_pools_the_candidates_that_agree_with_the_best(poses):
    expected, own = [], []
    for group, iou in naive_groups(poses):
        weights = (iou >= 0.5) * np.exp(group[:, SCORE] / 2)
        expected.append([*np.average(group[:, :TILT], axis=0, weights=weights), *group[0, TILT:]])
        expected[-1][SCORE] = 2 * np.log(weights.sum())
        own.append(group[0, SCORE])
    merged, best = merge(poses)
    assert (np.diff(merged[:, SCORE]) <= 0).all()
    np.testing.assert_array_equal(-np.sort(-best), own)
    np.testing.assert_allclose(merged[np.argsort(-best)], np.reshape(expected, (-1, 7)), atol=1 / 512)


@given(crowds())
def test_pruning_drops_only_candidates_far_behind_their_groups_best(poses):
    near = [s for group, _ in naive_groups(poses) for s in group[:, SCORE] if s >= group[0, SCORE] - BEHIND]
    np.testing.assert_array_equal(prune(poses), poses[np.isin(poses[:, SCORE], near)])


def test_a_part_of_an_object_goes_and_its_neighbour_stays():
    boxes = np.array([[0, 0, 40, 40], [5, 5, 15, 15], [35, 0, 75, 40]], float)
    poses = np.array([[20, 20, 40, 1, 0, 3, 0], [10, 10, 10, 1, 0, 2, 0], [55, 20, 40, 1, 0, 1, 0]], float)
    np.testing.assert_allclose(boxes_of(merge(poses)[0]), boxes[[0, 2]])
