"""The scales that a scan goes through, and which of them several models share."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from detector.engine.program import compiled
from detector.engine.tiling import Margins
from detector.features.banks import BANKS
from detector.model.stage import Stage

# How far, in rungs, a size may lie beyond the first and the last rung that is scanned.
_BELOW, _ABOVE = 0.75, 0.55


class Ladder(NamedTuple):
    """What a request needs of one image. Rungs are the same whatever sizes are asked for."""

    bank: str
    rows: int  # of the window
    columns: int
    scales: int
    rungs: range  # on each, the image is shrunk by 2 ** (rung / scales)
    halved: range  # the rungs that have another half a rung below them

    def steps(self) -> list[float]:
        """The factors that the image is shrunk by, rising."""
        return sorted(
            2 ** (rung / self.scales) for rung in (*self.rungs, *(own - 0.5 for own in self.halved))
        )


class ScanRequest(NamedTuple):
    """One model's part in a scan."""

    stage: Stage
    scales: int  # in an octave
    min_size: float
    max_size: float = math.inf
    overflow: float = 1.0  # how many times larger than the image a window may be
    classes: int = 1  # each gets the scan's score
    close_up: float | None = None  # the share of the image that a window fills, from which scales are doubled

    def ladder(self, height: int, width: int) -> Ladder:
        stage, rungs, halved = self.stage, range(0), range(0)
        filling = min(height, width / compiled(stage).least_aspect)
        if (largest := self.overflow * filling) >= self.min_size:
            low, high = self._rung_of(self.min_size), self._rung_of(min(self.max_size, largest))
            rungs = range(math.ceil(low - _BELOW), math.floor(high + _ABOVE) + 1)
            if self.close_up:
                halved = range(
                    max(math.ceil(self._rung_of(self.close_up * filling) + 0.5), rungs.start + 1), rungs.stop
                )
        return Ladder(stage.bank, stage.rows, stage.columns, self.scales, rungs, halved)

    def steps(self, height: int, width: int) -> list[float]:
        return self.ladder(height, width).steps()

    def _rung_of(self, size: float) -> float:
        return self.scales * math.log2(size / self.stage.height)


class Share(NamedTuple):
    """The steps at which just these ladders scan the same bands."""

    indices: tuple[int, ...]
    bank: str
    margins: Margins
    steps: np.ndarray


@lru_cache(256)
def shares(*ladders: Ladder) -> list[Share]:
    sharers: dict[tuple[str, float], list[int]] = {}
    for index, ladder in enumerate(ladders):
        for step in ladder.steps():
            sharers.setdefault((ladder.bank, step), []).append(index)
    steps: dict[tuple[str, tuple[int, ...]], list[float]] = {}
    for (bank, step), indices in sorted(sharers.items()):
        steps.setdefault((bank, tuple(indices)), []).append(step)
    found = []
    for (bank, own), own_steps in steps.items():
        rows, columns = (
            max(ladders[index].rows for index in own),
            max(ladders[index].columns for index in own),
        )
        margins = Margins(rows // 2 + BANKS[bank].reach, columns // 2 + BANKS[bank].reach)
        found.append(Share(own, bank, margins, np.array(own_steps)))
    return found
