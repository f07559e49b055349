import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from detector.engine.poses import COLUMNS, HEIGHT, TILT, X, Y
from detector.engine.pyramid import GAIN, Lattice, Pyramid
from detector.engine.simd import LANES

ROUNDING = 2.5  # grey levels, from positions in 64ths of a pixel


def tile(grey, step, top, left, rows, columns):
    lattice = Lattice.of(rows, columns)
    return naive.from_cells(Pyramid(grey).tile(step, top, left, lattice), lattice) / GAIN


@pytest.mark.parametrize("octave", range(4))
@pytest.mark.parametrize("shape", [(64, 64), (67, 301), (150, 35)])
def test_an_octave_is_the_mean_of_four_pixels_of_the_one_before(shape, octave):
    grey = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    expected = naive.halved(grey, octave)
    rows, columns = expected.shape
    np.testing.assert_array_equal(tile(grey, 2**octave, 0, 0, rows, columns)[:rows, :columns], expected)


@given(
    shape=st.tuples(st.integers(16, 80), st.integers(16, 400)),
    rung=st.integers(-8, 11),
    corner=st.tuples(st.integers(-12, 30), st.integers(-70, 70)),
    size=st.tuples(st.integers(1, 20), st.integers(1, 150)),
)
def test_a_tile_is_bilinear_and_repeats_the_edge(shape, rung, corner, size):
    grey, step, octave = naive.texture(0, *shape), 2 ** (rung / 4), max(rung // 4, 0)
    places = np.indices(2 * np.array(size)) + 2 * np.reshape(corner, (2, 1, 1)) + 0.5
    expected = naive.bilinear(naive.halved(grey, octave), *places * step / 2**octave)
    np.testing.assert_allclose(tile(grey, step, *corner, *size), expected, atol=ROUNDING)


@given(
    seed=st.integers(0, 2**32),
    count=st.integers(1, LANES),
    rows=st.integers(2, 9),
    columns=st.integers(2, 9),
)
def test_a_patch_is_bilinear_about_its_pose(seed, count, rows, columns):
    random, grey, lattice = (
        np.random.default_rng(seed),
        naive.texture(0, 90, 130),
        Lattice.of(rows, columns, LANES),
    )
    octaves, poses = random.integers(3, size=count), np.zeros((count, COLUMNS))
    poses[:, [X, Y, TILT]] = random.uniform((-20, -20, -3), (150, 110, 3), (count, 3))
    poses[:, HEIGHT] = 10 * random.uniform(0.95, 1.4, count) * 2**octaves
    pixels = Pyramid(grey).patches(poses, 10, lattice)
    down, along = np.indices((2 * rows, 2 * columns))
    offsets = along - (columns - 1) + 1j * (down - (rows - 1))
    for lane, (pose, octave) in enumerate(zip(poses, octaves, strict=True)):
        places = (pose[X] + 1j * pose[Y] + offsets * pose[HEIGHT] / 10 * np.exp(1j * pose[TILT])) / 2**octave
        expected = naive.bilinear(naive.halved(grey, octave), places.imag, places.real)
        np.testing.assert_allclose(
            naive.from_cells(pixels, lattice, lane) / GAIN, expected, atol=2 * ROUNDING
        )


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 2), (3, 5)])
@pytest.mark.parametrize("step", [0.3, 1, 50])
def test_the_smallest_images_are_never_read_past_their_end(shape, step):
    grey, lattice = np.full(shape, 77, np.uint8), Lattice.of(4, 4, LANES)
    assert (tile(grey, step, -3, -3, 8, 80) == 77).all()
    pose = np.array([[1, 1, 10 * step, 1, 0.5, 0, 0]], float)
    assert (naive.from_cells(Pyramid(grey).patches(pose, 10, lattice), lattice) == 77 * GAIN).all()
