"""Checked data of one class, the same whatever format it came in."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from detector.images import read_grey

EXAMPLES_SHOWN = 3
OTHER_CLASSES_SHOWN = 10


@dataclass(frozen=True)
class Box:
    """One object, in pixels of the picture as a viewer shows it. It may stick out of the picture."""

    xyxy: tuple[float, float, float, float]
    view: str | None = None
    azimuth: float | None = None


@dataclass(frozen=True, eq=False)
class Photo:
    """An image and the objects in it."""

    name: str
    source: Path | np.ndarray
    width: int
    height: int
    objects: tuple[Box, ...] = ()
    ignored: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))  # xyxy: not object, not background
    complete: bool = True  # every object is boxed, so the rest is background
    crop: bool = False  # the image is the object's box

    def grey(self) -> np.ndarray:
        """The pixels, read anew at each call."""
        return read_grey(self.source)


@dataclass(frozen=True, repr=False)
class Dataset:
    """The usable photos, and what was left out."""

    label: str
    photos: tuple[Photo, ...]
    skipped: tuple[str, ...] = ()  # each reads "cause: file and details"
    files: frozenset[Path] = frozenset()  # the annotations and images read, which no output may replace
    other_classes: Counter[str] = field(default_factory=Counter)  # objects taken as background

    def __repr__(self) -> str:
        return f"<Dataset {self.summary().splitlines()[0]}>"

    def summary(self) -> str:
        """The counts, then what was skipped, by cause."""
        objects = sum(len(photo.objects) for photo in self.photos)
        line = f"{self.label}: {counted(objects, 'object')} in {counted(len(self.photos), 'image')}"
        if empty := sum(not photo.objects for photo in self.photos):
            line += f" ({empty:,} with none)"
        if ignored := sum(len(photo.ignored) for photo in self.photos):
            line += f", {counted(ignored, 'ignored region')}"
        if self.other_classes:
            line += f"\ntaken as background: {list_classes(self.other_classes, OTHER_CLASSES_SHOWN)}"
        return "\n".join([line, *describe_skips(self.skipped)])


def skips_by_cause(skipped: Iterable[str]) -> dict[str, list[str]]:
    by_cause = defaultdict(list)
    for skip in skipped:
        cause, _, details = skip.partition(": ")
        by_cause[cause].append(details)
    return by_cause


def describe_skips(skipped: Iterable[str]) -> Iterator[str]:
    """Lines that give each cause's count and first few cases."""
    for cause, cases in skips_by_cause(skipped).items():
        yield f"skipped, {cause}: {len(cases):,}"
        yield from (f"  {case}" for case in cases[:EXAMPLES_SHOWN])
        if len(cases) > EXAMPLES_SHOWN:
            yield f"  and {len(cases) - EXAMPLES_SHOWN:,} more"


def list_classes(counts: Counter[str], most: int) -> str:
    listing = ", ".join(f"{name} ({count:,})" for name, count in counts.most_common(most))
    return f"{listing} and {len(counts) - most:,} more" if len(counts) > most else listing


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
