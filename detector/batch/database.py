"""Opening a results database, and reading it."""

import json
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from detector.batch.photo import Photo
from detector.batch.results import Finding
from detector.errors import DetectorError

APPLICATION_ID = 0x57446574
FORMAT = 1


@contextmanager
def connected(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a database of ours; SQLite's errors in the block become DetectorErrors."""
    if not create and not path.is_file():
        raise DetectorError(f"{path}: no such file")
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            _check_format(connection, path, create)
            yield connection
    except sqlite3.Error as error:
        stopped = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
        advice = ". What is stored is safe: make room on the disk, then run the same command" * stopped
        raise DetectorError(f"{path}: {error}{advice}") from error


def _check_format(connection: sqlite3.Connection, path: Path, create: bool) -> None:
    (pages,), (application,), (version,) = (
        connection.execute(f"PRAGMA {name}").fetchone()
        for name in ("page_count", "application_id", "user_version")
    )
    if create and not pages and not path.stat().st_size:
        connection.executescript(Path(__file__).with_name("schema.sql").read_text())
    elif application != APPLICATION_ID:
        raise DetectorError(f"{path}: not a database written by detector batch")
    elif version > FORMAT:
        raise DetectorError(
            f"{path}: format {version} is newer than this release's {FORMAT}; upgrade to open it"
        )


def stored(name: str | None) -> str | bytes | None:
    """A name as SQLite can hold it: text, or its bytes if it is not UTF-8. `os.fsdecode` undoes this."""
    return os.fsencode(name) if name and not name.isascii() and re.search("[\ud800-\udfff]", name) else name


def read_photo(
    name: Any, size: int, stamp: str | None, archive: Any, offset: int | None, error: Any
) -> Photo:
    archive, error = (value and os.fsdecode(value) for value in (archive, error))
    return Photo(os.fsdecode(name), size, stamp, archive, offset, error=error)


class Database:
    """The questions that exports and summaries ask."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def meta(self) -> dict[str, Any]:
        return {key: json.loads(value) for key, value in self._sql.execute("SELECT key, value FROM meta")}

    def statuses(self) -> Counter[str]:
        return Counter(dict(self._sql.execute("SELECT status, count(*) FROM images GROUP BY status")))

    def photo(self, image_id: int) -> Photo:
        query = "SELECT name, bytes, stamp, archive, archive_offset, NULL FROM images WHERE id = ?"
        return read_photo(*self._sql.execute(query, (image_id,)).fetchone())

    def has(self, name: str) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM images WHERE name = ?", (stored(name),)).fetchone())

    def findings(
        self, labels: Sequence[str], views: Sequence[str], min_confidence: float
    ) -> Iterator[Finding]:
        """The detections of these classes and views, image by image."""
        rows = self._sql.execute(
            f"""SELECT id, name, width, height, label, view, azimuth, confidence, score, x1, y1, x2, y2
                FROM detections JOIN images ON id = image_id
                WHERE label IN ({",".join("?" * len(labels))}) AND view IN ({",".join("?" * len(views))})
                    AND confidence >= ?
                ORDER BY image_id, rank""",
            (*labels, *views, min_confidence),
        )
        return (Finding(image_id, os.fsdecode(name), *rest) for image_id, name, *rest in rows)
