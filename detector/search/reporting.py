"""From a model's merged objects to the detections that a user gets."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from detector.engine.closing import ask
from detector.engine.merge import Objects
from detector.features.jit import inline, kernel
from detector.features.poses import ASPECT, HEIGHT, SCORE, TILT, X, Y
from detector.features.pyramid import Pyramid
from detector.images import Picture
from detector.model.cascade import Cascade, View
from detector.results.detections import Detections
from detector.search.settings import Settings
from detector.search.sizes import heights
from detector.threads import Mapper

_STEPS = 100  # that a pixel or a degree is rounded to


class Reported(NamedTuple):
    """The objects that are sure enough, with what a user is told of each."""

    objects: Objects
    xyxy: np.ndarray  # in the full picture
    confidence: np.ndarray
    degrees: np.ndarray


class _Names(NamedTuple):
    """What a model's labels and views stand for."""

    classes: np.ndarray
    class_ids: np.ndarray
    views: np.ndarray
    azimuths: np.ndarray


def reported(model: Cascade, picture: Picture, settings: Settings, objects: Objects) -> Reported:
    sought = heights(model, settings, picture.width * picture.height)
    confidence = model.confidence(objects.boxes[:, SCORE])
    xyxy, degrees, kept = (
        np.empty((len(confidence), 4)),
        np.empty(len(confidence)),
        np.empty(len(confidence), int),
    )
    count = _frame(
        objects.boxes, confidence, float(settings.threshold(model.prior)), float(picture.scale),
        float(sought.smallest), float(sought.largest), picture.width, picture.height, xyxy, degrees, kept,
    )  # fmt: skip
    return Reported(objects.select(kept[:count]), xyxy[:count], confidence[kept[:count]], degrees[:count])


def report(
    model: Cascade, pyramid: Pyramid, picture: Picture, settings: Settings, objects: Objects,
    all_classes: tuple[str, ...], mapper: Mapper = map,
) -> Detections:  # fmt: skip
    """A model's objects as detections. `all_classes` are those of every model in the search."""
    objects, xyxy, confidence, degrees = reported(model, picture, settings, objects)
    details, names = (
        ask(pyramid, model, objects.leaders, mapper),
        _names(model.classes, model.views, all_classes),
    )
    return Detections(
        xyxy=xyxy,
        confidence=confidence,
        score=objects.boxes[:, SCORE],
        label=names.classes[objects.labels],
        class_id=names.class_ids[objects.labels],
        view=names.views[details.views],
        azimuth=names.azimuths[details.views],
        angle=degrees,
        keypoints=np.rint(details.points * (picture.scale * _STEPS)) / _STEPS,
    )


@lru_cache(64)
def _names(classes: tuple[str, ...], views: tuple[View, ...], all_classes: tuple[str, ...]) -> _Names:
    return _Names(
        classes=np.array(classes),
        class_ids=np.array([all_classes.index(name) for name in classes]),
        views=np.array([view.name for view in views]),
        azimuths=np.array([view.azimuth for view in views], float),
    )


@kernel
def _frame(
    poses: np.ndarray, confidence: np.ndarray, threshold: float, scale: float, lowest: float, highest: float,
    width: int, height: int, xyxy: np.ndarray, degrees: np.ndarray, kept: np.ndarray,
) -> int:  # fmt: skip
    """For each pose that is sure enough and in the picture, add a row to the last three arrays. Count them.

    scale: the picture's pixels in one of the poses'.
    xyxy: boxes of a height that was asked for, cut to the picture. kept: the poses' indices.
    """
    count = 0
    for index in range(len(poses)):
        half, keeping = (
            min(max(poses[index, HEIGHT] * scale, lowest), highest) / 2,
            confidence[index] >= threshold,
        )
        for axis, reach, edge in ((X, half * poses[index, ASPECT], width), (Y, half, height)):
            centre = poses[index, axis] * scale
            start, end = _rounded(max(centre - reach, 0)), _rounded(min(centre + reach, edge))
            xyxy[count, axis], xyxy[count, axis + 2] = start, end
            keeping &= start < end
        degrees[count], kept[count] = _rounded((math.degrees(poses[index, TILT]) + 180) % 360 - 180), index
        count += keeping
    return count


@inline
def _rounded(number: float) -> float:
    return round(_STEPS * number) / _STEPS
