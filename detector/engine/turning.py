"""Scanning an image turned or mirrored, with the candidates brought back into the image as it is."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from detector.engine.ladder import ScanRequest
from detector.engine.scan import scan
from detector.features.banks import BANKS
from detector.features.poses import CENTRE, HEIGHT, IMAGE, MIRRORED, TILT
from detector.features.pyramid import BLUE, GREY, RED, Planes, Pyramid
from detector.threads import Mapper

_LEAST_REACH = 15  # degrees either way that any model is trusted with
_OUTSIDE = 0.25  # how far a centre may lie beyond the image, in the candidate's heights
_QUARTER_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}


class Turn(NamedTuple):
    """A way to look at an image."""

    degrees: float = 0.0  # objects that lean so far clockwise appear upright
    mirrored: bool = False
    zoom: float = 1.0
    flat_corners: bool = False  # the corners get the mean colour, which is quicker than repeating the edge


def further_turns(trained_tilt: float, wanted_tilt: float) -> list[Turn]:
    """The scans, besides the upright one, by which a model of `trained_tilt` covers `wanted_tilt`."""
    if wanted_tilt <= trained_tilt:
        return []
    count = math.ceil(180 / max(trained_tilt, _LEAST_REACH))  # scans that share the whole circle
    reach = 180 / count
    leans = [(360 * index / count + 180) % 360 - 180 for index in range(1, count)]
    return [Turn(lean, flat_corners=True) for lean in leans if abs(lean) - reach < wanted_tilt]


def scan_turned(
    pyramid: Pyramid, image: int, turn: Turn, request: ScanRequest, mapper: Mapper = map, peaks: bool = True,
    known: dict[Turn, Planes] | None = None,
) -> np.ndarray:  # fmt: skip
    """What a scan finds in one image of the pyramid when it is looked at so, as poses in that image.

    known: keeps the turned image for further calls with the same image and request.
    """
    # Turning is dear, so it is done to the smallest octave that the scan can start from.
    ladder = request._replace(min_size=request.min_size * turn.zoom).ladder(*pyramid.sizes[image].tolist())
    octave = min(max(ladder.rungs.start, 0) // ladder.scales, int(pyramid.depths[image]) - 1)
    grey, chroma = pyramid.plane(GREY, image, octave), None
    if BANKS[request.stage.bank].colour and pyramid.has_colour()[image]:
        chroma = np.stack([pyramid.plane(channel, image, octave) for channel in (RED, BLUE)])
    turned = Pyramid.of([turned_planes((grey, chroma), turn, {} if known is None else known)])
    size, turned_size, zoom = np.array(grey.shape[::-1]), turned.sizes[0, ::-1], turn.zoom / 2**octave
    zoomed = request._replace(min_size=request.min_size * zoom, max_size=request.max_size * zoom)
    (poses,) = scan(turned, [zoomed], mapper, peaks)
    in_octave = (poses[:, CENTRE] - turned_size / 2) @ np.linalg.inv(linear_map(turn)).T + size / 2
    poses[:, CENTRE], size = in_octave * 2**octave, size * 2**octave
    poses[:, HEIGHT] /= zoom
    poses[:, TILT] = math.radians(turn.degrees) + (-poses[:, TILT] if turn.mirrored else poses[:, TILT])
    poses[:, MIRRORED], poses[:, IMAGE] = turn.mirrored, image
    beyond = (abs(poses[:, CENTRE] - size / 2) - size / 2).max(axis=1)
    return poses[beyond < _OUTSIDE * poses[:, HEIGHT]]


def linear_map(turn: Turn) -> np.ndarray:
    """The map from an offset in the image to one in the turned image."""
    cos, sin = math.cos(math.radians(turn.degrees)), math.sin(math.radians(turn.degrees))
    handedness = -1 if turn.mirrored else 1
    return turn.zoom * np.array([[handedness * cos, handedness * sin], [-sin, cos]])


def canvas_size(size: np.ndarray, turn: Turn) -> np.ndarray:
    return np.maximum((abs(linear_map(turn)) @ size).round().astype(int), 2)


def turned_planes(planes: Planes, turn: Turn, known: dict[Turn, Planes]) -> Planes:
    """Grey and chroma, each turned. A search's turns come in opposite pairs, and one gives the other."""
    if turn.flat_corners and 90 < abs(turn.degrees) < 180:
        opposite = turn._replace(degrees=turn.degrees - math.copysign(180, turn.degrees))
        grey, chroma = turned_planes(planes, opposite, known)
        halves = None if chroma is None else np.stack([cv2.rotate(plane, cv2.ROTATE_180) for plane in chroma])
        return cv2.rotate(grey, cv2.ROTATE_180), halves
    if turn not in known:
        grey, chroma = planes
        size = canvas_size(np.array(grey.shape[::-1]), turn)
        halves = (
            None if chroma is None else np.stack([_turned_plane(plane, turn, size // 2) for plane in chroma])
        )
        known[turn] = _turned_plane(grey, turn, size), halves
    return known[turn]


def _turned_plane(plane: np.ndarray, turn: Turn, size: np.ndarray) -> np.ndarray:
    """The plane turned about its middle, on a canvas of this width and height."""
    if not turn.mirrored and turn.zoom == 1 and turn.degrees % 360 in _QUARTER_TURNS:
        return cv2.rotate(plane, _QUARTER_TURNS[round(turn.degrees) % 360])
    linear = linear_map(turn)
    shift = (size - 1) / 2 - linear @ (np.array(plane.shape[::-1]) - 1) / 2
    matrix = np.column_stack([linear, shift])
    if turn.flat_corners:
        return cv2.warpAffine(plane, matrix, size.tolist(), borderValue=cv2.mean(plane))
    return cv2.warpAffine(plane, matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
