"""The first stage of a search: every position at every scale, a tile at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.engine.banks import BANKS
from detector.engine.jit import kernel, scratch
from detector.engine.lookups import BAND, COLUMN, NEVER, ROW, sum_windows
from detector.engine.poses import ASPECT, COLUMNS, CORRECTIONS, HEIGHT, SCORE, TILT, VIEW, X, Y, correct
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.simd import LANES, at_least, count_bits, load, peek
from detector.engine.stage import Stage
from detector.threads import Mapper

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
    hits = numbers.reshape(-1, COLUMNS + CORRECTIONS)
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
            hits = scratch("hits", most * (COLUMNS + CORRECTIONS), np.float64)
            count = _scan(
                bands, start + (above - stage.rows // 2) * down + beside - stage.columns // 2, down, plane,
                *tile, stage.height, self.peaks, *program, stage.units, stage.aspects,
                scratch("offsets", program.places.size, np.int32), scratch("blocks", plane, np.int64),
                scratch("sums", most + CORRECTIONS * LANES, np.int32), hits,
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
    offsets: np.ndarray, blocks: np.ndarray, sums: np.ndarray, hits: np.ndarray,
) -> int:  # fmt: skip
    """Write each hit's pose and corrections to `hits`, and return how many numbers that is."""
    for index in range(places.shape[1]):  # each tile has its own strides
        offsets[index] = places[BAND, index] * plane + places[ROW, index] * down + places[COLUMN, index]
    count, views = ((rows - 1) * down + columns + LANES - 1) // LANES, len(aspects)
    size, written = count * LANES, 0
    for block in range(count):  # blocks run on from row to row, and leave out the margins between
        wanted, first = 0, block * LANES
        for row in range(first // down, min((first + LANES - 1) // down + 1, rows)):
            low, high = max(row * down - first, 0), min(row * down + columns - first, LANES)
            if high > low:
                wanted |= (2 << high - 1) - (1 << low)
        blocks[2 * block], blocks[2 * block + 1] = origin + first, wanted
    sum_windows(bands, blocks[: 2 * count], offsets, digits, tables, bounds, ends[: views + 1], sums)
    extra = sums[views * size :]
    for first in range(0, views * size, LANES):
        passed = at_least(load(sums, first), NEVER + 1)
        while passed:
            view, at = divmod(first + count_bits((passed & -passed) - 1), size)
            passed &= passed - 1
            total, beaten = peek(sums, view * size + at), False
            for near in range(9 * peaks):
                other = at + (near // 3 - 1) * down + near % 3 - 1
                beaten |= 0 <= other < size and peek(sums, view * size + other) > total - (other < at)
            if beaten:
                continue
            hit = hits[written:]
            written += COLUMNS + CORRECTIONS
            hit[X], hit[Y] = (2 * (left + at % down) - 0.5) * step, (2 * (top + at // down) - 0.5) * step
            hit[HEIGHT], hit[ASPECT], hit[TILT] = height * step, aspects[view], 0
            hit[SCORE], hit[VIEW] = total * units[view], view
            blocks[0], blocks[1] = origin + at, 1
            sum_windows(bands, blocks[:2], offsets, digits, tables, bounds, ends[views:], extra)
            for index in range(len(units) - views):
                hit[COLUMNS + index] = peek(extra, index * LANES) * units[views + index]
    return written
