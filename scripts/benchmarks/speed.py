"""Detection time, as ratios. One thread and min size 24 unless stated; decoding is left out."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name
from loky import ProcessPoolExecutor

import detector
from benchmarks.bench import Bench
from benchmarks.markdown import row, table
from benchmarks.mosaic import mosaic
from benchmarks.timing import Timer, race, timer

TIMED = 100  # images of a set
_HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+bmi,+bmi2,+fma,+lzcnt",
}
_loaded = cache(detector.load)


def ratios(bench: Bench) -> None:
    face, car, photos = bench.model("face"), bench.model("car"), bench.images("fddb-dev", TIMED)
    large = {
        f"{size}-megapixel mosaic": [
            cv2.cvtColor(np.array(mosaic(bench.paths("fddb-dev"), size)), cv2.COLOR_RGB2BGR)
        ]
        for size in (1, 12)
    }
    ours = timer(face.detect, min_size=24)

    def compare(a: str, b: str, timers: Sequence[Timer], images: Sequence[np.ndarray]) -> None:
        first, second = race(timers, images, bench.repeats * (1 if len(images) > 1 else 2))
        row(a, b, f"{first:.2f}", f"{second:.2f}", f"{first / second:.2f}x")

    print(f"\nOn {get_host_cpu_name()}, in milliseconds an image.")
    table("A", "B", "A, ms", "B, ms", "A / B")
    for size in (24, 48):
        timers = timer(bench.peer("yunet-ort", size)[0]), timer(face.detect, min_size=size)
        for name, images in {"fddb-dev": photos, **large}.items():
            compare(f"yunet-ort, {name}, min size {size}", "face", timers, images)
    greys = bench.images("fddb-dev", TIMED // 2, cv2.IMREAD_GRAYSCALE)
    compare("lbp, fddb-dev in grey", "face", (timer(bench.peer("lbp", 24)[0]), ours), greys)
    both = timer(face.detect, min_size=24, threads=2)
    compare("face, 12-megapixel mosaic, 1 thread", "2 threads", (ours, both), large["12-megapixel mosaic"])
    for name in ("fddb-dev", "cars-dev"):
        compare(f"car, {name}", "face", (timer(car.detect, min_size=24), ours), bench.images(name, TIMED))
    if get_host_cpu_features().get("avx2"):
        with _on_haswell(bench.models["face"]) as narrow:
            compare("face for AVX2 only, fddb-dev", "for this CPU", (narrow, ours), photos)


@contextmanager
def _on_haswell(model: str) -> Iterator[Timer]:
    """A timer whose work is compiled and run in another process."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, env={**_HASWELL, "NUMBA_CACHE_DIR": folder}) as process,
    ):
        yield lambda images: process.submit(_detection_seconds, model, images).result()


def _detection_seconds(model: str, images: Sequence[np.ndarray]) -> float:
    cv2.setNumThreads(1)
    return timer(_loaded(model).detect, min_size=24)(images)
