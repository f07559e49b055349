"""The map of log-likelihood ratios over an image."""

import math
from dataclasses import replace

import cv2
import numpy as np

from detector.engine.poses import HEIGHT, SCORE, X, Y
from detector.engine.pyramid import Pyramid
from detector.engine.scan import Job, scan
from detector.threads import Mapper

_MOST_LOOKUPS, _MOST_SUMS = 3e8, 1e6  # spent on scoring every window in full


def ratio_map(pyramid: Pyramid, job: Job, shape: tuple[int, int], mapper: Mapper) -> np.ndarray:
    """The scanned stage's best sum over views and scales, for the windows centred on each pixel of `shape`.

    Large windows are all scored in full. Where small ones are too many for that, those that the scan
    rejects are left out, and a pixel with no window at all is -inf.
    """
    stage = replace(job.stage, corrections=())
    windows = min(_MOST_LOOKUPS / sum(map(len, stage.sums)), _MOST_SUMS / len(stage.views))
    cells = pyramid.height * pyramid.width / 4 / (1 - 4 ** (-1 / job.scales))  # from the first scale down
    affordable = max(stage.height * math.sqrt(cells / windows), job.min_size)
    jobs = [
        job._replace(stage=stage.without_bounds(), min_size=affordable),
        job._replace(stage=stage, max_size=min(affordable, job.max_size)),
    ]
    poses = np.concatenate(scan(pyramid, jobs, mapper, peaks=False))
    best, zoom = np.full(shape, -np.inf, np.float32), shape[1] / pyramid.width
    for height in np.unique(poses[:, HEIGHT]):
        level, plane = poses[poses[:, HEIGHT] == height], np.full(shape, -np.inf, np.float32)
        centres = np.clip((level[:, [Y, X]] * zoom).astype(int), 0, np.subtract(shape, 1))
        np.maximum.at(plane, tuple(centres.T), level[:, SCORE])
        side = math.ceil(2 * height / stage.height * zoom)  # from one window to the next
        best = np.maximum(
            best, cv2.dilate(plane, np.ones((side, side), np.uint8), borderType=cv2.BORDER_REPLICATE)
        )
    return best
