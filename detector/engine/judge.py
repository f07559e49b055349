"""The later stages of a search: a closer look at each candidate, upright and at its corrected pose."""

from typing import Any, NamedTuple

import numpy as np

from detector.engine.heads import correct
from detector.engine.program import OUTPUTS, UNITS, HeadColumns, Program, Rule, compiled
from detector.engine.sums import EVERY, LAST_BIT, sum_list
from detector.features.banks import BANKS, fill
from detector.features.jit import bundled, inline, kernel, scratch
from detector.features.lattice import Lattice, lattice_of
from detector.features.patches import PatchSpace, fill_patches, patch_space, stretch_of
from detector.features.poses import COLUMNS, SCORE, VIEW, copy_pose
from detector.features.pyramid import Pyramid
from detector.features.simd import LANES
from detector.model.stage import Stage


class Verdict(NamedTuple):
    poses: np.ndarray  # those that reach the floor, with their new scores, moved by the heads
    outputs: np.ndarray  # (poses, outputs) of all heads; of box experts, only the winner's are worked out


class _Space(NamedTuple):
    patches: PatchSpace
    bank: Any
    tallies: np.ndarray  # these two are for `sum_list`
    sums: np.ndarray
    lanes: np.ndarray  # of each pose that passes
    winners: np.ndarray  # each lane's best score output


@bundled
def _space(bank: str, rows: int, columns: int, outputs: int) -> _Space:
    widest = Lattice.of(rows, columns, LANES)
    return _Space(
        patches=patch_space(widest),
        bank=BANKS[bank].space(widest),
        tallies=scratch("tallies", outputs * LANES, np.uint16),
        sums=scratch("sums", outputs * LANES, np.int32),
        lanes=scratch("lanes", LANES, np.int64),
        winners=scratch("winners", LANES, np.int64),
    )


def judge(pyramid: Pyramid, stage: Stage, poses: np.ndarray) -> Verdict:
    """Take the poses through a stage. They keep their order."""
    ready = compiled(stage)
    passed, outputs = np.empty(poses.shape), np.empty((len(poses), ready.columns.outputs))
    count = _judge(
        pyramid, poses, ready.rule, ready.block_offsets, ready.program, ready.head_lists, ready.columns,
        _space(stage.bank, stage.rows, stage.columns, ready.most_outputs), passed, outputs,
    )  # fmt: skip
    return Verdict(passed[:count], outputs[:count])


@kernel
def _judge(
    pyramid: Pyramid, poses: np.ndarray, rule: Rule, block_offsets: np.ndarray, program: Program,
    head_lists: np.ndarray, columns: HeadColumns, space: _Space, passed: np.ndarray, outputs: np.ndarray,
) -> int:  # fmt: skip
    """Fill `passed` (poses, pose columns) and `outputs` (poses, all heads' outputs), and return their count.

    Each block is as narrow as its poses allow. The arguments in between are those of `Compiled`.
    """
    count = 0
    for first in range(0, len(poses), LANES):
        block, doublings = poses[first : first + LANES], 0
        while rule.narrowest << doublings < len(block):
            doublings += 1
        lattice = lattice_of(rule.rows, rule.columns, rule.narrowest << doublings)
        fill_patches(pyramid, block, rule.height, rule.width, lattice, rule.colour, space.patches)
        fill(space.patches.pixels, lattice, block, space.bank)
        count += _judge_block(
            block, lattice.start, block_offsets[doublings], rule, program, head_lists, columns, space,
            passed[count:], outputs[count:],
        )  # fmt: skip
    return count


@inline
def _judge_block(
    block: np.ndarray, origin: int, offsets: np.ndarray, rule: Rule, program: Program, head_lists: np.ndarray,
    columns: HeadColumns, space: _Space, new: np.ndarray, new_outputs: np.ndarray,
) -> int:  # fmt: skip
    """Write the poses that pass to `new`, and their heads' outputs to `new_outputs`. Return how many.

    origin, offsets: where the block's windows start in its bands, and each coefficient's offset from there.
    """
    _, bank, tallies, sums, lanes, winners = space
    bands = bank.bands
    detectors = len(head_lists) - 1
    # Each pose gets the scores of its best detector.
    for lane in range(len(block)):
        copy_pose(block[lane], new[lane])
        new[lane, SCORE] = -np.inf
    for detector in range(detectors):
        sum_list(bands, (origin,), offsets, program, detector, np.int64(EVERY), tallies, sums)
        for lane in range(len(block)):
            if _score_if_better(block[lane], new[lane], detector, program, rule.carry, sums, lane):
                winners[lane] = _best_output(0, program.lists[detector, OUTPUTS], sums, lane)

    # Those that reach the floor move to the front.
    kept = 0
    for lane in range(len(block)):
        if new[lane, SCORE] >= rule.floor:
            copy_pose(new[lane], new[kept])
            lanes[kept], kept = lane, kept + 1

    # Each gets the outputs of its own detector's heads, and is moved by them.
    for detector in range(detectors):
        wins, column = 0, 0
        for row in range(kept):
            wins += new[row, VIEW] == detector
        if not wins:
            continue
        for index in range(head_lists[detector], head_lists[detector + 1]):
            wanted = _wanted(columns, column, winners, lanes[:kept])
            sum_list(bands, (origin,), offsets, program, index, wanted, tallies, sums)
            for output in range(program.lists[index, OUTPUTS]):
                unit = program.units[program.lists[index, UNITS] + output]
                for row in range(kept):
                    if new[row, VIEW] == detector:
                        new_outputs[row, column] = sums[output * LANES + lanes[row]] * unit
                column += 1
    for row in range(kept):
        stretch = stretch_of(new[row], rule.height, rule.width)
        correct(new[row], new_outputs[row], columns, stretch, winners[lanes[row]])
    return kept


@inline
def _wanted(columns: HeadColumns, first: int, winners: np.ndarray, lanes: np.ndarray) -> int:
    """The outputs of a head's list that these lanes need: of box experts, only their best scores' own."""
    if not columns.box_stride or first != columns.box or columns.outputs > LAST_BIT:
        return EVERY
    wanted = 0
    for lane in lanes:
        wanted |= (1 << columns.box_stride) - 1 << winners[lane] * columns.box_stride
    return wanted


@inline
def _best_output(first: int, last: int, sums: np.ndarray, lane: int) -> int:
    """The highest in this lane, from `first` to before `last`; `first` if that range is empty."""
    best = first
    for output in range(first + 1, last):
        if sums[output * LANES + lane] > sums[best * LANES + lane]:
            best = output
    return best


@inline
def _class_score(
    old: np.ndarray, label: int, detector: int, program: Program, carry: float, sums: np.ndarray, lane: int
) -> float:
    """The score of a class's best look in this lane, plus what is carried over from the `old` pose."""
    classes = len(old) - COLUMNS
    looks = program.lists[detector, OUTPUTS] // classes  # 0 if a single output serves all classes
    output = _best_output(label * looks, (label + 1) * looks, sums, lane)
    unit = program.units[program.lists[detector, UNITS] + output]
    return sums[output * LANES + lane] * unit + carry * old[COLUMNS + label]


@inline
def _score_if_better(
    old: np.ndarray,
    new: np.ndarray,
    detector: int,
    program: Program,
    carry: float,
    sums: np.ndarray,
    lane: int,
) -> bool:
    """Give the `new` pose this detector's scores, if the best of them beats those of the detectors before."""
    best = -np.inf
    for label in range(len(old) - COLUMNS):
        best = max(best, _class_score(old, label, detector, program, carry, sums, lane))
    if best <= new[SCORE]:
        return False
    new[SCORE], new[VIEW] = best, detector
    for label in range(len(old) - COLUMNS):
        new[COLUMNS + label] = _class_score(old, label, detector, program, carry, sums, lane)
    return True
