"""Summing a whole list of look-ups for a vector of windows: quantize each attribute, read its tables, add."""

from typing import Any

import numpy as np

from detector.engine.program import FIRST, LAST, OUTPUTS, QUANTIZERS, TABLES, Program
from detector.features.filters import STEPS, ZERO
from detector.features.jit import CACHE_LINE, inline, kernel
from detector.features.simd import (
    LANES,
    convert,
    gather,
    load,
    load_parts,
    look_up,
    peek,
    prefetch,
    store,
    tallied,
    tally,
)
from detector.model.lookups import DIGITS, PATTERNS, RUN, WIDTH

CHUNK = 256  # look-ups whose entries can be added within 16 bits
EVERY, LAST_BIT = -1, 63
_RUN_BYTES = RUN * PATTERNS
assert RUN == 2 * 4, "a run is read as two halves of four look-ups"


@inline
def _pattern(bands: np.ndarray, starts: Any, offsets: np.ndarray, quantizers: np.ndarray, first: int) -> Any:
    """The patterns of the four coefficients from `first`, in the windows that run on from `starts`."""
    pattern = convert(0, np.uint8)
    for member in range(WIDTH):
        steps = load_parts(bands, starts, peek(offsets, first + member))
        pattern = pattern + look_up(QUANTIZERS, peek(quantizers, first + member), STEPS, steps)
    return pattern


@kernel
def list_patterns(
    bands: np.ndarray, start: int, offsets: np.ndarray, program: Program, index: int, patterns: np.ndarray
) -> None:
    """Fill `patterns` (look-ups, LANES) for one list of the program. The other arguments are `sum_list`'s."""
    first = program.lists[index, FIRST]
    for lookup in range(len(patterns)):
        pattern = _pattern(bands, (start,), offsets, program.quantizers, WIDTH * (first + lookup))
        store(patterns, lookup * LANES, pattern)


@inline
def sum_one_output(
    bands: np.ndarray, starts: Any, offsets: np.ndarray, program: Program, first: int, last: int, table: int
) -> Any:
    """An int32 vector: the sum of look-ups `first` to `last` (a CHUNK at most), with tables from `table`."""
    quantizers, tables, total = program.quantizers, program.tables, convert(0, np.uint16)
    if quantizers.shape[1] == WIDTH:
        for lookup in range(first, last):
            pattern = _pattern(bands, starts, offsets, quantizers, WIDTH * lookup)
            total = total + tally(look_up(tables, table, PATTERNS, pattern))
            table += PATTERNS
    else:  # the paper's attributes: two patterns make one index
        for lookup in range(first, last):
            member = 2 * WIDTH * lookup
            lower = convert(_pattern(bands, starts, offsets, quantizers, member), np.int16)
            upper = convert(_pattern(bands, starts, offsets, quantizers, member + WIDTH), np.int16)
            total = total + tally(gather(tables, table, upper * PATTERNS + lower))
            table += PATTERNS * PATTERNS
    return _sum_of(total, last - first)


@inline
def _sum_of(total: Any, lookups: int) -> Any:
    return convert(tallied(total), np.int32) - ZERO * lookups


@kernel
def sum_list(
    bands: np.ndarray, starts: Any, offsets: np.ndarray, program: Program, index: int,
    wanted: int, tallies: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    """Fill the flat int32 `sums` (output, lane) for one list of the program.

    bands: flat uint8, of a tile or a block. index: which of the program's lists.
    starts: a tuple of places in `bands`, from each of which an equal share of the lanes' windows run on.
    offsets: of each coefficient from its window's start.
    wanted: a bit for each output, or EVERY; LAST_BIT stands for all later ones. Other sums may be wrong.
    tallies: uint16 working space, as long as `sums`.
    """
    entry = program.lists[index]
    outputs, table, bins = entry[OUTPUTS], entry[TABLES], DIGITS ** program.quantizers.shape[1]
    for output in range(outputs):
        store(sums, output * LANES, convert(0, np.int32))
    for first in range(entry[FIRST], entry[LAST], CHUNK):
        last = min(first + CHUNK, entry[LAST])
        if outputs == 1:
            store(
                sums, 0, load(sums, 0) + sum_one_output(bands, starts, offsets, program, first, last, table)
            )
        else:
            _tally_outputs(
                bands, starts, offsets, program, first, last, table, wanted, tallies[: outputs * LANES]
            )
            for at in range(0, outputs * LANES, LANES):
                store(sums, at, load(sums, at) + _sum_of(load(tallies, at), last - first))
        table += (last - first) * outputs * bins


@inline
def _tally_outputs(
    bands: np.ndarray, starts: Any, offsets: np.ndarray, program: Program, first: int, last: int, table: int,
    wanted: int, tallies: np.ndarray,
) -> None:  # fmt: skip
    """A run's patterns stay in registers, while each output's tables go by."""
    for at in range(0, len(tallies), LANES):
        store(tallies, at, convert(0, np.uint16))
    next_run = len(tallies) // LANES * _RUN_BYTES  # from an output's tables to its next, to fetch early
    for lookup in range(first, last, RUN):
        patterns = _half_run(bands, starts, offsets, program.quantizers, lookup)
        patterns_too = _half_run(bands, starts, offsets, program.quantizers, lookup + RUN // 2)
        for at in range(0, len(tallies), LANES):
            if wanted >> min(at // LANES, LAST_BIT) & 1:
                for line in range(0, _RUN_BYTES - CACHE_LINE // 2, CACHE_LINE):
                    prefetch(program.tables, table + next_run + line)
                total = load(tallies, at)
                for member, pattern in enumerate(patterns + patterns_too):
                    total = total + tally(
                        look_up(program.tables, table + member * PATTERNS, PATTERNS, pattern)
                    )
                store(tallies, at, total)
            table += _RUN_BYTES


@inline
def _half_run(
    bands: np.ndarray, starts: Any, offsets: np.ndarray, quantizers: np.ndarray, lookup: int
) -> Any:
    """The patterns of four look-ups."""
    return (
        _pattern(bands, starts, offsets, quantizers, WIDTH * lookup),
        _pattern(bands, starts, offsets, quantizers, WIDTH * (lookup + 1)),
        _pattern(bands, starts, offsets, quantizers, WIDTH * (lookup + 2)),
        _pattern(bands, starts, offsets, quantizers, WIDTH * (lookup + 3)),
    )
