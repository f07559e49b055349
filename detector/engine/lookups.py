"""Summing look-ups over windows: quantize an attribute's coefficients, read its table, add."""

from typing import Any, NamedTuple

import numpy as np

from detector.engine.jit import inline, kernel
from detector.engine.simd import (
    BREAK_EVEN,
    LANES,
    at_least,
    convert,
    count_bits,
    keep,
    load,
    look_up,
    peek,
    store,
)

RUN = 8  # look-ups between two chances to reject a window
NEVER = -(2**30)  # a bound that rejects nothing
BAND, ROW, COLUMN, LOW, HIGH = range(5)  # a coefficient's place, and the steps where it reaches 1 and 2

# Every quantizer there can be: by digit, low and high threshold, what each of the 16 steps adds to a pattern.
_digit, _low, _high, _step = np.ogrid[:4, :17, :17, :16]
_QUANTIZERS = (3**_digit * (1 * (_step >= _low) + (_step >= _high))).astype(np.uint8)


class Program(NamedTuple):
    """A stage's look-ups end to end, as the kernels read them. There are 4 or 8 coefficients to each."""

    places: np.ndarray  # (3, all coefficients) band, row, column
    digits: np.ndarray  # (look-ups, coefficients) where each one's quantizer starts; a pattern is in base 81
    tables: np.ndarray  # flat, with room to read past the last
    bounds: np.ndarray  # one for each run
    ends: np.ndarray  # where each sum's look-ups begin, and where the last ends

    @classmethod
    def of(
        cls, coefficients: list[np.ndarray], tables: list[np.ndarray], bounds: list[np.ndarray]
    ) -> "Program":
        joined = np.concatenate(coefficients).astype(np.int32)
        quantizer = np.arange(joined.shape[1]) % 4, joined[..., LOW], joined[..., HIGH], 0
        return cls(
            joined[..., :LOW].reshape(-1, 3).T.copy(),
            np.ravel_multi_index(quantizer, _QUANTIZERS.shape).astype(np.uint16),
            np.concatenate([*(table.ravel() for table in tables), np.zeros(128, np.int8)]),
            np.concatenate(bounds),
            np.cumsum([0, *map(len, tables)]),
        )


@inline
def _pattern(bands: np.ndarray, at: int, offsets: np.ndarray, digits: np.ndarray, first: int) -> int:
    """The pattern of the four coefficients from `first`, in the window at `at`."""
    pattern = 0
    for member in range(4):
        step = peek(bands, at + peek(offsets, first + member))
        pattern += peek(_QUANTIZERS, peek(digits, first + member) + step)
    return pattern


@inline
def _run_one(
    bands: np.ndarray, at: int, offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray, first: int
) -> int:
    """One run's sum for the window at `at`."""
    total = 0
    for index in range(RUN):
        lookup = first + index
        if digits.shape[1] == 4:
            total += peek(tables, 81 * lookup + _pattern(bands, at, offsets, digits, 4 * lookup))
        else:
            upper = 81 * lookup + _pattern(bands, at, offsets, digits, 8 * lookup + 4)
            total += peek(tables, 81 * upper + _pattern(bands, at, offsets, digits, 8 * lookup))
    return total


@inline
def _run_all(
    bands: np.ndarray, at: int, offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray, first: int
) -> Any:
    """One run's sums for the LANES windows from `at`, where look-ups have 4 coefficients."""
    total = convert(0, np.int16)
    for step in range(RUN):
        lookup, pattern = first + step, convert(0, np.uint8)
        for member in range(4):
            index = 4 * lookup + member
            pattern = pattern + look_up(
                _QUANTIZERS, peek(digits, index), 16, load(bands, at + peek(offsets, index))
            )
        total = total + convert(look_up(tables, 81 * lookup, 81, pattern), np.int16)
    return convert(total, np.int32)


@kernel
def sum_windows(
    bands: np.ndarray, blocks: np.ndarray, offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray,
    bounds: np.ndarray, ends: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    """Fill the flat `sums` (sum, block, lane). A window below a bound, or not asked for, gets NEVER.

    A block is two numbers: where its LANES windows start in `bands`, and a bit for each that is wanted.
    All lanes run together while enough survive; the rest finish one by one.
    """
    few = BREAK_EVEN if digits.shape[1] == 4 else LANES
    for part in range(len(ends) - 1):
        for block in range(len(blocks) // 2):
            at, alive, out = (
                blocks[2 * block],
                blocks[2 * block + 1],
                (part * len(blocks) // 2 + block) * LANES,
            )
            first, last, totals = ends[part], ends[part + 1], convert(0, np.int32)
            while first < last and count_bits(alive) > few:
                totals = totals + _run_all(bands, at, offsets, digits, tables, first)
                alive &= at_least(totals, peek(bounds, first // RUN))
                first += RUN
            store(sums, out, keep(totals, alive, NEVER))
            while alive and first < last:
                lane = count_bits((alive & -alive) - 1)
                alive &= alive - 1
                total = peek(sums, out + lane)
                for run in range(first // RUN, last // RUN):
                    total += _run_one(bands, at + lane, offsets, digits, tables, run * RUN)
                    if total < peek(bounds, run):
                        total = NEVER
                        break
                sums[out + lane] = total
