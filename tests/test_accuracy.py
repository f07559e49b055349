"""The shipped models on real photos that they were not trained on."""

from functools import cache

import pytest

import detector

SETS = {  # the model, and the smallest size to look for
    "fddb-dev": ("face", 24),
    "cmu-mit": ("face", 18),
    "faces-profile-dev": ("face", 24),
    "cars-dev": ("car", 28),
    "uiuc-cars/single": ("car", 28),
}


@pytest.fixture(scope="module")
def evaluated(data):
    @cache
    def evaluate(name, default_size=False):
        model, size = SETS[name]
        return detector.evaluate(data / name, model, min_size=None if default_size else size, fit_boxes=True)

    return evaluate


@pytest.mark.parametrize(
    ("name", "false_alarms", "floor"),
    [("fddb-dev", 85, 0.87), ("cmu-mit", 65, 0.91), ("faces-profile-dev", 91, 0.72), ("cars-dev", 88, 0.86)],
)
def test_recall(evaluated, name, false_alarms, floor):
    assert evaluated(name).recall_at(false_alarms) >= floor


def test_side_views_at_equal_error(evaluated):
    assert evaluated("uiuc-cars/single").recall_at_equal_error >= 0.98


def test_cars_face_the_right_way(evaluated):
    assert evaluated("cars-dev").azimuth_agreement >= 0.8


@pytest.mark.parametrize(("name", "floor"), [("fddb-dev", 0.78), ("cars-dev", 0.7)])
def test_default_options(evaluated, name, floor):
    found = evaluated(name, default_size=True)
    assert found.recall >= floor
    assert found.false_alarms <= 0.2 * len(found.photos)
