"""The first stage of a search: every position at every scale, a tile at a time."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detector.engine.banks import BANKS
from detector.engine.jit import inline, kernel, scratch
from detector.engine.lookups import BAND, COLUMN, GROUP, NEVER, ROW, add_sparsely, add_to_all
from detector.engine.poses import ASPECT, COLUMNS, CORRECTIONS, HEIGHT, SCORE, TILT, VIEW, X, Y, correct
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.simd import LANES, convert, peek, store
from detector.engine.stage import Stage
from detector.threads import Mapper

_HIT = COLUMNS + CORRECTIONS  # numbers for each hit: its pose, then its corrections
_INSET = 2  # cells between the image's edge and the nearest window centre
_TILE_ROWS, _TILE_COLUMNS = 128, 256  # window centres in a tile, at most: its bands should stay in the cache


class Job(NamedTuple):
    """One model's part in a scan. Jobs share tiles where bank, height and scales an octave agree."""

    stage: Stage
    scales: int  # in an octave
    min_size: float
    max_size: float


class Tile(NamedTuple):
    step: float  # image pixels in one of the tile's
    top: int  # the first window centre, in cells
    left: int
    rows: int  # how many centres
    columns: int


def levels(job: Job, height: int, width: int) -> range:
    """The rungs to scan. Rung k shrinks the image by 2 ** (k / scales), whatever sizes are asked for."""
    largest = min(height, width / job.stage.aspects.min())
    if largest < job.min_size:
        return range(0)
    low, high = (
        job.scales * math.log2(size / job.stage.height) for size in (job.min_size, min(job.max_size, largest))
    )
    return range(math.ceil(low - 0.75), math.floor(high + 0.55) + 1)


def tiles(step: float, height: int, width: int) -> list[Tile]:
    rows = max(round(height / step / 2) + 1 - 2 * _INSET, 1)
    columns = max(round(width / step / 2) + 1 - 2 * _INSET, 1)
    if rows <= _TILE_ROWS and columns <= _TILE_COLUMNS:
        return [Tile(step, _INSET, _INSET, rows, columns)]
    tall, wide = (
        math.ceil(n / math.ceil(n / most)) for n, most in ((rows, _TILE_ROWS), (columns, _TILE_COLUMNS))
    )
    return [
        Tile(step, top + _INSET, left + _INSET, min(tall, rows - top), min(wide, columns - left))
        for top in range(0, rows, tall)
        for left in range(0, columns, wide)
    ]


def scan(pyramid: Pyramid, jobs: Sequence[Job], mapper: Mapper = map, peaks: bool = True) -> list[np.ndarray]:
    """Each job's windows that pass and, if `peaks`, beat their neighbours, as corrected poses."""
    sharers: dict[tuple[str, float], tuple[int, ...]] = {}
    for index, job in enumerate(jobs):
        for level in levels(job, pyramid.height, pyramid.width):
            rung = job.stage.bank, 2 ** (level / job.scales)
            sharers[rung] = (*sharers.get(rung, ()), index)
    scanners = {indices: _Scanner(pyramid, jobs, indices, peaks) for indices in set(sharers.values())}
    work = [
        (scanners[indices], tile)
        for (_, step), indices in sharers.items()
        for tile in tiles(step, pyramid.height, pyramid.width)
    ]
    hits = [[np.empty(0)] for _ in jobs]
    for found in mapper(lambda item: item[0].scan(item[1]), work):
        for index, numbers in found:
            hits[index].append(numbers)
    return [_poses(np.concatenate(parts), job.stage) for parts, job in zip(hits, jobs, strict=True)]


def _poses(numbers: np.ndarray, stage: Stage) -> np.ndarray:
    hits = numbers.reshape(-1, _HIT)
    poses = hits[:, :COLUMNS].copy()
    if stage.corrections:
        correct(poses, hits[:, COLUMNS:].copy())
    return poses


class _Scanner:
    """Scans tiles for the jobs that share them."""

    def __init__(self, pyramid: Pyramid, jobs: Sequence[Job], indices: tuple[int, ...], peaks: bool) -> None:
        self.pyramid, self.peaks, self.stages = (
            pyramid,
            peaks,
            [(index, jobs[index].stage) for index in indices],
        )
        self.bank = BANKS[jobs[indices[0]].stage.bank]
        self.above = max(stage.rows for _, stage in self.stages) // 2 + self.bank.reach
        self.beside = max(stage.columns for _, stage in self.stages) // 2 + self.bank.reach

    def scan(self, tile: Tile) -> list[tuple[int, np.ndarray]]:
        """The number of each job that has hits here, and those, flat."""
        (step, top, left, rows, columns), above, beside = tile, self.above, self.beside
        _, down, _, plane, start = lattice = Lattice.of(rows + 2 * above - 1, columns + 2 * beside - 1)
        bands = self.bank.transform(self.pyramid.tile(step, top - above, left - beside, lattice), lattice)
        found = []
        for index, stage in self.stages:
            program, most = stage.program, len(stage.views) * plane
            hits = scratch("hits", most * _HIT, np.float64)
            count = _scan(
                bands, start + (above - stage.rows // 2) * down + beside - stage.columns // 2, down, plane,
                *tile, stage.height, self.peaks, *program, stage.units, stage.aspects,
                scratch("offsets", program.places.size, np.int32), scratch("starts", plane + most, np.int64),
                scratch("sums", plane + most * GROUP, np.int32), hits,
            )  # fmt: skip
            if count:
                found.append((index, hits[:count].copy()))
        return found


@kernel
def _scan(
    bands: np.ndarray, origin: int, down: int, plane: int,
    step: float, top: int, left: int, rows: int, columns: int, height: int, peaks: bool,
    places: np.ndarray, digits: np.ndarray, tables: np.ndarray, bounds: np.ndarray, ends: np.ndarray,
    units: np.ndarray, aspects: np.ndarray,
    offsets: np.ndarray, starts: np.ndarray, sums: np.ndarray, hits: np.ndarray,
) -> int:  # fmt: skip
    """Write each hit's pose and corrections to `hits`, and return how many numbers that is."""
    for index in range(places.shape[1]):  # each tile has its own strides
        offsets[index] = places[BAND, index] * plane + places[ROW, index] * down + places[COLUMN, index]
    size, views = ((rows - 1) * down + columns + LANES - 1) // LANES * LANES, len(aspects)
    every, grouped, found = sums[:size], sums[plane:], starts[plane:]
    count: Any = np.int64(0)
    for view in range(views):
        _start(every, rows, columns, down)
        first, last = ends[view], ends[view + 1]
        groups = add_to_all(
            bands, origin, offsets, digits, tables, bounds, first, last, every, starts, grouped
        )
        for index in range(groups * GROUP):
            at = peek(starts, index // GROUP) - origin + index % GROUP
            if peek(every, at) == NEVER or (peaks and _beaten(every, at, down)):
                continue
            hit = hits[count * _HIT :]
            hit[X], hit[Y] = (2 * (left + at % down) - 0.5) * step, (2 * (top + at // down) - 0.5) * step
            hit[HEIGHT], hit[ASPECT], hit[TILT] = height * step, aspects[view], 0
            hit[SCORE], hit[VIEW] = every[at] * units[view], view
            found[count], count = origin + at, count + 1
    for part in range(views, len(units)):  # the corrections, with each hit at the head of a group
        for at in range(0, count * GROUP, LANES):
            store(grouped, at, convert(0, np.int32))
        add_sparsely(
            bands, found, count, offsets, digits, tables, bounds, ends[part], ends[part + 1], grouped
        )
        for index in range(count):
            hits[index * _HIT + COLUMNS + part - views] = grouped[index * GROUP] * units[part]
    return count * _HIT


@inline
def _start(sums: np.ndarray, rows: int, columns: int, down: int) -> None:
    """Windows run on from row to row, and those in the margins between start as rejected."""
    for at in range(0, len(sums), LANES):
        store(sums, at, convert(NEVER, np.int32))
    for row in range(rows):
        for column in range(columns):
            sums[np.uint64(row * down + column)] = 0


@inline
def _beaten(sums: np.ndarray, at: int, down: int) -> bool:
    """Whether one of the eight neighbours is better. Of equals, the first wins."""
    beaten = False
    for near in range(9):
        other = at + (near // 3 - 1) * down + near % 3 - 1
        beaten |= 0 <= other < len(sums) and peek(sums, other) > peek(sums, at) - (other < at)
    return beaten
