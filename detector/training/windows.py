"""Sample windows, kept as pixels, and their bands and scores by the code that detection uses."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from detector.engine.banks import BANKS
from detector.engine.jit import kernel, scratch
from detector.engine.lookups import RUN, sum_block
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.simd import LANES, load, store
from detector.engine.stage import Lookups, Stage, View


class Windows:
    """Cuts and measures one stage's windows. A set of them is an (n, pixels) array."""

    def __init__(self, stage: Stage, scanned: bool) -> None:
        self.stage, self.bank = stage, BANKS[stage.bank]
        margin = self.bank.reach * scanned  # a scanned window's bands see the image around it
        self.lattice = lattice = Lattice.of(stage.rows + 2 * margin, stage.columns + 2 * margin, LANES)
        self.origin = lattice.start + margin * (lattice.down + lattice.across)
        self.pixels = 4 * lattice.plane // LANES  # with the spare cells between planes

    def cut(self, pyramid: Pyramid, poses: np.ndarray) -> np.ndarray:
        windows = np.empty((len(poses), self.pixels), np.int16)
        for first in range(0, len(poses), LANES):
            block = poses[first : first + LANES]
            pixels = self._by_cell(pyramid.patches(block, self.stage.height, self.lattice))
            windows[first : first + LANES] = cv2.transpose(pixels)[: len(block)]
        return windows

    def places(self, columns: int | None = None) -> np.ndarray:
        """(n, 3) band, row and column of every coefficient in the middle `columns` of the window."""
        stage = self.stage
        places = np.indices((len(self.bank.names), stage.rows, stage.columns), np.int32).reshape(3, -1).T
        return places[abs(2 * places[:, 2] + 1 - stage.columns) < (columns or stage.columns)]

    def matrix(
        self, sets: list[np.ndarray], places: np.ndarray, so_far: Lookups | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The (places, windows) band values, and the scores so far. Each set wraps to fill whole blocks."""
        lattice, count = self.lattice, sum(map(whole_blocks, sets))
        offsets, scores = lattice.offsets(places), np.zeros(count)
        matrix = scratch("matrix", len(places) * count, np.uint8)[: len(places) * count].reshape(-1, count)
        scorer = so_far and self._scorer([so_far])
        for block, bands in enumerate(bands for windows in sets for bands in self._bands(windows)):
            _copy_block(bands, self.origin, offsets, matrix, block * LANES)
            if scorer:
                scores[block * LANES :][:LANES] = self._sums(scorer, bands)[0] * scorer.units[0]
        return matrix, scores

    def partial_sums(self, windows: np.ndarray, lookups: Lookups) -> np.ndarray:
        """(runs, windows) sums in table units, after each run of look-ups."""
        runs = [
            Lookups.unbounded(
                lookups.coefficients[at : at + RUN], lookups.tables[at : at + RUN], lookups.unit
            )
            for at in range(0, len(lookups), RUN)
        ]
        scorer = self._scorer(runs)
        sums = [self._sums(scorer, bands) for bands in self._bands(windows)]
        return np.concatenate([np.empty((len(runs), 0), np.int32), *sums], axis=1)[:, : len(windows)].cumsum(
            axis=0, dtype=np.int32
        )

    def best_views(self, windows: np.ndarray, stage: Stage) -> np.ndarray:
        """Which of the stage's views scores each window highest."""
        scorer = self._scorer([view.lookups for view in stage.views])
        sums = [self._sums(scorer, bands) for bands in self._bands(windows)]
        return np.concatenate(sums, axis=1).argmax(axis=0)[: len(windows)]

    def _scorer(self, sums: list[Lookups]) -> Stage:
        return replace(
            self.stage, trained=tuple(View("", 1, part) for part in sums), corrections=()
        ).without_bounds()

    def _sums(self, scorer: Stage, bands: np.ndarray) -> np.ndarray:
        sums = np.empty(len(scorer.sums) * LANES, np.int32)
        sum_block(bands, self.origin, scorer.offsets(self.lattice), *scorer.program[1:], sums)
        return sums.reshape(-1, LANES)

    def _by_cell(self, pixels: np.ndarray) -> np.ndarray:
        return pixels[self.lattice.start :][: self.pixels * LANES].reshape(-1, LANES)

    def _bands(self, windows: np.ndarray) -> Iterator[np.ndarray]:
        pixels = self.lattice.buffer("pixels", 4, np.int16)
        for first in range(0, len(windows), LANES):
            block = windows.take(np.arange(first, first + LANES), axis=0, mode="wrap")
            cv2.transpose(block, self._by_cell(pixels))
            yield self.bank.transform(pixels, self.lattice)


def whole_blocks(windows: np.ndarray) -> int:
    return -(-len(windows) // LANES) * LANES


@kernel
def _copy_block(bands: np.ndarray, origin: int, offsets: np.ndarray, matrix: np.ndarray, first: int) -> None:
    for row in range(len(offsets)):
        store(matrix, row * matrix.shape[1] + first, load(bands, origin + offsets[row]))
