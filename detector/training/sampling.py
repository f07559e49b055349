"""Gathering a stage's samples: what the stages before it make of objects, and of background."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from detector.engine.judge import judge
from detector.engine.poses import ASPECT, COLUMNS, HEIGHT, SCORE, TILT, boxes_of, corrections_to, overlaps
from detector.engine.pyramid import Pyramid
from detector.engine.scan import Job, scan
from detector.engine.stage import Stage
from detector.threads import Mapper
from detector.training.boosting import draw
from detector.training.examples import Example
from detector.training.sheets import Background, Scene, compose, cut_decoys
from detector.training.views import EITHER, Group
from detector.training.windows import Windows

_DECOYS = 0.25  # the share of background sheets that are made as scenes of examples are
_SCENE = 96  # examples on one sheet
_BATCH = 16  # sheets handed to the threads at a time
_MOST_PASSES = 4  # over the backgrounds, in search of hard ones
_MOST_VARIED = 32  # variations of one background sheet in a round of a later stage
_SURROUNDED = 2.0  # times as often as others, examples are shown whose surroundings are real
_APART = 0.3  # the IoU with every object below which a window is background


class Samples(NamedTuple):
    windows: np.ndarray
    scores: np.ndarray  # from the stages before
    corrections: np.ndarray  # what would move each onto its object
    owners: np.ndarray  # a number for each object shown, shared by its windows


@dataclass(frozen=True)
class Sampler:
    examples: Sequence[Example]
    backgrounds: Sequence[Background]
    scales: int
    smallest: float  # the height from which objects are sought
    largest: float  # and up to which examples are shown
    tilt: float
    mapper: Mapper
    leaning: float = 0.27  # the share of examples tilted anywhere up to `tilt`; the rest stay nearly upright

    def objects(
        self, group: Group, before: Sequence[Stage], windows: Windows, count: int, overlap: float,
        random: np.random.Generator, copies: int = 1,
    ) -> Samples:  # fmt: skip
        """Candidates that `before` finds on varied examples, with at least this IoU.

        With no stage before, `copies` windows on each, as near as a scan's nearest might be.
        """
        shares = np.array([_SURROUNDED if self.examples[i].surrounded else 1.0 for i in group.members])
        shares /= shares.sum()

        def from_sheet(random: np.random.Generator, turn: int) -> Samples:
            picks = random.choice(len(shares), _SCENE, p=shares)
            flips = np.where(
                group.flips[picks] == EITHER, random.integers(2, size=_SCENE), group.flips[picks]
            )
            scene = self._scene([self.examples[index] for index in group.members[picks]], flips, random)
            height = np.median(scene.poses[:, HEIGHT])
            pyramid = Pyramid(scene.grey)
            if before:
                poses = self._candidates(pyramid, before, height / 1.5, height * 1.4)
                ious = overlaps(boxes_of(poses), boxes_of(scene.poses))[0]
                poses, owners = poses[(near := ious.max(axis=1) >= overlap)], ious.argmax(axis=1)[near]
            else:
                owners = np.arange(_SCENE).repeat(copies)
                poses = self._jittered(scene.poses[owners], windows.stage, random)
            wanted = corrections_to(scene.poses[owners], poses)
            owners += random.integers(2**40) << 8
            return Samples(windows.cut(pyramid, poses), poses[:, SCORE], wanted, owners)

        return Samples(*self._collect(from_sheet, count, math.ceil(2 * count / _SCENE), random))

    def background(
        self,
        before: Sequence[Stage],
        windows: Windows,
        count: int,
        random: np.random.Generator,
        peaks: bool = True,
    ) -> np.ndarray:
        """Windows clear of objects that pass `before`, or random ones. Fewer than `count` if they run out."""
        most = max(count // min(4 * len(self.backgrounds), 128), 64)  # from a sheet, so that many have a say
        order = random.permutation(len(self.backgrounds))

        def from_sheet(random: np.random.Generator, turn: int) -> tuple[np.ndarray]:
            sheet = self._background(order[turn % len(order)], random)
            pyramid = Pyramid(sheet.grey)
            if before:
                poses = self._candidates(pyramid, before, self.smallest, math.inf, peaks)
                poses = poses[random.permutation(len(poses))[: 2 * most]]
            else:
                poses = np.zeros((2 * most, COLUMNS))
                poses[:, :HEIGHT] = random.random((len(poses), 2)) * sheet.grey.shape[::-1]
                poses[:, HEIGHT] = self.smallest * np.exp(random.exponential(0.5, len(poses)))
                poses[:, ASPECT] = windows.stage.columns / windows.stage.rows
            return (windows.cut(pyramid, _clear(poses, sheet)[:most]),)

        return self._collect(from_sheet, count, max(_MOST_PASSES * len(order), 32), random)[0]

    def hard_background(
        self, before: Sequence[Stage], stage: Stage, windows: Windows, count: int, sheets: int,
        random: np.random.Generator,
    ) -> list[np.ndarray]:  # fmt: skip
        """Background that reaches `stage`, drawn by how far it fools it: windows, scores so far, worths."""
        order = random.permutation(len(self.backgrounds))
        sheets = min(sheets, _MOST_VARIED * len(order))

        def from_sheet(random: np.random.Generator, turn: int) -> tuple[np.ndarray, ...]:
            sheet = self._background(order[turn % len(order)], random)
            pyramid = Pyramid(sheet.grey)
            poses = _clear(self._candidates(pyramid, before, self.smallest, math.inf), sheet)
            scores = (judge(pyramid, replace(stage, zoom=1), poses) if stage.trained else poses)[:, SCORE]
            drawn, worth = draw(np.exp(np.minimum(scores, 10) / 2), max(count // sheets, 1), random)
            return windows.cut(pyramid, poses[drawn]), poses[drawn, SCORE], worth

        return self._collect(from_sheet, count, sheets, random)

    def background_scores(self, stages: Sequence[Stage], random: np.random.Generator) -> np.ndarray:
        """The scores of the background that passes these stages, on a few sheets."""

        def from_sheet(random: np.random.Generator, turn: int) -> tuple[np.ndarray]:
            sheet = self.backgrounds[turn % len(self.backgrounds)].varied(random)
            poses = self._candidates(Pyramid(sheet.grey), stages, self.smallest, math.inf)
            return (_clear(poses, sheet)[:, SCORE],)

        return self._collect(from_sheet, 1 << 18, max(len(self.backgrounds), _BATCH), random)[0]

    def _scene(self, examples: Sequence[Example], flips: np.ndarray, random: np.random.Generator) -> Scene:
        height = self.largest * (self.smallest / self.largest) ** random.random() ** 1.5
        leaning = random.random(len(examples)) < self.leaning
        tilts = np.where(leaning, random.uniform(-1, 1, len(examples)), random.normal(0, 0.25, len(examples)))
        backdrop = self.backgrounds[int(random.integers(len(self.backgrounds)))].grey
        return compose(examples, flips, height, self.tilt * tilts, backdrop, random)

    def _background(self, index: int, random: np.random.Generator) -> Background:
        """A varied sheet; or pieces of it dressed as examples are, so that the dressing is no evidence."""
        sheet = self.backgrounds[index]
        if random.random() < _DECOYS:
            models = [self.examples[at] for at in random.integers(len(self.examples), size=2 * _SCENE)]
            if decoys := cut_decoys(sheet, models, random):
                grey = self._scene(decoys, random.integers(2, size=len(decoys)), random).grey
                return Background(grey, np.empty((0, 4)), np.empty((0, 4)))
        return sheet.varied(random)

    def _candidates(
        self, pyramid: Pyramid, stages: Sequence[Stage], low: float, high: float, peaks: bool = True
    ) -> np.ndarray:
        poses = scan(pyramid, [Job(stages[0], self.scales, low, high)], peaks=peaks)[0]
        for stage in stages[1:]:  # unpruned, since the weaker candidates teach as much
            poses = judge(pyramid, stage, poses)
        return poses

    def _jittered(self, truth: np.ndarray, stage: Stage, random: np.random.Generator) -> np.ndarray:
        poses, noise = truth.copy(), random.uniform(-1, 1, (len(truth), 3))
        poses[:, :HEIGHT] += noise[:, :HEIGHT] * truth[:, HEIGHT, None] / stage.height
        poses[:, HEIGHT] *= 2 ** (noise[:, HEIGHT] / 2 / self.scales)
        poses[:, TILT] = 0
        return poses

    def _collect(
        self, from_sheet: Callable[[np.random.Generator, int], Sequence[np.ndarray]], count: int, sheets: int,
        random: np.random.Generator,
    ) -> list[np.ndarray]:  # fmt: skip
        """Up to `count` rows of each array, from about `sheets` sheets at most, on any threads alike."""
        whole: list[np.ndarray] = []
        filled = 0
        for first in range(0, sheets, _BATCH):
            jobs = zip(random.spawn(_BATCH), range(first, first + _BATCH), strict=True)
            for part in self.mapper(lambda job: from_sheet(*job), jobs):
                whole = whole or [np.empty((count, *array.shape[1:]), array.dtype) for array in part]
                taken = min(len(part[0]), count - filled)
                for target, source in zip(whole, part, strict=True):
                    target[filled : filled + taken] = source[:taken]
                filled += taken
                if filled == count:
                    return whole
        return [array[:filled] for array in whole]


def _clear(poses: np.ndarray, sheet: Background) -> np.ndarray:
    """The poses that show neither an object nor a region to ignore."""
    boxes = boxes_of(poses)
    apart = overlaps(boxes, sheet.objects)[0].max(axis=1, initial=0) < _APART
    return poses[apart & (overlaps(boxes, sheet.ignored)[1].max(axis=1, initial=0) < 0.1)]
