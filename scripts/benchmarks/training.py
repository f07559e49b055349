"""Detectors trained with no options, and how training and evaluation grow with the data."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cv2

import detector
from benchmarks.bench import OURS, SETS, Bench, Finder
from benchmarks.dlib_trained import train_dlib
from benchmarks.markdown import row, table
from benchmarks.scoring import figures, finder, records
from benchmarks.speed import TIMED
from benchmarks.timing import race, timer
from detector.datasets import Dataset


def own_detectors(bench: Bench) -> None:
    _compile(bench)
    table("trainer", "tested on", "training, seconds", "recall at equal error", "AP", "ms an image")
    _compare(bench, {OURS: _train}, _uiuc(bench), "uiuc-cars/single")
    _compare(bench, {OURS: _train, "dlib HOG": train_dlib}, _signs(bench), "road-signs-dev")


def _compare(
    bench: Bench, trainers: dict[str, Callable[[Dataset, float], Finder]], data: Dataset, name: str
) -> None:
    trained = [_timed(partial(train, data, SETS[name].min_size)) for train in trainers.values()]
    greys = bench.images(name, TIMED // 2, cv2.IMREAD_GRAYSCALE)
    times = race([timer(find) for find, _ in trained], greys, bench.repeats)
    for who, (find, spent), each in zip(trainers, trained, times, strict=True):
        recall, ap = figures(bench, name, records(bench.paths(name), find, cv2.IMREAD_GRAYSCALE))
        against = f" ({each / times[0]:.1f}x)" * (who != OURS)
        row(who, name, f"{spent:.1f}", f"{recall:.1%}", f"{ap:.3f}", f"{each:.2f}{against}")


def _train(data: Dataset, min_size: float) -> Finder:
    return finder(detector.train(data, quiet=True), min_size)


def scaling(bench: Bench) -> None:
    faces = _limited(detector.read_dataset(bench.data / "fddb-dev/annotations.json"), bench.limit)
    jobs: dict[str, tuple[Callable[[Dataset], object], Dataset]] = {
        "`train`, UIUC crops": (partial(detector.train, quiet=True), _uiuc(bench)),
        "`evaluate`, fddb-dev, one thread": (partial(detector.evaluate, model=bench.model("face")), faces),
    }
    _compile(bench)
    table("job", "images", "seconds", "ten times the images, seconds", "ratio")
    for name, (job, data) in jobs.items():
        usual, tenfold = (_timed(partial(job, replace(data, photos=data.photos * n)))[1] for n in (1, 10))
        row(name, f"{len(data.photos):,}", f"{usual:.1f}", f"{tenfold:.1f}", f"{tenfold / usual:.1f}x")


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def _compile(bench: Bench) -> None:
    detector.train(_limited(_uiuc(bench), 12), quiet=True)


def _uiuc(bench: Bench) -> Dataset:
    folder = bench.data / "uiuc-cars/train"
    return _limited(detector.read_dataset(folder / "car", negatives=folder / "background"), bench.limit)


def _signs(bench: Bench) -> Dataset:
    return _limited(detector.read_dataset(bench.data / "road-signs", label="speedlimit"), bench.limit)


def _limited(data: Dataset, limit: int | None) -> Dataset:
    """Up to `limit` photos with objects, and as many without."""
    kinds = ([photo for photo in data.photos if bool(photo.objects) == kind] for kind in (True, False))
    return replace(data, photos=tuple(photo for kind in kinds for photo in kind[:limit])) if limit else data
