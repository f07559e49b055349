from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import random_lookups

from detector.engine.program import Program
from detector.engine.rejection import GROUP, GROUPS, sum_with_bounds
from detector.engine.sums import CHUNK, EVERY, list_patterns, sum_list
from detector.features.banks import BANKS, GREY_BANK
from detector.features.lattice import Lattice
from detector.features.simd import LANES
from detector.model.lookups import NEVER, RUN

BANK, ROWS, COLUMNS, WINDOWS = BANKS[GREY_BANK], 4, 6, 5 * LANES
seeds, widths = st.integers(0, 2**32), st.sampled_from([4, 8])


def random_bands(random):
    """Room for WINDOWS in a row."""
    return random.integers(16, size=(len(BANK.names), ROWS, WINDOWS + COLUMNS - 1))


def laid_out(lists, bands):
    """The flat bands, where they start, the coefficients' offsets, and the program."""
    lattice, program = Lattice.of(*bands.shape[1:]), Program.of(lists)
    flat = lattice.buffer("bands", len(bands), np.uint8)
    lattice.planes(flat, len(bands))[..., 0] = bands
    return flat, lattice.start, lattice.offsets(program.places), program


def whole_sums(lists, index, bands, firsts=(0,), wanted=EVERY):
    """(outputs, LANES), for equal runs of windows from each of `firsts`."""
    flat, origin, offsets, program = laid_out(lists, bands)
    sums, starts = np.empty(lists[index].outputs * LANES, np.int32), tuple(origin + at for at in firsts)
    sum_list(flat, starts, offsets, program, index, wanted, np.empty(len(sums), np.uint16), sums)
    return sums.reshape(-1, LANES)


def bounded_sums(lists, index, bands, dropped=False):
    """Each window's sum or NEVER, and the first window of each group that has a survivor."""
    flat, origin, offsets, program = laid_out(lists, bands)
    sums = np.where(dropped, NEVER, np.zeros(WINDOWS)).astype(np.int32)
    starts, spare = np.empty(WINDOWS + GROUPS, np.int64), np.empty(WINDOWS + LANES, np.int32)
    count = sum_with_bounds(flat, origin, offsets, program, index, sums, starts, spare)
    return sums, starts[:count] - origin


@given(seeds, widths)
def test_each_list_of_a_program_has_the_naive_sums(seed, width):
    random = np.random.default_rng(seed)
    shapes = [(8, 1), (24, 1)] + [(CHUNK + 16, 3), (0, 2), (16, 9), (8, 1)] * (width == 4)
    lists = [
        random_lookups(random, count, ROWS, COLUMNS, width, outputs=outputs) for count, outputs in shapes
    ]
    bands = random_bands(random)
    for index, lookups in enumerate(lists):
        expected = naive.window_sums(lookups, bands, 1, LANES)[:, 0]
        np.testing.assert_array_equal(whole_sums(lists, index, bands), expected)


def test_the_wanted_outputs_are_right_when_the_others_are_skipped():
    random = np.random.default_rng(0)
    lookups, bands = random_lookups(random, 16, ROWS, COLUMNS, outputs=70), random_bands(random)
    expected = naive.window_sums(lookups, bands, 1, LANES)[:, 0]
    np.testing.assert_array_equal(whole_sums([lookups], 0, bands), expected)
    np.testing.assert_array_equal(whole_sums([lookups], 0, bands, wanted=0b1100)[2:4], expected[2:4])


@given(seeds)
def test_a_lists_patterns_index_its_tables(seed):
    random = np.random.default_rng(seed)
    lists, bands = [random_lookups(random, count, ROWS, COLUMNS) for count in (8, 16)], random_bands(random)
    patterns = np.empty((16, LANES), np.uint8)
    list_patterns(*laid_out(lists, bands), 1, patterns)
    entries = np.take_along_axis(lists[1].tables[0], patterns, axis=1)
    np.testing.assert_array_equal(entries.sum(axis=0), naive.window_sums(lists[1], bands, 1, LANES).ravel())


@given(seeds, st.sampled_from([1, 4]))
def test_a_vector_may_be_made_of_scattered_groups(seed, outputs):
    random = np.random.default_rng(seed)
    lookups, bands = random_lookups(random, 16, ROWS, COLUMNS, outputs=outputs), random_bands(random)
    firsts = random.integers(WINDOWS - GROUP, size=GROUPS)
    expected = naive.window_sums(lookups, bands, 1, WINDOWS)[:, 0, np.add.outer(firsts, range(GROUP)).ravel()]
    np.testing.assert_array_equal(whole_sums([lookups], 0, bands, firsts.tolist()), expected)


@given(seeds, widths, st.sampled_from([NEVER, -300, 0, 200, 2000]), st.sampled_from([0, 0.5, 0.97]))
def test_rejections_are_the_naive_ones_and_surviving_groups_stay_in_order(seed, width, bound, share_dropped):
    random = np.random.default_rng(seed)
    lists = [random_lookups(random, count, ROWS, COLUMNS, width, bound=bound) for count in (8, 64)]
    bands, dropped = random_bands(random), random.random(WINDOWS) < share_dropped
    for index, lookups in enumerate(lists):
        expected = np.where(dropped, NEVER, naive.window_sums(lookups, bands, 1, WINDOWS).ravel())
        sums, firsts = bounded_sums(lists, index, bands, dropped)
        np.testing.assert_array_equal(sums, expected)
        np.testing.assert_array_equal(firsts, np.unique(np.flatnonzero(expected > NEVER) // GROUP) * GROUP)


@pytest.mark.parametrize("entry", [127, -128])
@pytest.mark.parametrize("outputs", [1, 2])
def test_long_sums_do_not_overflow(entry, outputs):
    random = np.random.default_rng(0)
    lookups, bands = random_lookups(random, 3 * CHUNK, ROWS, COLUMNS, outputs=outputs), random_bands(random)
    lookups = replace(lookups, tables=np.full_like(lookups.tables, entry))
    assert (whole_sums([lookups], 0, bands) == entry * 3 * CHUNK).all()
    assert (bounded_sums([lookups], 0, bands)[0] == entry * 3 * CHUNK).all()


def test_a_sum_that_equals_its_bound_passes():
    random = np.random.default_rng(0)
    lookups, bands = random_lookups(random, 128, ROWS, COLUMNS), random_bands(random)
    exact = 127 * np.arange(RUN, 129, RUN, dtype=np.int32)
    lists = [
        replace(lookups, tables=np.full_like(lookups.tables, 127), bounds=bounds)
        for bounds in (exact, exact + (exact == exact[9]))
    ]
    assert [set(bounded_sums(lists, index, bands)[0]) for index in range(2)] == [{127 * 128}, {NEVER}]


@given(seeds, widths)
def test_mirrored_lookups_give_the_mirror_image_the_same_sums(seed, width):
    random = np.random.default_rng(seed)
    lookups, bands = random_lookups(random, 16, ROWS, COLUMNS, width, bound=-200), random_bands(random)
    in_mirror, _ = bounded_sums([lookups.mirrored(BANK, COLUMNS)], 0, naive.mirrored_bands(bands, BANK))
    np.testing.assert_array_equal(in_mirror[::-1], bounded_sums([lookups], 0, bands)[0])
