"""Reading and checking training and test data, in every format that it comes in."""

from detector.datasets.dataset import Box, Dataset, Photo
from detector.datasets.reading import read_dataset

__all__ = ["Box", "Dataset", "Photo", "read_dataset"]
