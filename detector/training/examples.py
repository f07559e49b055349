"""Objects cut from their photos, with their surroundings, at a size fit for training."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from detector.datasets import Box, Photo
from detector.threads import Mapper

CONTEXT = 0.6  # kept on each side of an object, in its sizes


class Example(NamedTuple):
    pixels: np.ndarray
    x: float  # the object's centre in `pixels`
    y: float
    height: float
    aspect: float
    view: str | None
    azimuth: float | None
    surrounded: bool  # the photo is much larger than the object
    tilt: float = 0.0  # how far it leans in its photo, in clockwise radians


def cut_examples(photos: Sequence[Photo], largest: float, mapper: Mapper) -> list[Example]:
    """All objects of these photos, shrunk where need be to a height of `largest`."""

    def cut(photo: Photo) -> list[Example]:
        grey = photo.grey()
        return [_cut(grey, box, largest) for box in photo.objects]

    return [
        example for found in mapper(cut, [photo for photo in photos if photo.objects]) for example in found
    ]


def _cut(grey: np.ndarray, box: Box, largest: float) -> Example:
    left, top, right, bottom = box.xyxy
    width, height = right - left, bottom - top
    margin = CONTEXT * math.sqrt(width * height) * 1.2
    x, y = max(math.floor(left - margin), 0), max(math.floor(top - margin), 0)
    pixels, scale = (
        grey[y : math.ceil(bottom + margin), x : math.ceil(right + margin)],
        min(largest / height, 1),
    )
    if min(pixels.shape) * scale < 1:
        scale = 1
    pixels = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    centre = ((left + right) / 2 - x) * scale, ((top + bottom) / 2 - y) * scale
    surrounded = grey.shape[0] > 1.8 * height and grey.shape[1] > 1.8 * width
    return Example(pixels, *centre, height * scale, width / height, box.view, box.azimuth, surrounded)
