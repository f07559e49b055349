from dataclasses import replace

import naive
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from synthetic import random_lookups

from detector.engine.banks import BANKS
from detector.engine.lookups import GROUP, NEVER, add_sparsely, sum_block
from detector.engine.pyramid import Lattice
from detector.engine.simd import LANES
from detector.engine.stage import Lookups, Stage, View

BANK, ROWS, COLUMNS = BANKS["default"], 4, 6
seeds, widths = st.integers(0, 2**32), st.sampled_from([4, 8])
bounds = st.sampled_from([None, -300, 0, 200])


def random_bands(random):
    """Room for a vector of windows in a row."""
    return random.integers(16, size=(len(BANK.names), ROWS, LANES + COLUMNS - 1))


def laid_out(bands):
    lattice = Lattice.of(*bands.shape[1:])
    flat = lattice.buffer("bands", len(bands), np.uint8)
    lattice.planes(flat, len(bands))[..., 0] = bands
    return flat, lattice


def sums(views, bands):
    (flat, lattice), stage = laid_out(bands), Stage("default", 8, ROWS, COLUMNS, tuple(views))
    out = np.empty((len(stage.sums), LANES), np.int32)
    sum_block(flat, lattice.start, stage.offsets(lattice), *stage.program[1:], out.ravel())
    return out


@given(seeds, widths, bounds)
def test_sums_and_rejections_are_the_naive_ones(seed, width, bound):
    random = np.random.default_rng(seed)
    parts = [random_lookups(random, size, ROWS, COLUMNS, width, bound=bound) for size in (8, 64, 24)]
    bands = random_bands(random)
    expected = [naive.window_sums(part, bands, 1, LANES)[0] for part in parts]
    np.testing.assert_array_equal(sums([View("", 1, part) for part in parts], bands), expected)


@given(seeds, widths, bounds, st.lists(st.integers(0, LANES - GROUP), max_size=40))
def test_groups_with_a_survivor_stay_in_order_with_the_naive_sums(seed, width, bound, places):
    random = np.random.default_rng(seed)
    lookups, bands = random_lookups(random, 32, ROWS, COLUMNS, width, bound=bound), random_bands(random)
    (flat, lattice), stage = laid_out(bands), Stage("default", 8, ROWS, COLUMNS, (View("", 1, lookups),))
    starts, out = np.pad(np.array(places, int) + lattice.start, (0, LANES)), np.zeros((80, GROUP), np.int32)
    program = stage.offsets(lattice), *stage.program[1:-1], *stage.program.ends
    count = add_sparsely(flat, starts, len(places), *program, out.ravel())
    every = naive.window_sums(lookups, bands, 1, LANES)[0].tolist()
    expected = [(at, every[at : at + GROUP]) for at in places if max(every[at : at + GROUP]) > NEVER]
    assert list(zip(starts - lattice.start, out[:count].tolist(), strict=False)) == expected


def test_a_sum_that_equals_its_bound_passes_and_long_sums_do_not_overflow():
    random = np.random.default_rng(0)
    lookups, bands = random_lookups(random, 512, ROWS, COLUMNS), random_bands(random)
    lookups = replace(lookups, tables=np.full_like(lookups.tables, 127))
    exact = 127 * np.arange(8, 513, 8, dtype=np.int32)
    views = [View("", 1, replace(lookups, bounds=bounds)) for bounds in (exact, exact + (exact == exact[9]))]
    views.append(View("", 1, Lookups.unbounded(lookups.coefficients, lookups.tables, 1)))
    assert sums(views, bands).tolist() == [[127 * 512] * LANES, [NEVER] * LANES, [127 * 512] * LANES]


@given(seeds, widths)
def test_a_mirrored_view_gives_the_mirror_image_the_same_sums(seed, width):
    random = np.random.default_rng(seed)
    view = View("right", 1, random_lookups(random, 16, ROWS, COLUMNS, width, bound=-200), mirror="left")
    bands = random_bands(random)
    np.testing.assert_array_equal(
        sums([view], bands)[0], sums([view], naive.mirrored_bands(bands, BANK))[1, ::-1]
    )


def test_mirrored_views_follow_the_trained_ones():
    lookups = random_lookups(np.random.default_rng(0), 8, ROWS, COLUMNS)
    trained = View("right", 2, lookups, "left", 72), View("front", 1, lookups, None, 0)
    views = Stage("default", 8, ROWS, COLUMNS, trained).views
    assert [(v.name, v.aspect, v.azimuth) for v in views] == [
        ("right", 2, 72),
        ("front", 1, 0),
        ("left", 2, 288),
    ]
