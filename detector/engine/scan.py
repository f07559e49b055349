"""The first stage of a search: every position at every scale, a few tiles at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detector.engine.banks import BANKS
from detector.engine.jit import inline, kernel, scratch
from detector.engine.lookups import BAND, COLUMN, GROUP, NEVER, ROW, add_sparsely, add_to_all
from detector.engine.poses import ASPECT, COLUMNS, CORRECTIONS, HEIGHT, SCORE, TILT, VIEW, X, Y, correct
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.simd import LANES, convert, peek, peek_tuple, store
from detector.engine.stage import Stage
from detector.engine.tiling import Tile, fits_below, tiles
from detector.threads import Mapper

_HIT = COLUMNS + CORRECTIONS  # numbers for each hit: its pose, then its corrections
_ROWS, _COLUMNS = map(Tile._fields.index, ("rows", "columns"))


class Job(NamedTuple):
    """One model's part in a scan. Jobs share tiles where bank, height and scales an octave agree."""

    stage: Stage
    scales: int  # in an octave
    min_size: float
    max_size: float


def levels(job: Job, height: int, width: int) -> range:
    """The rungs to scan. Rung k shrinks the image by 2 ** (k / scales), whatever sizes are asked for."""
    largest = min(height, width / job.stage.aspects.min())
    if largest < job.min_size:
        return range(0)
    low, high = (
        job.scales * math.log2(size / job.stage.height) for size in (job.min_size, min(job.max_size, largest))
    )
    return range(math.ceil(low - 0.75), math.floor(high + 0.55) + 1)


def scan(pyramid: Pyramid, jobs: Sequence[Job], mapper: Mapper = map, peaks: bool = True) -> list[np.ndarray]:
    """Each job's windows that pass and, if `peaks`, beat their neighbours, as corrected poses."""
    sharers: dict[tuple[str, float], tuple[int, ...]] = {}
    for index, job in enumerate(jobs):
        for level in levels(job, pyramid.height, pyramid.width):
            rung = job.stage.bank, 2 ** (level / job.scales)
            sharers[rung] = (*sharers.get(rung, ()), index)
    scanners = {indices: _Scanner(pyramid, jobs, indices, peaks) for indices in set(sharers.values())}
    work: list[tuple[_Scanner, list[Tile]]] = []
    for (_, step), indices in sorted(sharers.items()):
        scanner = scanners[indices]
        for tile in tiles(step, pyramid.height, pyramid.width):
            if work and work[-1][0] is scanner and fits_below(tile, work[-1][1], scanner.gap):
                work[-1][1].append(tile)
            else:
                work.append((scanner, [tile]))
    hits = [[np.empty(0)] for _ in jobs]
    for found in mapper(lambda item: item[0].scan(item[1]), work):
        for index, numbers in found:
            hits[index].append(numbers)
    return [_poses(np.concatenate(parts), job.stage) for parts, job in zip(hits, jobs, strict=True)]


def _poses(numbers: np.ndarray, stage: Stage) -> np.ndarray:
    hits = numbers.reshape(-1, _HIT)
    if len(stage.views) > 1:  # so that the order does not depend on how tiles were stacked
        hits = hits[hits[:, VIEW].argsort(kind="stable")]
    poses = hits[:, :COLUMNS].copy()
    if stage.corrections:
        correct(poses, hits[:, COLUMNS:].copy())
    return poses


class _Scanner:
    """Scans tiles for the jobs that share them."""

    def __init__(self, pyramid: Pyramid, jobs: Sequence[Job], indices: tuple[int, ...], peaks: bool) -> None:
        self.pyramid, self.peaks = pyramid, peaks
        self.stages = [(index, jobs[index].stage) for index in indices]
        self.bank = BANKS[jobs[indices[0]].stage.bank]
        self.above = max(stage.rows for _, stage in self.stages) // 2 + self.bank.reach
        self.beside = max(stage.columns for _, stage in self.stages) // 2 + self.bank.reach
        self.gap = 2 * self.above - 1  # rows between the centres of stacked tiles

    def scan(self, stack: list[Tile]) -> list[tuple[int, np.ndarray]]:
        """The number of each job that has hits here, and those, flat."""
        above, beside, gap = self.above, self.beside, self.gap
        places = [(step, top - above, left - beside, rows + gap) for step, top, left, rows, _ in stack]
        lattice = Lattice.of(sum(place[-1] for place in places), stack[0].columns + 2 * beside - 1)
        bands = self.bank.transform(self.pyramid.tiles(places, lattice), lattice)
        _, down, _, plane, start = lattice
        found = []
        for index, stage in self.stages:
            program, most = stage.program, len(stage.views) * plane
            hits = scratch("hits", most * _HIT, np.float64)
            count = _scan(
                bands, start + (above - stage.rows // 2) * down + beside - stage.columns // 2, down, plane,
                np.array(stack), gap, stage.height, self.peaks, *program, stage.units, stage.aspects,
                scratch("offsets", program.places.size, np.int32), scratch("starts", plane + most, np.int64),
                scratch("sums", plane + most * GROUP, np.int32), hits,
            )  # fmt: skip
            if count:
                found.append((index, hits[:count].copy()))
        return found


@kernel
def _scan(
    bands: np.ndarray, origin: int, down: int, plane: int,
    stack: np.ndarray, gap: int, height: int, peaks: bool,
    places: np.ndarray, digits: np.ndarray, tables: np.ndarray, bounds: np.ndarray, ends: np.ndarray,
    units: np.ndarray, aspects: np.ndarray,
    offsets: np.ndarray, starts: np.ndarray, sums: np.ndarray, hits: np.ndarray,
) -> int:  # fmt: skip
    """Write each hit's pose and corrections to `hits`, and return how many numbers that is."""
    for index in range(places.shape[1]):  # each tile has its own strides
        offsets[index] = places[BAND, index] * plane + places[ROW, index] * down + places[COLUMN, index]
    program = offsets, digits, tables, bounds
    views, grouped, found = len(aspects), sums[plane:], starts[plane:]
    count: Any = np.int64(0)
    for view in range(views):
        every, first, last = sums[: _start(sums, stack, gap, down)], ends[view], ends[view + 1]
        groups = add_to_all(bands, origin, *program, first, last, every, starts, grouped)
        for index in range(groups * GROUP):
            at = peek(starts, index // GROUP) - origin + index % GROUP
            if peek(every, at) == NEVER or (peaks and _beaten(every, at, down)):
                continue
            hit, row, tile = hits[count * _HIT :], at // down, 0
            while row >= stack[tile, _ROWS]:
                row, tile = row - stack[tile, _ROWS] - gap, tile + 1
            step, top, left = peek_tuple(stack, tile * stack.shape[1], 3)
            hit[X], hit[Y] = (2 * (left + at % down) - 0.5) * step, (2 * (top + row) - 0.5) * step
            hit[HEIGHT], hit[ASPECT], hit[TILT] = height * step, aspects[view], 0
            hit[SCORE], hit[VIEW] = every[at] * units[view], view
            found[count], count = origin + at, count + 1
    for part in range(views, len(units)):  # the corrections, with each hit at the head of a group
        for at in range(0, count * GROUP, LANES):
            store(grouped, at, convert(0, np.int32))
        add_sparsely(bands, found, count, *program, ends[part], ends[part + 1], grouped)
        for index in range(count):
            hits[index * _HIT + COLUMNS + part - views] = grouped[index * GROUP] * units[part]
    return count * _HIT


@inline
def _start(sums: np.ndarray, stack: np.ndarray, gap: int, down: int) -> int:
    """Start each window at 0, and those in the margins as rejected. Return how many sums that takes."""
    at = end = 0
    for tile in range(len(stack)):
        columns = int(stack[tile, _COLUMNS])
        for _ in range(int(stack[tile, _ROWS])):
            while end < at + columns:
                store(sums, end, convert(NEVER, np.int32))
                end += LANES
            for column in range(columns):
                sums[np.uint64(at + column)] = 0
            at += down
        at += gap * down
    return end


@inline
def _beaten(sums: np.ndarray, at: int, down: int) -> bool:
    """Whether one of the eight neighbours is better. Of equals, the first wins."""
    beaten = False
    for near in range(9):
        other = at + (near // 3 - 1) * down + near % 3 - 1
        beaten |= 0 <= other < len(sums) and peek(sums, other) > peek(sums, at) - (other < at)
    return beaten
