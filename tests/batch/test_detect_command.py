import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import detector


def test_the_table_names_each_face(photos, run):
    result = run("detect", "photos", "photos/a.jpg")
    header, *lines = result.stdout.splitlines()
    assert header.split() == ["class", "view", "confidence", "x", "y", "width", "height", "file"]
    assert [line.split(None, 7)[7] for line in lines] == [
        "photos/a.jpg",
        "photos/trip [1]/Zoë.BMP",
        "photos/trip [1]/a.jpg",
    ]
    assert "3 detections in 3 of 4 photos." in result.stderr


def test_coco_records_hold_the_models_detections(photos, run):
    run("detect", "photos/a.jpg", "--model", "face", "--model", "face", "--output", "new/found.json")
    (record,) = json.loads(Path("new/found.json").read_text())
    found = detector.load("face").detect("photos/a.jpg")
    x, y, width, height = record["bbox"]
    assert [x, y, x + width, y + height] == pytest.approx(found.xyxy[0], abs=0.01)
    assert (record["score"], record["view"]) == (found.confidence[0], found.view[0])
    assert (record["file_name"], record["category_name"], record["image_id"]) == ("photos/a.jpg", "face", 1)


def test_several_models_search_in_one_run(photos, run, other_model):
    run("detect", "photos/a.jpg", "--model", other_model, "--model", "face", "--output", "found.json")
    records = json.loads(Path("found.json").read_text())
    assert {record["category_name"]: record["category_id"] for record in records} == {"face": 1, "head": 2}


def test_costs_move_the_threshold(photos, run):
    assert run("detect", "photos", "--false-alarm-cost", "1e30").stdout == ""
    assert run("detect", "photos", "--false-alarm-cost", "1e30", "--miss-cost", "1e30").stdout != ""


def test_bad_files_are_named_and_the_rest_written(photos, run):
    (photos / "empty.jpg").touch()
    result = run("detect", "photos", "gone.jpg", "photos/a.txt", "--output", "found.json", exits=1)
    for message in ("empty.jpg: the file is empty", "gone.jpg: No such file", "a.txt: not an image"):
        assert message in result.stderr
    assert len(json.loads(Path("found.json").read_text())) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.jpg"], "gone.jpg: No such file"),
        (["nothing"], "no photos found"),
        (["photos", "--model", "photos/a.jpg"], "a.jpg"),
        (["photos", "--min-size", "-3"], "min_size"),
        (["photos", "--output", "photos/a.jpg"], "must end in"),
        (["photos", "--draw", "photos"], "is an input"),
        (["photos", "--draw", "photos/trip [1]"], "is an input"),
        (["photos", "--draw", "link"], "is an input"),
        (["photo.json", "--output", "photo.json"], "is an input"),
    ],
)
def test_what_cannot_start_exits_with_2_and_writes_nothing(photos, run, arguments, message):
    Path("nothing").mkdir()
    Path("link").symlink_to("photos")
    shutil.copy("photos/a.jpg", "photo.json")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert message in run("detect", *arguments, exits=2).stderr
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_drawn_pictures_stay_apart_and_show_the_box(photos, portrait, run):
    shutil.copy("photos/blank.png", "photos/trip [1]/Zoë.BMP.jpg")
    portrait.save("photos/c.png")
    run("detect", "photos", "--draw", "drawn")
    written = sorted(path.relative_to("drawn").as_posix() for path in Path("drawn").rglob("*.*"))
    assert written == [
        "a.jpg",
        "blank.png",
        "c.png",
        *(f"trip [1]/{name}.jpg" for name in ("Zoë.BMP-2", "Zoë.BMP", "a")),
    ]
    changed = (np.array(Image.open("drawn/c.png")) != np.array(portrait)).any(axis=2)
    left, top, right, bottom = detector.load("face").detect("photos/c.png").xyxy[0].astype(int)
    middle = (top + bottom) // 2
    assert changed[middle, left] and changed[middle, right] and not changed[middle, (left + right) // 2]


def test_archive_members_are_drawn_inside_the_folder(photos, run):
    with zipfile.ZipFile("all.zip", "w") as archive:
        for name in ("../../up.jpg", "in/a.jpg"):
            archive.writestr(name, Path("photos/a.jpg").read_bytes())
    run("detect", "all.zip", "--draw", "deep/er/drawn")
    assert all(path.is_relative_to("deep/er/drawn") for path in Path("deep").rglob("*.jpg"))
    assert len(list(Path("deep").rglob("*.jpg"))) == 2


def test_names_cannot_drive_the_terminal(photos, run):
    shutil.copy("photos/a.jpg", os.fsdecode(b"photos/\x1b[2J\n\xff.jpg"))
    Path("photos/\x1b[31m.jpg").touch()
    result = run("detect", "photos", exits=1)
    assert r"photos/\x1b[2J\n\udcff.jpg" in result.stdout
    assert r"photos/\x1b[31m.jpg" in result.stderr
    assert r"\x1b[31m" in run("detect", "\x1b[31m", exits=2).stderr


def test_one_photo_imports_no_batch_library(photos):
    command = [sys.executable, "-X", "importtime", "-m", "detector", "detect", "photos/a.jpg"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "PIL" in imported
    assert not imported & {"distributed", "filelock", "fsspec", "jinja2", "loky", "sqlite3", "tqdm"}
