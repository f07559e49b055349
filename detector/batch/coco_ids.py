"""The numbers by which COCO results name images and classes."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detector.batch.photo import Photo
from detector.errors import DataError


class CocoIds:
    """Ids from a COCO annotation file; without one, images keep their own and classes count from 1."""

    def __init__(self, labels: Sequence[str], annotations: Path | None = None) -> None:
        self._file = annotations
        self.categories: dict[str, Any] = {label: number for number, label in enumerate(labels, 1)}
        # Each trailing part of a listed path, to the images that end so.
        self._endings: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        self._paths: dict[tuple[str, ...], Any] = {}
        if annotations is None:
            return
        try:
            coco = json.loads(annotations.read_bytes())
            listed = {category["name"].casefold(): category["id"] for category in coco["categories"]}
            for image in coco["images"]:
                parts = _parts(image["file_name"])
                self._paths[parts] = image["id"]
                for start in range(len(parts)):
                    self._endings[parts[start:]].append(image["id"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            problem = f"no {error}" if isinstance(error, KeyError) else error
            raise DataError(f"{annotations}: not a COCO annotation file: {problem}") from error
        if len(labels) == len(listed) == 1:  # whatever each side calls it
            listed = dict(zip((labels[0].casefold(),), listed.values(), strict=True))
        for label in labels:
            if label.casefold() not in listed:
                raise DataError(
                    f"{annotations}: has no category {label!r}, only {', '.join(listed) or 'none'}"
                )
            self.categories[label] = listed[label.casefold()]

    def image(self, name: str, own_id: int) -> Any:
        """The id of the listed image whose path ends most like this one's."""
        if self._file is None:
            return own_id
        parts = _parts(Photo(name).absolute().name)
        endings = [parts[start:] for start in range(len(parts))]
        for ending in endings:
            if ending in self._paths:
                return self._paths[ending]
        matches = next((self._endings[ending] for ending in endings if ending in self._endings), [])
        if len(matches) != 1:
            raise DataError(f"{self._file}: has {len(matches) or 'no'} images that could be {name}")
        return matches[0]


def _parts(path: str) -> tuple[str, ...]:
    parts = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))
