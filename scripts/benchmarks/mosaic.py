"""Large photos with real detail throughout."""

import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from PIL import Image


def mosaic(photos: Sequence[Path], megapixels: float) -> Image.Image:
    side = round(1000 * math.sqrt(megapixels))
    whole, tiles = Image.new("RGB", (side, side)), cycle(photos)
    for top in range(0, side, 320):
        for left in range(0, side, 320):
            with Image.open(next(tiles)) as tile:
                whole.paste(tile, (left, top))
    return whole
