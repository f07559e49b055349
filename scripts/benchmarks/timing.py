"""Timing contenders in turns, so that a busy machine slows them all alike."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

Timer = Callable[[Sequence[Any]], float]  # the seconds that some items take
_TURN = 10  # items: enough for a contender to warm the CPU's caches


def seconds(work: Callable[[Any], object], items: Sequence[Any]) -> float:
    start = time.perf_counter()
    for item in items:
        work(item)
    return time.perf_counter() - start


def timer(work: Callable[..., object], **options: Any) -> Timer:
    return partial(seconds, partial(work, **options))


def turns(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[first : first + _TURN] for first in range(0, len(items), _TURN)]


def race(timers: Sequence[Timer], items: Sequence[Any], repeats: int) -> list[float]:
    """Each contender's milliseconds an item, from the fastest repeat of each turn."""
    for warm_up in timers:
        warm_up(items[:1])
    times = np.array(
        [[[measure(turn) for measure in timers] for turn in turns(items)] for _ in range(repeats)]
    )
    return (1000 * times.min(axis=0).sum(axis=0) / len(items)).tolist()
