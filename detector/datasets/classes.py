"""Choosing the one class to read."""

from collections import Counter
from collections.abc import Iterable

from detector.datasets.dataset import Dataset
from detector.datasets.entries import Entry
from detector.errors import DataError

CLASSES_SHOWN = 100


def same_class(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()


def choose_class(sources: Iterable[Entry | Dataset], label: str | None, preferred: str | None) -> str:
    """`label` if it is given, or else `preferred` if the data has it, or else the data's only class."""
    counts: Counter[str] = Counter()
    folders: Counter[str] = Counter()  # crops take any label, and their folder's name failing that
    unnamed = False
    for source in sources:
        if isinstance(source, Dataset):
            counts.update(source.label for photo in source.photos for _ in photo.objects)
            continue
        counts.update(mark.label for mark in source.marks if mark.label)
        unnamed = unnamed or any(mark.label is None for mark in source.marks)
        if source.crop_of:
            folders[source.crop_of] += 1

    for wanted in filter(None, (label or preferred,)):
        if match := next((name for name in counts if same_class(name, wanted)), None):
            return match
        if not counts or (label and unnamed):
            return wanted
    classes = _merge_spellings(counts + folders)
    listing = ", ".join(f"{name} ({count:,})" for name, count in classes.most_common(CLASSES_SHOWN))
    if len(classes) > CLASSES_SHOWN:
        listing += f" and {len(classes) - CLASSES_SHOWN:,} more"
    if label:
        raise DataError(f"the data has no class {label!r}. Its classes: {listing}")
    if len(classes) > 1:
        raise DataError(
            f"the data has several classes; choose one with --class (label= in Python): {listing}"
        )
    return next(iter(classes), "object")


def _merge_spellings(counts: Counter[str]) -> Counter[str]:
    """Count Car and car together, under the commoner spelling."""
    spellings: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for name, count in counts.most_common():
        merged[spellings.setdefault(name.casefold(), name)] += count
    return merged
