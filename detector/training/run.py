"""One training run: what the data calls for, and the steps that follow from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from detector.datasets import Dataset, Photo
from detector.model.stage import Grouping, Stage
from detector.search import Model
from detector.threads import Mapper
from detector.training.blanks import blank_stage, closing_heads, lookups_to_learn, pose_heads
from detector.training.leaning import with_leans
from detector.training.learner import Learner
from detector.training.recipe import Recipe, StageRecipe, for_crops, for_examples, for_large_objects
from detector.training.sampling import Sampler
from detector.training.scenes import Scenes, load_scenes
from detector.training.subject import Subject, mostly, study_subject
from detector.training.unboxed import is_doubtful, truly_empty

_MERGING = Grouping(overlap=0.5, inside=1.0)
_LOOSER = 0.1  # at least, in IoU, than what excludes a box
_PRUNING = Grouping(overlap=0.55, inside=1.0)
_TELLS_LEANS = 1  # the depth of the stage that is asked how far each example leans


class Options(NamedTuple):
    recipe: Recipe
    mirror: bool = True
    tilt: float | None = None
    seed: int = 0


class Run:
    """Learns a model from nothing. Its steps are the recipe's stages, then any closing stage."""

    def __init__(
        self,
        dataset: Dataset,
        learnt: Sequence[Photo],
        held: Sequence[Photo],
        options: Options,
        mapper: Mapper,
    ) -> None:
        self.options, self.mapper = options, mapper
        # The photos that set the confidence.
        self.tested = held or [photo for photo in learnt if not is_doubtful(photo)] or learnt
        random = np.random.default_rng(options.seed)
        scenes = load_scenes(learnt, held, dataset.classes, mapper, random)
        self.subject = subject = self.study(dataset, scenes, random)
        self.recipe = self.fitted_recipe(len(scenes.ordinary()))
        if mostly([scenes.photos[image].crop for image in scenes.images]):
            self.recipe = for_crops(self.recipe)
        self.starts = self.starting_stages()
        sizes = subject.sizes(self.starts[0].height, self.recipe.scales)
        if sizes.scanned_from >= self.recipe.large * self.starts[0].height:
            self.recipe = for_large_objects(self.recipe)
            self.starts = self.starting_stages()
            sizes = subject.sizes(self.starts[0].height, self.recipe.scales)
        self.closing_start = self.starting_closing()
        exclusion = subject.exclusion()
        self.blank = Model(
            classes=subject.classes,
            outlines=subject.outlines(random),
            stages=(),
            scales=self.recipe.scales,
            close_up=self.recipe.close_up,
            sizes=sizes,
            tilt=subject.reach(),
            pruning=_PRUNING,
            merging=_MERGING._replace(overlap=max(_MERGING.overlap, exclusion.overlap + _LOOSER)),
            exclusion=exclusion,
            views=subject.views.views[:1],  # until the closing stage can tell them
            size_gain=self.recipe.size_gain,
            recipe=asdict(options.recipe),
        )

    def study(self, dataset: Dataset, scenes: Scenes, random: np.random.Generator) -> Subject:
        recipe, mirror, tilt, _ = self.options
        return study_subject(dataset, scenes, mirror, tilt, recipe.variation.tilt, {}, self.mapper, random)

    def fitted_recipe(self, examples: int) -> Recipe:
        return for_examples(self.options.recipe, examples)

    def starting_stages(self) -> list[Stage]:
        subject, (scan, *later) = self.subject, self.recipe.stages
        heads = pose_heads(subject)
        return [
            blank_stage(subject, scan, 1, heads),
            *(blank_stage(subject, stage, len(subject.classes) * self.looks(), heads) for stage in later),
        ]

    def looks(self) -> int:
        """The outputs for each class: one for each view of a single class, so that each may specialise."""
        if len(self.subject.classes) > 1:
            return 1
        return min(len(self.subject.views.views), self.recipe.most_looks)

    def starting_closing(self) -> Stage | None:
        heads = closing_heads(self.subject)
        return blank_stage(self.subject, self.recipe.closing, 1, heads) if heads else None

    def summary(self) -> str:
        subject = self.subject
        examples = len(subject.scenes.ordinary())
        lines = [f"Learning from {examples:,} examples, {self.blank.min_size:g} px high or more"]
        habits = zip(subject.classes, subject.habits, strict=True)
        if turned := [name for name, habit in habits if habit.has_angles]:
            lines.append(f"at their own angles: {', '.join(turned)}")
        if len(subject.views.views) > 1:
            lines.append(f"views: {', '.join(view.name for view in subject.views.views)}")
        return "\n".join(lines)

    def steps(self) -> list[tuple[StageRecipe, Stage]]:
        """The recipe of each step, and the stage that it starts from."""
        steps = list(zip(self.recipe.stages, self.starts, strict=True))
        if self.closing_start:
            steps.append((self.recipe.closing, self.closing_start))
        return steps

    def step_names(self) -> list[str]:
        return [recipe.name for recipe, _ in self.steps()]

    def lookups(self, steps: int | None = None) -> int:
        """How many look-ups the first steps learn, or all."""
        return sum(lookups_to_learn(recipe, start) for recipe, start in self.steps()[:steps])

    def continue_from(self, model: Model, advance: Callable[[int], object]) -> Iterator[Model]:
        """The model after each remaining step. Each step has its own seed, so resuming changes nothing."""
        for depth in range(len(model.all_stages()), len(self.steps())):
            random = np.random.default_rng([self.options.seed, depth + 1])
            if depth < len(self.recipe.stages):
                model = self._with_next_stage(model, advance, random)
            else:
                model = self._with_closing(model, advance, random)
            yield model

    def _with_next_stage(
        self, model: Model, advance: Callable[[int], object], random: np.random.Generator
    ) -> Model:
        depth = len(model.stages)
        recipe, start = self.steps()[depth]
        last = depth + 1 == len(self.recipe.stages)
        own_shape = last or self.recipe.stages[depth + 1].stretched
        learner = Learner(self.sampler(model, vet=last and depth > 0), recipe, advance, own_shape)
        stage = learner.later(model.stages, start, random, last) if depth else learner.scanned(start, random)
        return replace(model, stages=(*model.stages, stage))

    def _with_closing(
        self, model: Model, advance: Callable[[int], object], random: np.random.Generator
    ) -> Model:
        recipe, start = self.steps()[-1]
        closing = Learner(self.sampler(model), recipe, advance).closing(start, random)
        subject = self.subject
        twins = tuple(map(int, subject.point_mirror)) if subject.mirror else ()
        return replace(
            model,
            closing=closing,
            views=subject.views.views,
            point_names=subject.point_names,
            point_twins=twins,
        )

    def sampler(self, model: Model, vet: bool = False) -> Sampler:
        """Photos with no box may just be unlabelled: they are background only if the model can `vet` them."""
        subject, scenes = self.subject, self.subject.scenes
        usable = scenes.learnt & scenes.complete
        doubtful = np.array([is_doubtful(photo) for photo in scenes.photos])
        if (usable & ~doubtful).any():
            suspects = np.flatnonzero(usable & doubtful)
            usable &= ~doubtful
            if vet and len(suspects):
                photos = [scenes.photos[image] for image in suspects.tolist()]
                usable[suspects] = truly_empty(model, photos, self.tested, self.mapper)
        if len(model.stages) > _TELLS_LEANS:
            subject = with_leans(subject, model.stages[_TELLS_LEANS])
        return Sampler(subject, self.recipe, model.sizes, self.mapper, np.flatnonzero(usable))
