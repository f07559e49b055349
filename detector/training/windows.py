"""Measuring sample windows, by the code that detection uses."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detector.engine.program import Program
from detector.engine.sums import EVERY, list_patterns, sum_list
from detector.features.bands import OF_COLOUR
from detector.features.banks import BANKS
from detector.features.jit import kernel, scratch
from detector.features.lattice import Lattice
from detector.features.patches import sample_patches
from detector.features.pyramid import Pyramid
from detector.features.simd import LANES, load, store
from detector.model.lookups import BAND, PLACE_FIELDS, Lookups
from detector.model.stage import Stage
from detector.threads import Mapper
from detector.training.retouching import vary

_TASK = 32 * LANES  # windows that a thread takes at a time
BLOCK = 64  # sample counts are multiples of it, on any CPU
_NO_PLACES = np.empty((0, PLACE_FIELDS), np.int32)


class Shown(NamedTuple):
    """Windows to measure."""

    poses: np.ndarray  # a whole number of blocks
    changes: np.ndarray | None = None  # their variation
    covers: np.ndarray | None = None  # poses of the background that may hide parts of them


class Measures(NamedTuple):
    bands: np.ndarray  # (places, windows) uint8, valid until the next measuring
    sums: list[np.ndarray]  # for each list of look-ups: (outputs, windows) int32
    patterns: list[np.ndarray]  # if asked for, for each list: (vectors of windows, look-ups, LANES) uint8


class Windows:
    """One stage's windows in a pyramid."""

    def __init__(self, pyramid: Pyramid, stage: Stage, scanned: bool = False) -> None:
        self.pyramid, self.stage, self.bank = pyramid, stage, BANKS[stage.bank]
        margin = self.bank.reach if scanned else 0  # a scanned window's bands see the image round it
        self.lattice = lattice = Lattice.of(stage.rows + 2 * margin, stage.columns + 2 * margin, LANES)
        self.origin = lattice.start + margin * (lattice.down + lattice.across)

    def places(self) -> np.ndarray:
        """(coefficients, 3): the band, row and column of each in the window, but for those of the pose."""
        pose_bands = 1 if self.bank.patches_only else 0
        shape = len(self.bank.names) - pose_bands, self.stage.rows, self.stage.columns
        return np.indices(shape, np.int32).reshape(PLACE_FIELDS, -1).T

    def telling_places(self) -> np.ndarray:
        """Those worth learning from: without the bands of colour, if no photo has any."""
        places = self.places()
        if self.pyramid.has_colour().any():
            return places
        return places[~np.isin(self.bank.names, list(OF_COLOUR))[places[:, BAND]]]

    def measure(
        self, shown: Shown, places: np.ndarray, lists: Sequence[Lookups] = (), mapper: Mapper = map,
        keep_patterns: bool = False,
    ) -> Measures:  # fmt: skip
        """The windows' bands at these places, and what each list of look-ups adds up to."""
        count, lattice = len(shown.poses), self.lattice
        size = len(places) * count
        matrix = scratch("matrix", size, np.uint8)[:size].reshape(len(places), count)
        sums = [np.empty((lookups.outputs, count), np.int32) for lookups in lists]
        kept = [np.empty((count // LANES, len(own), LANES), np.uint8) for own in lists if keep_patterns]
        offsets, program = lattice.offsets(places.T.astype(np.int32)), Program.of(lists) if lists else None
        program_offsets = program and lattice.offsets(program.places)

        def measure_part(start: int) -> None:
            if shown.covers is not None:
                first_cover = start // _TASK * LANES
                cover_poses = shown.covers.take(range(first_cover, first_cover + LANES), axis=0, mode="wrap")
                covers = self._pixels(cover_poses).copy()
            for first in range(start, min(start + _TASK, count), LANES):
                block = slice(first, first + LANES)
                pixels = self._pixels(shown.poses[block])
                if shown.changes is not None:
                    vary(pixels, lattice, shown.changes[:, block], covers, seed=first + first // LANES)
                bands = self.bank.transform(pixels, lattice, shown.poses[block])
                _copy_block(bands, self.origin, offsets, matrix, first)
                for index, whole in enumerate(sums):
                    part = np.empty(len(whole) * LANES, np.int32)
                    sum_list(
                        bands,
                        (self.origin,),
                        program_offsets,
                        program,
                        index,
                        EVERY,
                        np.empty(len(part), np.uint16),
                        part,
                    )
                    whole[:, block] = part.reshape(-1, LANES)
                for index, own in enumerate(kept):
                    list_patterns(bands, self.origin, program_offsets, program, index, own[first // LANES])

        list(mapper(measure_part, range(0, count, _TASK)))
        return Measures(matrix, sums, kept)

    def sums(self, shown: Shown, lists: Sequence[Lookups], mapper: Mapper = map) -> list[np.ndarray]:
        """Only the sums of `measure`."""
        return self.measure(shown, _NO_PLACES, lists, mapper).sums

    def patterns(self, shown: Shown, lists: Sequence[Lookups], mapper: Mapper = map) -> Measures:
        """The sums, and each look-up's patterns."""
        return self.measure(shown, _NO_PLACES, lists, mapper, keep_patterns=True)

    def _pixels(self, poses: np.ndarray) -> np.ndarray:
        return sample_patches(
            self.pyramid, poses, self.stage.height, self.stage.width, self.lattice, self.bank.colour
        )


def whole_blocks(count: int) -> np.ndarray:
    """Indices that take `count` items and then the first again, to fill an odd number of blocks.

    With an even number, the rows of a matrix would collide in the cache.
    """
    blocks = math.ceil(count / BLOCK)
    if blocks % 2 == 0:
        blocks += 1
    return np.arange(blocks * BLOCK) % count


@kernel
def _copy_block(bands: np.ndarray, origin: int, offsets: np.ndarray, matrix: np.ndarray, first: int) -> None:
    """Copy a block's coefficients to `matrix` (places, windows), for LANES windows from `first` on.

    offsets: (places,) of each coefficient in the flat `bands`, from the windows' `origin`.
    """
    for row in range(len(offsets)):
        store(matrix, row * matrix.shape[1] + first, load(bands, origin + offsets[row]))
