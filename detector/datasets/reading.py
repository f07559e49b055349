"""From whatever the user has to one checked Dataset."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from detector.datasets import crops, memory
from detector.datasets.checking import check
from detector.datasets.classes import choose_class, other_classes, same_class
from detector.datasets.dataset import Dataset, Photo, describe_skips
from detector.datasets.entries import Entries, Entry, Skip
from detector.datasets.folders import read_path
from detector.datasets.listing import existing, images_in
from detector.errors import DataError


def read_dataset(
    data: Any, *, negatives: Any = None, label: str | None = None, preferred_label: str | None = None
) -> Dataset:
    """Read and check the objects of one class. Only the images' headers are read.

    `data` is one source or a list of them: an annotation file, an annotated folder, a folder of crops,
    an `(image, boxes)` pair, a bare image (a crop), or a Dataset. `negatives` are folders or images
    with no object in them. With several classes in the data, `label` chooses one and the others are
    background; `preferred_label` does so only if the data has that class.
    """
    found = [*_sources(data, count()), *_negatives(negatives, count())]
    label = choose_class((item for item in found if not isinstance(item, Skip)), label, preferred_label)
    photos: list[Photo] = []
    skipped: list[str] = []
    annotated = False
    for item in _once_each(_only_class(item, label) for item in found):
        if isinstance(item, Dataset):
            photos += item.photos
            skipped += item.skipped
            continue
        annotated = annotated or (isinstance(item, Entry) and any(not mark.ignore for mark in item.marks))
        for result in check(item) if isinstance(item, Entry) else [item]:
            if isinstance(result, Photo):
                photos.append(result)
            else:
                skipped.append(str(result))
    if not photos or (annotated and not any(photo.objects for photo in photos)):
        raise DataError("\n".join(["nothing in the data can be used", *describe_skips(skipped)]))
    return Dataset(
        label, tuple(photos), tuple(skipped), frozenset(_files(found)), other_classes(found, label)
    )


def _files(items: Iterable[Entry | Skip | Dataset]) -> Iterator[Path]:
    for item in items:
        named = item.files if isinstance(item, Dataset) else (item.origin, item.image)
        yield from (file for file in named if isinstance(file, Path))


def _sources(data: Any, numbers: Iterator[int]) -> Iterator[Entry | Skip | Dataset]:
    if isinstance(data, Dataset):
        yield data
    elif memory.is_path(data):
        yield from read_path(data)
    elif memory.is_pair(data):
        yield memory.read_pair(f"image {next(numbers)}", *data)
    elif memory.is_pixels(data):
        name = f"image {next(numbers)}"
        yield crops.crop(name, memory.pixels(name, data))
    else:
        for source in _several(data, "data must be paths, images or (image, boxes) pairs"):
            yield from _sources(source, numbers)


def _negatives(negatives: Any, numbers: Iterator[int]) -> Entries:
    if memory.is_path(negatives):
        path = existing(negatives)
        images = images_in(path) if path.is_dir() else [path]
        if not images:
            raise DataError(f"{negatives}: holds no images to use as negatives")
        yield from (Entry(image, image) for image in images)
    elif memory.is_pixels(negatives):
        name = f"negative {next(numbers)}"
        yield Entry(name, memory.pixels(name, negatives))
    elif negatives is not None:
        for source in _several(negatives, "negatives must be folders or images"):
            yield from _negatives(source, numbers)


def _several(sources: Any, rule: str) -> Iterable[Any]:
    if isinstance(sources, Mapping) or not isinstance(sources, Iterable):
        raise DataError(f"{rule}, not {type(sources).__name__}")
    return sources


def _only_class(item: Entry | Skip | Dataset, label: str) -> Entry | Skip | Dataset:
    if isinstance(item, Entry):
        return replace(item, marks=tuple(m for m in item.marks if same_class(m.label or label, label)))
    if (
        isinstance(item, Dataset)
        and not same_class(item.label, label)
        and any(p.objects for p in item.photos)
    ):
        raise DataError(f"a Dataset that was read for {item.label!r} cannot be used for {label!r}")
    return item


def _once_each(items: Iterable[Entry | Skip | Dataset]) -> Iterator[Entry | Skip | Dataset]:
    """Of several entries for one image file, keep the one with the most objects."""
    best: dict[Path | int, Entry | Dataset] = {}
    for index, item in enumerate(items):
        if isinstance(item, Skip):
            yield item
        elif isinstance(item, Dataset) or not isinstance(item.image, Path):
            best[index] = item
        elif isinstance(rival := best.setdefault(item.image, item), Entry) and rival is not item:
            dropped, kept = (rival, item) if len(item.marks) > len(rival.marks) else (item, rival)
            best[item.image] = kept
            yield Skip("image given twice", dropped.origin, f"{item.image.name} is read from {kept.origin}")
    yield from best.values()
