"""The later stages of a search: a closer look at each candidate, upright and at its corrected pose."""

import numpy as np

from detector.engine.banks import BANKS
from detector.engine.jit import scratch
from detector.engine.lookups import NEVER, locate, sum_windows
from detector.engine.poses import ASPECT, SCORE, VIEW, correct
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.scan import Mapper
from detector.engine.simd import LANES
from detector.engine.stage import Stage


def sum_block(stage: Stage, bands: np.ndarray, lattice: Lattice, origin: int, count: int) -> np.ndarray:
    """(sums, count) totals of the stage's views and corrections, for the windows that start at `origin`."""
    places, *rest = stage.program
    offsets = scratch("offsets", places.size, np.int32)
    locate(places, lattice.across, lattice.down, lattice.plane, offsets)
    sums = np.empty(len(stage.sums) * LANES, np.int32)
    sum_windows(bands, np.array([origin, (1 << count) - 1 if count < LANES else -1]), offsets, *rest, sums)
    return sums.reshape(-1, LANES)[:, :count]


def judge(pyramid: Pyramid, stage: Stage, poses: np.ndarray, mapper: Mapper = map) -> np.ndarray:
    """The poses that pass the stage, corrected, with their best view and its score."""
    if not len(poses):
        return poses
    lattice, transform = Lattice.of(stage.rows, stage.columns, LANES), BANKS[stage.bank].transform

    def total(first: int) -> np.ndarray:
        block = poses[first : first + LANES]
        bands = transform(pyramid.patches(block, stage.height, lattice), lattice)
        return sum_block(stage, bands, lattice, lattice.start, len(block))

    sums, views = np.concatenate(list(mapper(total, range(0, len(poses), LANES))), axis=1), len(stage.views)
    passed = sums[:views].max(axis=0) > NEVER
    values, poses = sums.T[passed] * stage.units, poses[passed]
    poses[:, SCORE], poses[:, VIEW] = values[:, :views].max(axis=1), values[:, :views].argmax(axis=1)
    if stage.corrections:
        correct(poses, values[:, views:])
    else:
        poses[:, ASPECT] = stage.aspects[poses[:, VIEW].astype(int)]
    return poses
