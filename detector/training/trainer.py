"""`train`: from data to a calibrated model."""

import os
import sys
from dataclasses import replace
from typing import Any

from tqdm import tqdm

from detector.datasets import read_dataset
from detector.engine.jit import release_scratch
from detector.errors import DetectorError
from detector.model import Model
from detector.threads import mapping
from detector.training.checkpoint import Checkpoint
from detector.training.holdout import calibrated
from detector.training.learner import AT_ONCE
from detector.training.material import check, readable
from detector.training.run import RECIPES, Run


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

    def say(text: str) -> None:
        if not quiet:
            print(text, file=sys.stderr)

    if recipe not in RECIPES:
        raise DetectorError(f"no recipe {recipe!r}: choose from {', '.join(RECIPES)}")
    if seed < 0 or not 0 <= (tilt or 0) <= 60:
        raise DetectorError("tilt must be from 0 to 60 degrees, and seed 0 or more")
    options: dict[str, Any] = {"recipe": recipe, "mirror": mirror, "tilt": tilt, "seed": seed}
    with mapping(threads) as mapper, mapping(min(threads or AT_ONCE, AT_ONCE)) as fitting:
        dataset = read_dataset(data, negatives=negatives, label=label)
        check(dataset)  # from the headers, at once; and again without the photos that turn out bad
        check(dataset := readable(dataset, mapper, quiet))
        say(dataset.summary())
        checkpoint = None if output is None else Checkpoint(output, dataset, options)
        run = Run(dataset, mapper, **options, fitting=fitting)
        say(run.summary())
        model = (checkpoint and checkpoint.restore()) or run.blank
        if done := model.training["rounds"]:
            say(f"Resuming after round {done} of {len(run.rounds)}")
        model, figures = calibrated(_finished(run, model, checkpoint, quiet), run.held, mapper)
    release_scratch()
    held_out = {name: round(getattr(figures, name), 3) for name in ("objects", "ap", "recall", "precision")}
    notes = {**options, "tilt": run.tilt, "data": dataset.summary().splitlines()[0], run.tested_on: held_out}
    model = replace(model, training=notes)
    if checkpoint:
        checkpoint.finish(model)
    say(f"\nOn {run.tested_on.replace('_', '-')} images:\n{figures.text()}")
    if figures.ap < 0.5:
        say("This model is weak. Check the boxes, or add examples and narrow them to one look of the object.")
    return model


def _finished(run: Run, start: Model, checkpoint: Checkpoint | None, quiet: bool) -> Model:
    model = start
    with tqdm(
        desc="Training", total=run.tables(), initial=run.tables(start.training["rounds"]), unit=" tables",
        smoothing=0, disable=quiet, mininterval=0.2 if sys.stderr.isatty() else 15,
    ) as bar:  # fmt: skip
        for model in run.continue_from(start, bar.update):
            if checkpoint:
                checkpoint.keep(model)
            bar.set_postfix_str(f"{model.training['rounds']} of {len(run.rounds)} rounds done")
    return model
