import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import detector
from detector.cli import main


def check_sums(image, model, **settings):
    explained, found = detector.explain(image, model, **settings), detector.detect(image, model, **settings)
    assert len(found) == len(explained.evidence) > 0
    np.testing.assert_array_equal(explained.detections.xyxy, found.xyxy)
    for evidence, score, view in zip(explained.evidence, found.score, found.view, strict=True):
        assert evidence.by_place.sum() + evidence.carried + evidence.support == pytest.approx(score, abs=1e-9)
        assert 0 <= evidence.support < 12
        passed = {name: total for name, total in evidence.by_view.items() if name not in evidence.rejected}
        assert passed[view] == max(passed.values()) == pytest.approx(score - evidence.support, abs=1e-9)
    return explained


@pytest.mark.parametrize(("model", "photo"), [("face", "astronaut.png"), ("car", "cars.png")])
def test_the_evidence_sums_to_the_score(samples, model, photo):
    check_sums(samples / photo, model, min_confidence=0)


def test_the_evidence_of_a_paper_model_sums_to_the_score(paper_model, signs, tmp_path):
    scenes = np.hstack([grey for grey, _ in signs[:3]])
    explained = check_sums(cv2.resize(scenes, None, fx=1.3, fy=1.3), paper_model, min_confidence=0)
    assert len(explained.bands) == 7
    explained.save(tmp_path / "why.png")


def test_a_share_of_the_earlier_stages_score_counts_as_evidence(samples):
    model = detector.load("face")
    model = replace(model, stages=(*model.stages[:-1], replace(model.stages[-1], carry=0.3)))
    assert check_sums(samples / "astronaut.png", model, min_confidence=0).evidence[0].carried > 0


def test_a_scan_that_corrects_its_boxes_is_explained_too(samples):
    model = detector.load("face")
    check_sums(samples / "astronaut.png", replace(model, stages=model.stages[:1]), min_confidence=0)


def test_the_map_peaks_on_the_object(paper_model, signs):
    grey, [(left, top, right, bottom)] = signs[0]
    explained = detector.explain(grey, paper_model)
    y, x = np.argwhere(explained.ratios == explained.ratios.max()).mean(axis=0) / explained.zoom
    assert (x, y) == pytest.approx(((left + right) / 2, (top + bottom) / 2), abs=3)
    assert explained.ratios.max() == explained.detections.score[0]


def test_a_big_photo_that_is_shrunk_as_it_is_decoded(samples, tmp_path):
    with Image.open(samples / "astronaut.png") as photo:
        photo.convert("L").resize((4096, 4096)).save(tmp_path / "big.jpg")
    explained = check_sums(tmp_path / "big.jpg", "face", min_size=80)
    left, top, right, bottom = (explained.detections.xyxy[0] * explained.zoom).astype(int)
    assert explained.ratios[top:bottom, left:right].max() > np.percentile(explained.ratios, 99)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (80, 80)])
def test_a_photo_with_nothing_to_find(shape, tmp_path):
    explained = detector.explain(np.full(shape, 90, np.uint8))
    assert explained.evidence == ()
    explained.save(tmp_path / "why.png")


def run(*arguments):
    return CliRunner().invoke(main, ["explain", *map(str, arguments)])


def test_the_command_draws_each_detection(samples, tmp_path):
    heights = []
    for largest in 500, 25:
        result = run(samples / "astronaut.png", "--output", tmp_path / "why.png", "--max-size", largest)
        assert result.exit_code == 0, result.output
        with Image.open(tmp_path / "why.png") as picture:
            heights.append(picture.height)
    assert heights[0] > heights[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photo.png --output photo.png", "photo.png: is an input"),
        ("photo.png --output why.jpg", "why.jpg: the name must end in .png"),
        ("absent.png --output why.png", "absent.png"),
        ("photo.png --output why.png --model face --model car", "one --model"),
    ],
)
def test_refusals(samples, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(samples / "camera.png", "photo.png")
    result = run(*arguments.split())
    assert result.exit_code == 2
    assert message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["photo.png"]
    assert (tmp_path / "photo.png").read_bytes() == (samples / "camera.png").read_bytes()
