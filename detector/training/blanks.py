"""Stages before anything is learnt: their windows, their heads, and the look-ups that each round adds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from detector.features.patch_bands import POSE_CELLS
from detector.features.patches import UNSTRETCHED
from detector.model.lookups import RUN, Lookups
from detector.model.stage import (
    ANGLE,
    BOX,
    LEAST_HEIGHT,
    POINTS,
    TURN,
    VIEW_HEAD,
    Detector,
    Stage,
    head_sizes,
)
from detector.training.goals import SCORE_UNIT
from detector.training.orientation import Kind
from detector.training.recipe import Round, StageRecipe
from detector.training.subject import Subject

SCORES = "scores"  # names a detector's list of scores, beside its heads' names
_HEAD_UNITS = {BOX: 1 / 1024, ANGLE: 1 / 1024, TURN: 1 / 512, POINTS: 1 / 2048, VIEW_HEAD: SCORE_UNIT}
DRAW_WORTH = 64  # look-ups that a draw of samples for refining counts as, in the progress bar
_WIDEST_ANGLE = 60  # degrees of tilt that an angle head can tell; beyond, it takes a turn head
_MOST_EXPERTS = 16  # score outputs, up to which each has box outputs of its own


def blank_stage(subject: Subject, recipe: StageRecipe, outputs: int, heads: Sequence[str]) -> Stage:
    """A stage with its window, and nothing learnt. Its scores have so many outputs."""
    height = max(round(recipe.size / math.sqrt(subject.aspect)), LEAST_HEIGHT)
    width = height * subject.aspect
    sizes = head_sizes(len(subject.point_names), len(subject.views.views))
    if outputs <= _MOST_EXPERTS:
        sizes[BOX] *= outputs
    detector = Detector(
        aspect=subject.aspect,
        scores=Lookups.empty(np.full(outputs, SCORE_UNIT)),
        heads={head: (Lookups.empty(np.full(sizes[head], _HEAD_UNITS[head])),) for head in heads},
    )
    return Stage(
        bank=recipe.bank,
        height=height,
        rows=_cells_round(height, recipe),
        columns=_cells_round(width, recipe),
        width=width if recipe.stretched else UNSTRETCHED,
        detectors=(detector,),
        carry=recipe.carry,
        behind=recipe.behind,
        zoom=recipe.zoom,
    )


def _cells_round(side: float, recipe: StageRecipe) -> int:
    """The even number of cells that holds so many pixels of the object, and the context on both sides."""
    cells = (side + 2 * recipe.context * recipe.size) / 2
    return max(2 * math.ceil(cells / 2), POSE_CELLS)


def lists_of(stage: Stage) -> dict[str, Lookups]:
    """The scores and each head of a stage in training, by name."""
    (detector,) = stage.detectors
    return {SCORES: detector.scores} | {head: lookups for head, (lookups,) in detector.heads.items()}


def with_lists(stage: Stage, lists: Mapping[str, Lookups]) -> Stage:
    """The reverse of `lists_of`."""
    (detector,) = stage.detectors
    heads = {head: (lists[head],) for head in detector.heads}
    return replace(stage, detectors=(Detector(detector.aspect, lists[SCORES], heads),))


def is_blank(stage: Stage) -> bool:
    """Whether its scores have no look-ups yet."""
    return not len(stage.detectors[0].scores)


def pose_heads(subject: Subject) -> list[str]:
    """The heads that bring a window onto its object."""
    kinds = {habit.kind for habit in subject.habits}
    if Kind.TURNED in kinds or subject.tilt > _WIDEST_ANGLE:
        return [BOX, TURN]
    if Kind.UPRIGHT in kinds and subject.tilt:
        return [BOX, ANGLE]
    return [BOX]


def closing_heads(subject: Subject) -> list[str]:
    heads = []
    if subject.point_names:
        heads.append(POINTS)
    if len(subject.views.views) > 1:
        heads.append(VIEW_HEAD)
    return heads


def lookups_added(plan: Round, stage: Stage) -> dict[str, int]:
    """What a round adds to the scores and to each head. An angle or a view needs half as many."""
    added = {SCORES: plan.scores} | dict.fromkeys(stage.detectors[0].heads, plan.heads)
    for head in added.keys() & {ANGLE, VIEW_HEAD}:
        added[head] = math.ceil(plan.heads / 2 / RUN) * RUN
    return added


def lookups_to_learn(recipe: StageRecipe, stage: Stage) -> int:
    return sum(
        sum(lookups_added(plan, stage).values()) + DRAW_WORTH * plan.refining for plan in recipe.rounds
    )
