"""Telling from a path what kind of data it holds, and reading it."""

import os
from pathlib import Path

from detector.datasets import coco, crops, cvat, labelme, voc, yolo
from detector.datasets.dataset import describe_skips
from detector.datasets.documents import parse
from detector.datasets.entries import Entries, Entry, Skip, folded
from detector.datasets.listing import existing, files_in
from detector.datasets.locating import IMAGE_FOLDERS, PAIRED_FOLDERS, Images
from detector.errors import DataError

FORMATS = "COCO, Pascal VOC, YOLO, LabelMe or CVAT"
ANNOTATION_SUFFIXES = (".json", ".xml", ".txt")
SETTINGS_SUFFIXES = (
    ".yaml",
    ".yml",
    ".data",
    ".names",
    ".labels",
)  # YOLO's files that stand for their folder
UNREAD_SUFFIXES = (".csv", ".tsv", ".jsonl", ".tfrecord")


def read_path(given: str | os.PathLike[str]) -> list[Entry | Skip]:
    """Everything in an annotation file, an annotated folder, a folder of crops, or one crop."""
    path = existing(given)
    if path.is_file():
        suffix = path.suffix.lower()
        if suffix in SETTINGS_SUFFIXES or path.name.lower() in yolo.NAME_LISTS:
            return read_path(path.parent)
        if suffix in {".zip", ".tar", ".gz", ".tgz"}:
            raise DataError(f"{path}: unpack the archive and give its folder")
        if suffix in UNREAD_SUFFIXES:
            raise DataError(f"{path}: not {FORMATS} annotations")
        if suffix not in ANNOTATION_SUFFIXES:
            return [crops.crop(path, path)]
    if found := _annotated(path):
        return found
    if path.is_file():
        raise DataError(f"{path}: not {FORMATS} annotations, or none for any image")
    if strays := files_in(path, (*UNREAD_SUFFIXES, ".json", ".xml")):
        raise DataError(
            f"{strays[0]}: not {FORMATS} annotations. If the images are crops, move this file elsewhere"
        )
    if found := list(crops.read(path)):
        return found
    raise DataError(f"{path}: holds no images, and no {FORMATS} annotations")


def _annotated(path: Path) -> list[Entry | Skip]:
    """What the annotations say about `path`, which may be one half of a data set, like images/train."""
    folder = path if path.is_dir() else path.parent
    half = next((f for f in (folder, folder.parent) if f.name.casefold() in PAIRED_FOLDERS), None)
    root = half.parent if half else folder
    if half and half.name.casefold() in IMAGE_FOLDERS and path.is_dir():
        images = Images(root, half)
        beside = (p for p in sorted(root.iterdir()) if p.is_file() or p.name.casefold() in PAIRED_FOLDERS)
        files = [file for neighbour in beside for file in files_in(neighbour, ANNOTATION_SUFFIXES)]
    else:
        images = Images(root, root)
        files = files_in(path, ANNOTATION_SUFFIXES)

    found = [item for file in files if file.suffix.lower() != ".txt" for item in _document(file, images)]
    only_yolo = not found
    found += yolo.read([file for file in files if file.suffix.lower() == ".txt"], images)
    if images.within != root:
        found = [item for item in found if _inside(item.origin, path) or _inside(item.image, path)]
    if found and not any(isinstance(item, Entry) for item in found):
        raise DataError("\n".join([f"{path}: no annotation can be used", *describe_skips(map(str, found))]))
    if found and path.is_dir():
        found += _unannotated(path, found, images, only_yolo)
    return found


def _document(file: Path, images: Images) -> list[Entry | Skip]:
    try:
        document = parse(file)
        for reader in (coco, cvat, labelme, voc):
            if reader.recognises(document):
                return list(reader.read(file, document, images))
        return []
    except KeyError as error:
        problem = f"a record has no {error}"
    except (AttributeError, IndexError, TypeError) as error:
        problem = f"a value has the wrong type ({error})"
    except (OSError, ValueError) as error:
        problem = str(error)
    return [Skip("unreadable annotation", file, problem)]


def _unannotated(path: Path, found: list[Entry | Skip], images: Images, only_yolo: bool) -> Entries:
    """Images that no annotation names. Only YOLO means by this that they hold no object."""
    named = {item.image for item in found if isinstance(item.image, Path)}
    used_folders = {image.parent for image in named}
    in_doubt = {folded(Path(item.origin).stem) for item in found if isinstance(item, Skip)}
    for image in images.paths:
        if image not in named and _inside(image, path):
            if only_yolo and image.parent in used_folders and folded(image.stem) not in in_doubt:
                yield Entry(image, image)
            else:
                yield Skip("no annotation", image)


def _inside(file: object, folder: Path) -> bool:
    return isinstance(file, Path) and file.parts[: len(folder.parts)] == folder.parts
