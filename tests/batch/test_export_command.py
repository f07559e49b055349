import csv
import json
import shutil
import sqlite3
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import detector
from detector.batch import gallery
from detector.batch.coco_ids import CocoIds
from detector.batch.results import Finding
from detector.batch.tables import write_table


@pytest.fixture
def export(photos, run):
    """Search the photos as they then are, and export them."""

    def export(output, *options, source="photos", exits=0):
        run("batch", source, "--output", "r.sqlite")
        result = run("export", "r.sqlite", "--output", output, *options, exits=exits)
        return result.stderr if exits else Path(output).read_text()

    return export


@pytest.fixture
def format_1(tmp_path, monkeypatch):
    """A database as the first release wrote it. Every later release must still open it."""
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("old.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name("format-1.sql").read_text())
    return "old.sqlite"


class Page(HTMLParser):
    """The tags of an HTML file, and the files that they point to."""

    def __init__(self, path):
        super().__init__()
        self.url, self.targets, self.tags, self.text = Path(path).absolute().as_uri(), [], set(), ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        for key, value in attributes:
            if key in ("href", "src"):
                self.targets.append(Path(url2pathname(urlsplit(urljoin(self.url, value)).path)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
def test_exports_equal_what_detect_writes(photos, run, export, suffix):
    run("detect", photos, "--output", f"detect.{suffix}")
    assert export(f"export.{suffix}") == Path(f"detect.{suffix}").read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [0.9, 0.6, 0.8, 0.7]),
        (["--class", "car"], [0.7]),
        (["--view", "profile"], [0.6, 0.8]),
        (["--view", "Profile-Left", "--view", "frontal"], [0.9, 0.6]),
        (["--view", "profile", "--min-confidence", "0.8"], [0.8]),
    ],
)
def test_filters_on_a_first_format_database(format_1, run, options, expected):
    assert "1 pending and 1 failed" in run("export", format_1, "--output", "r.jsonl", *options).stderr
    assert [json.loads(line)["confidence"] for line in Path("r.jsonl").read_text().splitlines()] == expected


def test_a_coco_record_has_an_azimuth_where_there_is_one(format_1, run):
    run("export", format_1, "--output", "r.json")
    face, *_, car = json.loads(Path("r.json").read_text())
    assert "azimuth" not in face
    assert (car["azimuth"], car["category_id"], car["bbox"]) == (90, 1, [100, 200, 300, 100])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["old.sqlite", "--view", "sideways"], "frontal, profile-left"),
        (["old.sqlite", "--class", "dog"], "car, face"),
        (["old.sqlite", "--min-confidence", "50"], "from 0 to 1"),
        (["old.sqlite", "--annotations", "r.json"], "is an input"),
        (["old.sqlite", "--annotations", "old.sqlite"], "not a COCO annotation file"),
        (["absent.sqlite"], "no such file"),
    ],
)
def test_a_refused_export_leaves_the_output_alone(format_1, run, arguments, message):
    Path("r.json").write_text("precious")
    assert message in run("export", *arguments, "--output", "r.json", exits=2).stderr
    assert Path("r.json").read_text() == "precious"
    assert sorted(map(str, Path().iterdir())) == ["old.sqlite", "r.json"]


def annotate(names):
    coco = {
        "info": {},
        "categories": [{"id": 3, "name": "car"}, {"id": 7, "name": "Face"}],
        "images": [{"id": number, "file_name": name} for number, name in names.items()],
        "annotations": [
            {"id": n, "image_id": n, "category_id": 7, "bbox": [40, 30, 47, 58], "area": 2726, "iscrowd": 0}
            for n in names
        ],
    }
    Path("truth.json").write_text(json.dumps(coco), encoding="utf-8-sig" if len(names) == 1 else "utf-8")


def test_pycocotools_scores_our_results_by_the_annotations_ids(export):
    annotate({50: "trip [1]\\a.jpg", 60: "a.jpg", 70: "elsewhere/Zoë.BMP"})
    records = json.loads(export("r.json", "--annotations", "truth.json"))
    assert [(record["image_id"], record["category_id"]) for record in records] == [(60, 7), (70, 7), (50, 7)]
    truth = COCO("truth.json")
    evaluation = COCOeval(truth, truth.loadRes("r.json"), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[1] == pytest.approx(1)  # AP at an overlap of 0.5


def test_a_photo_that_the_annotations_lack_is_named(export):
    annotate({1: "a.jpg"})
    assert "Zoë.BMP" in export("r.json", "--annotations", "truth.json", exits=2)


def test_detections_convert_to_supervision(portrait):
    import supervision

    found = detector.load("face").detect(portrait)
    converted = supervision.Detections(
        xyxy=found.xyxy,
        confidence=found.confidence,
        class_id=np.unique(found.label, return_inverse=True)[1],
        data={"class_name": found.label, "view": found.view},
    )
    assert len(converted.with_nms()) == 1
    assert converted[converted.area > 1000]["class_name"].tolist() == ["face"]
    assert supervision.BoxAnnotator().annotate(np.zeros((144, 128, 3), np.uint8), converted).any()


@given(name=st.text(st.sampled_from("=+-@\t\r\n\",;' aé写"), min_size=1))
def test_any_name_stays_one_inert_csv_cell(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_table(
        [Finding(1, name, 9, 9, "face", "frontal", None, 0.5, -2.0, 1, 2, 3, 4)], path, CocoIds(["face"])
    )
    with path.open(newline="", encoding="utf-8") as file:
        (row,) = csv.DictReader(file)
    assert row["file_name"] in (name, f"'{name}") and row["file_name"][0] not in "=+-@\t\r"
    assert row["score"] == "-2.0"


def test_the_gallery_is_paged_and_links_crops_to_photos(photos, export, monkeypatch):
    monkeypatch.setattr(gallery, "PAGE_CROPS", 3)
    hostile = photos / '"><script>alert(1)<!-- #?%41.jpg'
    shutil.copy(photos / "a.jpg", hostile)
    export("my #1.html")
    first, second = Page("my #1.html"), Page("my #1_files/page-2.html")
    targets = first.targets + second.targets
    assert all(target.is_file() for target in targets)
    assert {target for target in targets if target.is_relative_to(photos)} == {
        hostile,
        photos / "a.jpg",
        *(photos / "trip [1]").iterdir(),
    }
    assert Path("my #1.html").absolute() in second.targets
    assert hostile.name in first.text + second.text and "script" not in first.tags | second.tags
    assert 40 < Image.open("my #1_files/crop-0.jpg").height < 100


def test_a_gallery_of_an_archive_carries_its_photos(photos, export):
    export("g.html", source=shutil.make_archive("all", "gztar", "photos"))
    linked = [target for target in Page("g.html").targets if "photo" in target.name]
    assert [Image.open(target).size for target in linked] == [(128, 144)] * 3


def test_a_gallery_replaces_only_its_own_folder_and_reports_lost_photos(photos, run, export):
    export("g.html")
    (photos / "a.jpg").unlink()
    assert "a.jpg: No such file" in run("export", "r.sqlite", "--output", "g.html", exits=1).stderr
    assert len(list(Path("g_files").glob("crop-*"))) == 2
    Path("mine_files").mkdir()
    assert "will not be overwritten" in export("mine.html", exits=2)
