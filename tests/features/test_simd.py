import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from detector.features import simd
from detector.features.simd import LANES, convert, load, store

QUARTER = LANES // 4
shorts = arrays(np.int16, LANES, fill=st.nothing())
seeds = st.integers(0, 2**32)


@numba.njit
def arithmetic(first, second, out):
    a, b = load(first, 0), load(second, 0)
    results = (
        a + b, a - b, a * b, a & b, a >> 3, a * 5,
        simd.larger(a, b), simd.smaller(a, 7), simd.magnitude(a), simd.high_product(a, b),
    )  # fmt: skip
    for index in range(len(results)):
        store(out, index * LANES, results[index])


@given(shorts, shorts)
def test_arithmetic_is_numpys(a, b):
    out = np.empty((10, LANES), np.int16)
    arithmetic(a, b, out)
    expected = [a + b, a - b, a * b, a & b, a >> 3, a * 5, np.maximum(a, b), np.minimum(a, 7), abs(a)]
    np.testing.assert_array_equal(out, [*expected, a.astype(int) * b >> 16])


def test_division_is_exact_for_every_divisor():
    @numba.njit
    def divide(number, divisors):
        for at in range(0, len(divisors), LANES):
            store(divisors, at, simd.quotient(number, load(divisors, at)))

    for number in (1400, 1 << 17, (1 << 24) - 1):
        values = np.arange(1, 2**15 + 1, dtype=np.int32)
        expected = number // values
        divide(number, values)
        np.testing.assert_array_equal(values, expected)


@numba.njit
def conversions(values, signed, unsigned, out):
    store(unsigned, 0, convert(load(values, 0), np.uint8))
    store(signed, 0, convert(load(values, 0), np.int8))
    store(out, 0, convert(load(unsigned, 0), np.int32))
    store(out, LANES, convert(load(signed, 0), np.int32))
    simd.store_halves(out, 2 * LANES, LANES, convert(load(values, 0), np.int32))
    return simd.peek(signed, 5), simd.peek_pair(unsigned, 5)


@given(shorts)
def test_conversions_keep_signs(values):
    signed, unsigned, out = (
        np.empty(LANES, np.int8),
        np.empty(LANES, np.uint8),
        np.empty((4, LANES), np.int32),
    )
    one, pair = conversions(values, signed, unsigned, out)
    np.testing.assert_array_equal(out[:2], [values.astype(np.uint8), values.astype(np.int8)])
    np.testing.assert_array_equal(out[2:, : LANES // 2].ravel(), values)
    assert (one, pair) == (signed[5], unsigned[5:7].view(np.uint16)[0])


@numba.njit
def masks(values, bound, out):
    mask = simd.at_least(load(values, 0), bound)
    store(out, 0, simd.keep(load(values, 0), mask, -1))
    return mask, simd.count_bits(mask)


@given(shorts, st.integers(0, LANES - 1))
def test_masks_have_a_bit_for_each_lane(values, lane):
    out, passed = np.empty_like(values), values >= values[lane]
    mask, count = masks(values, values[lane], out)
    assert [mask >> bit & 1 for bit in range(LANES)] == passed.tolist()
    assert count == passed.sum()
    np.testing.assert_array_equal(out, np.where(passed, values, -1))


@numba.njit
def look_ups(table, start, indices, out):
    store(out, 0, simd.look_up(table, start, 16, load(indices, 0)))
    store(out, LANES, simd.look_up(table, start, 81, load(indices, LANES)))
    store(out, 2 * LANES, simd.look_up(table, start, 128, load(indices, 2 * LANES)))


@given(seeds, st.integers(0, 128))
def test_look_up_is_indexing(seed, start):
    random = np.random.default_rng(seed)
    table = random.integers(-128, 128, 256).astype(np.int8)
    indices, out = random.integers([[16], [81], [128]], size=(3, LANES)), np.empty((3, LANES), np.int8)
    look_ups(table, start, indices.astype(np.uint8), out)
    np.testing.assert_array_equal(out, table[start + indices])


@numba.njit
def scattered_loads(table, starts, indices, out):
    store(out, 0, simd.load_parts(table, simd.peek_tuple(starts, 1, 2), 3))
    store(out, LANES, simd.load_parts(table, simd.peek_tuple(starts, 0, QUARTER), 3))
    store(out, 2 * LANES, simd.gather(table, 3, load(indices, 0)))


@given(seeds, st.sampled_from([np.uint8, np.int16]))
def test_scattered_loads_are_indexing(seed, dtype):
    random = np.random.default_rng(seed)
    table, out = random.integers(2**16, size=7000).astype(dtype), np.empty((3, LANES), dtype)
    starts = random.integers(6561, size=LANES)
    scattered_loads(table, starts, starts.astype(np.int16), out)
    places = starts[1:3, None] + np.arange(LANES // 2), starts[:QUARTER, None] + np.arange(4), starts
    np.testing.assert_array_equal(out, [table[3 + at.ravel()] for at in places])


@numba.njit
def byte_arithmetic(first, second, out):
    a, b = load(first, 0), load(second, 0)
    results = (
        a >> 2, simd.larger(a, b), simd.smaller(a, b), simd.capped_sum(a, b), simd.capped_difference(a, b),
        simd.scaled(a, b), simd.mean(a, b),
    )  # fmt: skip
    for index in range(len(results)):
        store(out, index * LANES, results[index])


@given(seeds, st.sampled_from([np.uint8, np.int8]))
def test_byte_arithmetic_heeds_the_sign(seed, dtype):
    unsigned = np.random.default_rng(seed).integers(256, size=(2, LANES))
    out, (a, b), limits = np.empty((7, LANES), dtype), unsigned.astype(dtype).astype(int), np.iinfo(dtype)
    byte_arithmetic(*unsigned.astype(dtype), out)
    capped = np.clip([a + b, a - b], limits.min, limits.max)
    means = ((unsigned.sum(axis=0) + 1) // 2).astype(dtype)
    np.testing.assert_array_equal(
        out, [a >> 2, np.maximum(a, b), np.minimum(a, b), *capped, a * unsigned[1] >> 8, means]
    )


@numba.njit
def tallies_and_triples(rows, sums, thirds):
    total = convert(0, np.uint16)
    for row in range(len(rows)):
        total = total + simd.tally(load(rows, row * LANES))
    store(sums, 0, simd.tallied(total))
    for index, third in enumerate(simd.load_triples(rows, 1)):
        store(thirds, index * LANES, third)


@given(seeds, st.sampled_from([0, 250]))
def test_tallies_add_up_and_triples_come_apart(seed, least):
    rows = np.random.default_rng(seed).integers(least, 256, (257, LANES), np.uint8)
    sums, thirds = np.empty(LANES, np.uint16), np.empty((3, LANES), np.uint8)
    tallies_and_triples(rows, sums, thirds)
    np.testing.assert_array_equal(sums, rows.sum(axis=0))
    np.testing.assert_array_equal(thirds, rows.ravel()[1 : 1 + 3 * LANES].reshape(-1, 3).T)
