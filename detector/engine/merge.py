"""Grouping candidates that show the same object."""

import math

import numpy as np

from detector.engine.jit import kernel
from detector.engine.poses import ASPECT, COLUMNS, HEIGHT, SCORE, TILT, X, Y

SAME_OBJECT = 0.3  # the IoU above which two candidates are one
INSIDE = 0.7  # the share of a weaker box that makes it a part of a stronger one
BEHIND = 4.0  # the score by which a candidate may trail its object's best, and still get a closer look
_TEMPER = 2  # scores overstate the evidence about so many times
_VOTES = 0.5  # the IoU from which a candidate helps to place the box


def merge(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One pose for each object, best first, and the score of each one's best candidate.

    Candidates that agree with the best are poses of one object, so their likelihoods add, and weigh its box.
    """
    merged, leaders, best = _grouped(poses)
    order = (-merged[:, SCORE]).argsort(kind="stable")
    return merged[order], best[leaders[order]]


def prune(poses: np.ndarray) -> np.ndarray:
    """Without the candidates that are far behind another on the same object."""
    return poses[poses[:, SCORE] >= _grouped(poses)[2] - BEHIND]


def _grouped(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's merged pose and best candidate, and for each candidate its group's best score."""
    best_first, by_x = (-poses[:, SCORE]).argsort(kind="stable"), poses[:, X].argsort(kind="stable")
    merged, best = np.empty(poses.shape), np.empty(len(poses))
    count = _group(poses, best_first, by_x, by_x.copy(), merged, best)
    return merged[:count], best_first[:count], best


@kernel
def _group(
    poses: np.ndarray, best_first: np.ndarray, by_x: np.ndarray, rank: np.ndarray,
    leaders: np.ndarray, top: np.ndarray,
) -> int:  # fmt: skip
    """Each leader looks only at the poses whose centres lie near or between its left and right edges."""
    for place in range(len(by_x)):
        rank[by_x[place]] = place  # and -1 once the pose is in a group
    count = 0
    for best in best_first:
        if rank[best] < 0:
            continue
        for column in range(COLUMNS):
            leaders[count, column] = poses[best, column]
        height, width, total = poses[best, HEIGHT], poses[best, HEIGHT] * poses[best, ASPECT], 1.0
        for direction in (-1, 1):
            for place in range(rank[best] + direction, len(by_x) if direction > 0 else -1, direction):
                other = by_x[place]
                apart, tall = abs(poses[other, X] - poses[best, X]), poses[other, HEIGHT]
                if apart > width * 0.6:
                    break
                rows = min((height + tall) / 2 - abs(poses[other, Y] - poses[best, Y]), height, tall)
                if rows <= 0 or rank[other] < 0:
                    continue
                wide = tall * poses[other, ASPECT]
                shared = rows * min((width + wide) / 2 - apart, width, wide)
                overlap = shared / (width * height + wide * tall - shared)
                if overlap > SAME_OBJECT or shared > INSIDE * wide * tall:
                    rank[other], top[other] = -1, poses[best, SCORE]
                if overlap >= _VOTES:
                    weight = math.exp((poses[other, SCORE] - poses[best, SCORE]) / _TEMPER)
                    total += weight
                    for column in range(TILT):
                        leaders[count, column] += (
                            (poses[other, column] - leaders[count, column]) * weight / total
                        )
        top[best], best_first[count] = poses[best, SCORE], best  # the leaders move to the front
        leaders[count, SCORE] += round(256 * _TEMPER * math.log(total)) / 256  # alike on every CPU
        rank[best], count = -1, count + 1
    return count
