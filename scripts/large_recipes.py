"""The recipes for faces and cars: three stages, with far more samples than the default's, and refining."""

from dataclasses import replace
from typing import Any

from detector.features.banks import COLOUR_BANK
from detector.training.recipe import Jitter, Recipe, Round, StageRecipe, Variation, refined_rounds

# One class and plenty of examples: background weighs more, and floors follow the budget.
_JUDGING: dict[str, Any] = {"background_weight": 2, "highest_floor": 0}


def _scan_rounds(scores: int, heads: int, refining: int) -> tuple[Round, ...]:
    """The first look-ups see every window, so they come in small rounds, each refined before the next."""
    early = [Round(count, shrink=0.3, refining=refining) for count in (16, 16, 48)]
    rest = scores - sum(plan.scores for plan in early)
    return (*early, Round(rest, refining=2 * refining), Round(heads=heads, shrink=0.3), Round(recount=0.2))


FACE = Recipe(
    name="face",
    stages=(
        StageRecipe(
            "scan", bank=COLOUR_BANK, size=11.4, context=0.08, rounds=_scan_rounds(224, 96, refining=5),
            samples=360_000, jitter=Jitter(shift=0.06, size=0.1), passing=1100, carry=0, searches=1,
        ),
        StageRecipe(
            "sift", size=19, context=0.1, rounds=refined_rounds(896, 256, growing=2, refining=20),
            samples=260_000, jitter=Jitter(shift=0.08, size=0.13, degrees=12), passing=125, searches=2,
            drawn_per_kept=2, carry=0.2, hard_weight=0.1, wrong_fit=0.25, right_fit=0.55, between_weight=0.5,
            **_JUDGING,
        ),
        StageRecipe(
            "detail", size=25, context=0.08, rounds=refined_rounds(4352, 640, growing=4, refining=40),
            samples=260_000, jitter=Jitter(shift=0.06, size=0.12, aspect=0.1, degrees=5), passing=50,
            searches=4, drawn_per_kept=3, stretched=True, hard_weight=0.25, wrong_fit=0.35, right_fit=0.65,
            behind=2.5, zoom=1.2, carry=0.3, second_carry=0.6, **_JUDGING,
        ),
    ),
    closing=StageRecipe(
        "closing", size=26, context=0.05, rounds=refined_rounds(0, 1024, growing=4, refining=10),
        samples=200_000, jitter=Jitter(shift=0.04, size=0.07, aspect=0.06, degrees=4), passing=0,
        stretched=True, searches=0, carry=1, zoom=1.1,
    ),
    variation=Variation(
        leaning=0.35, gain_spread=0.26, curve_spread=0.4, shading_spread=0.32, hue_spread=0.11, grey=0.15,
        covered=0.12, cut=0.08,
    ),
    close_up=0.6,
    size_gain=0.6,
    balance=0.5,
    held_out=0.08,
    tries=80,
    choosing_samples=32_768,
    counting_samples=131_072,
)  # fmt: skip

_scan, _sift, _detail = FACE.stages
# Cars vary more in shape, so their boxes get more look-ups. Most examples are tight thumbnails.
CAR = replace(
    FACE,
    name="car",
    stages=(
        replace(
            _scan, size=16.5, context=0.15, rounds=_scan_rounds(384, 192, refining=3), passing=2500,
            samples=160_000,
        ),
        replace(
            _sift, size=26, context=0.08, rounds=refined_rounds(1024, 640, growing=2, refining=10),
            samples=160_000, jitter=Jitter(shift=0.1, size=0.16, degrees=12), passing=500, searches=3,
            wrong_fit=0.35, right_fit=0.65, between_weight=1,
        ),
        replace(
            _detail, size=34, context=0.04, rounds=refined_rounds(2048, 1024, growing=2, refining=12),
            samples=160_000, jitter=Jitter(shift=0.08, size=0.14, aspect=0.25, degrees=5), passing=200,
            searches=6, zoom=1.15, behind=3,
        ),
    ),
    closing=replace(
        FACE.closing, size=30, rounds=refined_rounds(0, 1280, growing=2, refining=4), samples=100_000
    ),
    variation=Variation(
        gain_spread=0.3, blurred=0.3, covered=0.25, cut=0.08, reflected=0.6, filled=0.3, upended=0.2
    ),
    scales=3,
    close_up=None,
    balance=0.6,
    most_looks=4,
    tries=40,
    choosing_samples=24_576,
    counting_samples=98_304,
)  # fmt: skip
