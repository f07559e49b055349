"""What to train, chosen from the data: stages, window sizes and effort."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detector.engine.poses import CORRECTIONS
from detector.engine.stage import Stage
from detector.training.views import Group, pooled

_FULL_EFFORT = 5500  # examples from which more bring no larger model


class StagePlan(NamedTuple):
    stage: Stage  # its geometry, with nothing trained yet
    groups: Sequence[Group]
    rounds: tuple[int, ...]  # look-ups added to each view, on fresh samples each time
    objects: int  # samples for a view in a round
    backgrounds: int
    corrections: int  # look-ups for each
    survival: float  # the share of background that may pass, unless
    loss: float  # that would lose more than this share of held-out objects
    sheets: int = 0  # of background, searched for hard windows in each round of a later stage

    def correctors(self, scanned: bool) -> int:
        """How many look-ups correct poses: one set in a scan, and a set for each view in a later stage."""
        return self.corrections * CORRECTIONS * (1 if scanned else len(self.groups))

    def columns(self, group: Group) -> int:
        """The width of one view's own window."""
        spare = max(other.aspect for other in self.groups) - group.aspect
        return self.stage.columns - 2 * round(spare * self.stage.height / 4)


class Plan(NamedTuple):
    stages: Sequence[StagePlan]
    scales: int  # in an octave


def scanned_height(aspect: float) -> int:
    """15 pixels for all but very tall or wide objects, so that most models can share their bands."""
    return round(15 * math.sqrt(min(max(0.6 / aspect, 1), 9) / min(max(aspect / 3, 1), 3)))


def height_for(usual: int, aspect: float) -> int:
    """A height, in place of the `usual` one, at which long and tall objects cover not many more pixels."""
    return round(usual * (0.8 / aspect) ** 0.3)


def window(bank: str, height: int, groups: Sequence[Group], context: float) -> Stage:
    """An untrained stage whose window holds any of these views, and `context` of its size on each side."""
    widest = max(group.aspect for group in groups)
    margin = 2 * context * height * min(widest, 1)
    rows, columns = (2 * math.ceil((side + margin) / 4) for side in (height, height * widest))
    return Stage(bank, height, rows, columns, ())


def default_plan(views: Sequence[Group], mirror: bool) -> Plan:
    """Scan coarsely for any view; then ask each view's own detector three times, ever more closely."""
    every = pooled(views, "any", mirror)
    effort = min((len(every.members) / _FULL_EFFORT) ** 0.8, 1)

    def scaled(full: int, least: int) -> int:
        return max(round(full * effort / 16) * 16, least)

    def share(full: int, least: int) -> int:  # many views get less each
        return scaled(round(full * math.sqrt(min(3 / len(views), 1))), least)

    def closer(height: int, context: float) -> Stage:
        return window("default", height_for(height, every.aspect), views, context)

    shapes = [pooled(part, f"shape-{n}", mirror) for n, part in enumerate(_by_shape(views), 1)]
    scan = StagePlan(
        window("default", scanned_height(every.aspect), shapes, 0.17), shapes,
        rounds=(16, 48, scaled(96, 32)), objects=scaled(50_000, 6000), backgrounds=scaled(60_000, 12_000),
        corrections=32, survival=0.005, loss=0.06,
    )  # fmt: skip
    sift = StagePlan(
        closer(20, 0.25), views,
        rounds=(share(512, 64),), objects=share(60_000, 6000), backgrounds=scaled(80_000, 12_000),
        corrections=share(128, 48), survival=0.22, loss=0.12, sheets=scaled(256, 16),
    )  # fmt: skip
    context = StagePlan(
        replace(closer(24, 0.4), carry=0.4), views,
        rounds=(share(1152, 192),), objects=share(100_000, 6000), backgrounds=scaled(100_000, 12_000),
        corrections=share(128, 48), survival=0.25, loss=0.1, sheets=scaled(768, 16),
    )  # fmt: skip
    detail = context._replace(
        stage=replace(closer(32, 0.15), carry=0.5, zoom=1.07),
        rounds=(share(1152, 128),) * 3, corrections=share(256, 48), survival=1, sheets=scaled(1280, 16),
    )  # fmt: skip
    return Plan([scan, sift, context, detail], scales=3)


def _by_shape(views: Sequence[Group]) -> list[list[Group]]:
    """Views in as few sets as keep the widths within each similar."""
    logs = np.log([view.aspect for view in views])
    count = 1 + int(np.ptp(logs) / math.log(1.5))
    sets = np.minimum((logs - logs.min()) / (np.ptp(logs) + 1e-9) * count, count - 1).astype(int)
    return [[view for view, at in zip(views, sets, strict=True) if at == index] for index in np.unique(sets)]
