"""Timing contenders in turns, so that a busy machine slows them all alike."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

Timer = Callable[[Sequence[Any]], float]  # the seconds that some items take
_TURN = 10  # items
_WARM_UPS = 2  # ONNX Runtime lays out its memory anew in its second run


def seconds(work: Callable[[Any], object], items: Sequence[Any]) -> float:
    start = time.perf_counter()
    for item in items:
        work(item)
    return time.perf_counter() - start


def timer(work: Callable[..., object], **options: Any) -> Timer:
    return partial(seconds, partial(work, **options))


def race(timers: Mapping[str, Timer], items: Sequence[Any], repeats: int) -> dict[str, float]:
    """Each contender's milliseconds an item, from the fastest repeat of each turn."""
    for warm_up in timers.values():
        warm_up([items[0]] * _WARM_UPS)
    turns = [items[first : first + _TURN] for first in range(0, len(items), _TURN)]
    times = [
        [[_once_warm(measure, turn) for measure in timers.values()] for turn in turns] for _ in range(repeats)
    ]
    each = 1000 * np.min(times, axis=0).sum(axis=0) / len(items)
    return dict(zip(timers, each.tolist(), strict=True))


def _once_warm(measure: Timer, turn: Sequence[Any]) -> float:
    """The others have emptied the CPU's caches, as no loop over photos would. One large item refills them."""
    if len(turn) > 1:
        measure(turn[-1:])
    return measure(turn)
