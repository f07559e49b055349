"""Photos in, results out: lazily, in order, and in bounded memory."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice

from detector.batch.archives import unpacked
from detector.batch.job import Job, Models
from detector.batch.photo import Photo
from detector.batch.results import Result
from detector.batch.sources import Sources, list_photos
from detector.batch.workers import Processes, Threads, Workers
from detector.errors import DetectorError
from detector.settings import Settings

_CHUNKS_PER_WORKER = 4  # in flight
WORTH_PROCESSES = 2000  # photos, from which processes repay their start


def detect_all(
    sources: Sources,
    models: Models = "face",
    *,
    threads: int = 1,
    processes: bool = False,
    scheduler: str | None = None,
    **settings: float | None,
) -> Iterator[Result]:
    """Yield a Result for each photo of the sources, in order. A bad file gives one with an `error`.

    `threads` photos are searched at once: in processes if `processes` is set, which is faster for a
    long job. With a `scheduler`, a Dask cluster does the work. `settings` are those of `Settings`.
    """
    if threads < 1:
        raise DetectorError(f"threads must be 1 or more, not {threads}")
    job = Job(models, Settings(**settings))
    return results(job, list_photos(sources), threads, processes, scheduler)


def results(
    job: Job, photos: Iterable[Photo], threads: int, processes: bool, scheduler: str | None = None
) -> Iterator[Result]:
    stream = unpacked(photos)
    if scheduler:
        from detector.batch.cluster import Cluster

        try:
            yield from _spread(Cluster(job, scheduler), stream)
        except CancelledError as error:
            raise DetectorError(f"{scheduler}: lost the connection to the scheduler") from error
        return
    first = list(islice(stream, 2 if threads > 1 else 0))
    if len(first) < 2:  # one thread, or one photo that all the threads share
        yield from (job.run(photo, threads) for photo in chain(first, stream))
    else:
        yield from _spread((Processes if processes else Threads)(job, threads), chain(first, stream))


def _spread(workers: Workers, photos: Iterable[Photo]) -> Iterator[Result]:
    flying: deque[tuple[list[Photo], Future[list[Result]]]] = deque()
    with closing(workers):
        for chunk in _chunks(photos, workers.chunk_photos, workers.chunk_bytes):
            flying.append((chunk, workers.submit(chunk)))
            while len(flying) >= _CHUNKS_PER_WORKER * workers.count:
                yield from _collect(workers, *flying.popleft())
        while flying:
            yield from _collect(workers, *flying.popleft())


def _collect(
    workers: Workers, chunk: list[Photo], future: Future[list[Result]], *, alone: bool = False
) -> Iterator[Result]:
    try:
        done = future.result()
    except workers.crashes:
        if alone:
            yield Result(chunk[0].name, error=f"{chunk[0].name}: its worker crashed or ran out of memory")
        else:  # find the photo to blame, if there is one
            for photo in chunk:
                yield from _collect(workers, [photo], workers.submit([photo]), alone=True)
    else:
        for photo, result in zip(chunk, done, strict=True):  # a cluster was sent absolute names
            yield result if result.name == photo.name else replace(result, name=photo.name)


def _chunks(photos: Iterable[Photo], most_photos: int, most_bytes: int) -> Iterator[list[Photo]]:
    chunk, size = [], 0
    for photo in photos:
        chunk.append(photo)
        size += photo.size
        if len(chunk) == most_photos or size >= most_bytes:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
