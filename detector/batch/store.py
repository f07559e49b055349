"""Writing a results database. Every change is one transaction, so a run can die at any moment."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import filelock

from detector.batch.database import Database, connected, read_photo, stored
from detector.batch.job import Job
from detector.batch.photo import Photo
from detector.batch.results import Result
from detector.errors import DetectorError
from detector.images.finding import PHOTO_SUFFIXES

_PAGE = 1000  # photos in a transaction or a query


@contextmanager
def open_store(path: Path, job: Job) -> Iterator["Store"]:
    """Create or reopen the database of this job, for one run at a time."""
    if PHOTO_SUFFIXES.search(path.name):
        raise DetectorError(f"{path}: the output is a SQLite database, and cannot take a photo's name")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _locked(path), connected(path, create=True) as connection:
        store = Store(connection)
        store.bind(job, path)
        connection.execute("PRAGMA journal_mode = WAL")  # readers and the writer do not block each other
        connection.execute("PRAGMA synchronous = NORMAL")
        try:
            yield store
        finally:
            # Leave one plain file, which also opens on a read-only disk. With a reader on it, never mind.
            with suppress(sqlite3.Error):
                connection.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = filelock.FileLock(f"{path.resolve()}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise DetectorError(f"{path}: another run is writing to it") from None
    try:
        yield
    finally:
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


class Store(Database):
    def bind(self, job: Job, path: Path) -> None:
        """Record the models and settings, or make sure that they are the ones recorded."""
        models = [
            {"fingerprint": model.fingerprint, "label": model.label, "views": list(model.view_names)}
            for model in sorted(job.models, key=lambda model: model.fingerprint)
        ]
        settings = {name: value for name, value in asdict(job.settings).items() if value is not None}
        wanted: dict[str, Any] = {"models": models, "settings": settings}
        with self._sql:
            rows = [(key, json.dumps(value)) for key, value in wanted.items()]
            self._sql.executemany("INSERT OR IGNORE INTO meta VALUES (?, ?)", rows)
        held = self.meta()
        if (held["models"], held["settings"]) != (models, settings):
            raise DetectorError(
                f"{path}: holds the results of {_describe(held)}, not of {_describe(wanted)}; "
                "use another output"
            )

    def plan(self, photos: Iterable[Photo]) -> int:
        """Give each photo a row, and queue the new, changed, unfinished and failed ones. Return how many."""
        self._sql.execute("CREATE TEMP TABLE queue (image_id INTEGER UNIQUE, error)")
        stream = iter(photos)
        while page := list(islice(stream, _PAGE)):
            with self._sql:
                for photo in page:
                    self._register(photo)
        with self._sql:  # sources that an earlier run could not list, and this one could or did not try
            self._sql.execute(
                "DELETE FROM images WHERE stamp IS NULL AND id NOT IN (SELECT image_id FROM queue)"
            )
        return self._sql.execute("SELECT count(*) FROM queue").fetchone()[0]

    def _register(self, photo: Photo) -> None:
        run, name = self._sql.execute, stored(photo.name)
        place = (photo.size, photo.stamp, stored(photo.archive), photo.offset)
        query = "SELECT id, status, bytes, stamp, archive_offset FROM images WHERE name = ?"
        row = run(query, (name,)).fetchone()
        if row is None:
            insert = "INSERT INTO images (name, bytes, stamp, archive, archive_offset) VALUES (?, ?, ?, ?, ?)"
            image_id = run(insert, (name, *place)).lastrowid
        else:
            image_id, status, size, stamp, offset = row
            if status == "done" and (size, stamp) == (photo.size, photo.stamp):
                if offset != photo.offset:  # its archive was written again
                    run("UPDATE images SET archive_offset = ? WHERE id = ?", (photo.offset, image_id))
                return
            if not photo.error:  # a photo that is only out of reach keeps its results
                run("DELETE FROM detections WHERE image_id = ?", (image_id,))
                run(
                    """UPDATE images SET status = 'pending', error = NULL, width = NULL, height = NULL,
                       bytes = ?, stamp = ?, archive = ?, archive_offset = ? WHERE id = ?""",
                    (*place, image_id),
                )
        run("INSERT OR IGNORE INTO queue VALUES (?, ?)", (image_id, stored(photo.error)))

    def queued(self) -> Iterator[Photo]:
        """The queue in listing order, a page at a time, so that no query stays open across commits."""
        query = """SELECT queue.rowid, name, bytes, stamp, archive, archive_offset, queue.error
                   FROM queue JOIN images ON id = image_id
                   WHERE queue.rowid > ? ORDER BY queue.rowid LIMIT ?"""
        last = 0
        while rows := self._sql.execute(query, (last, _PAGE)).fetchall():
            last = rows[-1][0]
            yield from (read_photo(*row[1:]) for row in rows)

    def save(self, results: Iterable[Result]) -> None:
        with self._sql:
            for result in results:
                outcome = ("failed", stored(result.error), None, None)
                updated = self._sql.execute(
                    """UPDATE images SET status = ?, error = ?, width = ?, height = ?
                       WHERE name = ? AND status != 'done' RETURNING id""",
                    (
                        *(outcome if result.error else ("done", None, result.width, result.height)),
                        stored(result.name),
                    ),
                )
                for (image_id,) in updated.fetchall():
                    self._sql.executemany(
                        "INSERT INTO detections VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                        [
                            (image_id, rank, *found[4:])
                            for rank, found in enumerate(result.findings(image_id))
                        ],
                    )


def _describe(meta: dict[str, Any]) -> str:
    models = " and ".join(f"{model['label']} model {model['fingerprint'][:8]}" for model in meta["models"])
    settings = ", ".join(f"{name} {value:g}" for name, value in meta["settings"].items())
    return f"{models} with {settings or 'default settings'}"
