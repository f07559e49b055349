"""The report's curves, as points in a square of 100 units with y downwards, as SVG has it."""

import math
from dataclasses import dataclass

import numpy as np

from detector.evaluation.figures import Evaluation

_SHARES = [(25.0 * step, f"{25 * step}%") for step in range(5)]

Point = tuple[float, float]


@dataclass(frozen=True)
class Chart:
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    line: list[Point]
    dots: list[Point]
    note: str
    diagonal: bool = False


def charts(evaluation: Evaluation) -> list[Chart]:
    """None where there are no objects, no detections, or no photos to count false alarms on."""
    if not (evaluation.objects and len(evaluation.right) and any(p.complete for p in evaluation.photos)):
        return []
    found, false = evaluation.right.cumsum(), (~evaluation.right).cumsum()
    recall, precision = found / evaluation.objects, found / (found + false)
    last = np.flatnonzero(evaluation.reported)[-1:]
    dot = f"The dot is at confidence {evaluation.min_confidence:g}."

    # A log axis, on which none stands one step before 1.
    steps = math.ceil(math.log10(max(false[-1], 10))) + 1
    along = np.where(false > 0, np.log10(np.maximum(false, 1)) + 1, 0) / steps
    powers = [(100 * step / steps, f"{int(10 ** (step - 1)):,}") for step in range(steps + 1)]

    bands = evaluation.calibration()
    calibration = _points(*(np.array([band[key] for band in bands]) for key in ("mean_confidence", "right")))
    every = [
        Chart(
            "false alarms", "recall", powers, _points(along, recall), _points(along[last], recall[last]), dot
        ),
        Chart(
            "recall",
            "precision",
            _SHARES,
            _points(recall, precision),
            _points(recall[last], precision[last]),
            dot,
        ),
        Chart("confidence", "right", _SHARES, calibration, calibration, "Ideally on the diagonal.", True),
    ]
    return [chart for chart in every if chart.line]


def _points(x: np.ndarray, y: np.ndarray) -> list[Point]:
    """Rounded, and without repeats, so that a million detections make no larger a page."""
    points = (100 * np.column_stack([x, 1 - y])).round(1)
    return list(dict.fromkeys((across, down) for across, down in points.tolist()))
