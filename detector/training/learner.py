"""Training one stage: its views round by round, their rejection bounds, then its corrections."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from detector.engine.lookups import RUN
from detector.engine.poses import CORRECTIONS
from detector.engine.stage import Lookups, Stage, View
from detector.training.boosting import Estimation, Separation, boost
from detector.training.calibration import rejection_bounds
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
            views += self.training.mapper(learn, jobs)
        stage = replace(stage, trained=tuple(views))
        complete = len(views[0].lookups) == sum(plan.rounds)
        return self.bounded(stage, random) if complete or not self.before else stage

    def bounded(self, stage: Stage, random: np.random.Generator) -> Stage:
        """The stage with rejection bounds set on held-out objects and background."""
        plan, windows, views = self.plan, self.windows, []
        count = min(round(150 / plan.survival), 4 * plan.backgrounds)
        background = self.held_out.background(self.before, windows, count, random)
        for view, group in zip(stage.trained, self.held_groups, strict=True):
            copies = 1 if self.before else 6
            objects = self.held_out.objects(
                group, self.before, windows, min(plan.objects, 4000) * copies, _ON_TARGET, random, copies
            )
            sums, others = self.training.mapper(
                lambda part: windows.partial_sums(part, view.lookups), (objects.windows, background)
            )
            bounds = rejection_bounds(
                sums, objects.owners, others, sum(plan.rounds) // RUN, plan.survival, plan.loss
            )
            views.append(replace(view, lookups=replace(view.lookups, bounds=bounds)))
        return replace(stage, trained=tuple(views))

    def corrected(self, stage: Stage, mirror: bool, random: np.random.Generator) -> Stage:
        """The stage with look-ups that move a window onto its object."""
        plan, windows, every = self.plan, self.windows, pooled(self.plan.groups, "", mirror)
        samples = self.training.objects(
            every, self.before or (stage,), windows, plan.objects, _NEARBY, random
        )
        if len(samples.windows) < _FEWEST * 2:
            samples = self.training.objects(every, (), windows, plan.objects, _NEARBY, random)
        places = _affordable(windows.places(), len(samples.windows), random)
        matrix = windows.matrix([samples.windows], places)[0]

        def learn(job: tuple[np.ndarray, np.random.Generator]) -> Lookups:
            goal = Estimation(np.resize(job[0], matrix.shape[1]))
            return boost(matrix, places, goal, plan.corrections, job[1], self.advance)

        jobs = zip(samples.corrections.T, random.spawn(CORRECTIONS), strict=True)
        return replace(stage, corrections=tuple(self.training.mapper(learn, jobs)))

    def _background(self, stage: Stage, random: np.random.Generator) -> Sequence[np.ndarray]:
        """Windows, their earlier scores, and how many each stands for. Where hard ones run out, easier ones fill up."""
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

    def _objects(self, group: Group, count: int, random: np.random.Generator) -> Samples:
        found = self.training.objects(group, self.before, self.windows, count, _ON_TARGET, random)
        if len(found.windows) < _FEWEST:  # the stages before hardly find this view
            return self.training.objects(group, (), self.windows, count, _ON_TARGET, random)
        return found


def _affordable(places: np.ndarray, samples: int, random: np.random.Generator) -> np.ndarray:
    return places[np.sort(random.permutation(len(places))[: _MATRIX_BYTES // samples])]
