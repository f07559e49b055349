import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from synthetic import clutter, little_effort, scenes

import detector
from detector.cli import main
from detector.training.checkpoint import Checkpoint

SCENES = scenes(0, 30)
GREY = np.full((64, 64), 90, np.uint8)


def train(data=SCENES, **options):
    with little_effort():
        return detector.train(data, **{"label": "sign", "threads": 1, "quiet": True} | options)


def train_until(last_round, monkeypatch, **options):
    """A run that is interrupted after that round. Returns the rounds that it ran."""
    keep, ran = Checkpoint.keep, []

    def interrupting(checkpoint, model):
        keep(checkpoint, model)
        ran.append(model.training["rounds"])
        if ran[-1] >= last_round:
            raise KeyboardInterrupt

    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        patches.setattr(Checkpoint, "keep", interrupting)
        train(**options)
    return ran


@pytest.fixture(scope="module")
def model():
    return train()


def test_images_in_memory_give_a_detector_of_both_mirror_images(model):
    found = detector.evaluate(scenes(1, 20) + scenes(2, 20, "left"), model)
    assert found.recall >= 0.9 and found.precision >= 0.9
    assert (model.label, model.training["held_out"]["objects"] > 0) == ("sign", True)


def test_without_mirroring_the_mirror_image_scores_lower():
    model = train(mirror=False)
    same, opposite = (detector.evaluate(scenes(1, 20, facing), model) for facing in ("right", "left"))
    assert same.recall >= 0.9
    assert opposite.recall <= 0.5


def test_the_same_seed_gives_the_same_model_on_any_number_of_threads(model):
    assert train(threads=3).fingerprint == model.fingerprint


def test_a_resumed_run_gives_the_model_of_an_unbroken_one(model, tmp_path, monkeypatch):
    output = tmp_path / "sign.model"
    assert train_until(1, monkeypatch, output=output) == [1]
    assert train_until(4, monkeypatch, output=output) == [2, 3, 4]
    assert not output.exists()
    train(output=output)
    assert detector.load(output).fingerprint == model.fingerprint
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("change", [{"seed": 1}, {"data": SCENES[1:]}])
def test_a_run_with_another_seed_or_other_data_starts_afresh(change, tmp_path, monkeypatch):
    tables = []
    for options in ({}, change):
        assert train_until(1, monkeypatch, output=tmp_path / "m", **options) == [1]
        tables.append(detector.load(tmp_path / "m.resume").stages[0].trained[0].lookups.tables)
    assert not np.array_equal(*tables)


def test_the_command_trains_on_crops_whose_subfolders_are_views(tmp_path, monkeypatch):
    """At the real effort, with no option but the folders."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    folders = {"none": [clutter(random, 96) for _ in range(20)]}
    for seed, facing in enumerate(("left", "right")):
        signs = scenes(seed, 12, facing)
        folders[f"sign/{facing}"] = [
            grey[top:bottom, left:right] for grey, [(left, top, right, bottom)] in signs
        ]
    for folder, images in folders.items():
        (tmp_path / folder).mkdir(parents=True)
        for number, image in enumerate(images):
            cv2.imwrite(f"{folder}/{number}.png", image)
    result = CliRunner().invoke(main, ["train", "sign", "--negatives", "none", "--output", "sign.model"])
    assert result.exit_code == 0, result.output
    assert "sign: 24 objects" in result.stderr and "On held-out images" in result.stderr
    for facing in ("left", "right"):
        found = detector.evaluate(scenes(5, 20, facing), "sign.model")
        assert found.ap >= 0.9
        assert (found.view[found.right] == facing).mean() >= 0.9


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (SCENES[:3], {}, "only 3 usable examples"),
        ([GREY] * 12, {}, "too little background.*--negatives"),
        ([(GREY, [(5, 5, 11, 11)])] * 12, {}, "about 6.0 pixels high"),
        ([(np.tile(GREY, 4), [(0, 0, 250, 10)])] * 12, {}, "box a shorter part"),
        (SCENES, {"recipe": "best"}, "choose from default, paper"),
        (SCENES, {"tilt": 90}, "tilt must be"),
        (SCENES, {"threads": 0}, "threads must be"),
    ],
)
def test_what_cannot_work_is_refused_with_the_fix(data, options, message, tmp_path):
    with pytest.raises(detector.DetectorError, match=message):
        train(data, output=tmp_path / "m", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_refuses_missing_data_without_a_traceback(tmp_path):
    result = CliRunner().invoke(main, ["train", str(tmp_path / "absent"), "--output", str(tmp_path / "m")])
    assert (result.exit_code, "absent" in result.stderr) == (2, True)


def sheet_of(part):
    """These scenes as one photo."""
    boxes = [np.add(boxes[0], (96 * index, 0) * 2).tolist() for index, (_, boxes) in enumerate(part)]
    return np.hstack([grey for grey, _ in part]), boxes


def test_small_objects_are_found_with_the_default_size():
    def shrunk(part):
        return [
            (cv2.resize(grey, (27, 27), interpolation=cv2.INTER_AREA), np.multiply(boxes, 27 / 96))
            for grey, boxes in part
        ]

    assert detector.evaluate(shrunk(scenes(1, 20)), train(shrunk(SCENES))).ap > 0.7


@pytest.mark.parametrize("others", [0, 1])
def test_most_objects_in_one_photo_are_learnt_from_and_calibrated_on(others):
    part, empty = scenes(3, 31), [clutter(np.random.default_rng(seed), 96) for seed in range(8)]
    model = train([sheet_of(part[:30]), *part[30 : 30 + others]], negatives=empty)
    assert model.training.get("held_out", model.training.get("training"))["objects"] > 0
    assert detector.evaluate(scenes(1, 20), model).ap > 0.9


def test_photos_that_are_cut_short_or_blank_are_skipped_by_name(tmp_path, capsys):
    broken = tmp_path / "broken.png"
    broken.write_bytes(cv2.imencode(".png", SCENES[0][0])[1].tobytes()[:2000])
    train([*SCENES, (broken, SCENES[0][1]), (GREY, [(5, 5, 40, 40)])], quiet=False)
    said = capsys.readouterr().err
    assert "unreadable image: 1" in said and "broken.png" in said and "blank image with objects: 1" in said
