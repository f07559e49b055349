"""Threads and processes on this machine that run a job on chunks of photos."""

import os
import pickle
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from typing import Any

from detector.batch.job import Job
from detector.batch.photo import Photo
from detector.batch.results import Result


class Workers:
    """What the pipeline needs of threads, processes or a cluster."""

    chunk_photos = 32
    chunk_bytes = 2**20  # so that large photos go one by one, and spread evenly
    crashes: tuple[type[Exception], ...] = ()  # what a chunk's future raises if it killed its worker
    count: int

    def submit(self, chunk: list[Photo]) -> Future[list[Result]]:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError


class Threads(Workers):
    """Ready at once, but they take turns at the Python part of each photo."""

    def __init__(self, job: Job, count: int) -> None:
        self.count, self._job = count, job
        self._pool = ThreadPoolExecutor(count)

    def submit(self, chunk: list[Photo]) -> Future[list[Result]]:
        return self._pool.submit(self._job.run_chunk, chunk)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class Processes(Workers):
    """A second to start, then independent. Unlike multiprocessing, loky does not rerun the user's script."""

    crashes = (BrokenExecutor,)

    def __init__(self, job: Job, count: int) -> None:
        self.count, self._job = count, job
        self._pool = self._start()

    def _start(self) -> Any:
        import loky

        # Pickled apart, or starting each worker would wait until the one before had imported Numba.
        job = pickle.dumps(self._job)
        return loky.ProcessPoolExecutor(
            self.count,
            initializer=_serve,
            initargs=(job, os.getpid()),
            env={"OPENCV_FOR_THREADS_NUM": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"},
        )

    def submit(self, chunk: list[Photo]) -> Future[list[Result]]:
        try:
            return self._pool.submit(_run_chunk, chunk)
        except BrokenExecutor:
            self._pool = self._start()
            return self._pool.submit(_run_chunk, chunk)

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


_job: Job  # in a worker process


def _serve(job: bytes, parent: int) -> None:
    global _job
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    _job = pickle.loads(job)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run_chunk(chunk: list[Photo]) -> list[Result]:
    return _job.run_chunk(chunk)
