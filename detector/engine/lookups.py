"""Summing look-ups over windows: quantize an attribute's coefficients, read its table, add."""

from typing import Any, NamedTuple

import numpy as np

from detector.engine.jit import inline, kernel
from detector.engine.simd import (
    LANES,
    at_least,
    convert,
    count_bits,
    gather,
    keep,
    load,
    load_parts,
    look_up,
    peek,
    peek_tuple,
    store,
)

_GROUPS = 8  # places that one vector is loaded from once survivors are few: their addresses fit in registers
GROUP = LANES // _GROUPS  # neighbouring windows at each
_WHOLE = 2**GROUP - 1  # a bit for each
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
    ends: np.ndarray  # where each sum's runs begin, and where the last ends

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
            np.cumsum([0, *map(len, bounds)]),
        )


@inline
def _pattern(bands: np.ndarray, starts: Any, offsets: np.ndarray, digits: np.ndarray, first: int) -> Any:
    """The patterns of the four coefficients from `first`, in the windows that run on from `starts`."""
    pattern = convert(0, np.uint8)
    for member in range(4):
        steps = load_parts(bands, starts, peek(offsets, first + member))
        pattern = pattern + look_up(_QUANTIZERS, peek(digits, first + member), 16, steps)
    return pattern


@inline
def _stretch(bounds: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """The runs from `first` that can be added in one go: up to a bound, and within 16 bits."""
    end = first + 1
    while end < min(last, first + 256 // RUN) and peek(bounds, end - 1) == NEVER:
        end += 1
    return first, end


@inline
def _add(
    bands: np.ndarray, starts: Any, offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray,
    bounds: np.ndarray, runs: tuple[int, int], sums: np.ndarray, at: int,
) -> int:  # fmt: skip
    """Add a stretch to a vector of `sums`, set those below its bound to NEVER, and mark the others."""
    total = convert(0, np.int16)
    for lookup in range(runs[0] * RUN, runs[1] * RUN):
        if digits.shape[1] == 4:
            entries = look_up(tables, 81 * lookup, 81, _pattern(bands, starts, offsets, digits, 4 * lookup))
        else:
            lower = convert(_pattern(bands, starts, offsets, digits, 8 * lookup), np.int16)
            upper = convert(_pattern(bands, starts, offsets, digits, 8 * lookup + 4), np.int16)
            entries = gather(tables, 81 * 81 * lookup, upper * 81 + lower)
        total = total + convert(entries, np.int16)
    totals = load(sums, at) + convert(total, np.int32)
    alive = at_least(totals, max(peek(bounds, runs[1] - 1), NEVER // 2))
    store(sums, at, keep(totals, alive, NEVER))
    return alive


@kernel
def add_densely(
    bands: np.ndarray, origin: int, offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray,
    bounds: np.ndarray, first: int, last: int, sums: np.ndarray,
) -> int:  # fmt: skip
    """Add runs `first` to `last` to the sums of the windows from `origin` on, which fill whole vectors.

    It stops once `add_sparsely` would be faster, as it never is for one vector, and returns the next run.
    """
    while first < last:
        runs, alive = _stretch(bounds, first, last), 0
        for at in range(0, len(sums), LANES):
            if at_least(load(sums, at), NEVER + 1):
                starts = (origin + at,)
                alive += count_bits(_add(bands, starts, offsets, digits, tables, bounds, runs, sums, at))
        first = runs[1]
        if alive * GROUP <= len(sums) - LANES:
            break
    return first


@kernel
def add_sparsely(
    bands: np.ndarray, starts: np.ndarray, count: int, offsets: np.ndarray, digits: np.ndarray,
    tables: np.ndarray, bounds: np.ndarray, first: int, last: int, sums: np.ndarray,
) -> int:  # fmt: skip
    """The same for `count` groups of windows, each with its start in `bands`, and its sums in a row.

    It moves the groups with a survivor to the front, and counts them. Both arrays need a vector to spare.
    """
    while first < last:
        for spare in range(_GROUPS):
            starts[count + spare] = starts[0]
        runs, kept = _stretch(bounds, first, last), 0
        for group in range(0, count, _GROUPS):
            places = peek_tuple(starts, group, _GROUPS)
            alive = _add(bands, places, offsets, digits, tables, bounds, runs, sums, group * GROUP)
            for index in range(min(_GROUPS, count - group)):
                _copy_group(sums, (group + index) * GROUP, sums, kept * GROUP)
                starts[np.uint64(kept)] = peek(starts, group + index)
                kept += alive >> index * GROUP & _WHOLE != 0
        first, count = runs[1], kept
    return count


@inline
def add_to_all(
    bands: np.ndarray, origin: int, offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray,
    bounds: np.ndarray, first: int, last: int, sums: np.ndarray, starts: np.ndarray, grouped: np.ndarray,
) -> int:  # fmt: skip
    """Add the runs densely, then sparsely. Return how many groups survive; `starts` lists them."""
    first = add_densely(bands, origin, offsets, digits, tables, bounds, first, last, sums)
    count: Any = np.int64(0)
    for at in range(0, len(sums), LANES):
        alive = at_least(load(sums, at), NEVER + 1)
        for lane in range(0, LANES, GROUP):
            _copy_group(sums, at + lane, grouped, count * GROUP)
            starts[np.uint64(count)] = origin + at + lane
            count += alive >> lane & _WHOLE != 0
        store(sums, at, convert(NEVER, np.int32))
    count = add_sparsely(bands, starts, count, offsets, digits, tables, bounds, first, last, grouped)
    for group in range(count):
        _copy_group(grouped, group * GROUP, sums, starts[group] - origin)
    return count


@inline
def _copy_group(source: np.ndarray, at: int, target: np.ndarray, to: int) -> None:
    items = peek_tuple(source, at, GROUP)
    for index in range(GROUP):
        target[np.uint64(to + index)] = items[index]


@kernel
def sum_block(
    bands: np.ndarray, origin: int, offsets: np.ndarray, digits: np.ndarray, tables: np.ndarray,
    bounds: np.ndarray, ends: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    """Fill the flat `sums` (sum, lane) for the vector of windows at `origin`. A rejected one gets NEVER."""
    for part in range(len(ends) - 1):
        own = sums[part * LANES : (part + 1) * LANES]
        store(own, 0, convert(0, np.int32))
        add_densely(bands, origin, offsets, digits, tables, bounds, ends[part], ends[part + 1], own)
