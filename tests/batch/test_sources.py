import io
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from detector.batch import photo as photo_module
from detector.batch.archives import unpacked
from detector.batch.sources import list_photos
from detector.errors import DetectorError

ALL = ["photos/a.jpg", "photos/blank.png", "photos/trip [1]/Zoë.BMP", "photos/trip [1]/a.jpg"]


def names(sources):
    listed = list(list_photos(sources))
    assert [photo.error for photo in listed if photo.error] == []
    return [photo.name for photo in listed]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("photos", ALL),
        ("photos/", ALL),
        (".", ALL),
        ("photos/trip [1]", ALL[2:]),
        ("photos/*", ALL),
        ("photos/*.jpg", ALL[:1]),
        ("photos/**", ALL),
        ("photos/**/*.jpg", [ALL[0], ALL[3]]),
        ("**/trip*/a.jpg", ALL[3:]),
        ("ph*/**/*.BMP", ALL[2:3]),
    ],
)
def test_folders_and_globs(photos, source, expected):
    assert names(source) == expected


def test_a_deep_glob_ends_in_a_loop_of_links(photos):
    for name in ("again", "and-again"):
        (photos / name).symlink_to(photos)
    assert names("photos/**/*.png") == ALL[1:2]


@pytest.mark.parametrize(
    "text",
    [
        "{}\n{}\n",
        "{}\n{}",
        "\ufeff{}\r\n\r\n{}\r\n",
        "{}\r{}\r",
        '"{}"\n  {} \t\n   \n',
        "{}\nphotos/.DS_Store\n{}\n",
    ],
)
def test_path_lists_as_people_save_them(photos, text):
    Path("LIST.TXT").write_bytes(text.format(ALL[2], ALL[0]).encode())
    assert names("LIST.TXT") == [ALL[2], ALL[0]]


def test_a_list_may_be_relative_to_itself_and_name_missing_files(photos):
    (photos / "list.txt").write_text("a.jpg\ngone.jpg\n")
    found, missing = list_photos("photos/list.txt")
    assert (found.name, found.error) == (ALL[0], None)
    assert missing.error == "gone.jpg: No such file or directory"


@pytest.mark.parametrize("content", [ALL[0].encode("utf-16"), b"a" * 100_000], ids=["utf-16", "endless"])
def test_a_list_that_is_not_utf8_lines_is_refused(photos, content):
    Path("list.txt").write_bytes(content)
    with pytest.raises(DetectorError, match=r"list\.txt: .*UTF-8"):
        names("list.txt")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_archives_give_their_photos_bytes(photos, kind):
    shutil.copy(photos / "a.jpg", photos / "no-extension")
    archive = shutil.make_archive("all", kind, base_dir="photos")
    members = {photo.name: photo.content for photo in unpacked(list_photos(archive))}
    assert members == {
        f"{archive}!/{name}": Path(name).read_bytes() for name in [*ALL, "photos/no-extension"]
    }


@pytest.mark.parametrize("into_header", [-2000, 0, 100])
def test_a_cut_tar_is_reported_after_what_it_still_holds(photos, into_header):
    with tarfile.open("all.tar", "w") as tar:
        for name in (ALL[1], ALL[0], ALL[3]):
            tar.add(name)
    with tarfile.open("all.tar") as tar:
        os.truncate("all.tar", tar.getmembers()[-1].offset + into_header)
    first, *_, last = list_photos("all.tar")
    assert (first.name, first.error) == (f"all.tar!/{ALL[1]}", None)
    assert last.error.startswith("all.tar: cannot read the archive")


def test_a_damaged_or_oversized_member_fails_alone(photos, monkeypatch):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in {"bad.jpg": b"spoil me", "big.jpg": bytes(999), "good.jpg": b"fine"}.items():
            archive.writestr(name, content)
    Path("all.zip").write_bytes(file.getvalue().replace(b"spoil me", b"spoiled!"))
    monkeypatch.setattr(photo_module, "MAX_BYTES", 100)
    bad, big, good = unpacked(list_photos("all.zip"))
    assert "CRC" in bad.error and "limit" in big.error and good.content == b"fine"


@pytest.mark.parametrize(
    "source", ["absent", "photos/*.gif", "absent.zip", "nothing://here", "memory://absent"]
)
def test_a_source_that_is_not_there_is_a_failure(photos, source):
    (failure,) = list_photos(source)
    assert failure.error.startswith(f"{source}: ")
