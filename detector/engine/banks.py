"""The sets of bands that a model may be built on."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from detector.engine import bands, paper_bands
from detector.engine.pyramid import Lattice


class Bank(NamedTuple):
    names: tuple[str, ...]
    reach: int  # cells beyond its own that a coefficient depends on
    transform: Callable[[np.ndarray, Lattice], np.ndarray]  # pixel planes to band planes of values 0-15
    shifts: tuple[int, ...]  # cells by which a band's mirror image lies further left

    def mirror(self, band: int) -> tuple[int, bool]:
        """The band that a mirrored image shows this one in, and whether its sign changes."""
        name = self.names[band]
        twin = name.translate(str.maketrans("/\\", "\\/"))
        return self.names.index(twin), name.startswith(("slope x", "HH"))


BANKS = {
    "default": Bank(bands.NAMES, bands.REACH, bands.transform, (0,) * len(bands.NAMES)),
    "paper": Bank(paper_bands.NAMES, paper_bands.REACH, paper_bands.transform, paper_bands.SHIFTS),
}
