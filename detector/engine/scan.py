"""The first stage of a search: every position at every scale, a few tiles at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detector.engine.hits import HIT_COLUMNS, hits_in
from detector.engine.ladder import ScanRequest, Share, shares
from detector.engine.tiling import Stack, stacks
from detector.features.banks import BANKS, NO_POSES, fill
from detector.features.jit import bundled, rounded_up
from detector.features.lattice import Lattice
from detector.features.poses import COLUMNS, VIEW
from detector.features.pyramid import Pyramid
from detector.features.tiles import TileSpace, fill_tiles, tile_space
from detector.threads import Mapper


def scan(
    pyramid: Pyramid, requests: Sequence[ScanRequest], mapper: Mapper = map, peaks: bool = True
) -> list[np.ndarray]:
    """Each request's windows that pass and, if `peaks`, beat their neighbours, as corrected poses."""
    height, width = pyramid.sizes[0].tolist()
    ladders = (request.ladder(height, width) for request in requests)
    work = [
        (share, stack)
        for share in shares(*ladders)
        for stack in stacks(share.steps, height, width, share.margins)
    ]

    def scan_stack(job: tuple[Share, Stack]) -> dict[int, np.ndarray]:
        (indices, bank, margins, _), stack = job
        lattice = stack.lattice
        space = _space(bank, rounded_up(lattice.size), rounded_up(lattice.down))
        fill_tiles(pyramid, stack.places, lattice, BANKS[bank].colour, space.tiles)
        fill(space.tiles.pixels, lattice, NO_POSES, space.bank)
        return {
            index: hits_in(requests[index].stage, space.bank.bands, stack, margins, peaks)
            for index in indices
        }

    found = list(mapper(scan_stack, work))
    return [
        _joined([part[index] for part in found if index in part], own) for index, own in enumerate(requests)
    ]


def _joined(hits: list[np.ndarray], request: ScanRequest) -> np.ndarray:
    """As poses in which every class has the one score."""
    poses = np.concatenate(hits) if hits else np.empty((0, HIT_COLUMNS))
    if len(request.stage.detectors) > 1:  # by detector, so that the order does not depend on the stacks
        poses = poses[poses[:, VIEW].argsort(kind="stable")]
    return poses.repeat([1] * COLUMNS + [request.classes], axis=1) if request.classes > 1 else poses


class _Space(NamedTuple):
    tiles: TileSpace
    bank: Any


@bundled
def _space(bank: str, size: int, down: int) -> _Space:
    """For stacks of up to so many cells, with up to so many in a row."""
    largest = Lattice.of(math.ceil(size / down), down)
    return _Space(tile_space(largest), BANKS[bank].space(largest))
