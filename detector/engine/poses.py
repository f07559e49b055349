"""Candidates for objects, as the rows of one float array."""

import math

import numpy as np

from detector.engine.jit import kernel

# The centre and height in image pixels, width over height, clockwise radians, then what the last stage found.
X, Y, HEIGHT, ASPECT, TILT, SCORE, VIEW = range(7)
COLUMNS = 7
CORRECTIONS = 5  # a stage estimates one for each column up to TILT


def boxes_of(poses: np.ndarray) -> np.ndarray:
    """Upright (n, 4) boxes: left, top, right, bottom."""
    half = poses[:, HEIGHT:TILT] / 2
    half[:, 1] = half[:, 0]
    half[:, 0] *= poses[:, ASPECT]
    return np.concatenate([poses[:, :2] - half, poses[:, :2] + half], axis=1)


@kernel
def correct(poses: np.ndarray, corrections: np.ndarray) -> None:
    """Move poses in place: along and down the window in heights, log height, log aspect, and radians."""
    for index in range(len(poses)):
        pose, change = poses[index], corrections[index]
        cos, sin = pose[HEIGHT] * math.cos(pose[TILT]), pose[HEIGHT] * math.sin(pose[TILT])
        pose[X] += change[X] * cos - change[Y] * sin
        pose[Y] += change[X] * sin + change[Y] * cos
        pose[HEIGHT] *= math.exp(change[HEIGHT])
        pose[ASPECT] = math.exp(change[ASPECT])
        pose[TILT] += change[TILT]


def corrections_to(targets: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """What `correct` needs to move `poses` onto `targets`."""
    gap = targets - poses
    shift = (gap[:, X] + 1j * gap[:, Y]) * np.exp(-1j * poses[:, TILT]) / poses[:, HEIGHT]
    growth = np.log(targets[:, HEIGHT] / poses[:, HEIGHT])
    return np.stack([shift.real, shift.imag, growth, np.log(targets[:, ASPECT]), gap[:, TILT]], axis=1)


def overlaps(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(boxes, others) IoU, and the share of each box that each other covers."""
    width, height = (
        np.maximum(
            np.minimum.outer(boxes[:, axis + 2], others[:, axis + 2])
            - np.maximum.outer(boxes[:, axis], others[:, axis]),
            0,
        )
        for axis in (0, 1)
    )
    shared, (area, other) = width * height, ((b[:, 2:] - b[:, :2]).prod(axis=1) for b in (boxes, others))
    return shared / (area[:, None] + other - shared), shared / area[:, None]
