"""Poses: where candidates for objects lie, as the rows of one float array.

After the named columns come the candidate's scores, one for each class of the model.
"""

import math

import numpy as np

from detector.features.jit import inline, kernel

X, Y = 0, 1  # the centre, in pixels from the image's top left corner
HEIGHT, ASPECT = 2, 3  # the object's own height, and its width over that
TILT = 4  # clockwise radians
MIRRORED = 5  # 1 if the object is looked at in a mirror
IMAGE = 6  # which image of the pyramid it lies in
SCORE = 7  # the best of its classes' scores
VIEW = 8  # which of the last stage's detectors scored it highest
TAG = 9  # a number that stages pass on unchanged, by which a candidate can be followed
PIXEL = 10  # the photo's pixels in one of the pose's; 0 if its size is to be no evidence
COLUMNS = 11
CENTRE = slice(X, Y + 1)
CLASS_SCORES = slice(COLUMNS, None)


def blank_poses(count: int, classes: int = 1) -> np.ndarray:
    poses = np.zeros((count, COLUMNS + classes))
    poses[:, ASPECT] = 1
    return poses


@inline
def copy_pose(pose: np.ndarray, target: np.ndarray) -> None:
    """As many columns as the target has."""
    for column in range(len(target)):
        target[column] = pose[column]


@inline
def offset_of(pose: np.ndarray, along: float, down: float) -> tuple[float, float]:
    """In the image, from a pose's centre to a point that is given in its own widths and heights."""
    along, down = (
        along * (pose[HEIGHT] * (-pose[ASPECT] if pose[MIRRORED] else pose[ASPECT])),
        down * pose[HEIGHT],
    )
    cos, sin = math.cos(pose[TILT]), math.sin(pose[TILT])
    return along * cos - down * sin, along * sin + down * cos


def boxes_of(poses: np.ndarray) -> np.ndarray:
    """(n, 4) left, top, right and bottom, as if no pose were tilted."""
    half = np.column_stack([poses[:, HEIGHT] * poses[:, ASPECT], poses[:, HEIGHT]]) / 2
    return np.hstack([poses[:, CENTRE] - half, poses[:, CENTRE] + half])


def to_image(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Place (n, points, 2), given from each pose's centre in its own widths and heights, in the image."""
    along = points[..., X] * (poses[:, HEIGHT] * poses[:, ASPECT] * (1 - 2 * poses[:, MIRRORED]))[:, None]
    down = points[..., Y] * poses[:, HEIGHT, None]
    turned = (along + 1j * down) * np.exp(1j * poses[:, TILT, None])
    return turned.view(float).reshape(*turned.shape, 2) + poses[:, None, CENTRE]


def from_image(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The reverse of `to_image`."""
    offsets = points - poses[:, None, CENTRE]
    upright = (offsets[..., X] + 1j * offsets[..., Y]) * np.exp(-1j * poses[:, TILT, None])
    widths = poses[:, HEIGHT] * poses[:, ASPECT] * (1 - 2 * poses[:, MIRRORED])
    return np.stack([upright.real / widths[:, None], upright.imag / poses[:, HEIGHT, None]], axis=-1)


def looked_at(poses: np.ndarray, zoom: float, plainly: bool, in_mirror: bool) -> np.ndarray:
    """Each pose so many times larger and smaller, unless the zoom is 1; and each of those in these ways."""
    seen = np.empty((len(poses) * (1 + (zoom != 1)) * (plainly + in_mirror), poses.shape[1]))
    _look_at(poses, float(zoom), plainly, in_mirror, seen)
    return seen


@kernel
def _look_at(poses: np.ndarray, zoom: float, plainly: bool, in_mirror: bool, seen: np.ndarray) -> None:
    count = 0
    for pose in poses:
        for size in range(1 + (zoom != 1)):
            for side in range(not plainly, 1 + in_mirror):
                copy_pose(pose, seen[count])
                seen[count, HEIGHT] = pose[HEIGHT] / zoom if size else pose[HEIGHT] * zoom
                seen[count, MIRRORED], count = side, count + 1
