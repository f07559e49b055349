"""What an annotation claims about an image, before it is checked. Every format's reader yields these."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from detector.datasets.dataset import Box

Corners = tuple[float, float, float, float]
NOWHERE: Corners = (math.nan,) * 4  # an object whose annotation gives no box
IGNORE_FLAGS = ("iscrowd", "difficult", "ignore")


@dataclass(frozen=True, slots=True)
class Mark:
    """One annotated object."""

    label: str | None  # None: the class being read, whichever that is
    box: Box
    ignore: bool = False


@dataclass(frozen=True, slots=True)
class Entry:
    """One annotated image."""

    origin: Path | str  # the annotation file, or what else to name in a message
    image: Path | np.ndarray
    marks: tuple[Mark, ...] = ()
    size: tuple[float, float] | None = None  # the width and height that the annotation states
    complete: bool = True
    relative: bool = False  # boxes are in shares of the width and height
    crop_of: str | None = None  # for a crop, the class name to use if none is given


@dataclass(frozen=True, slots=True)
class Skip:
    """Something left out, and why."""

    cause: str
    origin: Path | str
    details: str = ""
    image: Path | None = None

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.cause, str(self.origin), self.details)))


Entries = Iterator[Entry | Skip]


def mark(label: Any, xyxy: Corners, attributes: Mapping[str, Any]) -> Mark:
    """A mark with the view, azimuth and ignore flags that are among its attributes."""
    named = {key.strip().lower(): value for key, value in attributes.items()}
    view = str(named.get("view") or "").strip()
    azimuth = named.get("azimuth")
    if label is None or not str(label).strip():
        raise ValueError("an object has no class name")
    return Mark(
        str(label).strip(),
        Box(xyxy, view or None, None if azimuth in (None, "") else number(azimuth, "azimuth") % 360),
        any(is_true(named[flag]) for flag in IGNORE_FLAGS if flag in named),
    )


def folded(name: str) -> str:
    """A name without its case, its outer spaces, or the way that its accents are encoded."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def is_true(flag: Any) -> bool:
    return str(flag).strip().lower() in {"1", "1.0", "true", "yes"}


def number(value: Any, name: str) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError):
        pass
    raise ValueError(
        f"{name} is missing" if value is None else f"{name} is {value!r}, not a number like 12.5"
    )


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """None where the size is left out or zero, as some tools write it."""
    size = number(width or 0, "width"), number(height or 0, "height")
    return size if all(size) else None


def bounds(points: Iterable[Iterable[Any]]) -> Corners:
    """The box around (x, y) points."""
    pairs = [(number(x, "x"), number(y, "y")) for x, y in points]
    if not pairs:
        return NOWHERE
    xs, ys = zip(*pairs, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def turned(xyxy: Corners, degrees: float, ellipse: bool = False) -> Corners:
    """The upright box around a rectangle, or the ellipse inside it, turned about its centre."""
    if not degrees:
        return xyxy
    left, top, right, bottom = xyxy
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    reach = math.hypot if ellipse else lambda a, b: a + b
    across = reach((right - left) * cos, (bottom - top) * sin) / 2
    down = reach((right - left) * sin, (bottom - top) * cos) / 2
    x, y = (left + right) / 2, (top + bottom) / 2
    return x - across, y - down, x + across, y + down
