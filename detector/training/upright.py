"""Finding how far each example leans: learn to tell a tilt that we add, then ask about its own."""

from dataclasses import replace

import numpy as np

from detector.engine.poses import COLUMNS, TILT
from detector.engine.pyramid import Pyramid
from detector.training.boosting import Estimation, boost
from detector.training.examples import Example
from detector.training.plan import window
from detector.training.sampling import Sampler
from detector.training.views import Group
from detector.training.windows import Windows

_FEWEST = 1000  # examples; from fewer, the tables would learn each one's own lean as upright
_LOOKUPS, _SAMPLES = 512, 40_000


def with_tilts(sampler: Sampler, every: Group, random: np.random.Generator) -> list[Example]:
    """The sampler's examples, each with its tilt."""
    if len(every.members) < _FEWEST or not sampler.tilt:
        return list(sampler.examples)
    windows = Windows(window("default", round(20 / every.aspect**0.5), [every], 0.2), scanned=False)
    turned = replace(sampler, tilt=1.4 * sampler.tilt, leaning=1).objects(
        every, (), windows, _SAMPLES, 0, random
    )
    places = windows.places()
    matrix = windows.matrix([turned.windows], places)[0]
    goal = Estimation(np.resize(turned.corrections[:, TILT], matrix.shape[1]))
    lookups = boost(matrix, places, goal, _LOOKUPS, random, lambda count: None)

    def cut(example: Example) -> np.ndarray:
        pose = np.zeros((1, COLUMNS))
        pose[0, :3] = example.x, example.y, example.height
        return windows.cut(Pyramid(example.pixels), pose)

    tilts = windows.partial_sums(np.concatenate(list(map(cut, sampler.examples))), lookups)[-1] * lookups.unit
    return [
        example._replace(tilt=tilt) for example, tilt in zip(sampler.examples, tilts.tolist(), strict=True)
    ]
