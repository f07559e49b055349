"""The later stages of a search: a closer look at each candidate, upright and at its corrected pose."""

import numpy as np

from detector.engine.banks import BANKS
from detector.engine.lookups import NEVER, sum_windows
from detector.engine.poses import ASPECT, CORRECTIONS, SCORE, VIEW, correct
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.simd import LANES
from detector.engine.stage import Stage


def sum_block(stage: Stage, bands: np.ndarray, lattice: Lattice, origin: int, count: int) -> np.ndarray:
    """(sums, count) totals of the stage's views and corrections, for the windows that start at `origin`."""
    block = np.array([origin, (1 << count) - 1 if count < LANES else -1])
    sums = np.empty(len(stage.sums) * LANES, np.int32)
    sum_windows(bands, block, stage.offsets(lattice), *stage.program[1:], sums)
    return sums.reshape(-1, LANES)[:, :count]


def judge(pyramid: Pyramid, stage: Stage, poses: np.ndarray) -> np.ndarray:
    """The poses that pass the stage, corrected, with their best view and its score."""
    if not len(poses):
        return poses
    lattice, transform = Lattice.of(stage.rows, stage.columns, LANES), BANKS[stage.bank].transform

    def total(first: int) -> np.ndarray:
        block = poses[first : first + LANES]
        bands = transform(pyramid.patches(block, stage.height, lattice), lattice)
        return sum_block(stage, bands, lattice, lattice.start, len(block))

    sums, views = (
        np.concatenate([total(first) for first in range(0, len(poses), LANES)], axis=1),
        len(stage.views),
    )
    passed = sums[:views].max(axis=0) > NEVER
    values, poses = sums.T[passed] * stage.units, poses[passed]
    poses[:, SCORE] = stage.carry * poses[:, SCORE] + values[:, :views].max(axis=1)
    poses[:, VIEW] = best = values[:, :views].argmax(axis=1)
    if stage.corrections:
        sets = values[:, views:].reshape(len(poses), (len(stage.sums) - views) // CORRECTIONS, CORRECTIONS)
        correct(poses, sets[np.arange(len(poses)), best % sets.shape[1]])
    else:
        poses[:, ASPECT] = stage.aspects[best]
    return poses
