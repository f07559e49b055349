"""One self-contained HTML page: the figures, the curves, and crops of the worst mistakes."""

import base64
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import jinja2
import numpy as np

from detector.datasets import Photo
from detector.datasets.dataset import skips_by_cause
from detector.drawing import encoded
from detector.errors import ImageError
from detector.evaluation.charts import charts
from detector.evaluation.figures import Evaluation
from detector.evaluation.tables import headline, tables
from detector.files import replacing
from detector.images import read_colour

MISTAKES_SHOWN = 48  # of each kind
_TILE = 160  # pixels
_CONTEXT = 1.6  # a tile's side, in the box's longer sides
_OBJECT, _DETECTION = (90, 220, 60), (60, 60, 255)  # BGR


@dataclass(eq=False)
class Mistake:
    photo: Photo
    xyxy: np.ndarray
    colour: tuple[int, int, int]
    caption: str
    picture: str = ""  # a data URL, unless the photo can no longer be read

    @property
    def file_name(self) -> str:
        return Path(self.photo.name).name


def write_report(
    evaluation: Evaluation, path: str | os.PathLike[str], false_counts: Iterable[int] = ()
) -> None:
    """Write the page. It needs no other file and no network."""
    figures = evaluation.to_dict(false_counts)
    misses, false_alarms = _worst_misses(evaluation), _worst_false_alarms(evaluation)
    _illustrate(misses + false_alarms)
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    page = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("report.html")
    html = page.render(
        figures=figures,
        headline=headline(figures),
        tables=tables(figures),
        charts=charts(evaluation),
        misses=misses,
        false_alarms=false_alarms,
        skipped=skips_by_cause(evaluation.skipped),
    )
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8", errors="backslashreplace")


def _worst_misses(evaluation: Evaluation) -> list[Mistake]:
    """The least confident first, and among those never found, the largest."""
    confidence = np.full(evaluation.objects, -math.inf)
    confidence[evaluation.claimed[evaluation.right]] = evaluation.confidence[evaluation.right]
    heights = np.array([box.xyxy[3] - box.xyxy[1] for _, box in evaluation.truth])
    mistakes = []
    for index in np.lexsort((-heights, confidence))[: min(evaluation.misses, MISTAKES_SHOWN)]:
        photo, box = evaluation.truth[index]
        outcome = f"only {confidence[index]:.2f}" if confidence[index] >= 0 else "not found"
        caption = ", ".join(filter(None, (outcome, f"{heights[index]:.0f} px", box.view)))
        mistakes.append(Mistake(photo, np.array(box.xyxy), _OBJECT, caption))
    return mistakes


def _worst_false_alarms(evaluation: Evaluation) -> list[Mistake]:
    mistakes = []
    for row in np.flatnonzero(evaluation.reported & ~evaluation.right)[:MISTAKES_SHOWN]:
        box = evaluation.xyxy[row]
        caption = f"{evaluation.confidence[row]:.2f}, {box[3] - box[1]:.0f} px, {evaluation.view[row]}"
        mistakes.append(Mistake(evaluation.photos[evaluation.photo[row]], box, _DETECTION, caption))
    return mistakes


def _illustrate(mistakes: list[Mistake]) -> None:
    """Give each mistake its picture, reading each photo once."""
    by_photo = defaultdict(list)
    for mistake in mistakes:
        by_photo[mistake.photo].append(mistake)
    for photo, own in by_photo.items():
        try:
            bgr = (
                read_colour(photo.source) if isinstance(photo.source, Path) else np.dstack([photo.grey()] * 3)
            )
        except ImageError:
            continue
        for mistake in own:
            jpeg = encoded(_tile(bgr, mistake), ".jpg")
            mistake.picture = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _tile(bgr: np.ndarray, mistake: Mistake) -> np.ndarray:
    """The square around a mistake, with the annotated objects drawn too: a false alarm may be a poor box."""
    low, high = mistake.xyxy[:2], mistake.xyxy[2:]
    side = _CONTEXT * (high - low).max()
    corner, zoom = (low + high - side) / 2, _TILE / side
    shrink = min(1, zoom)  # first and by area, as warping alone would alias
    size = [math.ceil(shrink * length) for length in bgr.shape[1::-1]]
    small = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    stretch = zoom * np.divide(bgr.shape[1::-1], size)
    warp = np.column_stack([np.diag(stretch), (stretch - 1) / 2 - zoom * corner])
    tile = cv2.warpAffine(small, warp, (_TILE, _TILE), borderValue=(128, 128, 128))
    boxes = [(np.array(box.xyxy), _OBJECT, 1) for box in mistake.photo.objects]
    for xyxy, colour, line in [*boxes, (mistake.xyxy, mistake.colour, 2)]:
        start, end = ((xyxy.reshape(2, 2) - corner) * zoom).round().astype(int).tolist()
        cv2.rectangle(tile, start, end, colour, line)
    return tile
