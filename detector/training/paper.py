"""The paper's recipe: fixed attributes, counted histograms, and one scanned detector for each view."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.engine.lookups import BAND, COLUMN, LOW, ROW, RUN
from detector.engine.paper_bands import NAMES, SHIFTS
from detector.engine.stage import Lookups, Stage, View
from detector.training.learner import Learner
from detector.training.plan import Plan, StagePlan, height_for, window
from detector.training.views import Group, pooled
from detector.training.windows import Windows

# The 17 attributes, by the bands that share their 8 coefficients.
ATTRIBUTES = (
    *((name,) for name in NAMES),
    ("LL 3", "HL 3"), ("LL 3", "LH 3"),  # across frequencies
    ("HL 3", "HL 2"), ("LH 3", "LH 2"), ("HL 2", "HL 1"), ("LH 2", "LH 1"),
    ("HL 3", "LH 3"), ("HL 2", "LH 2"), ("HL 1", "LH 1"),  # across orientations
    ("LL 3", "HL 3", "LH 3", "HL 2", "LH 2"),  # across both
)  # fmt: skip
WIDTH = 8
BINS = 3**WIDTH
THRESHOLDS = 6, 10  # the steps of a band at which a coefficient's three levels part
UNIT = 1 / 32
_LEVELS = np.array([int(name[-1]) for name in NAMES])
_STRIDE = 2  # cells between an attribute's positions
_PRIOR = 0.15  # weight spread evenly over a histogram, whose counts weigh 1
_BOOTSTRAPS = 2
_MINED = 8  # sheets of background searched for a view in a bootstrap
_CHUNK = 8192  # windows held at once


def paper_plan(views: Sequence[Group], mirror: bool) -> Plan:
    every = pooled(views, "any", mirror)
    stage = window("paper", height_for(32, every.aspect), views, 0.12)
    objects = int(np.clip(24 * len(every.members) / len(views), 2048, 49_152))
    count = len(sampled(stage, stage.columns)) // RUN * RUN
    plan = StagePlan(
        stage, views, rounds=(count,), objects=objects, backgrounds=objects // 4,
        corrections=0, survival=5e-4, loss=0.2,
    )  # fmt: skip
    return Plan([plan], scales=4)


def layout(attribute: Sequence[str]) -> np.ndarray:
    """(8, 3) band, row and column: from each band, the decimated coefficients nearest to one point."""
    bands = [NAMES.index(name) for name in attribute]
    shares = np.bincount(np.arange(WIDTH) % len(bands))[::-1]  # any odd ones go to the finer bands
    places = []
    for band, share in zip(bands, shares, strict=True):
        apart = 2 ** (_LEVELS[band] - 1)
        # Details lie halfway between the low-pass coefficients, along the way that they are high-pass.
        phase = apart // 2 * np.array([NAMES[band][1] == "H", NAMES[band][0] == "H"])
        grid = (np.indices((5, 5)).reshape(2, -1).T - 2) * apart + phase
        nearest = np.argsort(((grid - (0.9, 0.8)) ** 2).sum(axis=1), kind="stable")[:share]
        places += [(band, *place) for place in grid[nearest]]
    return np.array(places)


def sampled(stage: Stage, columns: int) -> np.ndarray:
    """(look-ups, 8, 3): each attribute at each of its positions in the middle `columns` of the window."""
    side, found = (stage.columns - columns) // 2, []
    corners = np.indices((1, stage.rows, stage.columns))[..., ::_STRIDE, ::_STRIDE].reshape(3, -1).T
    for attribute in ATTRIBUTES:
        places = layout(attribute)
        places[:, ROW:] -= places[:, ROW:].min(axis=0)
        places = corners[:, None] + places + (0, 0, side)
        right = places[..., COLUMN] + np.array(SHIFTS)[places[..., BAND]]  # its mirror image must fit too
        found.append(places[((places[..., ROW] < stage.rows) & (right < side + columns)).all(axis=1)])
    return np.concatenate(found)


def histograms(windows: Windows, samples: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(look-ups, bins): how often these samples show each pattern."""
    distinct, rows = np.unique(places.reshape(-1, 3), axis=0, return_inverse=True)
    steps = windows.matrix([samples], distinct.astype(np.int32))[0][:, : len(samples)]
    digits = (steps >= THRESHOLDS[0]).astype(np.uint8) + (steps >= THRESHOLDS[1])
    weights = 3 ** np.arange(WIDTH, dtype=np.uint16)[:, None]
    patterns = (
        (digits[members] * weights).sum(axis=0, dtype=np.uint16) for members in rows.reshape(-1, WIDTH)
    )
    return np.array([np.bincount(pattern, minlength=BINS) for pattern in patterns])


def ratios(places: np.ndarray, objects: np.ndarray, background: np.ndarray) -> Lookups:
    """Tables from two (look-ups, bins) counts: coarse bands first, and within a level the most telling."""
    first, second = (counts / counts[0].sum() + _PRIOR / BINS for counts in (objects, background))
    logs = np.log(first / second)
    divergence = ((first - second) * logs).sum(axis=1).round(9)
    order = np.lexsort((-divergence, -_LEVELS[places[..., BAND]].min(axis=1)))[: len(places) // RUN * RUN]
    coefficients = np.empty((len(order), WIDTH, 5), np.uint8)
    coefficients[..., :LOW], coefficients[..., LOW:] = places[order], THRESHOLDS
    return Lookups.unbounded(
        coefficients, np.clip((logs[order] / UNIT).round(), -127, 127).astype(np.int8), UNIT
    )


class PaperLearner(Learner):
    def extend(self, stage: Stage, count: int, random: np.random.Generator) -> Stage:
        """The whole stage, in one round."""
        views = []
        for group, held in zip(self.plan.groups, self.held_groups, strict=True):
            view = replace(self, held_groups=[held])._view(group, random)
            views.append(replace(view, mirror=group.mirror, azimuth=group.azimuth))
            self.advance(count)
        return replace(stage, trained=tuple(views))

    def _view(self, group: Group, random: np.random.Generator) -> View:
        """Count objects and random background; then add the detector's own false alarms and count again."""
        plan, windows, sheets = self.plan, self.windows, self.training.backgrounds
        places = sampled(plan.stage, plan.columns(group))
        objects, background = np.zeros((2, len(places), BINS), int)
        for first in range(0, plan.objects, _CHUNK):
            samples = self._objects(group, min(plan.objects - first, _CHUNK), random).windows
            objects += histograms(windows, samples, places)
        sampler = self.training
        so_far: tuple[Stage, ...] = ()
        for _ in range(1 + _BOOTSTRAPS):
            samples = sampler.background(so_far, windows, plan.backgrounds, random)
            background += histograms(windows, samples, places) if len(samples) else 0
            view = View(group.name, group.aspect, ratios(places, objects, background))
            so_far = (self.bounded(replace(plan.stage, trained=(view,)), random),)
            few = [sheets[index] for index in random.permutation(len(sheets))[:_MINED]]
            sampler = replace(self.training, backgrounds=few, smallest=1.3 * plan.stage.height)
        return so_far[0].trained[0]
