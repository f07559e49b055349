"""Training one stage: its views round by round, their rejection bounds, then its corrections."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from detector.engine.lookups import RUN
from detector.engine.poses import CORRECTIONS
from detector.engine.stage import Lookups, Stage, View
from detector.threads import Mapper
from detector.training.boosting import Estimation, Separation, boost
from detector.training.calibration import rejection_bounds, score_floor
from detector.training.plan import StagePlan
from detector.training.sampling import Sampler, Samples
from detector.training.views import Group, pooled
from detector.training.windows import Windows, whole_blocks

_MATRIX_BYTES = (
    1 << 30
)  # for one view's band values; past it, each round sees a random part of the coefficients
AT_ONCE = 2  # views in training, for the sake of memory
_ON_TARGET, _NEARBY = 0.6, 0.35  # the IoU of a window that should pass, and of one that should be corrected
_FEWEST = 64  # samples worth learning from


@dataclass(frozen=True)
class Learner:
    plan: StagePlan
    before: tuple[Stage, ...]
    training: Sampler
    held_out: Sampler
    held_groups: Sequence[Group]  # the held-out examples of each of the plan's groups
    advance: Callable[[int], object]
    fitting: Mapper  # of AT_ONCE threads at most, as each keeps a matrix

    @property
    def windows(self) -> Windows:
        return Windows(self.plan.stage, scanned=not self.before)

    def extend(self, stage: Stage, count: int, random: np.random.Generator) -> Stage:
        """The stage with `count` more look-ups in each view, learnt on fresh objects and hard backgrounds."""
        plan, windows = self.plan, self.windows
        background, earlier, worth = self._background(stage, random)
        most = max(len(group.members) for group in plan.groups)

        def learn(job: tuple[int, Samples, np.random.Generator]) -> View:
            index, (objects, own_earlier, *_), random = job
            group, old = plan.groups[index], stage.trained[index].lookups if stage.trained else None
            places = _affordable(windows.places(plan.columns(group)), len(objects) + len(background), random)
            matrix, scores = windows.matrix([objects, background], places, old)
            first, rest = whole_blocks(objects), whole_blocks(background)
            scores += stage.carry * np.r_[np.resize(own_earlier, first), np.resize(earlier, rest)]
            share = (len(group.members) / most) ** 0.5
            weights = np.r_[np.full(first, share / first), np.resize(worth / worth.sum(), rest)]
            goal = Separation(scores, first, weights, level=not self.before)
            new = boost(matrix, places, goal, count, random, self.advance)
            if old:
                new = Lookups.unbounded(
                    np.r_[old.coefficients, new.coefficients], np.r_[old.tables, new.tables], new.unit
                )
            return View(group.name, group.aspect, new, group.mirror, group.azimuth)

        views: list[View] = []
        for first in range(0, len(plan.groups), AT_ONCE):
            jobs = [
                (index, self._objects(group, plan.objects, random), random.spawn(1)[0])
                for index, group in enumerate(plan.groups[first : first + AT_ONCE], first)
            ]
            views += self.fitting(learn, jobs)
        stage = replace(stage, trained=tuple(views))
        if not self.before:
            return self.bounded(stage, random)
        complete = len(views[0].lookups) == sum(plan.rounds)
        return self.floored(stage, random) if complete and plan.survival < 1 else stage

    def bounded(self, stage: Stage, random: np.random.Generator) -> Stage:
        """The scanned stage, with rejection bounds set on held-out objects and background."""
        plan, windows, views, copies = self.plan, self.windows, [], 6
        progress = len(stage.trained[0].lookups) / sum(plan.rounds)  # early bounds pass more, so need fewer
        count = round(progress * min(200 / plan.survival, 4 * plan.backgrounds))
        background = self.held_out.background((), windows, count, random)
        limits = sum(plan.rounds) // RUN, plan.survival, plan.loss
        for view, group in zip(stage.trained, self.held_groups, strict=True):
            count = min(plan.objects // 2, 4000) * copies
            objects = self.held_out.objects(group, (), windows, count, _ON_TARGET, random, copies)
            add_up = partial(windows.partial_sums, lookups=view.lookups)
            sums, others = self.training.mapper(add_up, (objects.windows, background))
            bounds = rejection_bounds(sums, objects.owners, others, *limits)
            views.append(replace(view, lookups=replace(view.lookups, bounds=bounds)))
        return replace(stage, trained=tuple(views))

    def floored(self, stage: Stage, random: np.random.Generator) -> Stage:
        """A later stage, with a floor set on held-out objects and background. No view may lose too much."""
        plan, stages, floors = self.plan, (*self.before, stage), []
        background = self.held_out.background_scores(stages, random)
        for group in self.held_groups:
            objects = self.held_out.objects(group, stages, self.windows, 4000, _NEARBY, random)
            floors.append(score_floor(objects.scores, objects.owners, background, plan.survival, plan.loss))
        return replace(stage, floor=min(floors))

    def corrected(self, stage: Stage, mirror: bool, random: np.random.Generator) -> Stage:
        """The stage with look-ups that move a window onto its object. Each view learns from those it wins."""
        plan, before = self.plan, self.before or (stage,)
        groups = plan.groups if self.before else [pooled(plan.groups, "", mirror)]
        found = [self._objects(group, plan.objects * 2 // 3, random, before, _NEARBY) for group in groups]
        windows, _, wanted, _ = map(np.concatenate, zip(*found, strict=True))
        labelled = np.repeat(np.arange(len(found)), [len(samples.windows) for samples in found])
        winners = self.windows.best_views(windows, stage) if len(groups) > 1 else labelled
        corrections: list[Lookups] = []
        for index in range(len(groups)):
            own = winners == index if (winners == index).sum() > 8 * _FEWEST else labelled == index
            corrections += self._estimates(windows[own], wanted[own], random)
        return replace(stage, corrections=tuple(corrections))

    def _estimates(
        self, windows: np.ndarray, wanted: np.ndarray, random: np.random.Generator
    ) -> Iterable[Lookups]:
        places = _affordable(self.windows.places(), len(windows), random)
        matrix = self.windows.matrix([windows], places)[0]

        def learn(job: tuple[np.ndarray, np.random.Generator]) -> Lookups:
            goal = Estimation(np.resize(job[0], matrix.shape[1]))
            return boost(matrix, places, goal, self.plan.corrections, job[1], self.advance)

        return self.training.mapper(learn, zip(wanted.T, random.spawn(CORRECTIONS), strict=True))

    def _background(self, stage: Stage, random: np.random.Generator) -> Sequence[np.ndarray]:
        """Windows, their earlier scores and their worth. Where hard ones run out, easier ones fill up."""
        plan, windows, sampler = self.plan, self.windows, self.training
        if self.before:
            found, earlier, worth = sampler.hard_background(
                self.before, stage, windows, plan.backgrounds, plan.sheets, random
            )
        else:  # a scan bootstraps from what it still passes
            found = sampler.background(
                [stage] * bool(stage.trained), windows, plan.backgrounds, random, peaks=False
            )
            earlier, worth = np.zeros(len(found)), np.ones(len(found))
        for easier in (self.before[:-1], ()):
            if (short := plan.backgrounds // 8 - len(found)) > 0:
                more = sampler.background(easier, windows, short, random)
                found, worth = np.concatenate([found, more]), np.r_[worth, np.ones(len(more))]
        return found, np.pad(earlier, (0, len(found) - len(earlier))), worth

    def _objects(
        self, group: Group, count: int, random: np.random.Generator, before: Sequence[Stage] = (),
        overlap: float = _ON_TARGET,
    ) -> Samples:  # fmt: skip
        found = self.training.objects(group, before or self.before, self.windows, count, overlap, random)
        if len(found.windows) < _FEWEST:  # the stages before hardly find this view
            return self.training.objects(group, (), self.windows, count, overlap, random)
        return found


def _affordable(places: np.ndarray, samples: int, random: np.random.Generator) -> np.ndarray:
    return places[np.sort(random.permutation(len(places))[: _MATRIX_BYTES // samples])]
