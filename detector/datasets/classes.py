"""Choosing the one class to read."""

from collections import Counter
from collections.abc import Iterable

from detector.datasets.dataset import Dataset, list_classes
from detector.datasets.entries import Entry, folded
from detector.errors import DataError

CLASSES_SHOWN = 100


def same_class(one: str, other: str) -> bool:
    return folded(one) == folded(other)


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
    listing = list_classes(classes, CLASSES_SHOWN)
    if label:
        raise DataError(f"the data has no class {label!r}. Its classes: {listing}")
    if len(classes) > 1:
        raise DataError(
            f"the data has several classes; choose one with --class (label= in Python): {listing}"
        )
    return next(iter(classes), "object")


def other_classes(sources: Iterable[object], label: str) -> Counter[str]:
    """The objects that count as background, among which a user may spot a misspelt class."""
    marks = (mark for source in sources if isinstance(source, Entry) for mark in source.marks)
    counts = Counter(mark.label for mark in marks if mark.label)
    return _merge_spellings(Counter({name: n for name, n in counts.items() if not same_class(name, label)}))


def _merge_spellings(counts: Counter[str]) -> Counter[str]:
    """Count Car and car together, under the commoner spelling."""
    spellings: dict[str, str] = {}
    merged: Counter[str] = Counter()
    for name, count in counts.most_common():
        merged[spellings.setdefault(folded(name), name)] += count
    return merged
