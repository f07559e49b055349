"""Going on from an earlier model: its stages keep their look-ups, and get more from the data as it now is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from detector.datasets import Dataset, Photo
from detector.errors import DataError, ModelError
from detector.model.lookups import RUN
from detector.model.stage import BOX, Stage
from detector.search import Model
from detector.threads import Mapper
from detector.training.blanks import closing_heads
from detector.training.orientation import Habit, Kind
from detector.training.recipe import Recipe, Round, StageRecipe, for_examples, recipe_from
from detector.training.run import Options, Run
from detector.training.scenes import Scenes
from detector.training.subject import Subject, study_subject

_RECOUNT = 0.2
_MUCH_MORE = 1.5  # times the earlier examples


def options_of(earlier: Model, name: str, seed: int) -> Options:
    """What the earlier model was trained with."""
    try:
        if len(earlier.stages) > 1 and earlier.training["habits"].keys() == set(earlier.classes):
            return Options(
                recipe_from(earlier.recipe), earlier.training["mirror"], earlier.training["tilt"], seed
            )
    except (AttributeError, LookupError, TypeError):
        pass
    raise ModelError(
        f"{name}: cannot be improved, as it is from an earlier release or the paper's recipe: train anew"
    )


def with_classes_of(earlier: Model, dataset: Dataset) -> Dataset:
    """The data with the earlier model's classes first, so that their ids stay."""
    present = {box.label for photo in dataset.photos for box in photo.objects}
    if missing := [name for name in earlier.classes if name not in present]:
        raise DataError(
            f"the data has no example of {', '.join(missing)}, which the model would unlearn: "
            "give the earlier data as well as the new"
        )
    return replace(dataset, classes=tuple(dict.fromkeys((*earlier.classes, *dataset.classes))))


class ImprovingRun(Run):
    def __init__(
        self, earlier: Model, dataset: Dataset, learnt: Sequence[Photo], held: Sequence[Photo],
        options: Options, mapper: Mapper,
    ) -> None:  # fmt: skip
        self.earlier = earlier
        super().__init__(dataset, learnt, held, options, mapper)
        # Its scan has no room to grow: it is learnt anew if there is much more to learn, and else it stays.
        much_more = len(self.subject.scenes.ordinary()) >= _MUCH_MORE * earlier.training["examples"]
        if self.subject.classes == earlier.classes and not much_more:
            smaller = min(earlier.sizes, self.blank.sizes, key=lambda sizes: sizes.scanned_from)
            sizes = smaller if earlier.sizes.photo_side else earlier.sizes
            self.blank = replace(self.blank, stages=earlier.stages[:1], sizes=sizes, tilt=earlier.tilt)

    def study(self, dataset: Dataset, scenes: Scenes, random: np.random.Generator) -> Subject:
        _, mirror, tilt, _ = self.options
        known = {
            name: Habit(**habit | {"kind": Kind(habit["kind"])})
            for name, habit in self.earlier.training["habits"].items()
        }
        subject = study_subject(dataset, scenes, mirror, tilt, tilt or 0, known, self.mapper, random)
        return replace(subject, aspect=self.earlier.stages[0].detectors[0].aspect)

    def fitted_recipe(self, examples: int) -> Recipe:
        def brief(stage: StageRecipe) -> StageRecipe:
            """One round, which recounts the old tables and adds half as many as a first round would."""
            first = stage.rounds[0]
            plan = Round(_half(first.scores), _half(first.heads), first.shrink, _RECOUNT)
            return replace(stage, rounds=(plan,), searches=1, drawn_per_kept=1)

        recipe = for_examples(self.options.recipe, examples)
        scan, *later = recipe.stages
        return replace(recipe, stages=(scan, *map(brief, later)), closing=brief(recipe.closing))

    def looks(self) -> int:
        return self.earlier.stages[-1].detectors[0].scores.outputs // len(self.earlier.classes)

    def starting_stages(self) -> list[Stage]:
        scan, *blanks = super().starting_stages()
        return [scan, *map(_continued, self.earlier.stages[1:], blanks)]

    def starting_closing(self) -> Stage | None:
        """None if the model's own must stay as it is, since the data lacks its views or its points."""
        subject, earlier = self.subject, self.earlier
        told = set(earlier.closing.head_outputs()) if earlier.closing else set()
        if not told <= set(closing_heads(subject)):
            return None
        same = (subject.views.views, subject.point_names) == (earlier.views, earlier.point_names)
        return earlier.closing if same else super().starting_closing()

    def continue_from(self, model: Model, advance: Callable[[int], object]) -> Iterator[Model]:
        earlier = self.earlier
        for model in super().continue_from(model, advance):  # noqa: B020 (the last is wanted below)
            yield model
        if not self.closing_start:
            told = "closing", "views", "point_names", "point_twins"
            yield replace(model, **{name: getattr(earlier, name) for name in told})


def _half(lookups: int) -> int:
    """In whole runs."""
    return lookups // (2 * RUN) * RUN


def _continued(stage: Stage, blank: Stage) -> Stage:
    """An earlier stage with a blank one's classes and heads. A new class starts as the mean of the old."""
    (old,), (wanted,) = stage.detectors, blank.detectors
    mean = old.scores.tables.mean(axis=0, keepdims=True).round().astype(np.int8)
    new_outputs = wanted.scores.outputs - old.scores.outputs
    tables = np.concatenate([old.scores.tables, mean.repeat(new_outputs, axis=0)])
    scores = replace(old.scores, tables=tables, units=wanted.scores.units)
    heads = {name: old.heads.get(name, empty) for name, empty in wanted.heads.items()}
    (box,), (wanted_box,) = heads[BOX], wanted.heads[BOX]  # new classes' boxes start as old ones'
    tables = box.tables.take(range(wanted_box.outputs), axis=0, mode="wrap")
    heads[BOX] = (replace(box, tables=tables, units=wanted_box.units),)
    return replace(stage, detectors=(replace(old, scores=scores, heads=heads),), floor=None)
