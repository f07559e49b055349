import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from detector.batch import resumable
from detector.batch.job import Job
from detector.batch.store import open_store

BATCH = ("batch", "photos", "--output", "r.sqlite")
STATUSES = """SELECT name, status, width, height, (SELECT count(*) FROM detections WHERE image_id = id)
              FROM images ORDER BY id"""

# Runs the command line, and dies in the middle of a transaction, at the 40th call of a method.
DYING = """
import itertools, os, signal
from detector.batch import resumable, results, store
from detector.cli import main
resumable._SAVE_SECONDS, store._PAGE = 0, 16
method, calls = {0}, itertools.count(1)
{0} = lambda *args: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == 40 else method(*args)
main()
"""


def test_every_photo_has_a_row_with_its_size_and_status(photos, run, query):
    (photos / "empty.jpg").touch()
    result = run(*BATCH, "photos/a.jpg", exits=1)
    assert result.stdout == "3 detections in 3 of 4 photos, 1 failed.\n"
    assert "empty.jpg: the file is empty" in result.stderr
    assert query("r.sqlite", STATUSES)[:3] == [
        (str(photos / "a.jpg"), "done", 128, 144, 1),
        (str(photos / "blank.png"), "done", 90, 60, 0),
        (str(photos / "empty.jpg"), "failed", None, None, 0),
    ]
    assert sorted(map(str, Path().iterdir())) == ["photos", "r.sqlite"]


def test_a_later_run_does_only_new_changed_and_failed_files(photos, run, query, monkeypatch):
    (photos / "empty.jpg").touch()
    run(*BATCH, exits=1)
    assert run(*BATCH, exits=1).stdout == "0 detections in 0 of 0 photos, 1 failed, 4 done earlier.\n"
    for name in ("empty.jpg", "new.jpg"):
        shutil.copy(photos / "a.jpg", photos / name)
    shutil.copy(photos / "blank.png", photos / "a.jpg")
    monkeypatch.chdir(photos)
    assert (
        run("batch", ".", "--output", "../r.sqlite").stdout
        == "2 detections in 2 of 3 photos, 3 done earlier.\n"
    )
    assert query("../r.sqlite", STATUSES)[0][1:] == ("done", 90, 60, 0)


def test_a_photo_out_of_reach_is_reported_and_keeps_its_results(photos, run, contents):
    Path("list.txt").write_text("photos/a.jpg\nphotos/blank.png\n")
    run("batch", "list.txt", "--output", "r.sqlite")
    before = contents("r.sqlite")
    (photos / "a.jpg").unlink()
    assert "a.jpg: No such file" in run("batch", "list.txt", "--output", "r.sqlite", exits=1).stderr
    assert contents("r.sqlite") == before


def test_a_mended_archive_clears_its_failure(photos, run, query):
    Path("all.zip").write_text("not yet downloaded")
    run(*BATCH, "all.zip", exits=1)
    shutil.make_archive("all", "zip", "photos")
    assert run(*BATCH, "all.zip").stdout == "3 detections in 3 of 4 photos, 4 done earlier.\n"
    assert query("r.sqlite", "SELECT DISTINCT status FROM images") == [("done",)]


@pytest.mark.parametrize("method", ["store.Store._register", "results.Result.findings"])
def test_a_killed_run_resumes_to_the_unbroken_result(many, run, query, contents, method):
    run("batch", "photos", "--output", "unbroken.sqlite")
    killed = subprocess.run([sys.executable, "-c", DYING.format(method), *BATCH], capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    counts = dict(query("r.sqlite", "SELECT status, count(*) FROM images GROUP BY 1"))
    assert counts == ({"pending": 32} if "register" in method else {"done": 39, "pending": 65})
    assert f"of {104 - counts.get('done', 0)} photos" in run(*BATCH).stdout
    assert contents("r.sqlite") == contents("unbroken.sqlite")


def test_a_full_disk_loses_nothing(many, run, query, contents, monkeypatch):
    run("batch", "photos", "--output", "unbroken.sqlite")
    ((pages,),) = query("unbroken.sqlite", "PRAGMA page_count")
    connect = sqlite3.connect

    def connect_with_little_room(*args, **options):
        connection = connect(*args, **options)
        connection.execute(f"PRAGMA max_page_count = {pages - 1}")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_with_little_room)
        patch.setattr(resumable, "_SAVE_SECONDS", 0)
        assert "r.sqlite: database or disk is full" in run(*BATCH, exits=2).stderr
    assert query("r.sqlite", "SELECT DISTINCT status FROM images ORDER BY 1") == [("done",), ("pending",)]
    run(*BATCH)
    assert contents("r.sqlite") == contents("unbroken.sqlite")


def test_other_settings_or_models_are_refused(photos, run, contents, other_model):
    run(*BATCH, "--min-size", "30")
    before = contents("r.sqlite")
    assert "with min_size 30, not of" in run(*BATCH, "--min-size", "40", exits=2).stderr
    assert "not of head model" in run(*BATCH, "--min-size", "30", "--model", other_model, exits=2).stderr
    assert contents("r.sqlite") == before


def test_a_second_run_at_once_is_turned_away_and_an_export_is_not(photos, run):
    run(*BATCH)
    with open_store(Path("r.sqlite"), Job("face")):
        assert "another run is writing" in run(*BATCH, exits=2).stderr
        run("export", "r.sqlite", "--output", "r.csv")
    run(*BATCH)


@pytest.mark.parametrize(
    "output", ["photos/a.jpg", "photos/a.txt", "other.sqlite", "newer.sqlite", "one-byte"]
)
def test_an_output_that_is_not_our_database_is_left_alone(photos, run, query, output):
    query("other.sqlite", "CREATE TABLE images (id)")
    run("batch", "photos", "--output", "newer.sqlite")
    query("newer.sqlite", "PRAGMA user_version = 99")
    Path("one-byte").write_text("x")
    before = Path(output).read_bytes()
    assert output in run("batch", "photos", "--output", output, exits=2).stderr
    assert Path(output).read_bytes() == before


def test_no_database_is_made_when_nothing_can_start(photos, run):
    assert "absent: No such file" in run("batch", "absent", "--output", "r.sqlite", exits=2).stderr
    assert list(map(str, Path().iterdir())) == ["photos"]


def test_paths_come_from_standard_input_whatever_their_bytes(photos, query):
    odd = b"photos/caf\xe9 '; DROP TABLE images; --.jpg"
    shutil.copy("photos/a.jpg", os.fsdecode(odd))
    command = [sys.executable, "-m", "detector", "batch", "-", "--output", "r.sqlite"]
    subprocess.run(command, input=odd + b"\nphotos/blank.png\n", check=True, capture_output=True)
    assert query("r.sqlite", STATUSES) == [
        (os.fsencode(photos.parent) + b"/" + odd, "done", 128, 144, 1),
        (str(photos / "blank.png"), "done", 90, 60, 0),
    ]
