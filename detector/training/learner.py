"""Training one stage, round by round. Each kind of stage gets its samples in its own way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from detector.model.stage import Stage
from detector.training.blanks import is_blank
from detector.training.pool import draw_samples, find_pool, weighed
from detector.training.recipe import Round, StageRecipe
from detector.training.refining import refined
from detector.training.rejection import bounded, floored
from detector.training.round import RoundLearner, Samples, looks_of
from detector.training.sampling import MEGAPIXEL, Sampler, with_one_score

_SEEDING = Round(scores=128)  # in which looks are tied to views; afterwards they are free
_FEWEST_SEARCHED = 256  # photos, for a scan's hard background
_SURPLUS = 2  # times as much hard background as is wanted, that those searches should find


@dataclass(frozen=True)
class Learner:
    sampler: Sampler
    recipe: StageRecipe
    advance: Callable[[int], object]  # is told of look-ups as they are learnt
    own_shape: bool = True  # whether the box head tells the object's shape, or keeps the usual one

    def scanned(self, stage: Stage, random: np.random.Generator) -> Stage:
        """The first stage. A round for its scores is half background; one for its heads has only objects."""
        sampler, recipe, rounds = self.sampler, self.recipe, self._rounds(scanned=True)
        half = recipe.samples // 2

        def on_objects(stage: Stage) -> np.ndarray:
            return sampler.as_scanned(sampler.objects(half, recipe.hard_weight, random), stage, random)

        def for_scores(background: np.ndarray, stage: Stage) -> Samples:
            weights = np.repeat([1 / half, 1 / max(len(background), 1)], [half, len(background)])
            return Samples(np.concatenate([on_objects(stage), background]), weights)

        for plan in recipe.rounds:
            if plan.scores:
                settled = len(stage.detectors[0].scores)  # the later look-ups have not seen what these drop
                draw = partial(for_scores, self._scan_background(stage, half, random))
                stage = bounded(sampler, _learnt(rounds, stage, draw, plan, random, settled), recipe, random)
            else:
                poses = sampler.jittered(on_objects(stage), stage, recipe.jitter, strength=1.0, random=random)
                stage = rounds.learn(stage, Samples(poses, np.ones(half)), plan, random)
        return stage

    def later(self, before: Sequence[Stage], stage: Stage, random: np.random.Generator, last: bool) -> Stage:
        """A stage that judges what the stages `before` it find. It gets a floor if any pass follows."""
        sampler, recipe, rounds = self.sampler, self.recipe, self._rounds()
        pool = find_pool(sampler, before, recipe, random)
        candidates = weighed(sampler, stage, recipe, pool)
        plans = recipe.rounds
        if looks_of(stage, sampler.subject) > 1 and is_blank(stage):
            plans = (_SEEDING, *plans)
        draw = partial(draw_samples, sampler, recipe=recipe, candidates=candidates, random=random)
        for plan in plans:
            stage = _learnt(rounds, stage, draw, plan, random)
        stage = replace(stage, second_carry=recipe.second_carry if sampler.subject.mirror else None)
        return stage if last and stage.second_carry is None else floored(sampler, stage, pool, recipe, random)

    def closing(self, stage: Stage, random: np.random.Generator) -> Stage:
        """The stage that tells views and points. It sees only objects."""
        sampler, recipe, rounds = self.sampler, self.recipe, self._rounds()

        def draw(stage: Stage) -> Samples:
            objects = sampler.objects(recipe.samples, recipe.hard_weight, random)
            return Samples(sampler.near(objects, stage, recipe.jitter, random), np.ones(recipe.samples))

        for plan in recipe.rounds:
            stage = _learnt(rounds, stage, draw, plan, random)
        return stage

    def _rounds(self, scanned: bool = False) -> RoundLearner:
        return RoundLearner(self.sampler, self.recipe, self.advance, self.own_shape, scanned)

    def _scan_background(self, stage: Stage, count: int, random: np.random.Generator) -> np.ndarray:
        """Up to so many poses: what the rounds before still pass, made up with windows from anywhere."""
        sampler, recipe = self.sampler, self.recipe
        poses = sampler.anywhere(count, stage, random)
        if not is_blank(stage):
            megapixels = sampler.subject.scenes.areas[sampler.sources].sum() / MEGAPIXEL
            needed = _SURPLUS * count / (recipe.passing * megapixels + 1)
            searches = np.clip(needed, _FEWEST_SEARCHED / len(sampler.sources), recipe.searches)
            passed = sampler.candidates([stage], searches, random, peaks=False, most=count).poses
            poses = np.concatenate([random.permutation(with_one_score(passed)), poses])[:count]
        return sampler.clear(poses, recipe.wrong_fit)


def _learnt(
    rounds: RoundLearner, stage: Stage, draw: Callable[[Stage], Samples], plan: Round,
    random: np.random.Generator, settled: int = 0,
) -> Stage:  # fmt: skip
    """The stage after one round, and any refining."""
    stage = rounds.learn(stage, draw(stage), plan, random)
    return refined(rounds, stage, draw, plan.refining, random, settled) if plan.refining else stage
