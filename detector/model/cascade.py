"""Everything that training learns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from detector.model.stage import Grouping, Stage

_LOWEST_LOG_ODDS = -50
_CONFIDENCE_SCALE = 1e12  # in later digits, CPUs' exp may differ


class View(NamedTuple):
    """A side from which the object is seen, which the model can tell."""

    name: str
    azimuth: float | None = None


class Sizes(NamedTuple):
    """The heights, in pixels, at which objects are sought by default."""

    smallest: float  # that is reported
    scanned_from: float  # a scan's window finds objects somewhat lower than itself, if they are wide
    overflow: float = 1.0  # how many times larger than the image a window may be
    # If sizes follow the photo's: the root of the area of the photos that they are meant for.
    photo_side: float | None = None
    # In photos whose area has a root between these, like those of training, an object's size is evidence.
    least_familiar: float = 0.0
    most_familiar: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Cascade:
    """Immutable, and so safe to share between threads."""

    classes: tuple[str, ...]
    # (classes, corners, 2) in a unit box about its centre. They give the upright box of a tilted object.
    outlines: np.ndarray
    stages: tuple[Stage, ...]
    scales: int  # scanned in an octave
    sizes: Sizes
    tilt: float  # degrees that objects may lean either way and still be found by one scan
    pruning: Grouping  # for each stage's `behind`
    merging: Grouping  # candidates that become one detection
    views: tuple[View, ...]  # told by the closing stage's head, or else one for each of the last detectors
    exclusion: Grouping | None = None  # detections of a class that are too close to be both likely
    point_names: tuple[str, ...] = ()
    point_twins: tuple[int, ...] = ()  # what each point becomes in a mirror; empty if none may be used
    closing: Stage | None = None  # looks at each merged detection, for its points and view
    close_up: float | None = None  # windows that fill this share of the image are scanned at twice the scales
    size_gain: float = 0.0  # score for each factor e in the share of the photo that a box covers
    slope: float = 1.0  # a detection's log odds are slope * score + intercept,
    intercept: float = 0.0
    prior: float = 1.0  # where images hold this many objects on average
    recipe: Mapping[str, Any] = field(default_factory=dict)  # what it was trained by
    training: Mapping[str, Any] = field(default_factory=dict)  # free notes: the data, and held-out figures
    first_fingerprint: str | None = None  # of the format-1 file that it was converted from

    @cached_property
    def passes(self) -> tuple[Stage, ...]:
        """The stages as a search goes through them: one that judges twice is here twice."""
        return tuple(part for stage in self.stages for part in stage.as_passes())

    def all_stages(self) -> tuple[Stage, ...]:
        return (*self.stages, self.closing) if self.closing else self.stages

    def confidence(self, scores: np.ndarray) -> np.ndarray:
        odds_against = np.exp(-np.maximum(self.slope * scores + self.intercept, _LOWEST_LOG_ODDS))
        return np.rint(_CONFIDENCE_SCALE / (1 + odds_against)) / _CONFIDENCE_SCALE
