"""Judged detections, and the figures that follow from them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from detector.datasets import Box, Photo
from detector.evaluation.tables import as_text

FALSE_ALARM = -1
AZIMUTH_TOLERANCE = 36  # degrees
CONFIDENCE_EDGES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Detections as parallel arrays, the most confident first. A share of nothing is NaN."""

    photos: tuple[Photo, ...]
    min_confidence: float  # where hits, misses and false alarms are counted; the curves use all detections
    photo: np.ndarray  # (n,) index into photos
    xyxy: np.ndarray
    score: np.ndarray
    confidence: np.ndarray
    view: np.ndarray
    azimuth: np.ndarray
    claimed: np.ndarray  # (n,) index into truth, or FALSE_ALARM
    label: str = ""
    skipped: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Evaluation {self.hits} hits, {self.misses} misses, {self.false_alarms} false alarms>"

    @cached_property
    def truth(self) -> list[tuple[Photo, Box]]:
        """Every annotated object, with its photo."""
        return [(photo, box) for photo in self.photos for box in photo.objects]

    @property
    def objects(self) -> int:
        return len(self.truth)

    @property
    def right(self) -> np.ndarray:
        return self.claimed != FALSE_ALARM

    @property
    def reported(self) -> np.ndarray:
        return self.confidence >= self.min_confidence

    @property
    def hits(self) -> int:
        return int((self.reported & self.right).sum())

    @property
    def misses(self) -> int:
        return self.objects - self.hits

    @property
    def false_alarms(self) -> int:
        return int((self.reported & ~self.right).sum())

    @property
    def recall(self) -> float:
        return _share(self.hits, self.objects)

    @property
    def precision(self) -> float:
        return _share(self.hits, self.hits + self.false_alarms)

    @property
    def ap(self) -> float:
        """Average precision at IoU 0.5: the area under the interpolated precision-recall curve."""
        precision = self.right.cumsum() / np.arange(1, len(self.right) + 1)
        return _share(np.maximum.accumulate(precision[::-1])[self.right[::-1]].sum(), self.objects)

    @property
    def recall_at_equal_error(self) -> float:
        """Recall where there are as many false alarms as misses."""
        return _share(self.right[: self.objects].sum(), self.objects)

    def recall_at(self, n_false: int) -> float:
        """The best recall with at most this many false alarms in all the photos together."""
        return _share((self.right & self._within(n_false)).sum(), self.objects)

    def recall_per_view(self, n_false: int | None = None) -> dict[str, float]:
        """Recall for each annotated view, at min_confidence or at a number of false alarms."""
        kept = self.reported if n_false is None else self._within(n_false)
        found = Counter(self.truth[index][1].view for index in self.claimed[kept & self.right])
        return {view: found[view] / total for view, total in self._views.items()}

    @property
    def azimuth_agreement(self) -> float:
        """The share of hits that face within 36 degrees of their object, where both have an azimuth."""
        errors = self._azimuth_errors()
        return _share((errors <= AZIMUTH_TOLERANCE).sum(), len(errors))

    def calibration(self) -> list[dict[str, float]]:
        """Mean confidence beside the share that is right, by range of confidence, on complete photos."""
        if not any(photo.complete and photo.objects for photo in self.photos):
            return []  # on backgrounds alone, nothing can be right
        judged = np.array([photo.complete for photo in self.photos])[self.photo]
        band = np.digitize(self.confidence, CONFIDENCE_EDGES[1:-1])
        return [
            {
                "from": low,
                "to": high,
                "detections": int(rows.sum()),
                "mean_confidence": float(self.confidence[rows].mean()),
                "right": float(self.right[rows].mean()),
            }
            for index, (low, high) in enumerate(pairwise(CONFIDENCE_EDGES))
            if (rows := judged & (band == index)).any()
        ]

    def to_dict(self, false_counts: Iterable[int] = ()) -> dict[str, Any]:
        """All figures, ready for JSON, with None for NaN.

        The default false counts are none, one in ten complete photos, and one in each.
        """
        complete = sum(photo.complete for photo in self.photos)
        counts = sorted(set(false_counts) or {0, round(complete / 10), complete})
        by_view = self.recall_per_view()
        figures = {
            "class": self.label,
            "images": len(self.photos),
            "complete_images": complete,
            "objects": self.objects,
            "min_confidence": float(self.min_confidence),
            "hits": self.hits,
            "misses": self.misses,
            "false_alarms": self.false_alarms,
            "false_alarms_per_image": _share(self.false_alarms, complete),
            "recall": self.recall,
            "precision": self.precision if complete else None,
            "ap": self.ap if complete else None,
            "recall_at_equal_error": self.recall_at_equal_error if complete else None,
            "hits_with_azimuth": len(self._azimuth_errors()),
            "azimuth_within_36": self.azimuth_agreement,
            "views": {view: {"objects": n, "recall": by_view[view]} for view, n in self._views.items()},
            "at_false_alarms": [self._at(count) for count in counts if complete and self.objects],
            "calibration": self.calibration(),
            "skipped": list(self.skipped),
        }
        return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in figures.items()}

    def text(self, false_counts: Iterable[int] = ()) -> str:
        return as_text(self.to_dict(false_counts))

    def _at(self, n_false: int) -> dict[str, Any]:
        reached = self.confidence[self.right & self._within(n_false)]
        return {
            "false_alarms": int(n_false),
            "recall": self.recall_at(n_false),
            "min_confidence": float(reached[-1]) if len(reached) else None,
            "views": self.recall_per_view(n_false),
        }

    def _within(self, n_false: int) -> np.ndarray:
        return (~self.right).cumsum() <= n_false

    @cached_property
    def _views(self) -> dict[str, int]:
        return dict(sorted(Counter(box.view for _, box in self.truth if box.view).items()))

    def _azimuth_errors(self) -> np.ndarray:
        hit = self.reported & self.right
        annotated = np.array([self.truth[index][1].azimuth for index in self.claimed[hit]], float)
        errors = np.abs((self.azimuth[hit] - annotated + 180) % 360 - 180)
        return errors[~np.isnan(errors)]


def _share(part: float, whole: int) -> float:
    return float(part / whole) if whole else math.nan
