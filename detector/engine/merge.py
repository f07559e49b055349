"""Grouping candidates that show the same object."""

import numpy as np

from detector.engine.jit import kernel
from detector.engine.poses import ASPECT, HEIGHT, SCORE, TILT, X, Y

SAME_POSE = 0.65  # the IoU above which a second candidate is not worth a closer look
SAME_OBJECT = 0.3
INSIDE = 0.7  # the share of a weaker box that makes it a part of a stronger one
_VOTES = 0.5  # the IoU from which a candidate helps to place the box


def _group(poses: np.ndarray, same: float, inside: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The leaders, best first; each pose's leader; and its IoU with that."""
    best_first, by_x = np.argsort(-poses[:, SCORE], kind="stable"), np.argsort(poses[:, X], kind="stable")
    leader, overlap = np.full(len(poses), -1), np.ones(len(poses))
    _follow(poses, best_first, by_x, np.argsort(by_x), same, inside, leader, overlap)
    return best_first[leader[best_first] == best_first], leader, overlap


def thin(poses: np.ndarray) -> np.ndarray:
    """Without the near copies of better poses."""
    return poses[_group(poses, SAME_POSE, 1.1)[0]]


def merge(poses: np.ndarray) -> np.ndarray:
    """One pose for each object, best first: its best candidate, moved to the mean of those that agree."""
    leaders, leader, overlap = _group(poses, SAME_OBJECT, INSIDE)
    weights = (overlap >= _VOTES) * np.exp((poses[:, SCORE] - poses[leader, SCORE]) / 2)
    merged, total = poses[leaders], np.bincount(leader, weights)[leaders]
    for column in range(TILT):
        merged[:, column] = np.bincount(leader, weights * poses[:, column])[leaders] / total
    return merged


@kernel
def _follow(
    poses: np.ndarray, best_first: np.ndarray, by_x: np.ndarray, rank: np.ndarray,
    same: float, inside: float, leader: np.ndarray, overlap: np.ndarray,
) -> None:  # fmt: skip
    """Each leader looks only at the poses whose centres lie between its left and right edges."""
    for best in best_first:
        if leader[best] >= 0:
            continue
        leader[best] = best
        height = poses[best, HEIGHT]
        width = height * poses[best, ASPECT]
        for direction in (-1, 1):
            for place in range(rank[best] + direction, len(by_x) if direction > 0 else -1, direction):
                other = by_x[place]
                apart, tall = abs(poses[other, X] - poses[best, X]), poses[other, HEIGHT]
                if apart > width * 0.6:
                    break
                wide = tall * poses[other, ASPECT]
                rows = min((height + tall) / 2 - abs(poses[other, Y] - poses[best, Y]), height, tall)
                if rows > 0 and leader[other] < 0:
                    shared = rows * min((width + wide) / 2 - apart, width, wide)
                    ratio = shared / (width * height + wide * tall - shared)
                    if ratio > same or shared > inside * wide * tall:
                        leader[other], overlap[other] = best, ratio
