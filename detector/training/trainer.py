"""`train`: from data to a calibrated model, in rounds that can be resumed."""

import hashlib
import math
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from detector.datasets import Dataset, read_dataset
from detector.engine.poses import CORRECTIONS
from detector.engine.scan import Mapper
from detector.engine.stage import Stage
from detector.errors import DetectorError, ModelError
from detector.model import Model
from detector.modelfile import load
from detector.search import mapping
from detector.training import material
from detector.training.examples import cut_examples
from detector.training.holdout import calibrated
from detector.training.learner import Learner
from detector.training.paper import PaperLearner, paper_plan
from detector.training.plan import Plan, default_plan
from detector.training.sampling import Sampler
from detector.training.sheets import pack_backgrounds
from detector.training.upright import with_tilts
from detector.training.views import AS_IS, EITHER, Group, place_in_views, pooled

RECIPES: dict[str, tuple[Callable[[Sequence[Group], bool], Plan], type[Learner]]] = {
    "default": (default_plan, Learner),
    "paper": (paper_plan, PaperLearner),
}
_TILT = 35  # degrees, for an object about as wide as it is high


def train(
    data: Any,
    *,
    negatives: Any = None,
    label: str | None = None,
    output: str | os.PathLike[str] | None = None,
    mirror: bool = True,
    tilt: float | None = None,
    recipe: str = "default",
    seed: int = 0,
    threads: int | None = None,
    quiet: bool = False,
) -> Model:
    """Train a detector. The same data, options and seed give the same model, on any number of threads.

    `data` and `negatives` are as for `read_dataset`, and `label` chooses the class. With `output`, the
    model is saved there, and an interrupted run resumes from its last round. Turn `mirror` off for objects
    such as text. `tilt` is the most that examples are turned, in degrees. The held-out figures are printed
    unless `quiet`, and kept in the model's `training`.
    """
    if recipe not in RECIPES:
        raise DetectorError(f"no recipe {recipe!r}: choose from {', '.join(RECIPES)}")
    if seed < 0 or not 0 <= (tilt or 0) <= 60:
        raise DetectorError("tilt must be from 0 to 60 degrees, and seed 0 or more")
    say = partial(tqdm.write, file=sys.stderr) if not quiet else lambda text: None
    dataset = read_dataset(data, negatives=negatives, label=label)
    material.check(dataset)
    say(dataset.summary())
    options = {"recipe": recipe, "mirror": mirror, "tilt": tilt, "seed": seed}
    checkpoint = Checkpoint(output, dataset, options)
    with mapping(cv2.getNumberOfCPUs() if threads is None else threads) as mapper:
        run = Run(dataset, mapper, **options)
        say(run.summary())
        model, done = checkpoint.restore() or (run.blank, 0)
        if done:
            say(f"Resuming after round {done}")
        model = run.rounds(model, done, checkpoint.keep, quiet)
        model, figures = calibrated(model, run.held, mapper)
    held_out = {name: getattr(figures, name) for name in ("objects", "ap", "recall", "precision")}
    model = replace(
        model, training={**options, "data": dataset.summary().splitlines()[0], run.tested_on: held_out}
    )
    checkpoint.finish(model)
    say(f"\nOn {run.tested_on.replace('_', '-')} images:\n{figures.text()}")
    return model


class Run:
    """The samplers and the plan for one data set."""

    def __init__(
        self, dataset: Dataset, mapper: Mapper, recipe: str, mirror: bool, tilt: float | None, seed: int
    ) -> None:
        self.mirror, self.seed = mirror, seed
        random = np.random.default_rng(seed)
        training, held = material.split(dataset.photos, random)
        # With all objects, or all background, in one photo, there is none to hold out.
        self.tested_on = "held_out" if held.with_objects and held.complete else "training"
        self.held = material.Part(
            held.with_objects or training.with_objects, held.complete or training.complete
        )
        left, top, right, bottom = np.array([box.xyxy for p in training.with_objects for box in p.objects]).T
        aspect = float(np.median((right - left) / (bottom - top)))
        shown = 46 * (0.8 / aspect) ** 0.3
        examples = cut_examples(training.with_objects, 1.15 * shown, mapper)
        self.count = len(examples)
        examples += cut_examples(self.held.with_objects, 1.15 * shown, mapper)
        self.views = place_in_views(examples, mirror, random)
        make_plan, self.learner = RECIPES[recipe]
        self.plan = make_plan(
            [part for view in self.views if len((part := self._part(view, False)).members)], mirror
        )
        scanned = self.plan.stages[0].stage.height
        self.blank = Model(
            dataset.label,
            (),
            self.plan.scales,
            round(np.clip(0.8 * np.percentile(bottom - top, 1), scanned, 1.6 * scanned)),
        )
        tilt = _TILT / max(1.25 * aspect, 0.6 / aspect, 1.25) * 1.25 if tilt is None else tilt
        self.training, self.held_out = (
            Sampler(
                examples,
                pack_backgrounds(part.complete, mapper),
                self.plan.scales,
                0.55 * shown,
                shown,
                math.radians(tilt),
                mapper,
            )
            for part in (training, self.held)
        )
        examples = with_tilts(self.training, pooled(self.plan.stages[0].groups, "", mirror), random)
        self.training, self.held_out = (
            replace(one, examples=examples) for one in (self.training, self.held_out)
        )
        self.held_groups = {}
        for stage in self.plan.stages:
            for group in stage.groups:
                self.held_groups[group.name] = self._held(group)

    def _part(self, group: Group, held: bool) -> Group:
        kept = (group.members >= self.count) == held
        return group._replace(members=group.members[kept], flips=group.flips[kept])

    def _held(self, group: Group) -> Group:
        """The held-out examples of the views that a group was made from, or its own if there are none."""
        parts = [
            self._part(view, True) for view in self.views if view.name in (group.sources or (group.name,))
        ]
        members, flips = (
            np.concatenate(column) for column in zip(*((p.members, p.flips) for p in parts), strict=True)
        )
        if group.sources:
            flips[:] = EITHER if self.mirror else AS_IS
        return group._replace(members=members, flips=flips) if len(members) else group

    def summary(self) -> str:
        last = self.plan.stages[-1]
        names = [name for group in last.groups for name in (group.name, group.mirror) if name]
        window = f"{2 * last.stage.columns}x{2 * last.stage.rows}"
        return f"Learning from {self.count:,} examples; window {window}; views: {', '.join(names)}"

    def rounds(self, model: Model, done: int, keep: Callable[[Model, int], None], quiet: bool) -> Model:
        """Run the rounds after the first `done`. Each has its own seed, so resuming changes nothing."""
        rounds = [
            (depth, count)
            for depth, plan in enumerate(self.plan.stages)
            for count in (*plan.rounds, *([0] if plan.corrections else []))
        ]
        costs = [
            count * len((plan := self.plan.stages[depth]).groups) or 0
            if count
            else self.plan.stages[depth].corrections * CORRECTIONS
            for depth, count in rounds
        ]
        with tqdm(
            total=sum(costs),
            initial=sum(costs[:done]),
            unit=" tables",
            smoothing=0,
            disable=quiet,
            mininterval=0.2 if sys.stderr.isatty() else 15,
        ) as bar:
            for number, (depth, count) in enumerate(rounds[done:], done + 1):
                plan, before = self.plan.stages[depth], model.stages[:depth]
                bar.set_description(f"Round {number}/{len(rounds)}, {plan.name}")
                learner = self.learner(
                    plan,
                    before,
                    self.training,
                    self.held_out,
                    [self.held_groups[g.name] for g in plan.groups],
                    bar.update,
                )
                stage: Stage = model.stages[depth] if depth < len(model.stages) else plan.stage
                random = np.random.default_rng([self.seed, number])
                stage = (
                    learner.extend(stage, count, random)
                    if count
                    else learner.corrected(stage, self.mirror, random)
                )
                model = replace(model, stages=(*before, stage))
                keep(model, number)
        return model


class Checkpoint:
    """The model so far, kept beside the output with a digest of the data and options that it came from."""

    def __init__(
        self, output: str | os.PathLike[str] | None, dataset: Dataset, options: dict[str, Any]
    ) -> None:
        self.output = None if output is None else Path(output)
        self.path = self.output and self.output.with_name(self.output.name + ".resume")
        digest = hashlib.sha256(repr((dataset.label, options)).encode())
        for photo in dataset.photos if self.output else ():
            source = photo.source
            content = (
                (source.stat().st_size, source.stat().st_mtime_ns)
                if isinstance(source, Path)
                else source.tobytes()
            )
            digest.update(repr((content, photo.objects, photo.ignored.tolist(), photo.complete)).encode())
        self.key = digest.hexdigest()

    def restore(self) -> tuple[Model, int] | None:
        with suppress(ModelError):
            if self.path and (model := load(self.path)).training.get("key") == self.key:
                return model, model.training["rounds"]
        return None

    def keep(self, model: Model, rounds: int) -> None:
        if self.path:
            replace(model, training={"key": self.key, "rounds": rounds}).save(self.path)

    def finish(self, model: Model) -> None:
        if self.output and self.path:
            model.save(self.output)
            self.path.unlink(missing_ok=True)
