"""A stage's look-ups, laid end to end as the kernels read them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from detector.features.banks import BANKS
from detector.features.filters import STEPS, ZERO
from detector.features.lattice import Lattice
from detector.features.simd import LANES
from detector.model.lookups import DIGITS, HIGH, LOW, PLACE, PLACE_FIELDS, RUN, WIDTH, Lookups
from detector.model.stage import ANGLE, BOX, BOX_OUTPUTS, TURN, Detector, Stage

# What is recorded of each list: its first look-up and the one past its last, where its tables start,
# its outputs, and where their units start.
FIRST, LAST, TABLES, OUTPUTS, UNITS = range(5)
ABSENT = -1
TABLE_SLACK = 128  # bytes that a shuffle may read past the last table

# Every quantizer there can be: by member, low and high threshold, what each value adds to a pattern.
_member, _low, _high, _value = np.ogrid[:WIDTH, : STEPS + 1, : STEPS + 1, :STEPS]
QUANTIZERS = (DIGITS**_member * (1 * (_value >= _low) + (_value >= _high))).astype(np.uint8)


class Program(NamedTuple):
    """Lists of look-ups. The detectors' scores come first, then the heads of each detector in turn."""

    places: np.ndarray  # (3, coefficients) band, row and column
    quantizers: np.ndarray  # (look-ups, 4 or 8) where each coefficient's starts in QUANTIZERS
    tables: np.ndarray  # flat uint8, ZERO more than the entries; within a list by run, output and look-up
    bounds: np.ndarray  # one for each run
    units: np.ndarray  # one for each output of each list
    lists: np.ndarray  # (lists, 5) FIRST to UNITS

    @classmethod
    def of(cls, lists: Sequence[Lookups]) -> "Program":
        coefficients = np.concatenate([lookups.coefficients for lookups in lists]).astype(np.int32)
        members = np.arange(coefficients.shape[1]) % WIDTH
        first_entries = members, coefficients[..., LOW], coefficients[..., HIGH], 0
        lengths, sizes, outputs = np.array([(len(part), part.tables.size, part.outputs) for part in lists]).T
        ends = lengths.cumsum()
        return cls(
            places=coefficients[..., PLACE].reshape(-1, PLACE_FIELDS).T.copy(),
            quantizers=np.ravel_multi_index(first_entries, QUANTIZERS.shape).astype(np.uint16),
            tables=np.concatenate([*map(_as_read, lists), np.zeros(TABLE_SLACK, np.uint8)]),
            bounds=np.concatenate([part.bounds for part in lists]),
            units=np.concatenate([part.units for part in lists]),
            lists=np.column_stack(
                [ends - lengths, ends, sizes.cumsum() - sizes, outputs, outputs.cumsum() - outputs]
            ),
        )


def _as_read(lookups: Lookups) -> np.ndarray:
    by_run = lookups.tables.view(np.uint8).reshape(lookups.outputs, -1, RUN * lookups.tables.shape[-1])
    return np.add(by_run.swapaxes(0, 1), ZERO, order="C").ravel()


class HeadColumns(NamedTuple):
    """Where the heads that move a pose start among all heads' outputs, or ABSENT; and how many there are."""

    box: int
    angle: int
    turn: int
    outputs: int
    box_stride: int = 0  # from the box for one score output to that for the next; 0 if one serves all


class Rule(NamedTuple):
    """A later stage's numbers, as a kernel takes them."""

    rows: int
    columns: int
    height: float
    width: float
    colour: bool
    narrowest: int  # of its blocks
    carry: float
    floor: float


class Compiled:
    """What the kernels need of a stage, worked out once."""

    def __init__(self, stage: Stage) -> None:
        heads = [[part for lists in own.heads.values() for part in lists] for own in stage.detectors]
        lists = [own.scores for own in stage.detectors] + [part for own in heads for part in own]
        self.program = _programs.get(stage.detectors[0], {}).get(stage.detectors[1:]) or Program.of(lists)
        _programs[stage.detectors[0]] = {stage.detectors[1:]: self.program}
        # Where each detector's heads start among the lists, and where the last one's end.
        self.head_lists = np.cumsum([len(heads), *map(len, heads)])
        self.aspects = np.array([own.aspect for own in stage.detectors], float)
        self.heads = stage.head_outputs()
        starts = {name: outputs.start for name, outputs in self.heads.items()}
        box_outputs = sum(part.outputs for part in stage.detectors[0].heads.get(BOX, ()))
        self.columns = HeadColumns(
            box=starts.get(BOX, ABSENT),
            angle=starts.get(ANGLE, ABSENT),
            turn=starts.get(TURN, ABSENT),
            outputs=sum(part.outputs for part in heads[0]),
            box_stride=BOX_OUTPUTS if box_outputs > BOX_OUTPUTS else 0,
        )
        self.most_outputs = max(part.outputs for part in lists)
        self.least_aspect = float(self.aspects.min())
        floor, bank = -math.inf if stage.floor is None else stage.floor, BANKS[stage.bank]
        self.rule = Rule(
            stage.rows, stage.columns, float(stage.height), float(stage.width), bank.colour, bank.narrowest,
            float(stage.carry), float(floor),
        )  # fmt: skip

    @cached_property
    def block_offsets(self) -> np.ndarray:
        """(widths, coefficients): where each lies from a window's start, from the narrowest block up."""
        rule = self.rule
        widths = [rule.narrowest << doublings for doublings in range((LANES // rule.narrowest).bit_length())]
        return np.array(
            [Lattice.of(rule.rows, rule.columns, across).offsets(self.program.places) for across in widths]
        )


# By a stage's first detector, and then the others: its two passes share their tables, and so the CPU's cache.
_programs: WeakKeyDictionary[Detector, dict[tuple[Detector, ...], Program]] = WeakKeyDictionary()
_compiled: WeakKeyDictionary[Stage, Compiled] = WeakKeyDictionary()


def compiled(stage: Stage) -> Compiled:
    return _compiled.get(stage) or _compiled.setdefault(stage, Compiled(stage))
