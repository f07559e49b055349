"""Measure the figures of docs/batch.md and docs/images.md. Needs Linux and a quiet machine.

    python scripts/benchmark_batch.py PHOTOS [--count 10000] [--megapixels 100]

The photos are repeated, as links, to make `count` and ten times `count` of them.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import psutil
from benchmarks.markdown import row, table
from benchmarks.mosaic import mosaic

from detector.images import find_images

_PER_FOLDER = 1000


def measure(*arguments: object) -> tuple[float, float]:
    """Run a detector command. Return its seconds, and the sum of its processes' peak resident MB."""
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = psutil.Popen(
            [sys.executable, "-m", "detector", *map(str, arguments)], stdout=log, stderr=log
        )
        family, polls = [process], 0
        while process.poll() is None:
            with suppress(psutil.Error, OSError, IndexError):  # a process has just ended
                family = family if polls % 20 else [process, *process.children()]
                for member in family:
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peaks[member.pid] = int(status.split("VmHWM:")[1].split()[0])
            polls += 1
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        if process.returncode:
            log.seek(0)
            sys.exit(log.read())
    return seconds, sum(peaks.values()) / 1024


def link_photos(photos: Sequence[Path], count: int, folder: Path) -> Path:
    for number, photo in enumerate(islice(cycle(photos), count)):
        link = folder / f"{number // _PER_FOLDER:04}" / f"{number:07}{photo.suffix}"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo)
    return folder


def batches(photos: Sequence[Path], count: int, scratch: Path) -> None:
    table("photos", "cores", "seconds", "photos/s", "against 1 core", "peak MB", "rerun, seconds")
    for total in (count, 10 * count):
        folder, seconds = link_photos(photos, total, scratch / str(total)), {}
        for cores in (1, 2):
            command = ("batch", folder, "--threads", cores, "--output", scratch / f"{total}-{cores}.sqlite")
            seconds[cores], memory = measure(*command)
            speed = (
                f"{seconds[cores]:.1f}",
                round(total / seconds[cores]),
                f"{seconds[1] / seconds[cores]:.2f}x",
            )
            row(f"{total:,}", cores, *speed, round(memory), f"{measure(*command)[0]:.1f}")


def exports(count: int, scratch: Path) -> None:
    table("export", f"{count:,} photos", f"{10 * count:,} photos")
    for suffix, options in {"json": [], "jsonl": [], "csv": [], "html": ["--view", "profile"]}.items():
        figures = [
            measure("export", scratch / f"{total}-1.sqlite", "--output", scratch / f"out.{suffix}", *options)
            for total in (count, 10 * count)
        ]
        row(
            " ".join([suffix, *options]),
            *(f"{seconds:.1f} s, {memory:.0f} MB" for seconds, memory in figures),
        )


def large_photos(photos: Sequence[Path], megapixels: float, scratch: Path) -> None:
    table("megapixels", "format", "min size", "seconds, 1 core", "peak MB")
    for size in (megapixels / 4, megapixels):
        for suffix, min_sizes in (("jpg", (24, 200)), ("png", (24,))):
            path = scratch / f"mosaic.{suffix}"
            mosaic(photos, size).save(path, quality=90, compress_level=1)
            for min_size in min_sizes:
                seconds, memory = measure("detect", path, "--min-size", min_size, "--threads", 1)
                row(f"{size:g}", suffix, min_size, f"{seconds:.1f}", round(memory))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, help="a folder of photos with faces")
    parser.add_argument("--count", type=int, default=10_000, help="0 leaves out batch and export")
    parser.add_argument("--megapixels", type=float, default=100, help="0 leaves out the large photos")
    args = parser.parse_args()
    photos = list(find_images(args.photos.resolve()))
    measure("detect", photos[0])  # compiles, if this is the first run
    with tempfile.TemporaryDirectory() as scratch:
        if args.count:
            batches(photos, args.count, Path(scratch))
            exports(args.count, Path(scratch))
        if args.megapixels:
            large_photos(photos, args.megapixels, Path(scratch))


if __name__ == "__main__":
    main()
