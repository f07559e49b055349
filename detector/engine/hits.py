"""The windows of one stack of tiles that pass a scanned stage, as poses."""

from typing import Any, NamedTuple

import numpy as np

from detector.engine.heads import correct
from detector.engine.program import OUTPUTS, UNITS, HeadColumns, Program, compiled
from detector.engine.rejection import GROUP, GROUPS, sum_with_bounds
from detector.engine.sums import EVERY, sum_list
from detector.engine.tiling import COLUMNS as TILE_COLUMNS
from detector.engine.tiling import LEFT, ROWS, STEP, TOP, Margins, Stack, both_sides
from detector.features.jit import bundled, inline, kernel, rounded_up, scratch
from detector.features.poses import ASPECT, COLUMNS, HEIGHT, SCORE, VIEW, X, Y
from detector.features.simd import LANES, convert, peek, peek_tuple, store
from detector.model.lookups import BAND, COLUMN, NEVER, ROW
from detector.model.stage import Stage

HIT_COLUMNS = COLUMNS + 1  # a pose with the scan's one score
_NO_STRETCH, _ONLY_OUTPUT = 1.0, 0


class _Space(NamedTuple):
    """What `_scan` works in. The first plane's worth of `starts` and `sums` is for all windows, and the rest
    for the survivors.
    """

    hits: np.ndarray  # (room, HIT_COLUMNS): the result
    offsets: np.ndarray
    starts: np.ndarray
    sums: np.ndarray
    tallies: np.ndarray
    outputs: np.ndarray


@bundled
def _space(plane: int, detectors: int, coefficients: int, most_outputs: int, head_outputs: int) -> _Space:
    numbers = detectors * plane * HIT_COLUMNS
    return _Space(
        hits=scratch("hits", numbers, np.float64)[:numbers].reshape(-1, HIT_COLUMNS),
        offsets=scratch("offsets", coefficients, np.int32),
        starts=scratch("starts", 2 * plane, np.int64),
        sums=scratch("window sums", 2 * plane + (most_outputs + 1) * LANES, np.int32),
        tallies=scratch("tallies", most_outputs * LANES, np.uint16),
        outputs=scratch("outputs", GROUPS * head_outputs + 1, np.float64),
    )


class _Layout(NamedTuple):
    """How a stack of tiles lies in memory, and what its windows show."""

    origin: int  # in the bands, of the first window's top left cell
    down: int  # items from a row of cells to the next,
    plane: int  # and from a band to the next
    gap: int  # rows from a tile's last window to the next tile's first
    height: int  # of the object in a window, in pixels


def hits_in(stage: Stage, bands: np.ndarray, stack: Stack, margins: Margins, peaks: bool) -> np.ndarray:
    ready, (tiles, _, lattice), (above, beside) = compiled(stage), stack, margins
    origin = lattice.start + (above - stage.rows // 2) * lattice.down + beside - stage.columns // 2
    layout = _Layout(origin, lattice.down, lattice.plane, both_sides.py_func(above), stage.height)
    space = _space(
        rounded_up(lattice.plane), len(stage.detectors), ready.program.quantizers.size, ready.most_outputs,
        ready.columns.outputs,
    )  # fmt: skip
    count = _scan(
        bands, layout, tiles, peaks, ready.program, ready.head_lists, ready.columns, ready.aspects, space
    )
    return space.hits[:count].copy()


@kernel
def _scan(
    bands: np.ndarray, layout: _Layout, tiles: np.ndarray, peaks: bool,
    program: Program, head_lists: np.ndarray, columns: HeadColumns, aspects: np.ndarray, space: _Space,
) -> int:  # fmt: skip
    """Run each detector over a stack of tiles. Write the corrected poses to `space.hits`, and count them.

    bands: flat uint8, as `layout` says. tiles: those of a `Stack`.
    peaks: whether a window must beat its eight neighbours.
    head_lists: where each detector's heads start among the program's lists.
    aspects: one for each detector.
    """
    hits, offsets, starts, sums, tallies, outputs = space
    places = program.places
    for index in range(places.shape[1]):  # each stack has its own strides
        offsets[index] = (
            places[BAND, index] * layout.plane + places[ROW, index] * layout.down + places[COLUMN, index]
        )
    hit_starts, spare_sums = starts[layout.plane :], sums[layout.plane :]
    count: Any = np.int64(0)
    for detector in range(len(aspects)):
        window_sums, first = sums[: _open_windows(sums, tiles, layout)], count
        groups = sum_with_bounds(
            bands, layout.origin, offsets, program, detector, window_sums, starts, spare_sums
        )
        for index in range(groups * GROUP):
            at = peek(starts, index // GROUP) - layout.origin + index % GROUP
            if peek(window_sums, at) == NEVER or (peaks and _beaten(window_sums, at, layout.down)):
                continue
            hit = hits[count]
            _place(hit, at, tiles, layout)
            hit[SCORE] = hit[COLUMNS] = window_sums[at] * program.units[detector]
            hit[ASPECT], hit[VIEW] = aspects[detector], detector
            hit_starts[count - first], count = layout.origin + at, count + 1
        if columns.outputs:
            lists = head_lists[detector], head_lists[detector + 1]
            own = hits[first:count]
            _correct(bands, hit_starts, offsets, program, lists, columns, own, tallies, spare_sums, outputs)
    return count


@inline
def _open_windows(sums: np.ndarray, tiles: np.ndarray, layout: _Layout) -> int:
    """Start each window at 0, and those in the margins as dropped. Return how many sums that takes."""
    at = end = 0
    for tile in range(len(tiles)):
        columns = int(tiles[tile, TILE_COLUMNS])
        for _ in range(int(tiles[tile, ROWS])):
            while end < at + columns:
                store(sums, end, convert(NEVER, np.int32))
                end += LANES
            for column in range(columns):
                sums[np.uint64(at + column)] = 0
            at += layout.down
        at += layout.gap * layout.down
    return end


@inline
def _beaten(sums: np.ndarray, at: int, down: int) -> bool:
    """Whether one of the eight neighbours is better. Of equals, the first wins."""
    beaten = False
    for row in range(-1, 2):
        for column in range(-1, 2):
            other = at + row * down + column
            head_start = other < at  # of 1, for the earlier window
            beaten |= 0 <= other < len(sums) and peek(sums, other) + head_start > peek(sums, at)
    return beaten


@inline
def _place(pose: np.ndarray, at: int, tiles: np.ndarray, layout: _Layout) -> None:
    """Make `pose` that of the window at this item of the stack."""
    row, column, tile = at // layout.down, at % layout.down, 0
    while row >= tiles[tile, ROWS]:
        row, tile = row - tiles[tile, ROWS] - layout.gap, tile + 1
    for index in range(COLUMNS):
        pose[index] = 0
    step = tiles[tile, STEP]  # bands are centred on a cell's first pixel, half a pixel from its middle
    pose[X] = (2 * (tiles[tile, LEFT] + column) - 0.5) * step
    pose[Y] = (2 * (tiles[tile, TOP] + row) - 0.5) * step
    pose[HEIGHT] = layout.height * step


@inline
def _correct(
    bands: np.ndarray, starts: np.ndarray, offsets: np.ndarray, program: Program, lists: tuple[int, int],
    columns: HeadColumns, hits: np.ndarray, tallies: np.ndarray, sums: np.ndarray, outputs: np.ndarray,
) -> None:  # fmt: skip
    """Move the hits by the heads in this range of lists. Each hit leads one group of a sparse vector."""
    for spare in range(GROUPS if len(hits) else 0):
        starts[len(hits) + spare] = starts[0]
    for first in range(0, len(hits), GROUPS):
        column = 0
        for index in range(*lists):
            sum_list(
                bands,
                peek_tuple(starts, first, GROUPS),
                offsets,
                program,
                index,
                np.int64(EVERY),
                tallies,
                sums,
            )
            for output in range(program.lists[index, OUTPUTS]):
                unit = program.units[program.lists[index, UNITS] + output]
                for group in range(GROUPS):
                    outputs[group * columns.outputs + column] = sums[output * LANES + group * GROUP] * unit
                column += 1
        for group in range(min(GROUPS, len(hits) - first)):
            own_outputs = outputs[group * columns.outputs :]
            correct(hits[first + group], own_outputs, columns, _NO_STRETCH, _ONLY_OUTPUT)
