"""The workers of a Dask cluster."""

import uuid
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from detector.batch.job import Job
from detector.batch.photo import Photo
from detector.batch.results import Result
from detector.batch.workers import Workers
from detector.errors import DetectorError, cause

try:
    import distributed
except ImportError as error:
    raise DetectorError("a scheduler needs the `cluster` extra: pip install distributed") from error

_PATIENCE = 60  # seconds to wait for a first worker
_RECOUNT = 256  # chunks between looks at the cluster's size


class _JobPlugin(distributed.WorkerPlugin):
    """The scheduler gives it once to each worker, also to those that join later."""

    def __init__(self, job: Job) -> None:
        self.job = job


class Cluster(Workers):
    chunk_photos = 128  # the scheduler spends about a millisecond on each task
    chunk_bytes = 2**23
    crashes = (distributed.KilledWorker,)

    def __init__(self, job: Job, address: str) -> None:
        self._address, self._name, self._sent = address, f"detector-{uuid.uuid4().hex}", 0
        try:
            self._client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise DetectorError(f"{address}: cannot reach the scheduler: {cause(error)}") from error
        try:
            self._client.wait_for_workers(1, timeout=_PATIENCE)
            self._client.register_plugin(_JobPlugin(job), name=self._name)
        except Exception as error:  # the cluster's own, such as this package missing there
            self.close()
            raise DetectorError(f"{address}: cannot start the job: {cause(error)}") from error
        self.count = 1

    def submit(self, chunk: list[Photo]) -> Any:
        if self._client.status != "running":
            raise CancelledError
        if self._sent % _RECOUNT == 0:
            self.count = max(1, sum(self._client.nthreads().values()))
        self._sent += 1
        photos = _Chunk(photo.absolute() for photo in chunk)
        return self._client.submit(_run_chunk, self._name, photos, key=f"{self._name}-{self._sent}")

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError, ValueError):  # the scheduler is gone, or never had the job
                self._client.unregister_worker_plugin(self._name)
        self._client.close()


class _Chunk(list[Photo]):
    """Dask would search a plain list, and every photo in it, for tasks."""


def _run_chunk(name: str, chunk: _Chunk) -> list[Result]:
    plugin: Any = distributed.get_worker().plugins[name]
    return plugin.job.run_chunk(chunk)
