"""Choosing detections from a results database, and writing them out."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from detector.batch.coco_ids import CocoIds
from detector.batch.database import Database, connected
from detector.batch.photo import Photo
from detector.batch.tables import SUFFIXES, check_output, write_table
from detector.errors import DetectorError
from detector.settings import Settings


def export(
    path: Path,
    output: Path,
    labels: Sequence[str],
    views: Sequence[str],
    min_confidence: float,
    annotations: Path | None,
    *,
    report: Callable[[str], None],
) -> bool:
    """Write the chosen detections, and return whether all could be written. `report` gets what is missing."""
    Settings(min_confidence=min_confidence)  # checks its range
    check_output(output, filter(None, (path, annotations)), (*SUFFIXES, ".html"))
    with connected(path) as connection:
        database = Database(connection)
        if database.has(Photo(str(output)).absolute().name):
            raise DetectorError(f"{output}: is an input, and will not be overwritten")
        models = database.meta().get("models", [])
        known_labels = sorted({model["label"] for model in models})
        labels = _choose("class", labels, known_labels)
        known_views = sorted(
            {view for model in models if model["label"] in labels for view in model["views"]}
        )
        findings = database.findings(labels, _choose("view", views, known_views), min_confidence)
        counts = database.statuses()
        if counts["pending"] or counts["failed"]:
            report(f"{path}: lacks {counts['pending']:,} pending and {counts['failed']:,} failed photos")
        if output.suffix.lower() == ".html":
            from detector.batch.gallery import write_gallery

            return write_gallery(findings, database.photo, output, report)
        write_table(findings, output, CocoIds(labels if annotations else known_labels, annotations))
        return True


def _choose(kind: str, asked: Sequence[str], known: Sequence[str]) -> list[str]:
    """The names asked for, or all. A word stands for every name that has it, as "profile" for both sides."""
    chosen: list[str] = []
    for word in asked:
        partial = [name for name in known if _words(word) and _words(word) <= _words(name)]
        if word not in known and not partial:
            raise DetectorError(f"no {kind} is called {word!r}; this database has {', '.join(known)}")
        chosen += [word] if word in known else partial
    return sorted(set(chosen or known))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))
