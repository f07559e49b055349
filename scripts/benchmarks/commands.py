"""Whole commands, with their start-up and decoding."""

import compileall
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2

from benchmarks import peers
from benchmarks.bench import FDDB, OURS, ROOT, Bench, Figures
from benchmarks.photos import mosaic
from benchmarks.processes import CODE, Cost, command, python
from benchmarks.yunet_loop import PROCESSES
from detector import DetectorError

_PER_FOLDER = 1000
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 90]
_VIDEO, _FRAME_SIZE, _FRAMES, _FRAME_RATE = "videos/face.mkv", (640, 480), 1800, 30
_BRIEF = 5  # seconds, under which a command is timed again


def batch(bench: Bench) -> Figures:
    figures = {}
    with _scratch(bench) as scratch:
        small, tiles = _small_photos(bench), cycle(bench.photos(FDDB))
        large = [scratch / f"{number}.jpg" for number in range(bench.at_most(4))]
        for path in large:
            cv2.imwrite(str(path), mosaic(tiles, 12), _JPEG)
        jobs = ("small", small, 500), ("small", small, 10_000), ("12-megapixel", large, 200)
        for kind, photos, count in jobs:
            folder = _linked(photos, bench.at_most(count), scratch / f"{kind}-{count}")
            ours = partial(_fresh_batch, bench, folder, PROCESSES, scratch / "batch.sqlite")
            figures[f"{count:,} {kind} JPEGs"] = _beside_loop(bench, ours, folder, scratch)
    return figures


def video(bench: Bench) -> Figures:
    frames = bench.at_most(_FRAMES)
    with _scratch(bench) as scratch:
        path = _looped_video(bench.data / _VIDEO, frames, scratch / "video.mp4")
        options = "--model", bench.shipped("face"), "--threads", 1, "--output", scratch / "video.jsonl"
        ours = partial(command, "detect", path, *options)
        return {f"{frames:,} frames of 640x480 video": _beside_loop(bench, ours, path, scratch)}


def collection(bench: Bench) -> Figures:
    """How `batch` and `export` grow with the photos and the cores."""
    figures: Figures = {}
    with _scratch(bench) as scratch:
        database = scratch / "batch.sqlite"
        for count in (bench.at_most(10_000), 10 * bench.at_most(10_000)):
            folder = _linked(_small_photos(bench), count, scratch / str(count))
            costs = {
                "`batch`, 1 core": _fresh_batch(bench, folder, 1, database),
                "`batch`, 2 cores": _fresh_batch(bench, folder, 2, database),
                "`batch` again, with nothing new": _batch(bench, folder, 2, database),
            }
            for suffix, options in {"json": (), "csv": (), "html": ("--view", "profile")}.items():
                output = scratch / f"export-{count}.{suffix}"
                title = " ".join(["`export`", f"to .{suffix}", *options])
                costs[title] = command("export", database, "--output", output, *options)
            for title, cost in costs.items():
                figures.setdefault(title, {})[f"{count:,} photos"] = cost._asdict()
    return figures


def large_photos(bench: Bench) -> Figures:
    figures: Figures = {}
    with _scratch(bench) as scratch:
        for megapixels in (1, 4) if bench.limit else (25, 100):
            image = mosaic(cycle(bench.photos(FDDB)), megapixels)
            for suffix, min_sizes in ("jpg", (24, 200)), ("png", (24,)):
                path = scratch / f"mosaic.{suffix}"
                cv2.imwrite(str(path), image, _JPEG if suffix == "jpg" else [])
                for size in min_sizes:
                    options = "--model", bench.shipped("face"), "--min-size", size, "--threads", 1
                    row = figures.setdefault(f".{suffix}, min size {size}", {})
                    row[f"{megapixels} megapixels"] = command("detect", path, *options)._asdict()
    return figures


def startup(bench: Bench) -> Figures:
    detect = "-m", "detector", "detect", _small_photos(bench)[0], "--model", bench.shipped("face")
    with tempfile.TemporaryDirectory() as cache:
        run = partial(python, env={"NUMBA_CACHE_DIR": cache})
        first = run(*detect)
        later = [(run("-c", "import numba, cv2"), run(*detect)) for _ in range(2 * bench.repeats)]
    imports, compiled = (min(cost.seconds for cost in costs) for costs in zip(*later, strict=True))
    return {"imports": imports, "compiled": compiled, "first": first.seconds}


@contextmanager
def _scratch(bench: Bench) -> Iterator[Path]:
    """A temporary folder, once the code is compiled, as it is after an install and a first run."""
    compileall.compile_dir(CODE / "detector", quiet=True)
    command("detect", _small_photos(bench)[0], "--model", bench.shipped("face"))
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def _beside_loop(bench: Bench, ours: Callable[[], Cost], source: Path, scratch: Path) -> Figures:
    bench.yunet()  # says what is missing, if anything is
    network = scratch / "yunet.onnx"
    network.write_bytes(peers.yunet_for_any_size(peers.model_file(bench.peer_models, peers.YUNET_FILE)))
    loop = partial(python, "-m", "benchmarks.yunet_loop", network, source, folder=ROOT / "scripts")
    runs = [(ours(), loop())]
    while len(runs) < bench.repeats and min(cost.seconds for cost in runs[-1]) < _BRIEF:
        runs.append((ours(), loop()))
    our_cost, its_cost = (min(costs, key=lambda cost: cost.seconds) for costs in zip(*runs, strict=True))
    return {OURS: our_cost._asdict(), "YuNet": its_cost._asdict()}


def _batch(bench: Bench, folder: Path, cores: int, database: Path) -> Cost:
    return command(
        "batch", folder, "--model", bench.shipped("face"), "--threads", cores, "--output", database
    )


def _fresh_batch(bench: Bench, folder: Path, cores: int, database: Path) -> Cost:
    database.unlink(missing_ok=True)
    return _batch(bench, folder, cores, database)


def _small_photos(bench: Bench) -> list[Path]:
    return [photo.source for photo in bench.photos(FDDB) if isinstance(photo.source, Path)]


def _linked(photos: Sequence[Path], count: int, folder: Path) -> Path:
    """A collection of this many photos, made by repeating some as links."""
    for number, photo in enumerate(islice(cycle(photos), count)):
        link = folder / f"{number // _PER_FOLDER:04}" / f"{number:07}{photo.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo)
    return folder


def _looped_video(source: Path, count: int, path: Path) -> Path:
    """The source at the size to be timed, repeated to `count` frames."""
    reader, frames = cv2.VideoCapture(str(source)), list[cv2.typing.MatLike]()
    while len(frames) < count and (frame := reader.read()[1]) is not None:
        frames.append(cv2.resize(frame, _FRAME_SIZE))
    if not frames:
        raise DetectorError(f"{source}: cannot be read as a video")
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), _FRAME_RATE, _FRAME_SIZE)
    for frame in islice(cycle(frames), count):
        writer.write(frame)
    writer.release()
    return path
