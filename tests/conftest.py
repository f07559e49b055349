import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def samples():
    return ROOT / "sample_images"


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which is not part of the repository."""
    folder = os.environ.get("DETECTOR_DATA")
    if not folder:
        pytest.skip("needs real data sets: set DETECTOR_DATA to their folder")
    return Path(folder)
