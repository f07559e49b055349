"""The shipped models on real photos that they were not trained on. Floors lie 1 or 2 points under them."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from functools import cache
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import pytest
from benchmarks.photos import mosaic
from benchmarks.scoring import finder, judge_turned
from click.testing import CliRunner

import detector
from detector.cli import main
from detector.evaluation.causes import HIT
from detector.results.crops import FACE_TEMPLATE

PORTRAITS = "faces-portraits-dev"
SETS = {  # the model, and the smallest size to look for
    "fddb-dev": ("face", 24),
    "cmu-mit": ("face", 18),
    "faces-profile-dev": ("face", 24),
    "faces-masks-dev": ("face", 24),
    PORTRAITS: ("face", None),
    "cars-dev": ("car", 28),
    "uiuc-cars/single": ("car", 28),
}
ASTRONAUT = (204, 101), (247, 104), (224, 126), (202, 140), (245, 143)  # her five points


@pytest.fixture(scope="module")
def evaluated(data):
    @cache
    def evaluate(name, default_size=False):
        model, size = SETS[name]
        return detector.evaluate(data / name, model, min_size=None if default_size else size, fit_boxes=True)

    return evaluate


@pytest.mark.parametrize(
    ("name", "false_alarms", "floor"),
    [
        ("fddb-dev", 85, 0.9),
        ("cmu-mit", 65, 0.93),
        ("faces-profile-dev", 91, 0.78),
        ("faces-masks-dev", 30, 0.89),
        ("cars-dev", 88, 0.885),
    ],
)
def test_recall(evaluated, name, false_alarms, floor):
    assert evaluated(name).recall_at(false_alarms) >= floor


def test_side_views_at_equal_error(evaluated):
    assert evaluated("uiuc-cars/single").recall_at_equal_error >= 0.975


def test_cars_face_the_right_way(evaluated):
    assert evaluated("cars-dev").azimuth_agreement >= 0.8


@pytest.mark.parametrize(
    ("name", "floor", "false_alarms"),
    [("fddb-dev", 0.88, 0.1), (PORTRAITS, 0.97, 0.02), ("cars-dev", 0.72, 0.1)],
)
def test_default_options(evaluated, name, floor, false_alarms):
    found = evaluated(name, default_size=True)
    assert found.recall >= floor
    assert found.false_alarms <= false_alarms * len(found.photos)


def test_no_group_of_portraits_trails_far(evaluated, data):
    found, hits = evaluated(PORTRAITS, default_size=True), defaultdict(list)
    images = json.loads((data / PORTRAITS / "annotations.json").read_bytes())["images"]
    described = {Path(image["file_name"]).name: image for image in images}
    for (photo, _), cause in zip(found.truth, found.outcomes.cause, strict=True):
        for grouping in "race", "gender", "age":
            hits[described[Path(photo.name).name][grouping]].append(cause == HIT)
    assert min(np.mean(own) for own in hits.values() if len(own) >= 90) >= found.recall - 0.03


def test_points(evaluated):
    error = evaluated("cmu-mit").keypoint_error()
    assert error["unit"] == "eye distance" and error["median"] <= 0.115


@pytest.mark.parametrize(("degrees", "floor"), [(90, 0.87), (135, 0.875), (180, 0.875)])
def test_turned_photos_searched_all_round(data, degrees, floor):
    find = finder(detector.load("face"), min_size=24, tilt=180)
    assert judge_turned(find, detector.read_dataset(data / "fddb-dev").photos, degrees).recall_at(85) >= floor


@pytest.mark.parametrize("model", ["face", "car"])
def test_a_large_photo_with_no_object_gets_one_false_alarm_at_most(data, model):
    sets = [detector.read_dataset(data / "own" / name / "test") for name in ("fruit", "pcb")]
    photos = [photo for dataset in sets for photo in dataset.photos]
    assert len(detector.detect(mosaic(cycle(photos[::3]), megapixels=12), model)) <= 1


def test_a_faces_points_reach_the_database_and_align_its_crop(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo = samples / "astronaut.png"
    (points,) = detector.detect(photo).keypoints
    np.testing.assert_allclose(points, ASTRONAUT, atol=10)  # a quarter of the eyes' distance
    for arguments in (
        ["batch", str(photo), "--output", "r.sqlite"],
        ["export", "r.sqlite", "--crop", "crops", "--align", "--crop-size", "112", "--margin", "0"],
    ):
        assert CliRunner().invoke(main, arguments).exit_code == 0
    with closing(sqlite3.connect("r.sqlite")) as database:
        ((stored,),) = database.execute("SELECT keypoints FROM detections")
    assert json.loads(stored) == points.tolist()
    (crop,) = Path("crops").rglob("astronaut*")
    (in_crop,) = detector.detect(cv2.imread(str(crop))).keypoints
    assert np.hypot(*(in_crop - FACE_TEMPLATE).T).mean() < 9
