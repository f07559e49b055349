"""Taking a score apart: by place in the window, by band, by class and by view."""

import math
from dataclasses import dataclass, replace

import numpy as np

from detector.engine.closing import ask
from detector.engine.merge import size_prior
from detector.explanation.traced_search import TracedSearch
from detector.explanation.windows import patch, scanned_window
from detector.features.bands import OF_COLOUR
from detector.features.banks import BANKS
from detector.features.poses import ASPECT, CLASS_SCORES, HEIGHT, SCORE, TILT, VIEW
from detector.model.lookups import BAND, COLUMN, HIGH, LOW, ROW, RUN, Lookups
from detector.model.stage import VIEW_HEAD

POSE_BAND = "pose"  # no picture: it holds the box's size and shape


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a stage saw of one class in one window."""

    window: np.ndarray  # upright and at the stage's resolution: grey, or RGB if the stage reads colour
    by_place: np.ndarray  # one number for each cell of 2x2 pixels
    by_band: dict[str, float]  # the same sum, shared out among the bands
    by_class: dict[str, float]  # each class's score for this window
    by_view: dict[str, float]  # and each view's
    rejected: frozenset[str]  # the views that a scan drops on a partial sum
    dropped_after: int | None  # the look-ups after which a scan drops this window, if it does
    carried: float  # from the stages before
    support: float = 0.0  # from other candidates on the object
    size_prior: float = 0.0  # for the share of the photo that the box covers
    rivals: float = 0.0  # lost to the other classes
    crowding: float = 0.0  # lost to a stronger box of its own class

    @property
    def from_colour(self) -> float:
        """The part of `by_place` that the colour bands gave."""
        return sum(part for name, part in self.by_band.items() if name in OF_COLOUR)

    @property
    def score(self) -> float:
        from_merging = self.support + self.size_prior + self.rivals + self.crowding
        return float(self.by_place.sum()) + self.carried + from_merging


def of_object(search: TracedSearch, box: np.ndarray, label: int, leader: np.ndarray) -> Evidence:
    """The evidence for one of the search's merged objects."""
    model = search.model
    evidence = of_window(search, len(model.stages) - 1, search.as_scored(leader), int(leader[VIEW]), label)
    scores = leader[CLASS_SCORES]
    for_size = size_prior(float(model.size_gain), box[HEIGHT] ** 2 * box[ASPECT] / search.picture.grey.size)
    crowding = search.crowding(label, leader)
    rest = float(box[SCORE] - scores[label]) - for_size - crowding
    against_others = float(np.logaddexp.reduce([0, *np.delete(scores, label)]))
    support = max(rest + against_others, 0.0)  # less is left if another class won the box
    evidence = replace(
        evidence, support=support, size_prior=for_size, rivals=rest - support, crowding=crowding
    )
    if model.closing and VIEW_HEAD in model.closing.head_outputs():
        (views,) = ask(search.pyramid, model, leader[None]).view_scores
        return replace(evidence, by_view=dict(zip(model.view_names, views.tolist(), strict=True)))
    return evidence


def of_window(search: TracedSearch, depth: int, pose: np.ndarray, detector: int, label: int) -> Evidence:
    """What one of a stage's detectors finds at a pose, which has the scores that it came with."""
    model, stage = search.model, search.model.stages[depth]
    if depth:
        window, carried = patch(search.pyramid, stage, pose), stage.carry * pose[CLASS_SCORES]
    else:
        turn = min(search.turns, key=lambda turn: abs(math.radians(turn.degrees) - pose[TILT]))
        window, carried = scanned_window(search.pyramid, stage, pose, turn), np.zeros(len(model.classes))

    lists = [own.scores for own in stage.detectors]
    entries = [_entries(lookups, window.bands) for lookups in lists]
    drops = list(map(_dropped_after, lists, entries))
    # (detectors, classes, looks); a single output serves all classes
    sums = np.array([read.sum(axis=1) * own.units for own, read in zip(lists, entries, strict=True)])
    sums = sums.reshape(len(lists), min(len(model.classes), sums.shape[1]), -1)
    totals, own_row = carried + sums.max(axis=2), min(label, sums.shape[1] - 1)

    output = own_row * sums.shape[2] + sums[detector, own_row].argmax()
    where, names = lists[detector].coefficients, BANKS[stage.bank].names
    shares = np.zeros(window.bands.shape)  # a look-up's coefficients share its entry equally
    each = entries[detector][output, :, None] * lists[detector].units[output] / where.shape[1]
    np.add.at(shares, (where[..., BAND], where[..., ROW], where[..., COLUMN]), each)
    if POSE_BAND in names:  # its evidence belongs to no one place
        shares[names.index(POSE_BAND)] = shares[names.index(POSE_BAND)].mean()

    views = model.view_names if len(model.views) == len(lists) else ()  # or else the closing stage tells them
    return Evidence(
        window=window.pixels,
        by_place=shares.sum(axis=0),
        by_band=dict(zip(names, shares.sum(axis=(1, 2)).tolist(), strict=True)),
        by_class=dict(zip(model.classes, totals[detector].tolist(), strict=True)),
        by_view=dict(zip(views, totals[:, label].tolist(), strict=False)),
        rejected=frozenset(view for view, drop in zip(views, drops, strict=False) if drop),
        dropped_after=drops[detector],
        carried=float(carried[label]),
    )


def _entries(lookups: Lookups, bands: np.ndarray) -> np.ndarray:
    """(outputs, look-ups): what each reads from its table, for one window's bands."""
    where = lookups.coefficients
    steps = bands[where[..., BAND], where[..., ROW], where[..., COLUMN]]
    digits = (steps >= where[..., LOW]).astype(int) + (steps >= where[..., HIGH])
    return lookups.tables[:, np.arange(len(lookups)), digits @ 3 ** np.arange(where.shape[1])].astype(int)


def _dropped_after(lookups: Lookups, entries: np.ndarray) -> int | None:
    below = entries[0].cumsum()[RUN - 1 :: RUN] < lookups.bounds
    return (int(below.argmax()) + 1) * RUN if below.any() else None
