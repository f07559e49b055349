"""From the last stage's candidates to one upright box for each object and class."""

import math
from typing import NamedTuple

import numpy as np

from detector.engine.grouping import Groups, group, room_for_groups
from detector.engine.sorting import FALLING, sort_rows
from detector.features.jit import inline, kernel
from detector.features.poses import ASPECT, COLUMNS, HEIGHT, SCORE, TILT, X, Y, copy_pose, offset_of
from detector.model.cascade import Cascade
from detector.model.stage import Grouping

_RUNNERS_UP = 4.0  # the score by which a class may trail a candidate's best, and still be reported
_SIZE_SLACK = 1.25  # an estimate this far outside the sizes asked for may still be an object inside them
_NO_EXCLUSION = Grouping(overlap=math.inf, inside=math.inf)
_RIVALS = Grouping(overlap=0.7, inside=math.inf)  # boxes of two classes that cannot both be right
_DEMOTION = 3.0  # the least score that the weaker of two such boxes loses
_LEAST_SHARE, _USUAL_SHARE = 1e-4, 0.01  # of a photo, that a box covers
_PRIOR_STEPS = 1000
_SCORE_STEPS = 1024  # in 1: shares are rounded, so that every CPU agrees


class Objects(NamedTuple):
    """What a model found, best first."""

    boxes: np.ndarray  # poses whose centre, height and aspect are those of the upright box; each has its tilt
    labels: np.ndarray  # (objects,) places in the model's classes
    leaders: np.ndarray  # the best candidate behind each, as the last stage left it

    def select(self, rows: np.ndarray) -> "Objects":
        return Objects(self.boxes[rows], self.labels[rows], self.leaders[rows])


class _Rules(NamedTuple):
    """A model's numbers and a search's, as a kernel takes them."""

    merging: Grouping
    exclusion: Grouping
    lowest: float  # of the heights to keep
    highest: float
    size_gain: float
    photo_area: float
    even_score: float  # at a confidence of one half


def merge(
    model: Cascade, candidates: np.ndarray, min_size: float, max_size: float, photo_area: int
) -> Objects:
    """Merge the candidates whose heights are about within these sizes. The area is in their pixels."""
    rules = _Rules(
        model.merging.as_numbers(), (model.exclusion or _NO_EXCLUSION).as_numbers(), min_size / _SIZE_SLACK,
        max_size * _SIZE_SLACK, float(model.size_gain), float(photo_area), -model.intercept / model.slope,
    )  # fmt: skip
    most = len(candidates) * len(model.classes)
    boxes, merged = np.empty((2, most, COLUMNS))
    labels, sources, *indices = np.empty((4, most), np.int64)
    count = _merge(
        candidates, model.outlines, rules, room_for_groups(most), boxes, labels, sources, merged, *indices
    )
    return Objects(boxes[:count], labels[:count], candidates.take(sources[:count], axis=0))


@kernel
def _merge(
    candidates: np.ndarray, outlines: np.ndarray, rules: _Rules, groups: Groups, boxes: np.ndarray,
    labels: np.ndarray, sources: np.ndarray, merged: np.ndarray, merged_labels: np.ndarray,
    merged_sources: np.ndarray,
) -> int:  # fmt: skip
    """Fill `boxes`, `labels` and `sources` with the objects, best first, and return their count.

    All arrays from `groups` on have a row for each candidate and class. The last three are working space.
    """
    count = _by_class(candidates, outlines, rules.lowest, rules.highest, boxes, labels, sources)
    count = group(boxes[:count], labels, rules.merging, groups)
    for index in range(count):
        box, leader = merged[index], groups.leaders[index]
        copy_pose(groups.merged[index], box)
        box[SCORE] += size_prior(rules.size_gain, box[HEIGHT] ** 2 * box[ASPECT] / rules.photo_area)
        merged_labels[index], merged_sources[index] = labels[leader], sources[leader]
    if rules.exclusion.overlap < math.inf:
        _demote_losers(merged[:count], merged_labels, rules.exclusion, rules.even_score, groups)
    if len(outlines) > 1:
        _demote_losers(merged[:count], merged_labels[:0], _RIVALS, rules.even_score, groups)
    sort_rows(merged[:count], np.int64(SCORE), FALLING, groups.leaders, groups.places)
    for place in range(count):
        index = groups.leaders[place]
        copy_pose(merged[index], boxes[place])
        labels[place], sources[place] = merged_labels[index], merged_sources[index]
    return count


@kernel
def size_prior(gain: float, share: float) -> float:
    """What is added to the score of a box that covers this share of its photo.

    A photo has far more small windows than large ones, but not so many more small objects.
    """
    return (
        round(_PRIOR_STEPS * gain * math.log(min(max(share, _LEAST_SHARE), 1) / _USUAL_SHARE)) / _PRIOR_STEPS
    )


@inline
def _demote_losers(
    boxes: np.ndarray, labels: np.ndarray, rule: Grouping, even_score: float, groups: Groups
) -> None:
    """Of boxes that cannot both be right, the weaker loses score, and ends below a confidence of one half."""
    winners, lost = group(boxes, labels, rule, groups), groups.places
    for index in range(len(boxes)):
        lost[index] = True
    for winner in groups.leaders[:winners]:
        lost[winner] = False
    for index in range(len(boxes)):
        if lost[index]:
            score = boxes[index, SCORE] - _DEMOTION
            # Scores above `even_score` - 1 are squeezed in between that and `even_score`, in their order.
            boxes[index, SCORE] = min(score, even_score - 1 / (1 + max(score - even_score + 1, 0)))


@inline
def _by_class(
    candidates: np.ndarray, outlines: np.ndarray, lowest: float, highest: float,
    boxes: np.ndarray, labels: np.ndarray, sources: np.ndarray,
) -> int:  # fmt: skip
    """Write a row for each candidate and each class that it may be, and return how many.

    candidates: (candidates, COLUMNS + classes) poses.
    outlines: (classes, corners, 2), as in the model.
    lowest, highest: the heights of the boxes to keep.
    boxes, labels, sources: each row's upright pose with the class's score, its class, and its candidate.
    """
    count = 0
    for source in range(len(candidates)):
        candidate = candidates[source]
        for label in range(len(outlines)):
            if candidate[COLUMNS + label] < candidate[SCORE] - _RUNNERS_UP:
                continue
            box = boxes[count]
            copy_pose(candidate, box)
            _stand_upright(box, outlines[label])
            box[SCORE] = _log_odds(candidate[COLUMNS:], label)
            labels[count], sources[count] = label, source
            count += lowest <= box[HEIGHT] <= highest
    return count


@inline
def _log_odds(scores: np.ndarray, label: int) -> float:
    """Each score is a class's log odds against background. This is one class's against all else."""
    top = 0.0  # the highest of the others and background, taken out so that exp cannot overflow
    for other in range(len(scores)):
        top = max(top, scores[other] if other != label else 0.0)
    others = math.exp(-top)
    for other in range(len(scores)):
        others += math.exp(scores[other] - top) if other != label else 0.0
    return scores[label] - round(_SCORE_STEPS * (top + math.log(others))) / _SCORE_STEPS


@inline
def _stand_upright(pose: np.ndarray, outline: np.ndarray) -> None:
    """Make a tilted pose's centre, height and aspect those of the upright box round its outline."""
    cos, sin = math.cos(pose[TILT]), math.sin(pose[TILT])
    width, height = pose[HEIGHT] * pose[ASPECT], pose[HEIGHT]
    if not len(outline):  # the object's own sides, whichever way they lie
        if abs(sin) > abs(cos):
            pose[HEIGHT], pose[ASPECT] = width, height / width
        return
    left = top = np.inf
    right = bottom = -np.inf
    for corner in outline:
        x, y = offset_of(pose, corner[X], corner[Y])
        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
    pose[X], pose[Y] = pose[X] + (left + right) / 2, pose[Y] + (top + bottom) / 2
    pose[HEIGHT], pose[ASPECT] = bottom - top, (right - left) / (bottom - top)
