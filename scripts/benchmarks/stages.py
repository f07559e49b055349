"""Where a detection's time goes, found by wrapping the engine's kernels from outside."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
from numba.core.dispatcher import Dispatcher

from benchmarks.bench import SETS, Bench
from benchmarks.markdown import row, table
from benchmarks.speed import TIMED
from benchmarks.timing import timer, turns
from detector import Model, search
from detector.engine.lookups import NEVER, RUN
from detector.engine.stage import Lookups

_SPARSE, _DENSE = "scan: sparse tables and peaks", "scan: dense tables"
_PARTS = {  # by the module that calls a kernel: its part in the scan, and in a later stage
    "pyramid": ("resize", "patches"),
    "bands": ("scan: bands", "bands"),
    "scan": (_SPARSE, ""),
    "judge": ("", "tables"),
    "merge": ("merge", ""),
}


def times(bench: Bench) -> None:
    for name in ("fddb-dev", "cars-dev"):
        label, min_size, _ = SETS[name]
        model, images = bench.model(label), bench.images(name, TIMED)
        fastest: dict[str, float] = defaultdict(float)
        for turn in turns(images):
            runs = [_parts(model, turn, min_size) for _ in range(bench.repeats)]
            for part in runs[0]:
                fastest[part] += min(run[part] for run in runs)
        total = fastest.pop("all")
        fastest[_SPARSE] -= fastest[_DENSE]
        fastest |= {"Python overhead": total - sum(fastest.values()), "all": total}
        table(f"{label} on {name}", "ms an image", "share")
        for part, spent in fastest.items():
            row(part, f"{1000 * spent / len(images):.3f}", f"{spent / total:.0%}")


def _parts(model: Model, images: Sequence[np.ndarray], min_size: float) -> dict[str, float]:
    whole = timer(model.detect, min_size=min_size)
    whole(images)  # kernels must be compiled before those that they call are wrapped
    dense = _kernel_seconds(_first_run_only(model), images, min_size)[_SPARSE]
    parts = list(_kernel_seconds(model, images, min_size).items())
    parts.insert([part for part, _ in parts].index(_SPARSE), (_DENSE, dense))
    return {**dict(parts), "all": whole(images)}


@cache
def _first_run_only(model: Model) -> Model:
    """Only the look-ups that every window gets, after which all are rejected."""
    stage, views = model.stages[0], []
    for view in stage.trained:
        old = view.lookups
        first = Lookups(old.coefficients[:RUN], old.tables[:RUN], np.full(1, -NEVER, np.int32), old.unit)
        views.append(replace(view, lookups=first))
    return replace(model, stages=(replace(stage, trained=tuple(views)),))


def _kernel_seconds(model: Model, images: Sequence[np.ndarray], min_size: float) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)
    judge, judging = search.judge, []

    def numbered(pyramid: Any, stage: Any, *rest: Any) -> Any:
        judging.append(model.stages.index(stage) + 1)
        poses = judge(pyramid, stage, *rest)
        judging.pop()
        return poses

    def timed(function: Callable[..., Any], scanning: str, later: str) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            part, start = f"stage {judging[0]}: {later}" if judging else scanning, time.perf_counter()
            result = function(*arguments, **options)
            spent[part] += time.perf_counter() - start
            return result

        return wrapper

    with ExitStack() as stack:
        stack.enter_context(patch.object(search, "judge", numbered))
        stack.enter_context(patch.object(search, "load_picture", timed(search.load_picture, "to grey", "")))
        for name, parts in _PARTS.items():
            module = sys.modules[f"detector.engine.{name}"]
            for attribute, value in list(vars(module).items()):
                if isinstance(value, Dispatcher):
                    stack.enter_context(patch.object(module, attribute, timed(value, *parts)))
        timer(model.detect, min_size=min_size)(images)
    return spent
