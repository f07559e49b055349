"""A stage: detectors that look at windows of one size, and the heads that describe what they find."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from detector.features.patches import UNSTRETCHED
from detector.model.lookups import Lookups

# The heads. Distances are in heights of the object, as the window shows it.
BOX = "box"  # the shift, the growth and the shape
BOX_OUTPUTS = 4
ALONG, DOWN, LOG_HEIGHT, LOG_ASPECT = range(BOX_OUTPUTS)
ANGLE = "angle"  # one output: a small turn, in clockwise radians
TURN = "turn"  # a turn of any size, as the cosine and sine of each of these multiples of it:
HARMONICS = (1, 2, 4)
POINTS = "points"  # x and y of each point, from the centre, in the object's widths and heights
VIEW_HEAD = "view"  # a score for each of the model's views
HEADS = BOX, ANGLE, TURN, POINTS, VIEW_HEAD

LEAST_HEIGHT = 4  # pixels, of the object in a window


def head_sizes(points: int, views: int) -> dict[str, int]:
    """The outputs of each head, in a model with so many points and views."""
    return {BOX: BOX_OUTPUTS, ANGLE: 1, TURN: 2 * len(HARMONICS), POINTS: 2 * points, VIEW_HEAD: views}


class Grouping(NamedTuple):
    """When a candidate counts as showing the same object as a stronger one."""

    overlap: float  # from this IoU,
    inside: float  # or from this share of its area inside the other; 1 or more for never

    def as_numbers(self) -> Grouping:
        """As floats, however they were written, so that a kernel is compiled once."""
        return Grouping(float(self.overlap), float(self.inside))


@dataclass(frozen=True, eq=False)
class Detector:
    """Scores a window: with one output for all classes, or else with one for each look of each class.

    A class's score is that of its best look. A box head may have its outputs once for each score output,
    and then those for the best apply.
    """

    aspect: float  # the usual width over height of what it finds
    scores: Lookups
    heads: Mapping[str, tuple[Lookups, ...]] = field(default_factory=dict)  # the lists' outputs, end to end


@dataclass(frozen=True, eq=False)
class Stage:
    """A model's first stage is scanned over the image. Each later one judges the candidates that are left."""

    bank: str
    height: int  # of the object in a window, in pixels
    rows: int  # the window in cells of 2x2 pixels; both are even
    columns: int
    width: float = UNSTRETCHED  # or else the pixels that every object is stretched to
    detectors: tuple[Detector, ...] = ()  # the one with the best score wins a candidate, and its heads apply
    carry: float = 0.0  # the share of the stage before's scores that this one's start from
    floor: float | None = None  # the score that a later stage's candidates must reach
    zoom: float = 1.0  # above 1, it sees each candidate twice: so much larger, and so much smaller
    behind: float | None = None  # it skips candidates that trail another on the same object by more than this
    mirrored: bool = False  # it sees its candidates in a mirror
    # If it judges twice, first in a mirror: the share of the first pass's score that the second starts from.
    second_carry: float | None = None

    def as_passes(self) -> tuple[Stage, ...]:
        """This stage as one that judges once, or as two."""
        if self.second_carry is None:
            return (self,)
        once = replace(self, second_carry=None)
        return replace(once, mirrored=True), replace(once, carry=self.second_carry, floor=None, zoom=1.0)

    def head_outputs(self) -> dict[str, slice]:
        """Where each head lies among the outputs of all heads. Every detector has the same heads."""
        places, first = {}, 0
        for name, lists in self.detectors[0].heads.items():
            end = first + sum(lookups.outputs for lookups in lists)
            places[name], first = slice(first, end), end
        return places

    def without_rejection(self) -> Stage:
        """The same stage, giving every window a score from every detector."""
        detectors = tuple(replace(old, scores=old.scores.without_bounds()) for old in self.detectors)
        return replace(self, detectors=detectors, floor=None)
