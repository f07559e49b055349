"""Taking a scan's candidates through a model's later stages."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from detector.engine.grouping import prune
from detector.engine.judge import judge
from detector.engine.trace import Trace
from detector.features.poses import Y, looked_at
from detector.features.pyramid import Pyramid
from detector.features.simd import LANES
from detector.model.cascade import Cascade
from detector.threads import Mapper

_PART = 512  # candidates that one thread takes through the stages at a time


def narrow(
    pyramid: Pyramid, model: Cascade, poses: np.ndarray, mapper: Mapper = map, trace: Trace | None = None
) -> np.ndarray:
    """The candidates that pass every stage after the scan."""

    def through_stages(part: np.ndarray) -> np.ndarray:
        for depth, (before, stage) in enumerate(pairwise(model.passes), 1):
            if not len(part):
                break
            if stage.behind is not None:
                part = prune(part, model.pruning, stage.behind)
            if stage.zoom != 1 or stage.mirrored != before.mirrored:
                part = looked_at(part, stage.zoom, plainly=not stage.mirrored, in_mirror=stage.mirrored)
            part = judge(pyramid, stage, trace.enter(depth, part) if trace else part).poses
            if trace:
                trace.leave(part)
        return part

    if trace:
        trace.scanned = poses
    if len(poses) > _PART:
        poses = poses[poses[:, Y].argsort(kind="stable")]  # so that an object's candidates share a part
    return in_parts(through_stages, poses, mapper, _PART)


def in_parts(
    work: Callable[[np.ndarray], np.ndarray], poses: np.ndarray, mapper: Mapper, size: int = 2 * LANES
) -> np.ndarray:
    """The rows that `work` makes of the poses, which threads take so many at a time."""
    if len(poses) <= size:
        return work(poses)
    return np.concatenate(list(mapper(work, (poses[at : at + size] for at in range(0, len(poses), size)))))
