import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive import assert_same_poses
from synthetic import random_stage

from detector.engine.ladder import ScanRequest
from detector.engine.scan import scan
from detector.engine.tiling import COLUMNS, LEFT, ROWS, TOP, Margins, stacks
from detector.engine.turning import Turn, further_turns, scan_turned, turned_planes
from detector.features.banks import BANKS, COLOUR_BANK, GREY_BANK
from detector.features.lattice import Lattice
from detector.features.poses import (
    ASPECT,
    CENTRE,
    CLASS_SCORES,
    HEIGHT,
    IMAGE,
    MIRRORED,
    SCORE,
    TILT,
    VIEW,
    X,
    Y,
    blank_poses,
)
from detector.features.pyramid import Pyramid
from detector.features.tiles import sample_tiles
from detector.model.lookups import FIELDS, NEVER, RUN, WIDTH, Lookups
from detector.model.stage import Detector, Stage


def tiles(step, height, width):
    return np.concatenate(
        [stack.tiles for stack in stacks(np.array([step], float), height, width, Margins(4, 4))]
    )


def naive_scan(pyramid, request, peaks):
    """Every window of every scale, with no tiles."""
    stage, reach, hits = request.stage, BANKS[request.stage.bank].reach, []
    for step in request.steps(*pyramid.sizes[0]):
        first, *_, last = tiles(step, *pyramid.sizes[0]).astype(int).tolist() * 2
        rows, columns = last[TOP] + last[ROWS] - first[TOP], last[LEFT] + last[COLUMNS] - first[LEFT]
        tall = rows + stage.rows + 2 * reach
        lattice = Lattice.of(tall, columns + stage.columns + 2 * reach)
        place = step, first[TOP] - stage.rows // 2 - reach, first[LEFT] - stage.columns // 2 - reach, tall
        bands = naive.all_bands(sample_tiles(pyramid, [place], lattice, True), lattice, BANKS[stage.bank])[
            :, reach:, reach:
        ]
        for view, detector in enumerate(stage.detectors):
            (sums,) = naive.window_sums(detector.scores, bands, rows, columns)
            heads = [
                naive.window_sums(one, bands, rows, columns).T * one.units
                for (one,) in detector.heads.values()
            ]
            padded = np.pad(sums, 1, constant_values=NEVER)
            for row, column in np.argwhere(sums > NEVER):
                if peaks and padded[row : row + 3, column : column + 3].argmax() != 4:
                    continue
                (pose,) = blank_poses(1, request.classes)
                pose[CENTRE] = (2 * np.array([first[LEFT] + column, first[TOP] + row]) - 0.5) * step
                pose[[HEIGHT, ASPECT, VIEW]] = stage.height * step, detector.aspect, view
                pose[SCORE] = pose[CLASS_SCORES] = sums[row, column] * detector.scores.units[0]
                if heads:
                    box, (angle,) = (head[column, row] for head in heads)
                    pose = naive.corrected(pose, box, angle)
                hits.append(pose)
    return np.array(hits)


@pytest.mark.parametrize(("bank", "width"), [(GREY_BANK, 4), (GREY_BANK, 8), (COLOUR_BANK, 4)])
@pytest.mark.parametrize("peaks", [False, True])
def test_the_scan_finds_what_a_naive_scanner_finds(bank, width, peaks):
    pyramid = Pyramid.of([naive.colour_texture(0, 61, 150)])
    request = ScanRequest(random_stage(1, width=width, bound=200, bank=bank), 3, 9, 60, classes=2)
    assert_same_poses(scan(pyramid, [request], peaks=peaks)[0], naive_scan(pyramid, request, peaks))


def test_close_ups_are_scanned_at_twice_the_scales():
    plain = ScanRequest(random_stage(1), 2, 24, overflow=1.4)
    usual, finer = (np.log2(own.steps(100, 300)) * 4 for own in (plain, plain._replace(close_up=0.5)))
    assert usual.round(9).tolist() == [4, 6, 8, 10, 12, 14]  # 12 px high windows, from 24 px to 136
    assert finer.round(9).tolist() == [4, 6, 8, 9, 10, 11, 12, 13, 14]  # 9 is the first above 50 px


@pytest.mark.parametrize("degrees", [120, -135])
def test_a_turn_that_is_made_from_its_opposite_shows_the_same_picture(degrees):
    planes, known = naive.colour_texture(0, 80, 80), {}
    made = turned_planes(planes, Turn(degrees, flat_corners=True), known)
    assert [abs(turn.degrees - degrees) for turn in known] == [180]
    for found, direct in zip(made, turned_planes(planes, Turn(degrees), {}), strict=True):
        middle = slice(found.shape[-1] // 3, -found.shape[-1] // 3)
        np.testing.assert_allclose(
            found[..., middle, middle], direct[..., middle, middle].astype(int), atol=2
        )
        assert np.ptp(found[..., :4, :4], axis=(-2, -1)).max() == 0


def test_tiles_leave_no_seams():
    pyramid = Pyramid.of([naive.colour_texture(0, 300, 560)])
    request = ScanRequest(random_stage(1, bound=400, bank=COLOUR_BANK), 1, 12, 12)
    assert len(tiles(1, 300, 560)) >= 4
    assert_same_poses(scan(pyramid, [request], peaks=False)[0], naive_scan(pyramid, request, peaks=False))


def test_requests_that_share_tiles_find_what_each_finds_alone():
    pyramid = Pyramid.of([naive.colour_texture(0, 80, 120)])
    requests = [
        ScanRequest(random_stage(1, bound=100), 3, 12, 30),
        ScanRequest(random_stage(2, rows=6, columns=14, bound=100), 3, 20, 80, classes=3),
        ScanRequest(random_stage(3, bound=100, bank=COLOUR_BANK), 3, 12, 30),
    ]
    for found, request in zip(scan(pyramid, requests), requests, strict=True):
        assert_same_poses(found, scan(pyramid, [request])[0])


@given(st.floats(6, 100), st.floats(1, 4), st.integers(1, 6))
def test_every_size_asked_for_is_near_a_rung(smallest, span, scales):
    request = ScanRequest(random_stage(0), scales, smallest, smallest * span)
    heights = np.array(request.steps(1000, 1000)) * request.stage.height
    for size in np.geomspace(request.min_size, request.max_size, 9):
        assert abs(scales * np.log2(heights / size)).min() <= 0.6


def test_windows_outgrow_the_image_only_by_the_overflow():
    request = ScanRequest(random_stage(0), 3, 60)
    assert request.steps(50, 500) == []
    assert request._replace(overflow=1.4).steps(50, 500) != []


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_quarter_turn_of_the_scan_undoes_one_of_the_photo(quarters):
    grey, chroma = naive.colour_texture(0, 60, 90)
    request = ScanRequest(random_stage(1, bound=200, bank=COLOUR_BANK), 3, 12, 30)
    (expected,) = scan(Pyramid.of([(grey, chroma)]), [request])
    clockwise = np.rot90(grey, -quarters), np.rot90(chroma, -quarters, axes=(1, 2))
    places = (expected[:, X] - 45 + 1j * (expected[:, Y] - 30)) * 1j**quarters
    expected[:, CENTRE] = np.c_[places.real, places.imag] + np.divide(clockwise[0].shape[::-1], 2)
    expected[:, TILT] += quarters * np.pi / 2
    expected[:, IMAGE] = 1
    pyramid = Pyramid.of([(grey, None), clockwise])
    assert_same_poses(scan_turned(pyramid, 1, Turn(90 * quarters), request), expected)


@given(st.floats(-180, 180), st.booleans(), st.floats(0.8, 1.2))
def test_a_turned_scan_puts_what_it_finds_where_it_is_in_the_photo(degrees, mirrored, zoom):
    """A detector of light spots: its one table sums the brightness of the four middle cells."""
    coefficients = np.zeros((RUN, WIDTH, FIELDS), np.uint8)
    brightness = BANKS[GREY_BANK].names.index("brightness")
    coefficients[:] = [(brightness, row, column, 0, 0) for row in (1, 2) for column in (1, 2)]
    coefficients[..., -2:] = np.arange(16).reshape(RUN, 1, 2)
    tables = np.broadcast_to(np.indices([3] * WIDTH).sum(axis=0).ravel(), (1, RUN, 81)).astype(np.int8)
    stage = Stage(
        GREY_BANK, 12, 4, 4, detectors=(Detector(1.0, Lookups.unbounded(coefficients, tables, np.ones(1))),)
    )
    y, x = np.indices((60, 90)) + 0.5
    grey = (255 * np.exp(-((x - 63) ** 2 + (y - 21) ** 2) / 100)).astype(np.uint8)
    turn = Turn(degrees, mirrored, zoom)
    found = scan_turned(Pyramid.of([(grey, None)]), 0, turn, ScanRequest(stage, 6, 12, 12))
    best = found[found[:, SCORE].argmax()]
    assert best[CENTRE] == pytest.approx((63, 21), abs=2.5)
    assert (best[HEIGHT], best[TILT], best[MIRRORED]) == (
        pytest.approx(12, rel=0.1),
        np.radians(degrees),
        mirrored,
    )


def test_a_mirrored_scan_reverses_the_angles_that_it_finds():
    grey, request = naive.texture(0, 60, 90), ScanRequest(random_stage(1, bound=200), 3, 12, 30)
    (expected,) = scan(Pyramid.of([(grey[:, ::-1], None)]), [request])
    expected[:, X], expected[:, TILT], expected[:, MIRRORED] = 90 - expected[:, X], -expected[:, TILT], 1
    assert_same_poses(scan_turned(Pyramid.of([(grey, None)]), 0, Turn(mirrored=True), request), expected)


@given(st.integers(15, 180), st.integers(0, 180))
def test_the_turns_cover_the_tilt_that_is_asked_for(trained, wanted):
    leans = np.array([0, *(turn.degrees for turn in further_turns(trained, wanted))])
    gaps = (np.linspace(-wanted, wanted, 101)[:, None] - leans + 180) % 360 - 180
    assert abs(gaps).min(axis=1).max() <= trained + 1e-9
    assert len(leans) == 1 or wanted > trained
