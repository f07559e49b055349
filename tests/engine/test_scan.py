from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import random_lookups

from detector.engine.banks import BANKS
from detector.engine.judge import judge
from detector.engine.lookups import NEVER
from detector.engine.poses import CORRECTIONS, HEIGHT, SCORE, VIEW, X, Y, correct, corrections_to
from detector.engine.pyramid import Lattice, Pyramid
from detector.engine.scan import Job, levels, scan
from detector.engine.simd import LANES
from detector.engine.stage import Stage, View
from detector.engine.tiling import tiles

BANK = BANKS["default"]


def random_stage(seed, rows=8, columns=6, width=4, bound=100):
    random = np.random.default_rng(seed)
    views = [
        View(name, aspect, random_lookups(random, 24, rows, columns, width, bound=bound), mirror)
        for name, aspect, mirror in (("front", 0.8, None), ("right", 0.7, "left"))
    ]
    corrections = [random_lookups(random, 8, rows, columns, width, 1e-4) for _ in range(CORRECTIONS)]
    return Stage("default", 12, rows, columns, tuple(views), tuple(corrections))


def naive_scan(pyramid, job, peaks):
    """Every window of every scale, with no tiles."""
    stage, hits = job.stage, []
    for level in levels(job, pyramid.height, pyramid.width):
        step = 2 ** (level / job.scales)
        first, *_, last = list(tiles(step, pyramid.height, pyramid.width)) * 2
        rows, columns = last.top + last.rows - first.top, last.left + last.columns - first.left
        lattice = Lattice.of(rows + stage.rows + 2 * BANK.reach, columns + stage.columns + 2 * BANK.reach)
        top, left = first.top - stage.rows // 2 - BANK.reach, first.left - stage.columns // 2 - BANK.reach
        bands = naive.default_bands(naive.from_cells(pyramid.tile(step, top, left, lattice), lattice))
        sums = [
            naive.window_sums(part, bands[:, BANK.reach :, BANK.reach :], rows, columns)
            for part in stage.sums
        ]
        for index, view in enumerate(stage.views):
            padded = np.pad(sums[index], 1, constant_values=NEVER)
            for row, column in np.argwhere(sums[index] > NEVER):
                if not peaks or padded[row : row + 3, column : column + 3].argmax() == 4:
                    values = [plane[row, column] for plane in sums] * stage.units
                    x, y = (2 * (first.left + column) - 0.5) * step, (2 * (first.top + row) - 0.5) * step
                    pose = x, y, stage.height * step, view.aspect, 0, values[index], index
                    hits.append([*pose, *values[-CORRECTIONS:]])
    poses, corrections = np.split(np.array(hits), [-CORRECTIONS], axis=1)
    correct(poses, corrections)
    return poses


def assert_same_poses(found, expected):
    assert len(found) == len(expected) > 0
    np.testing.assert_allclose(
        *(poses[np.lexsort(poses.round(6).T)] for poses in (found, expected)), atol=1e-9
    )


@pytest.mark.parametrize("width", [4, 8])
@pytest.mark.parametrize("peaks", [False, True])
def test_the_scan_finds_what_a_naive_scanner_finds(width, peaks):
    pyramid, job = Pyramid(naive.texture(0, 61, 150)), Job(random_stage(1, width=width), 3, 9, 60)
    assert_same_poses(scan(pyramid, [job], peaks=peaks)[0], naive_scan(pyramid, job, peaks))


def test_tiles_leave_no_seams():
    pyramid, job = Pyramid(naive.texture(0, 300, 560)), Job(random_stage(1, bound=350), 1, 12, 12)
    assert len(list(tiles(1, pyramid.height, pyramid.width))) >= 4
    assert_same_poses(scan(pyramid, [job], peaks=False)[0], naive_scan(pyramid, job, peaks=False))


def test_jobs_that_share_tiles_find_what_each_finds_alone():
    pyramid = Pyramid(naive.texture(0, 80, 120))
    jobs = [Job(random_stage(1), 3, 12, 30), Job(random_stage(2, rows=6, columns=14), 3, 20, 80)]
    for found, job in zip(scan(pyramid, jobs), jobs, strict=True):
        assert_same_poses(found, scan(pyramid, [job])[0])


@given(st.floats(6, 100), st.floats(1, 4), st.integers(1, 6))
def test_every_size_asked_for_is_near_a_rung(smallest, span, scales):
    job = Job(random_stage(0), scales, smallest, smallest * span)
    rungs = np.array(levels(job, 1000, 1000))
    for size in np.geomspace(job.min_size, job.max_size, 9):
        assert abs(rungs - scales * np.log2(size / job.stage.height)).min() <= 0.6


def test_a_later_stage_keeps_the_best_view_of_each_pose_that_passes():
    stage, pyramid = replace(random_stage(3, bound=-100), carry=0.5), Pyramid(naive.texture(0, 80, 120))
    poses = np.random.default_rng(0).uniform((0, 0, 8, 1, -1, 0, 0), (120, 80, 40, 1, 1, 5, 0), (150, 7))
    lattice, expected = Lattice.of(stage.rows, stage.columns, LANES), []
    for pose in poses.copy()[:, None]:
        bands = lattice.planes(
            BANK.transform(pyramid.patches(pose, stage.height, lattice), lattice), len(BANK.names)
        )
        sums = np.array([naive.window_sums(part, bands[..., 0], 1, 1).item() for part in stage.sums])
        if sums[:-CORRECTIONS].max() > NEVER:
            scores, corrections = np.split(sums * stage.units, [-CORRECTIONS])
            pose[0, SCORE], pose[0, VIEW] = pose[0, SCORE] / 2 + scores.max(), scores.argmax()
            correct(pose, corrections[None])
            expected.append(pose[0])
    assert len(expected) < len(poses)
    assert_same_poses(judge(pyramid, stage, poses), np.array(expected))


def test_each_view_corrects_the_windows_that_it_wins():
    stage, pyramid = random_stage(3, bound=None), Pyramid(naive.texture(0, 80, 120))
    others = [random_stage(4 + index, bound=None).corrections for index in range(len(stage.trained))]
    stage = replace(stage, corrections=tuple(lookups for own in others for lookups in own))
    poses = np.random.default_rng(0).uniform((0, 0, 8, 1, -1, 0, 0), (120, 80, 40, 1, 1, 5, 0), (150, 7))
    found, views = judge(pyramid, stage, poses), len(stage.views)
    assert len(set(found[:, VIEW])) > 1
    for view in range(views):
        own = stage.sums[views + view * CORRECTIONS :][:CORRECTIONS]
        won = found[:, VIEW] == view
        assert_same_poses(found[won], judge(pyramid, replace(stage, corrections=own), poses)[won])


def test_a_floor_drops_low_scores_and_a_zoom_looks_twice():
    stage, pyramid = replace(random_stage(3, bound=None), carry=0.5), Pyramid(naive.texture(0, 80, 120))
    poses = np.random.default_rng(0).uniform((0, 0, 8, 1, -1, 0, 0), (120, 80, 40, 1, 1, 5, 0), (40, 7))
    every = judge(pyramid, stage, poses)
    floor = np.median(every[:, SCORE])
    assert_same_poses(judge(pyramid, replace(stage, floor=floor), poses), every[every[:, SCORE] >= floor])
    resized = [poses * np.where(np.arange(7) == HEIGHT, factor, 1) for factor in (2, 0.5)]
    assert_same_poses(
        judge(pyramid, replace(stage, zoom=2), poses), judge(pyramid, stage, np.vstack(resized))
    )


def test_corrections_move_poses_onto_their_targets():
    poses, targets = np.random.default_rng(0).uniform(0.5, 3, (2, 20, 7))
    correct(poses, corrections_to(targets, poses))
    np.testing.assert_allclose(poses[:, :CORRECTIONS], targets[:, :CORRECTIONS])


def test_a_correction_is_along_the_tilted_window_in_heights():
    pose = np.array([[10, 20, 8, 1, np.pi / 2, 0, 0]])
    correct(pose, np.array([[0.5, 0, np.log(2), 0, 0]]))
    np.testing.assert_allclose(pose[0, [X, Y, HEIGHT]], [10, 24, 16])
