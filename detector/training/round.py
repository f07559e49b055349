"""One round of learning: measure a draw of samples, then add to the stage's scores and to each head."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from detector.features.patch_bands import SIZE_CELLS
from detector.features.poses import IMAGE
from detector.model.lookups import PLACE, PLACE_FIELDS, Lookups
from detector.model.stage import TURN, VIEW_HEAD, Stage
from detector.training.blanks import SCORES, is_blank, lists_of, lookups_added, with_lists
from detector.training.boosting import Booster
from detector.training.goals import Estimation, Goal, Mixture, Separation, even_offset
from detector.training.recipe import Round, StageRecipe
from detector.training.sampling import Sampler
from detector.training.subject import Subject
from detector.training.targets import allowed_looks, class_shares, head_outputs, targets_of, view_labels
from detector.training.variation import draw_changes
from detector.training.views import UNKNOWN
from detector.training.windows import BLOCK, Shown, Windows, whole_blocks

_COVERS = 64 * BLOCK  # background windows that are drawn to hide parts of the samples
_POOR_FIT_WEIGHT = 0.3  # for the heads, of a window that barely shows its object; a good one weighs 1 more
_NO_BACKGROUND = 3.0  # log odds added to every view, as each window shows one
_STEADY_SIZE = 0.3  # the spread of the log size in a class, up to which size tells a head where a box is
_FRESH_ONE_IN = 4  # at least one in so many of the coefficients that a round measures is drawn afresh


class Samples(NamedTuple):
    poses: np.ndarray
    weights: np.ndarray  # (poses,)

    def select(self, rows: np.ndarray) -> "Samples":
        return Samples(self.poses[rows], self.weights[rows])

    def by_image(self) -> "Samples":
        """In the order of their images, which is the quickest to cut patches in."""
        return self.select(self.poses[:, IMAGE].argsort(kind="stable"))


class Goals:
    """Sets the goal of each of a stage's lists, on these samples. `sums` are the list's so far."""

    def __init__(self, subject: Subject, stage: Stage, recipe: StageRecipe, samples: Samples) -> None:
        self.subject, self.stage, self.recipe = subject, stage, recipe
        self.poses, self.weights = samples
        self.targets = targets_of(subject, stage, recipe, samples.poses)

    def of_lists(
        self, names: Iterable[str], sums: Mapping[str, np.ndarray], scanned: bool, own_shape: bool
    ) -> dict[str, Goal]:
        """The goals of the scores or heads with these names, given the sums of all lists."""
        experts = self.experts(sums[SCORES])

        def goal_of(name: str) -> Goal:
            if name == SCORES:
                return self.of_scores(sums[name], scanned)
            if name == VIEW_HEAD:
                return self.of_views(sums[name])
            return self.of_numbers(name, sums[name], experts, own_shape)

        return {name: goal_of(name) for name in names}

    def of_scores(self, sums: np.ndarray, scanned: bool = False) -> Separation:
        shares, looks = self.targets.shares, looks_of(self.stage, self.subject)
        partly_objects = (shares > 0) & (shares < 1)
        weights = self.weights * np.where(partly_objects, self.recipe.between_weight, 1)
        if looks > 1:
            by_view = is_blank(self.stage)
            allowed = allowed_looks(self.subject, self.poses, self.targets, looks, by_view)
            return Mixture(sums, shares, allowed, weights)
        by_class = class_shares(self.subject, self.targets, len(sums))
        # A scan's bounds decide what passes, so it need not learn how rare objects are.
        offset = even_offset(sums[0], by_class[0], weights) if scanned else 0
        return Separation(sums, by_class, weights, offset)

    def of_views(self, sums: np.ndarray) -> Separation:
        labels = view_labels(self.subject, self.poses, self.targets)
        known = self.targets.near & (labels != UNKNOWN)
        by_view = labels == np.arange(len(sums))[:, None]
        return Separation(sums, by_view, self.weights * known, _NO_BACKGROUND)

    def of_numbers(self, head: str, sums: np.ndarray, experts: np.ndarray, own_shape: bool) -> Estimation:
        """For the box, the angle, the turn or the points."""
        targets = self.targets
        wanted = head_outputs(head, self.subject, self.stage, self.poses, targets, own_shape)
        known = np.isfinite(wanted).any(axis=0)
        weights = self.weights * targets.near * (_POOR_FIT_WEIGHT + targets.shares) * known
        (lookups,) = self.stage.detectors[0].heads[head]
        return Estimation(
            sums,
            lookups.units,
            np.where(weights > 0, wanted, 0),
            weights,
            robust=head != TURN,
            experts=experts if len(sums) > len(wanted) else None,
        )

    def experts(self, score_sums: np.ndarray) -> np.ndarray:
        """(samples,) each one's best score output, as in a search; or its class, before there are scores."""
        if is_blank(self.stage):
            return self.subject.scenes.labels[self.targets.objects]
        return score_sums.argmax(axis=0)


@dataclass(frozen=True)
class RoundLearner:
    """Learns rounds for one stage."""

    sampler: Sampler
    recipe: StageRecipe
    advance: Callable[[int], object]  # is told of look-ups as they are learnt
    own_shape: bool  # whether the box head tells the object's shape, or keeps the usual one
    scanned: bool = False

    def learn(self, stage: Stage, samples: Samples, plan: Round, random: np.random.Generator) -> Stage:
        """The stage after one round on these samples."""
        sampler, lists, added = self.sampler, lists_of(stage), lookups_added(plan, stage)
        changing = [name for name in lists if added[name] or (plan.recount and len(lists[name]))]
        if self.scanned and not plan.scores:  # its samples have no background, and are for the heads only
            changing = [name for name in changing if name != SCORES]

        goals = Goals(sampler.subject, stage, self.recipe, self.prepared(stage, samples, random))
        windows = Windows(sampler.subject.scenes.pyramid, stage, self.scanned)
        shown = self.varied(stage, goals.poses, goals.targets.shares > 0, random)
        recounted = [lists[name] for name in changing] if plan.recount else []
        wanted_places = sampler.recipe.coefficients if any(added.values()) else 0
        places = _places_to_measure(windows, recounted, wanted_places, random)
        measures = windows.measure(shown, places, list(lists.values()), sampler.mapper)
        sums = dict(zip(lists, measures.sums, strict=True))
        aims = goals.of_lists(changing, sums, self.scanned, self.own_shape)

        def learn_list(job: tuple[str, np.random.Generator]) -> Lookups:
            name, own_random = job
            goal, lookups = aims[name], lists[name]
            if not goal.weights.any():
                return lookups
            favoured = windows.bank.pose_places()
            if name != SCORES and sampler.sizes.most_familiar and sampler.subject.size_spread > _STEADY_SIZE:
                favoured = favoured[SIZE_CELLS:]  # a head would pull every box towards the usual size
            booster = Booster(measures.bands, places, favoured, goal, sampler.recipe, own_random)
            if plan.recount:
                lookups = booster.recounted(lookups, plan.recount)
            return lookups.followed_by(booster.new(added[name], plan.shrink, self.advance))

        jobs = zip(changing, random.spawn(len(changing)), strict=True)
        lists.update(zip(changing, sampler.mapper(learn_list, jobs), strict=True))
        return with_lists(stage, lists)

    def prepared(self, stage: Stage, samples: Samples, random: np.random.Generator) -> Samples:
        """The samples that count at all, in whole blocks, each with the size that it is said to have."""
        counting = targets_of(self.sampler.subject, stage, self.recipe, samples.poses).weights
        weights = samples.weights * counting
        kept = Samples(samples.poses, weights).select(np.flatnonzero(weights)).by_image()
        poses, weights = kept.select(whole_blocks(len(kept.poses)))
        return Samples(self.sampler.with_sizes(poses, random), weights)

    def varied(
        self, stage: Stage, poses: np.ndarray, is_object: np.ndarray, random: np.random.Generator
    ) -> Shown:
        variation, pyramid = self.sampler.recipe.variation, self.sampler.subject.scenes.pyramid
        changes = draw_changes(variation, pyramid, stage, poses, is_object, random)
        return Shown(poses, changes, covers=self.sampler.anywhere(_COVERS, stage, random))


def looks_of(stage: Stage, subject: Subject) -> int:
    """The stage's score outputs for each class."""
    return max(stage.detectors[0].scores.outputs // len(subject.classes), 1)


def _places_to_measure(
    windows: Windows, recounted: Sequence[Lookups], wanted: int, random: np.random.Generator
) -> np.ndarray:
    """(coefficients, 3): the places that these look-ups read, and random others up to the number `wanted`."""
    read = [lookups.coefficients[..., PLACE].reshape(-1, PLACE_FIELDS) for lookups in recounted]
    needed = np.unique(np.concatenate([windows.bank.pose_places(), *read]), axis=0)
    fresh = random.permutation(windows.telling_places())[: max(wanted - len(needed), wanted // _FRESH_ONE_IN)]
    return np.unique(np.concatenate([needed, fresh]), axis=0)
