"""What a stage sees in one window: its pixels and its bands, sampled as a search samples them."""

from typing import NamedTuple

import cv2
import numpy as np

from detector.engine.turning import Turn, canvas_size, linear_map, turned_planes
from detector.features.banks import BANKS, NO_POSES
from detector.features.lattice import GAIN, NEUTRAL, PIXEL_PLANES, RED_PLANE, Lattice
from detector.features.patches import sample_patches
from detector.features.poses import CENTRE, HEIGHT
from detector.features.pyramid import Pyramid
from detector.features.simd import HALF
from detector.features.tiles import Place, sample_tiles
from detector.model.stage import Stage


class Window(NamedTuple):
    pixels: np.ndarray  # uint8: grey, or RGB if the bank reads colour
    bands: np.ndarray  # (bands, rows, columns)


def patch(pyramid: Pyramid, stage: Stage, pose: np.ndarray) -> Window:
    """A later stage's window."""
    lattice = Lattice.of(stage.rows, stage.columns, HALF)
    pixels = sample_patches(pyramid, pose[None], stage.height, stage.width, lattice, BANKS[stage.bank].colour)
    return _window(stage.bank, pixels, lattice, margin=0, poses=pose[None])


def scanned_window(pyramid: Pyramid, stage: Stage, pose: np.ndarray, turn: Turn) -> Window:
    """The window nearest to a pose, in the scan of the photo turned so."""
    centre, step = pose[CENTRE], pose[HEIGHT] / stage.height
    if turn != Turn():
        size = pyramid.sizes[0, ::-1]
        turned_size = canvas_size(size, turn)
        centre = linear_map(turn) @ (centre - size / 2) + turned_size / 2
        planes = pyramid.grey(), pyramid.chroma() if pyramid.has_colour()[0] else None
        pyramid = Pyramid.of([turned_planes(planes, turn, known={})])
    column, row = np.rint((centre / step + 0.5) / 2).astype(int).tolist()
    place = Place(step, row - stage.rows // 2, column - stage.columns // 2, stage.rows)
    return tile(pyramid, stage.bank, place, stage.columns)


def tile(pyramid: Pyramid, bank: str, place: Place, columns: int) -> Window:
    """These cells as a scan sees them, with bands that depend on the image round them."""
    margin = BANKS[bank].reach
    wider = Place(place.step, place.top - margin, place.left - margin, place.rows + 2 * margin)
    lattice = Lattice.of(wider.rows, columns + 2 * margin)
    return _window(
        bank, sample_tiles(pyramid, [wider], lattice, BANKS[bank].colour), lattice, margin, NO_POSES
    )


def to_rgb(grey: np.ndarray, chroma: np.ndarray) -> np.ndarray:
    """`chroma` is Cr and Cb, at any resolution."""
    planes = [cv2.resize(plane, grey.shape[::-1]) for plane in chroma]
    return cv2.cvtColor(np.dstack([grey, *planes]), cv2.COLOR_YCrCb2RGB)


def _window(bank_id: str, sampled: np.ndarray, lattice: Lattice, margin: int, poses: np.ndarray) -> Window:
    bank, inside = BANKS[bank_id], slice(margin, -margin or None)
    bands = lattice.planes(bank.transform(sampled, lattice, poses), len(bank.names))[
        :, inside, inside, 0
    ].copy()
    corners, chroma = np.split(lattice.planes(sampled, PIXEL_PLANES)[:, inside, inside, 0], [RED_PLANE])
    _, rows, columns = corners.shape
    interleaved = corners.reshape(2, 2, rows, columns).transpose(2, 0, 3, 1).reshape(2 * rows, 2 * columns)
    grey = (interleaved // GAIN).clip(0, 255).astype(np.uint8)
    return Window(to_rgb(grey, (chroma + NEUTRAL).astype(np.uint8)) if bank.colour else grey, bands)
