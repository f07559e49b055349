"""Made-up scenes and look-ups. `python tests/synthetic.py FILE` trains the tiny model that the tests keep."""

import sys
from contextlib import contextmanager
from unittest.mock import patch

import cv2
import numpy as np

import detector
from detector.engine.banks import BANKS
from detector.engine.lookups import RUN
from detector.engine.stage import Lookups
from detector.training.run import RECIPES


def clutter(random, side):
    grey = cv2.resize(random.uniform(60, 200, (side // 6, side // 6)), (side, side))
    for _ in range(side * side // 500):
        start = random.integers(side, size=2)
        end = start + random.integers(-20, 20, 2)
        cv2.line(grey, start.tolist(), end.tolist(), random.uniform(0, 255), 2)
    return _noisy(grey, random)


def scene(random, facing="right", side=96):
    """Clutter with one sign, about 36 pixels high and dark on the side that it faces; and the sign's box."""
    grey, radius = clutter(random, side), int(random.integers(16, 21))
    x, y = (side // 2 + random.integers(-6, 7, 2)).tolist()
    ahead = radius if facing == "right" else -radius
    cv2.circle(grey, (x, y), radius, random.uniform(200, 250), -1)
    cv2.fillPoly(grey, [np.array([(x, y - 12), (x + ahead - 2, y), (x, y + 12)])], random.uniform(0, 50))
    return _noisy(grey, random), [(x - radius, y - radius, x + radius + 1, y + radius + 1)]


def scenes(seed, count, facing="right"):
    random = np.random.default_rng(seed)
    return [scene(random, facing) for _ in range(count)]


def _noisy(grey, random):
    return np.clip(grey + random.normal(0, 4, grey.shape), 0, 255).astype(np.uint8)


def random_lookups(random, count, rows, columns, width=4, unit=1 / 128, bound=None):
    """Look-ups on the default bands. With `bound`, that is every run's."""
    shape = (count, width)
    places = random.integers((len(BANKS["default"].names), rows, columns), size=(*shape, 3))
    coefficients = np.dstack([places, np.sort(random.integers(17, size=(*shape, 2)))]).astype(np.uint8)
    tables = random.integers(-128, 128, (count, 3**width)).astype(np.int8)
    if bound is None:
        return Lookups.unbounded(coefficients, tables, unit)
    return Lookups(coefficients, tables, np.full(count // RUN, bound, np.int32), unit)


@contextmanager
def little_effort():
    """The default recipe with every stage and round, but few samples and look-ups."""
    make_plan, learner = RECIPES["default"]

    def small_plan(*arguments):
        plan = make_plan(*arguments)
        small = {"objects": 512, "backgrounds": 1024, "corrections": 16}
        stages = [
            s._replace(rounds=(16, 16)[: len(s.rounds)], sheets=min(s.sheets, 1), **small)
            for s in plan.stages
        ]
        return plan._replace(stages=stages)

    with patch.dict(RECIPES, default=(small_plan, learner)):
        yield


if __name__ == "__main__":
    with little_effort():
        detector.train(scenes(0, 40), label="sign", output=sys.argv[1])
