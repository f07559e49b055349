"""Running any detector over a test set, and scoring it by the one rule."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.bench import OURS, SETS, Bench, Finder, read
from detector import Model

Records = list[dict[str, Any]]
_KEPT = Path(__file__).parents[2] / ".benchmark_cache"  # the peers' detections, which take minutes


def finder(model: Model, min_size: float) -> Finder:
    def find(image: np.ndarray) -> list[list[float]]:
        found = model.detect(image, min_size=min_size, min_confidence=0)
        return np.c_[found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2], found.score].tolist()

    return find


def turned(find: Finder, degrees: float) -> Finder:
    """`find` on the whole image turned, with the centres of its boxes turned back."""

    def find_turned(image: np.ndarray) -> list[list[float]]:
        size, matrix = np.array(image.shape[1::-1]), cv2.getRotationMatrix2D((0, 0), degrees, 1)
        turn = matrix[:, :2]
        room = np.ceil(abs(turn) @ size).astype(int)
        matrix[:, 2] = (room - 1) / 2 - turn @ (size - 1) / 2
        rows = np.reshape(find(cv2.warpAffine(image, matrix, room.tolist())), (-1, 5))
        rows[:, :2] = (rows[:, :2] + (rows[:, 2:4] - room) / 2) @ turn + (size - rows[:, 2:4]) / 2
        return rows.tolist()

    return find_turned if degrees else find


def records(paths: list[Path], find: Finder, flag: int = cv2.IMREAD_COLOR) -> Records:
    return [
        {"file_name": path.name, "bbox": found[:4], "score": found[4]}
        for path in paths
        for found in find(read(path, flag))
    ]


def figures(bench: Bench, name: str, found: Records) -> tuple[float, float]:
    """Recall at the set's own number of false detections, and AP."""
    false = SETS[name].false
    report = bench.script("score")["score"](bench.coco(name), found, [false] if false else [])
    return report[f"recall@{false}" if false else "recall_at_equal_error"], report["ap50"]


def recall(bench: Bench, who: str, name: str, degrees: float = 0, min_size: float | None = None) -> float:
    size = min_size or SETS[name].min_size
    if who == OURS:
        found = records(bench.paths(name), turned(finder(bench.model(SETS[name].label), size), degrees))
    else:
        found = _peer_records(bench, who, bench.paths(name), size, degrees)
    return figures(bench, name, found)[0]


def _peer_records(bench: Bench, peer: str, paths: list[Path], min_size: float, degrees: float) -> Records:
    inputs = (bench.data.parent / "peers.py").read_text(), cv2.__version__, paths, min_size, degrees
    kept = _KEPT / f"{peer}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}.json"
    if not kept.exists():
        cores = cv2.getNumberOfCPUs()

        def share(first: int) -> Records:
            find, flag = bench.peer(peer, min_size)
            return records(paths[first::cores], turned(find, degrees), flag)

        with ThreadPoolExecutor(cores) as pool:
            found = [record for part in pool.map(share, range(cores)) for record in part]
        order = {path.name: index for index, path in enumerate(paths)}  # decides between equal scores
        _KEPT.mkdir(exist_ok=True)
        kept.write_text(json.dumps(sorted(found, key=lambda record: order[record["file_name"]])))
    return json.loads(kept.read_text())
