import shutil
from dataclasses import replace

import cv2
import golden
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from synthetic import model_of, random_stage, scenes

import detector
from detector.cli import main
from detector.features.banks import COLOUR_BANK, PATCH_BANK
from detector.model.stage import Grouping

SIGNS = golden.FOLDER / "format-1.model"


def check_sums(image, model, **settings):
    explained, found = detector.explain(image, model, **settings), detector.detect(image, model, **settings)
    assert len(found) == len(explained.evidence) > 0
    np.testing.assert_equal(vars(explained.detections), vars(found))
    for evidence, score, label, view in zip(
        explained.evidence, found.score, found.label, found.view, strict=True
    ):
        own = evidence.by_place.sum() + evidence.carried
        assert own == pytest.approx(evidence.by_class[label])
        assert sum(evidence.by_band.values()) == pytest.approx(evidence.by_place.sum())
        assert evidence.score == pytest.approx(score) and evidence.crowding <= 0
        assert evidence.support >= 0 and evidence.rivals < 1e-9 and evidence.dropped_after is None
        assert len(evidence.by_class) > 1 or abs(evidence.rivals) < 1e-9
        assert view in evidence.by_view.keys() - evidence.rejected
    return explained


@pytest.mark.parametrize(("model", "photo"), [("face", "astronaut.png"), ("car", "cars.png")])
def test_the_evidence_of_the_shipped_models_sums_to_the_score(samples, model, photo):
    explained = check_sums(samples / photo, model, min_confidence=0)
    for evidence, view in zip(explained.evidence, explained.detections.view, strict=True):
        assert evidence.by_view[view] == max(evidence.by_view.values())


@pytest.mark.parametrize("path", golden.MODELS, ids=lambda path: path.stem)
@pytest.mark.parametrize("tilt", [None, 180])
def test_the_evidence_of_any_saved_model_sums_to_the_score(path, tilt, tmp_path):
    check_sums(golden.PHOTO, path, min_confidence=0, tilt=tilt).save(tmp_path / "why.png")


@pytest.mark.parametrize("stages", [1, 2])
@pytest.mark.parametrize("tilt", [None, 100])
def test_a_stage_that_moves_its_boxes_is_explained_where_it_scored_them(stages, tilt):
    later = replace(random_stage(1, classes=6, boxes=6, bank=PATCH_BANK), carry=0.3, width=9.0)
    model = model_of(*[random_stage(0, bound=250, bank=COLOUR_BANK), later][:stages], classes=("a", "b"))
    explained = check_sums(
        cv2.imread(str(golden.PHOTO))[:60, :66], model, min_size=20, min_confidence=0, tilt=tilt
    )
    assert all(bool(evidence.carried) == (stages > 1) for evidence in explained.evidence)


def test_the_prior_on_size_and_crowding_are_parts_of_their_own():
    plain = detector.load(SIGNS)
    plain = replace(plain, merging=Grouping(0.9, 1.0))
    before, after = (
        {own.window.tobytes(): own for own in check_sums(golden.PHOTO, model, min_confidence=0).evidence}
        for model in (plain, replace(plain, size_gain=0.5, exclusion=Grouping(0.3, 0.7)))
    )
    for window, own in after.items():
        assert (own.carried, own.support) == pytest.approx((before[window].carried, before[window].support))
        assert own.size_prior > 0 == before[window].size_prior == before[window].crowding
    best, *others = after.values()
    assert best.crowding == 0 and min(own.crowding for own in others) <= -3


def test_colour_is_shown_and_tells_apart_classes_that_differ_in_nothing_else():
    explained = detector.explain(golden.PHOTO, golden.FORMAT_2)
    assert {"LL 2", "saturation"} <= explained.bands.keys()
    assert sorted(explained.detections.label) == ["green", "red"]
    for evidence, label in zip(explained.evidence, explained.detections.label, strict=True):
        red, green, _ = evidence.window.mean(axis=(0, 1))
        assert (red > green) == (label == "red")
        assert max(evidence.by_class, key=evidence.by_class.get) == label
        assert max(evidence.by_view, key=evidence.by_view.get) == {"red": "warm", "green": "cool"}[label]
        assert evidence.from_colour > 0


def test_a_grey_model_shows_no_colour():
    explained = detector.explain(golden.PHOTO, SIGNS)
    assert (explained.evidence[0].window.ndim, explained.evidence[0].from_colour) == (2, 0)
    assert "saturation" not in explained.bands


def test_the_map_peaks_on_the_object_with_the_scans_best_score():
    ((image, [box]),), model = scenes(1, 1), detector.load(SIGNS)
    explained = detector.explain(image, replace(model, stages=model.stages[:1]), min_confidence=0)
    y, x = np.argwhere(explained.ratios == explained.ratios.max()).mean(axis=0) / explained.zoom
    assert (x, y) == pytest.approx(np.reshape(box.xyxy, (2, 2)).mean(axis=0), abs=4)
    assert explained.ratios.max() == explained.evidence[0].by_place.sum()


def test_a_big_photo_that_is_shrunk_as_it_is_decoded(samples, tmp_path):
    with Image.open(samples / "astronaut.png") as photo:
        photo.convert("RGB").crop((100, 0, 356, 256)).resize((2048, 2048)).save(tmp_path / "big.jpg")
    explained = check_sums(tmp_path / "big.jpg", "face", min_size=400)
    left, top, right, bottom = (explained.detections.xyxy[0] * explained.zoom).astype(int)
    assert explained.ratios[top:bottom, left:right].max() > np.percentile(explained.ratios, 99)
    fate = detector.explain(tmp_path / "big.jpg", at=(1000, 970), min_size=1800).fate
    assert fate.cause == "size"
    np.testing.assert_allclose(fate.xyxy, explained.detections.xyxy[0], atol=150)


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (900, 3), (80, 80)])
@pytest.mark.parametrize("model", [SIGNS, golden.FORMAT_2], ids=["grey", "colour"])
def test_a_photo_with_nothing_to_find(shape, model, tmp_path):
    explained = detector.explain(np.full(shape, 90, np.uint8), model, at=(1, 1))
    assert explained.evidence == () and explained.fate.cause != "found"
    explained.save(tmp_path / "why.png")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": (5, 97)}, "outside the photo, of 288x96 pixels"),
        ({"at": (np.nan, 5)}, "outside the photo"),
        ({"at": "5,5"}, "two numbers"),
        ({"at": (1, 2, 3)}, "two numbers"),
        ({"model": [SIGNS, SIGNS]}, "one model"),
        ({"size": 30}, "no setting is called size"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(detector.DetectorError, match=message):
        detector.explain(golden.PHOTO, **{"model": SIGNS} | options)


def run(*arguments):
    return CliRunner().invoke(
        main, ["explain", "--model", str(SIGNS), "--threads", "1", *map(str, arguments)]
    )


def test_the_command_draws_each_detection_and_replaces_its_own_picture(tmp_path):
    heights = []
    for largest in 500, 20:
        result = run(golden.PHOTO, "--output", tmp_path / "why.png", "--max-size", largest)
        assert result.exit_code == 0, result.output
        with Image.open(tmp_path / "why.png") as picture:
            heights.append(picture.height)
    assert heights[0] > heights[1]


def test_the_command_tells_why_an_object_was_missed_and_overwrites_if_told_to(tmp_path):
    output = shutil.copy(golden.PHOTO, tmp_path / "why.png")
    result = run(golden.PHOTO, "--output", output, "--overwrite", "--at", "50,38", "--min-size", 80)
    assert result.stdout.startswith("At (50, 38), size: sign, ")
    assert output.read_bytes() != golden.PHOTO.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("photo.png --output photo.png --overwrite", "photo.png: is an input"),
        ("other.png --output photo.png", "photo.png: exists, and is no explanation"),
        ("photo.png --output why.jpg", "why.jpg: the name must end in .png"),
        ("absent.png --output why.png", "absent.png"),
        ("photo.png --output why.png --model car", "one --model"),
        ("photo.png --output why.png --at 12", "two numbers"),
        ("photo.png --output why.png --at 900,5", "outside the photo"),
    ],
)
def test_refusals(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(golden.PHOTO, "photo.png")
    result = run(*arguments.split())
    assert result.exit_code == 2
    assert message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["photo.png"]
    assert (tmp_path / "photo.png").read_bytes() == golden.PHOTO.read_bytes()
