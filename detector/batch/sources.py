"""What users call a source (folder, glob, path list, archive, URL or file), as a stream of photos."""

# Names stay strings, as the user typed them.
# ruff: noqa: PTH110, PTH112, PTH116, PTH122, PTH207

import glob
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from detector.batch.archives import is_archive, list_archive
from detector.batch.photo import Photo, is_url
from detector.batch.remote import list_url
from detector.errors import DetectorError
from detector.images.finding import is_clutter, is_photo_file, walk

Source = str | os.PathLike[str]
Sources = Source | Iterable[Source]

_LIST_SUFFIXES = (".txt", ".lst", ".list", "")
_MAX_LINE = 32_768  # the longest path that any system allows
_MAGIC = re.compile(r"[*?[]")


def list_photos(sources: Sources, *, path_lists: bool = True) -> Iterator[Photo]:
    """Every photo, lazily and in a repeatable order. What cannot be listed is a Photo with an error."""
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        name = os.fspath(source)
        if is_url(name):
            yield from list_url(name)
        elif name == "-" or (path_lists and _is_path_list(name)):
            yield from _from_path_list(name)
        elif _MAGIC.search(name) and not os.path.lexists(name):
            yield from _from_glob(name)
        else:
            yield from _from_path(name)


def require_photos(photos: Iterator[Photo]) -> Iterator[Photo]:
    """The same stream, after making sure that there is something in it to work on."""
    seen = []
    for photo in photos:
        seen.append(photo)
        if not photo.error or len(seen) == 10_000:
            return chain(seen, photos)
    raise DetectorError("\n".join(str(photo.error) for photo in seen[:10]) or "no photos found")


def _from_path(path: str, stamp_if_missing: str | None = None) -> Iterator[Photo]:
    if os.path.isdir(path):
        for found in walk(path):
            if isinstance(found, OSError):
                yield Photo.failed(found.filename, found)
            elif is_photo_file(found):
                yield _file(found, "")
    elif is_archive(path):
        yield from list_archive(path)
    else:
        yield _file(path, stamp_if_missing)


def _file(path: str, stamp_if_missing: str | None) -> Photo:
    try:
        status = os.stat(path)
    except OSError as error:
        return Photo.failed(path, error, stamp_if_missing)
    if not stat.S_ISREG(status.st_mode):
        return Photo.failed(path, "not a regular file", stamp_if_missing)
    return Photo(path, status.st_size, str(status.st_mtime_ns))


def _from_glob(pattern: str) -> Iterator[Photo]:
    matched = False
    for match in _deep_matches(pattern) if "**" in pattern else sorted(glob.glob(pattern)):
        matched = True
        if isinstance(match, OSError):
            yield Photo.failed(match.filename, match)
        elif os.path.isdir(match) or is_archive(match) or is_photo_file(match):
            yield from _from_path(match, "")
    if not matched:
        yield Photo.failed(pattern, "no such file, and no file matches it as a pattern")


def _deep_matches(pattern: str) -> Iterator[str | OSError]:
    """Like a recursive glob, which would go round and round a loop of links."""
    from fsspec.utils import glob_translate

    top, _, rest = pattern.partition("**")
    top, start = os.path.split(top)
    wanted = re.compile(glob_translate(f"{start}*{rest}" if start or rest[:1] not in "/" else f"**{rest}"))
    for folder in [top or os.curdir] if os.path.isdir(top or os.curdir) else sorted(glob.glob(top + os.sep)):
        for found in walk(folder):
            if isinstance(found, OSError) or wanted.match(os.path.relpath(found, folder)):
                yield found


def _is_path_list(name: str) -> bool:
    is_file = os.path.exists(name) and not os.path.isdir(name)
    listlike = os.path.splitext(name)[1].lower() in _LIST_SUFFIXES
    return is_file and listlike and not is_clutter(name) and not is_photo_file(name)


def _from_path_list(name: str) -> Iterator[Photo]:
    is_stdin = name == "-"
    file = sys.stdin.fileno() if is_stdin else name
    with open(file, encoding="utf-8-sig", errors="surrogateescape", closefd=not is_stdin) as text:
        while line := text.readline(_MAX_LINE):
            if "\0" in line or len(line) == _MAX_LINE:
                where = "standard input" if is_stdin else name
                raise DetectorError(f"{where}: a path list must be UTF-8 text with one path on each line")
            entry = line.strip().removeprefix('"').removesuffix('"')
            if is_url(entry):
                yield from list_url(entry)
            elif entry and not is_clutter(entry):
                readings = (line.removesuffix("\n"), entry, str(Path(name).parent / entry))
                yield from _from_path(next(filter(os.path.lexists, readings), entry), "")
