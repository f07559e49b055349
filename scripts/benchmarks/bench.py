"""What the sections share: the test sets, the models, the peers and the scoring rule."""

import json
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

import detector

Finder = Callable[[np.ndarray], list[list[float]]]  # rows of x, y, width, height, score
OURS = "wavelet-detector"


class DevSet(NamedTuple):
    label: str
    min_size: int
    false: int | None  # the false detections at which recall is read; None is at equal error


SETS = {
    "fddb-dev": DevSet("face", 24, 85),
    "cmu-mit": DevSet("face", 18, 65),
    "faces-profile-dev": DevSet("face", 24, 91),
    "cars-dev": DevSet("car", 28, 88),
    "uiuc-cars/single": DevSet("car", 28, None),
    "road-signs-dev": DevSet("speedlimit", 20, None),
}


@dataclass(frozen=True)
class Bench:
    data: Path
    models: dict[str, str]  # a name or path for each class
    limit: int | None
    repeats: int
    picture: Path

    def model(self, label: str) -> detector.Model:
        return detector.load(self.models[label])

    def script(self, name: str) -> dict[str, Any]:
        """The names that a script beside the data defines."""
        return runpy.run_path(str(self.data.parent / f"{name}.py"))

    def peer(self, name: str, min_size: float) -> tuple[Finder, int]:
        """A peer, and the `imread` flag for its images."""
        return self.script("peers")["load_peer"](name, min_size)

    def coco(self, name: str) -> dict[str, Any]:
        coco = json.loads((self.data / name / "annotations.json").read_text())
        images = coco["images"][: self.limit]
        ids = {image["id"] for image in images}
        notes = [note for note in coco["annotations"] if note["image_id"] in ids]
        return coco | {"images": images, "annotations": notes}

    def paths(self, name: str) -> list[Path]:
        return [self.data / name / image["file_name"] for image in self.coco(name)["images"]]

    def images(self, name: str, most: int, flag: int = cv2.IMREAD_COLOR) -> list[np.ndarray]:
        """Up to `most` images, spread evenly through a set."""
        paths = self.paths(name)
        return [read(path, flag) for path in paths[:: -(-len(paths) // most)]]


def read(path: Path, flag: int = cv2.IMREAD_COLOR) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), flag))
