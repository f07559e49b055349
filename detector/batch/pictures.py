"""Saving photos with their detections drawn on, under names that stay apart and overwrite no input."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from detector.batch.archives import unpacked
from detector.batch.photo import Photo
from detector.batch.results import Result
from detector.drawing import draw, encoded
from detector.errors import DetectorError, ImageError, cause
from detector.files import replacing
from detector.images import read_colour


def picture_paths(photos: Sequence[Photo], folder: Path) -> list[Path]:
    """Mirror the photos' folders, below the one that they share. Formats but JPEG and PNG gain ".jpg"."""
    names = [
        [part for part in re.split(r"[/\\:]", photo.absolute().name) if part.strip(".")] for photo in photos
    ]
    readable = [parts[:-1] for parts, photo in zip(names, photos, strict=True) if not photo.error]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*readable, strict=False))))
    inputs = {_identity(photo.archive or photo.name) for photo in photos} - {None}
    paths, taken = [], set()
    for parts in names:
        path = folder.joinpath(*parts[shared:-1], *parts[-1:])
        suffix = "" if path.suffix.lower() in (".jpg", ".jpeg", ".png") else ".jpg"
        path = first = Path(f"{path}{suffix}")
        number = 1
        while str(path).casefold() in taken:
            number += 1
            path = first.with_stem(f"{first.stem}-{number}")
        taken.add(str(path).casefold())
        if _identity(path) in inputs:
            raise DetectorError(f"{path}: is an input, and will not be overwritten; draw into another folder")
        paths.append(path)
    return paths


def drawn(results: Iterable[Result], photos: Iterable[Photo], paths: Iterable[Path]) -> Iterator[Result]:
    """Pass the results on, saving each one's picture. One that cannot be saved gains an error."""
    for result, photo, path in zip(results, unpacked(photos), paths, strict=True):
        try:
            if result.detections is not None:
                picture = draw(read_colour(photo.source(), name=photo.name), result.detections)
                with replacing(path) as draft:
                    draft.write_bytes(encoded(picture, path.suffix))
        except (ImageError, OSError) as error:
            result = replace(result, error=f"{path}: cannot save the picture: {cause(error)}")
        yield result


def _identity(path: str | Path) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
