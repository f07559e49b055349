"""Sheets: many small pictures side by side, so that one scan serves them all. Each use varies them anew."""

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import cv2
import numpy as np
from skimage.exposure import adjust_gamma

from detector.datasets import Photo
from detector.engine.poses import ASPECT, COLUMNS, HEIGHT, SCORE, TILT, overlaps
from detector.threads import Mapper
from detector.training.examples import CONTEXT, Example

SIDE = 1024
_CUT, _HIDDEN = 0.08, 0.08  # the shares of examples that the photo's edge cuts, and that something covers
_EDGE = 8  # repeated pixels round each background, as the scan sees beyond an image


class Background(NamedTuple):
    grey: np.ndarray
    objects: np.ndarray  # (n, 4) boxes
    ignored: np.ndarray

    def varied(self, random: np.random.Generator) -> "Background":
        """Mirrored, stretched, turned and lit at random."""
        size = np.array(self.grey.shape[::-1])
        scale = np.exp(random.uniform(-0.25, 0.4) + random.normal(0, 0.06, 2))
        linear = _rotation(random.normal(0, 0.15)) * scale * (random.choice([-1, 1]), 1)
        if random.random() < 0.2:
            linear = _rotation(random.integers(1, 4) * math.pi / 2) @ linear
        extent = np.ceil(abs(linear) @ size).astype(int)
        shift = extent / 2 - linear @ size / 2
        grey = cv2.warpAffine(self.grey, _affine(linear, shift), tuple(extent.tolist()))

        def moved(boxes: np.ndarray, spread: np.ndarray) -> np.ndarray:
            centre = (boxes[:, :2] + boxes[:, 2:]) / 2 @ linear.T + shift
            half = (boxes[:, 2:] - boxes[:, :2]) / 2 @ spread.T
            return np.hstack([centre - half, centre + half])

        upright = abs(linear) * (
            abs(linear) == abs(linear).max(axis=0)
        )  # an object's box does not grow as it tilts
        return Background(
            _rephotographed(grey, random), moved(self.objects, upright), moved(self.ignored, abs(linear))
        )


def pack_backgrounds(photos: Sequence[Photo], mapper: Mapper) -> list[Background]:
    """Complete photos on sheets, in shelves. Those larger than a sheet are shrunk to fit."""
    sheets: list[list[tuple[Photo, float, int, int]]] = [[]]
    x = y = shelf = 0
    scaled = [(photo, min((SIDE - 2 * _EDGE) / max(photo.width, photo.height), 1)) for photo in photos]
    for photo, scale in sorted(scaled, key=lambda pair: -pair[0].height * pair[1]):
        width, height = (side + 2 * _EDGE for side in _size(photo, scale))
        if x + width > SIDE:
            x, y, shelf = 0, y + shelf, 0
        if y + height > SIDE:
            x = y = shelf = 0
            sheets.append([])
        sheets[-1].append((photo, scale, x, y))
        x, shelf = x + width, max(shelf, height)
    return list(mapper(_paste, sheets)) if photos else []


def _size(photo: Photo, scale: float) -> tuple[int, int]:
    return max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)


def _paste(placed: list[tuple[Photo, float, int, int]]) -> Background:
    grey, objects, ignored, right, bottom = np.full((SIDE, SIDE), 128, np.uint8), [], [], 0, 0
    for photo, scale, x, y in placed:
        width, height = _size(photo, scale)
        pixels = np.pad(
            cv2.resize(photo.grey(), (width, height), interpolation=cv2.INTER_AREA), _EDGE, "edge"
        )
        grey[y : y + pixels.shape[0], x : x + pixels.shape[1]] = pixels
        right, bottom = max(right, x + pixels.shape[1]), max(bottom, y + pixels.shape[0])
        corner = np.array([x, y, x, y]) + _EDGE
        objects.append(np.reshape([box.xyxy for box in photo.objects], (-1, 4)) * scale + corner)
        ignored.append(photo.ignored * scale + corner)
    return Background(grey[:bottom, :right].copy(), np.concatenate(objects), np.concatenate(ignored))


def cut_decoys(sheet: Background, models: Sequence[Example], random: np.random.Generator) -> list[Example]:
    """Pieces of a background, at any zoom, in the shape of these examples and clear of objects."""
    shapes, room = np.array([model.pixels.shape[::-1] for model in models]), sheet.grey.shape[::-1]
    sizes = np.minimum(shapes * random.choice([1, 1, 2, 3], (len(models), 1)), room)
    corners = random.integers(room - sizes + 1)
    boxes = np.hstack([corners, corners + sizes])
    clear = ~overlaps(boxes, np.concatenate([sheet.objects, sheet.ignored]))[1].any(axis=1)
    return [
        model._replace(
            pixels=cv2.resize(
                sheet.grey[top:bottom, left:right], model.pixels.shape[::-1], interpolation=cv2.INTER_AREA
            )
        )
        for model, (left, top, right, bottom) in compress(zip(models, boxes, strict=True), np.asarray(clear))
    ]


class Scene(NamedTuple):
    grey: np.ndarray
    poses: np.ndarray  # of the objects


def compose(
    examples: Sequence[Example], flips: np.ndarray, height: float, tilts: np.ndarray, backdrop: np.ndarray,
    random: np.random.Generator,
) -> Scene:  # fmt: skip
    """These examples in rows, each about `height` high, stretched, lit and tilted."""
    count = len(examples)
    poses = np.zeros((count, COLUMNS))
    heights, stretches = (
        height * np.exp(random.uniform(-0.12, 0.12, count)),
        np.exp(random.normal(0, 0.05, count)),
    )
    aspects = np.array([example.aspect for example in examples]) * stretches
    margin = 2 * CONTEXT * height * math.sqrt(np.median(aspects))
    tall, widths = round(height + margin), (height * aspects + margin).round().astype(int)
    across = max(round(math.sqrt(tall * widths.sum())), widths.max())
    lefts, tops, x, y = [], [], 0, 0
    for width in widths.tolist():
        x, y = (x, y) if x + width <= across else (0, y + tall)
        lefts.append(x)
        tops.append(y)
        x += width
    poses[:, :SCORE] = np.c_[lefts + widths / 2, np.add(tops, tall / 2), heights, aspects, tilts]
    grey = cv2.copyMakeBorder(backdrop, 0, y + tall, 0, across, cv2.BORDER_WRAP)[: y + tall, :across].copy()
    # Where a photo ends too soon, its surroundings are made up in three ways, so that none becomes evidence.
    borders = random.choice(
        [cv2.BORDER_REFLECT, cv2.BORDER_REPLICATE, cv2.BORDER_TRANSPARENT], count
    ).tolist()
    for example, flip, pose, stretch, left, top, width, border in zip(
        examples, flips, poses, stretches, lefts, tops, widths.tolist(), borders, strict=True
    ):
        if random.random() < _CUT:
            example = _cut_short(example, random)
        upright = _rotation(-example.tilt) * (pose[HEIGHT] / example.height)
        linear = _rotation(pose[TILT]) * (-stretch if flip else stretch, 1) @ upright
        matrix = _affine(linear, (width / 2, tall / 2) - linear @ (example.x, example.y))
        cv2.warpAffine(
            example.pixels,
            matrix,
            (width, tall),
            grey[top : top + tall, left : left + width],
            borderMode=border,
        )
        if random.random() < _HIDDEN:
            _hide_part(grey, pose, random)
    return Scene(_rephotographed(grey, random), poses)


def _cut_short(example: Example, random: np.random.Generator) -> Example:
    """With up to a third of the object beyond the left, right, top or bottom edge."""
    side, kept = random.integers(4), random.uniform(0.17, 0.5) * example.height
    axis = int(side < 2)
    centre, kept = (example.x, kept * example.aspect) if axis else (example.y, kept)
    pixels = np.moveaxis(example.pixels.copy(), axis, 0)
    edge = int(np.clip(centre + (kept if side % 2 else -kept), 0, len(pixels) - 1))
    pixels[slice(edge, None) if side % 2 else slice(edge)] = pixels[edge]
    return example._replace(pixels=np.moveaxis(pixels, 0, axis))


def _hide_part(grey: np.ndarray, pose: np.ndarray, random: np.random.Generator) -> None:
    """Cover one side of an object with an oval from elsewhere on the sheet."""
    size, angle = np.array([pose[ASPECT], 1]) * pose[HEIGHT], random.uniform(0, 2 * math.pi)
    centre = pose[:HEIGHT] + size * 0.55 * (math.cos(angle), math.sin(angle))
    half = size * random.uniform(0.3, 0.5, 2)
    (left, top), (right, bottom) = np.maximum(centre - half, 0).astype(int), (centre + half).astype(int)
    covered = grey[top:bottom, left:right]
    if covered.size:
        y, x = random.integers(np.subtract(grey.shape, covered.shape) + 1)
        oval = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, covered.shape[::-1]) > 0
        np.copyto(covered, grey[y : y + len(oval), x : x + oval.shape[1]], where=oval)


def _rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _affine(linear: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """OpenCV's form of a map whose coordinates count from a pixel's corner; its own count from the centre."""
    matrix = np.empty((2, 3))
    matrix[:, :2], matrix[:, 2] = linear, shift + (linear[:, 0] + linear[:, 1] - 1) / 2
    return matrix


def _rephotographed(grey: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """In other light and, now and then, out of focus or grainy."""
    if random.random() < 0.25:  # light and shade, in patches about as large as an object
        light = np.exp(random.normal(-0.2, 0.45, np.array(grey.shape) // 24 + 2)).astype(np.float32)
        grey = cv2.multiply(grey, cv2.resize(light, grey.shape[::-1]), dtype=cv2.CV_8U)
    if random.random() < 0.15:
        grey = cv2.GaussianBlur(grey, (0, 0), random.uniform(0.7, 2.2))
    if random.random() < 0.15:
        grain = int(random.integers(3, 12))
        grey = cv2.add(grey, random.integers(-grain, grain + 1, grey.shape, np.int8), dtype=cv2.CV_8U)
    curve = adjust_gamma(
        np.linspace(0, 1, 256), math.exp(random.normal(0, 0.25)), math.exp(-abs(random.normal(0, 0.2)))
    )
    return cv2.LUT(grey, (255 * curve).round().astype(np.uint8))
