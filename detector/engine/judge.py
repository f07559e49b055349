"""The later stages of a search: a closer look at each candidate, upright and at its corrected pose."""

import numpy as np

from detector.engine.banks import BANKS
from detector.engine.jit import kernel, scratch
from detector.engine.lookups import NEVER, sum_block
from detector.engine.poses import ASPECT, COLUMNS, CORRECTIONS, HEIGHT, SCORE, VIEW, correct
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.simd import HALF, LANES
from detector.engine.stage import Stage


def judge(pyramid: Pyramid, stage: Stage, poses: np.ndarray) -> np.ndarray:
    """The poses that pass the stage, corrected, with their best view and its score."""
    if stage.zoom > 1:
        poses = poses.repeat(2, axis=0)
        poses[::2, HEIGHT] *= stage.zoom
        poses[1::2, HEIGHT] /= stage.zoom
    floor = -np.inf if stage.floor is None else float(stage.floor)
    transform = BANKS[stage.bank].transform
    sums = scratch("sums", max(len(stage.views), CORRECTIONS) * LANES, np.int32)
    passed, corrections, count = np.empty(poses.shape), np.empty((len(poses), CORRECTIONS)), 0
    for first in range(0, len(poses), LANES):
        block = poses[first : first + LANES]
        lattice = Lattice.of(stage.rows, stage.columns, LANES if len(block) > HALF else HALF)
        count = _judge(
            transform(pyramid.patches(block, stage.height, lattice), lattice), lattice.start,
            stage.offsets(lattice), *stage.program[1:], stage.units, stage.aspects, float(stage.carry), floor,
            scratch("rows", LANES, np.int64), sums, block, passed, corrections, count,
        )  # fmt: skip
    if stage.corrections:
        correct(passed[:count], corrections)
    return passed[:count]


@kernel
def _judge(
    bands: np.ndarray, origin: int,
    offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray, bounds: np.ndarray, ends: np.ndarray,
    units: np.ndarray, aspects: np.ndarray, carry: float, floor: float, rows: np.ndarray, sums: np.ndarray,
    poses: np.ndarray, passed: np.ndarray, corrections: np.ndarray, count: int,
) -> int:  # fmt: skip
    """Add the block's passing poses and their corrections after the first `count`; return the new count."""
    views = len(aspects)
    sum_block(bands, origin, offsets, digits, tables, bounds, ends[: views + 1], sums)
    for lane in range(len(poses)):
        best, score, rows[lane] = -1, -np.inf, -1
        for view in range(views):
            if sums[view * LANES + lane] > NEVER and sums[view * LANES + lane] * units[view] > score:
                best, score = view, sums[view * LANES + lane] * units[view]
        score += carry * poses[lane, SCORE]
        if best >= 0 and score >= floor:
            for column in range(COLUMNS):
                passed[count, column] = poses[lane, column]
            passed[count, SCORE] = score
            passed[count, ASPECT], passed[count, VIEW] = aspects[best], best
            rows[lane], count = count, count + 1
    sets = (len(units) - views) // CORRECTIONS
    for view in range(sets):  # each set of corrections runs only if its view has won a window
        first, won = views + view * CORRECTIONS, 0
        for lane in range(len(poses)):
            if rows[lane] >= 0 and (sets == 1 or passed[rows[lane], VIEW] == view):
                won |= 1 << lane
        if won:
            sum_block(
                bands, origin, offsets, digits, tables, bounds, ends[first : first + CORRECTIONS + 1], sums
            )
        for lane in range(len(poses)):
            for index in range(CORRECTIONS * (won >> lane & 1)):
                corrections[rows[lane], index] = sums[index * LANES + lane] * units[first + index]
    return count
