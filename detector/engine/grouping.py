"""Finding the candidates that show the same object."""

import math
from typing import NamedTuple

import numpy as np

from detector.engine.sorting import FALLING, RISING, sort_rows
from detector.features.jit import bundled, kernel, rounded_up, scratch
from detector.features.poses import ASPECT, COLUMNS, HEIGHT, SCORE, X, Y, copy_pose
from detector.model.stage import Grouping

_VOTES = 0.5  # the IoU from which a candidate helps to place its leader's box
_TEMPER = 2  # scores overstate the evidence about so many times
_FURTHEST = 0.6  # of the leader's width, that a member's centre may lie to its side
_SCORE_STEPS = 256  # in 1: support is rounded, so that every CPU agrees
_GROUPED = -1


class Groups(NamedTuple):
    """What `group` fills, with room for a row for each candidate."""

    merged: np.ndarray  # (groups, columns): each leader's pose, with the votes of those that agree
    best_scores: np.ndarray  # (candidates,) the score of each candidate's leader
    leaders: np.ndarray  # (groups,) the index of each one's best candidate
    by_x: np.ndarray  # the candidates from left to right, so that each leader need look only at those near it
    places: np.ndarray  # each candidate's place in `by_x`, or _GROUPED


def room_for_groups(count: int) -> Groups:
    return _groups(rounded_up(count))


@bundled
def _groups(room: int) -> Groups:
    return Groups(
        scratch("merged", room * COLUMNS, np.float64)[: room * COLUMNS].reshape(room, COLUMNS),
        scratch("best scores", room, np.float64),
        *(scratch(name, room, np.int64) for name in ("leaders", "by x", "places")),
    )


def prune(poses: np.ndarray, rule: Grouping, behind: float) -> np.ndarray:
    """Without the candidates that are far behind another on the same object."""
    kept = np.empty(poses.shape)
    return kept[: _prune(poses, rule.as_numbers(), float(behind), room_for_groups(len(poses)), kept)]


@kernel
def _prune(poses: np.ndarray, rule: Grouping, behind: float, groups: Groups, kept: np.ndarray) -> int:
    group(poses, groups.places[:0], rule, groups)
    count = 0
    for index in range(len(poses)):
        copy_pose(poses[index], kept[count])
        count += poses[index, SCORE] >= groups.best_scores[index] - behind
    return count


@kernel
def group(poses: np.ndarray, labels: np.ndarray, rule: Grouping, groups: Groups) -> int:
    """From the best candidate down, each that is still free leads a group of those on the same object.

    Candidates that agree with their leader are poses of one object, so their likelihoods add, and weigh its
    box. Unless `labels` is empty, only candidates of the same label meet. Tilts are not looked at.
    This fills `groups`, and returns how many there are.
    """
    merged, best_scores, places = groups.merged, groups.best_scores, groups.places
    best_first, by_x = groups.leaders[: len(poses)], groups.by_x[: len(poses)]
    sort_rows(poses, np.int64(SCORE), FALLING, best_first, places)
    sort_rows(poses, np.int64(X), RISING, by_x, places)
    for place in range(len(by_x)):
        places[by_x[place]] = place
    count = 0
    for index in best_first:
        if places[index] == _GROUPED:
            continue
        leader, mean = poses[index], merged[count]
        copy_pose(leader, mean)
        height, width, likelihood = leader[HEIGHT], leader[HEIGHT] * leader[ASPECT], 1.0
        for direction in (-1, 1):
            for place in range(places[index] + direction, len(by_x) if direction > 0 else -1, direction):
                other = by_x[place]
                apart, other_height = abs(poses[other, X] - leader[X]), poses[other, HEIGHT]
                if apart > width * _FURTHEST:
                    break
                above = abs(poses[other, Y] - leader[Y])
                rows = min((height + other_height) / 2 - above, height, other_height)  # that they share
                if rows <= 0 or places[other] == _GROUPED or (len(labels) and labels[other] != labels[index]):
                    continue
                other_width = other_height * poses[other, ASPECT]
                shared = rows * min((width + other_width) / 2 - apart, width, other_width)
                overlap = shared / (width * height + other_width * other_height - shared)
                if overlap > rule.overlap or shared > rule.inside * other_width * other_height:
                    places[other], best_scores[other] = _GROUPED, leader[SCORE]
                if overlap >= _VOTES:
                    weight = math.exp((poses[other, SCORE] - leader[SCORE]) / _TEMPER)
                    likelihood += weight
                    for column in (X, Y, HEIGHT, ASPECT):
                        mean[column] += (poses[other, column] - mean[column]) * weight / likelihood
        mean[SCORE] += round(_SCORE_STEPS * _TEMPER * math.log(likelihood)) / _SCORE_STEPS
        places[index], best_scores[index] = _GROUPED, leader[SCORE]
        best_first[count], count = index, count + 1
    return count
