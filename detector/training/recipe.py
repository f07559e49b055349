"""A recipe: every choice that training makes before it has seen the data. It is saved in the model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from detector.features.banks import COLOUR_BANK, PATCH_BANK
from detector.model.lookups import RUN

_LEAST_EFFORT = 0.35
_FEW_EFFORT, _ISOLATED = 0.45, 0.3  # below this effort, so many samples are isolated
_DRAWS_BETWEEN = 2  # for refining, between two rounds
_CROP_CONTEXT = 0.04
_STEP, _FEWEST = 32, 64  # look-ups, where they are lessened


@dataclass(frozen=True)
class Variation:
    """How examples and background are shown anew each time. A `spread` is a standard deviation."""

    tilt: float = 30  # degrees, unless the user says otherwise; long objects lean less
    leaning: float = 0.25  # the share of samples tilted anywhere up to that; the rest stay nearly upright
    upright_spread: float = 0.15  # of the rest, as a share of the tilt
    upended: float = 0.0  # the share of background that is turned any way at all, which makes more of it
    gain_spread: float = 0.2  # of the log of the contrast
    offset_spread: float = 12  # of the brightness, in grey levels
    curve_spread: float = 0.3  # of the bend in the tone curve
    shading_spread: float = 0.25  # of the change in light from one side of the window to the other
    saturation_spread: float = 0.2  # of its log
    hue_spread: float = 0.08  # radians
    cast_spread: float = 2.5  # chroma levels
    grey: float = 0.05  # the shares of samples shown without colour,
    blurred: float = 0.12  # out of focus,
    grainy: float = 0.1  # with noise,
    covered: float = 0.08  # partly hidden,
    cut: float = 0.07  # and cut by the photo's edge
    isolated: float = 0.0  # the share shown amid other background
    sizeless: float = 0.25  # the share whose size in the photo is not told;
    size_spread: float = 0.1  # for the others, of the log of what is told; or else, if it is more,
    size_blur: float = 0.7  # this share of the spread within a class, lest a size give away its example
    reflected: float = 0.45  # beyond a photo's edge, the shares that show its mirror image,
    filled: float = 0.25  # and other background; in the rest the edge repeats, as in a search
    most_grain: float = 10  # grey levels


@dataclass(frozen=True)
class Jitter:
    """How far a window strays from its object: standard deviations."""

    shift: float  # in the object's sizes
    size: float  # of the log of its size
    aspect: float = 0.0  # of the log of its aspect
    degrees: float = 0.0


@dataclass(frozen=True)
class Round:
    """What is learnt from one draw of fresh samples."""

    scores: int = 0  # look-ups added to the stage's scores,
    heads: int = 0  # and to each of its heads
    shrink: float = 0.2  # the part of each new table that is kept, since attributes are far from independent
    recount: float = 0.0  # the same, for corrections to the tables that earlier rounds counted
    refining: int = 0  # further draws, on which all tables are corrected together. A scan needs `scores` too


@dataclass(frozen=True)
class StageRecipe:
    name: str
    size: float  # of the object in a window: the root of its area, in pixels
    context: float  # kept on each side of it, in its sizes
    rounds: tuple[Round, ...]
    samples: int  # in a round
    jitter: Jitter
    passing: float  # false windows in a megapixel that may go on to the next stage,
    highest_floor: float = -3.0  # unless that would drop candidates with this score
    bank: str = PATCH_BANK
    stretched: bool = False  # every box is shown in the same shape
    wrong_fit: float = 0.3  # up to this IoU a window is background, and
    right_fit: float = 0.5  # from this one it is the object
    between_weight: float = 1.0  # of the windows between those two
    background_weight: float = 1.0  # of the candidates that searches find, against their natural weight
    searches: float = 4  # of the photos, for the candidates to learn from
    drawn_per_kept: int = 1  # samples; the more one fools the stage, the likelier it is to be kept
    hard_weight: float = 0.0  # of objects marked as hard, against 1 for the others
    carry: float = 0.5  # the share of the earlier stages' score that it adds to its own
    zoom: float = 1.0  # above 1, a search sees each candidate twice: so much larger, and so much smaller
    large_zoom: float | None = None  # in its place, if the objects are large
    behind: float | None = None  # it skips candidates that trail their object's best by more
    second_carry: float | None = None  # of its score, for a second pass: see `Stage`. It needs mirroring


@dataclass(frozen=True)
class Recipe:
    name: str
    stages: tuple[StageRecipe, ...]  # the first is scanned
    closing: StageRecipe  # for views and points, if the data has them
    variation: Variation = Variation()
    scales: int = 2  # scanned in an octave
    close_up: float | None = None  # twice as many, for windows that fill this share of a photo
    large: float = 2.5  # objects are large if the smallest are so many times as high as the scan's
    size_gain: float = 0.0  # score for each factor e in the share of the photo that a box covers
    balance: float = 0.5  # 0 draws classes and views as often as the data has them, and 1 equally often
    most_looks: int = 8  # of a class with views
    full_effort: int = 800  # examples; with fewer, look-ups and samples are fewer too
    held_out: float = 0.12  # the share of the photos that sets the confidence
    coefficients: int = 4096  # that a round may choose from
    tries: int = 16  # coefficients tried for each place in an attribute
    choosing_samples: int = 8192  # on which an attribute is chosen,
    counting_samples: int = 98_304  # and its tables counted


def rounds(scores: int, heads: int, growing: int = 1, recounting: int = 2) -> tuple[Round, ...]:
    """Rounds that share out these look-ups, and then some that only recount, ever more gently."""
    growth = (
        Round(scores // growing, heads // growing, shrink=0.2, recount=0.15 * bool(done))
        for done in range(growing)
    )
    return (*growth, *(Round(recount=0.2 / (done + 2)) for done in range(recounting)))


def refined_rounds(scores: int, heads: int, growing: int, refining: int) -> tuple[Round, ...]:
    """For plenty of examples: rounds that share out these look-ups, and so many draws after the last."""
    plan = Round(scores // growing // RUN * RUN, heads // growing // RUN * RUN, refining=_DRAWS_BETWEEN)
    return (*(plan,) * (growing - 1), replace(plan, refining=refining))


DEFAULT = Recipe(
    name="default",
    stages=(
        StageRecipe(
            "scan", bank=COLOUR_BANK, size=14, context=0.25, samples=80_000,
            rounds=(
                Round(16, shrink=0.3), Round(48, shrink=0.3), Round(128, shrink=0.3),
                Round(heads=64, shrink=0.4),
            ),
            jitter=Jitter(shift=0.06, size=0.1), passing=4000, carry=0, searches=1,
        ),
        StageRecipe(
            "sift", size=20, context=0.3, rounds=rounds(1024, 512, growing=2, recounting=1), samples=120_000,
            jitter=Jitter(shift=0.11, size=0.16, degrees=15), passing=400, wrong_fit=0.25, right_fit=0.45,
            carry=0.2, searches=2,
        ),
        StageRecipe(
            "fit", size=24, context=0.25, rounds=rounds(1024, 512, growing=2), samples=120_000,
            jitter=Jitter(shift=0.1, size=0.13, aspect=0.18, degrees=8), passing=200, stretched=True,
            wrong_fit=0.3, right_fit=0.55, searches=3, behind=4, large_zoom=1.15,
        ),
        StageRecipe(
            "detail", size=36, context=0.1, rounds=rounds(2048, 384, growing=2), samples=120_000,
            jitter=Jitter(shift=0.07, size=0.1, aspect=0.13, degrees=5), passing=250, stretched=True,
            wrong_fit=0.35, right_fit=0.65, searches=3, hard_weight=0.3, behind=3, carry=0.6, large_zoom=1.1,
            second_carry=0.6,
        ),
    ),
    closing=StageRecipe(
        "closing", size=28, context=0.14, rounds=rounds(0, 512, growing=2), samples=80_000,
        jitter=Jitter(shift=0.04, size=0.06, aspect=0.06, degrees=5), passing=0, stretched=True,
        searches=0, carry=1,
    ),
    variation=Variation(
        leaning=0.4, saturation_spread=0.28, hue_spread=0.1, covered=0.18, sizeless=0.35, size_blur=1.0
    ),
    balance=0.7,
    tries=24,
)  # fmt: skip


def for_examples(recipe: Recipe, examples: int) -> Recipe:
    """With fewer examples, fewer look-ups and samples, and more variation."""
    effort = min(max(math.sqrt(examples / recipe.full_effort), _LEAST_EFFORT), 1)

    def fewer(count: int) -> int:
        return min(max(round(count * effort / _STEP) * _STEP, _FEWEST), count)

    def lessened(stage: StageRecipe) -> StageRecipe:
        plans = tuple(
            replace(plan, scores=fewer(plan.scores), heads=fewer(plan.heads)) for plan in stage.rounds
        )
        return replace(stage, rounds=plans, samples=fewer(stage.samples))

    # A few examples would be known by their surroundings.
    variation = replace(recipe.variation, isolated=_ISOLATED) if effort < _FEW_EFFORT else recipe.variation
    stages = tuple(map(lessened, recipe.stages))
    return replace(recipe, stages=stages, closing=lessened(recipe.closing), variation=variation)


def for_crops(recipe: Recipe) -> Recipe:
    """Crops have no surroundings to learn from, and their edges would mislead the box heads."""
    scan, *later = recipe.stages
    narrowed = (replace(stage, context=min(stage.context, _CROP_CONTEXT)) for stage in later)
    return replace(recipe, stages=(scan, *narrowed))


def for_large_objects(recipe: Recipe) -> Recipe:
    """Then a scan costs little and finds few candidates: scan more finely, and look at each more often."""
    scan, *later = recipe.stages
    zoomed = (replace(stage, zoom=stage.large_zoom or stage.zoom) for stage in later)
    return replace(recipe, scales=2 * recipe.scales, stages=(scan, *zoomed))


def recipe_from(record: Mapping[str, Any]) -> Recipe:
    """The recipe that a model file holds."""

    def stage(part: Mapping[str, Any]) -> StageRecipe:
        plans = tuple(Round(**plan) for plan in part["rounds"])
        return StageRecipe(**{**part, "rounds": plans, "jitter": Jitter(**part["jitter"])})

    parts = {"stages": tuple(map(stage, record["stages"])), "closing": stage(record["closing"])}
    return Recipe(**{**record, **parts, "variation": Variation(**record["variation"])})
