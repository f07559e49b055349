"""A last look at each object that is reported, for its view and points."""

from typing import NamedTuple

import numpy as np

from detector.engine.judge import judge
from detector.engine.narrowing import in_parts
from detector.engine.program import compiled
from detector.features.jit import kernel
from detector.features.poses import MIRRORED, VIEW, X, Y, looked_at, offset_of
from detector.features.pyramid import Pyramid
from detector.model.cascade import Cascade
from detector.model.stage import POINTS, VIEW_HEAD
from detector.threads import Mapper

_NO_OUTPUTS = slice(0, 0)


class Details(NamedTuple):
    views: np.ndarray  # (objects,) places in the model's views
    view_scores: np.ndarray  # (objects, views), or no columns if the last stage's detectors are the views
    points: np.ndarray  # (objects, points, 2) in the pyramid's pixels


def ask(pyramid: Pyramid, model: Cascade, poses: np.ndarray, mapper: Mapper = map) -> Details:
    """What the closing stage, if any, says of each pose: the mean over its zooms, and for points a mirror."""
    closing = model.closing
    heads = compiled(closing).heads if closing else {}
    of_views, of_points = heads.get(VIEW_HEAD, _NO_OUTPUTS), heads.get(POINTS, _NO_OUTPUTS)
    scores = np.zeros((len(poses), of_views.stop - of_views.start))
    points = np.zeros((len(poses), len(model.point_names), 2))
    if closing and len(poses):
        sides = 2 if model.point_twins else 1
        seen = looked_at(poses, closing.zoom, plainly=True, in_mirror=sides > 1)
        outputs = in_parts(lambda part: judge(pyramid, closing, part).outputs, seen, mapper)
        twins = np.array(model.point_twins, int)
        _add_means(seen, outputs, sides, of_views.start, scores, of_points.start, twins, points)
    views = scores.argmax(axis=1) if VIEW_HEAD in heads else poses[:, VIEW].astype(int)
    return Details(views, scores, points)


@kernel
def _add_means(
    seen: np.ndarray, outputs: np.ndarray, sides: int, first_view: int, scores: np.ndarray, first_point: int,
    twins: np.ndarray, points: np.ndarray,
) -> None:  # fmt: skip
    """Add to each object's view `scores` and `points`, from the heads' `outputs` at its poses in `seen`."""
    each = len(seen) // len(points)
    for index in range(len(seen)):
        pose, said, own = seen[index], outputs[index], index // each
        for view in range(0 if pose[MIRRORED] else scores.shape[1]):
            scores[own, view] += said[first_view + view] * sides / each
        for point in range(points.shape[1]):
            at = first_point + 2 * (twins[point] if pose[MIRRORED] else point)
            x, y = offset_of(pose, said[at + X], said[at + Y])
            points[own, point, X] += (pose[X] + x) / each
            points[own, point, Y] += (pose[Y] + y) / each
