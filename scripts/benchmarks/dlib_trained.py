"""dlib's trainer, as the peer for a detector of one's own."""

import cv2
import numpy as np

from benchmarks.bench import Finder
from detector.datasets import Dataset

_WINDOW = 40  # pixels each way


def train_dlib(data: Dataset, min_size: float) -> Finder:
    """dlib stops at a box that its window cannot match, so boxes are made square, and small ones left out."""
    import dlib

    scale, images, boxes = _WINDOW / min_size, [], []
    for photo in data.photos:
        corners = np.reshape([box.xyxy for box in photo.objects], (-1, 2, 2))
        centres, sides = corners.mean(axis=1), np.sqrt(np.diff(corners, axis=1).prod(axis=2))
        if (sides >= _WINDOW).all():
            images.append(photo.grey())
            squares = np.c_[centres - sides / 2, centres + sides / 2].astype(int).tolist()
            boxes.append([dlib.rectangle(*square) for square in squares])
    options = dlib.simple_object_detector_training_options()
    options.detection_window_size, options.num_threads, options.C = _WINDOW**2, cv2.getNumberOfCPUs(), 50
    options.upsample_limit = 0
    trained = dlib.train_simple_object_detector(images, boxes, options)

    def find(grey: np.ndarray) -> list[list[float]]:
        image = cv2.resize(grey, None, fx=scale, fy=scale)
        found, scores, _ = dlib.simple_object_detector.run_multiple([trained], image, 0, -0.7)
        places = np.reshape([[box.left(), box.top(), box.width(), box.height()] for box in found], (-1, 4))
        return np.c_[places / scale, scores].tolist()

    return find
