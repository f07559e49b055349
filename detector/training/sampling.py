"""Where a stage's samples come from: windows near each object, and what the stages before it find."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from detector.engine.judge import judge
from detector.engine.ladder import ScanRequest
from detector.engine.turning import Turn, scan_turned
from detector.features.poses import (
    ASPECT,
    CENTRE,
    COLUMNS,
    HEIGHT,
    IMAGE,
    MIRRORED,
    PIXEL,
    TILT,
    X,
    Y,
    blank_poses,
)
from detector.model.cascade import Sizes
from detector.model.stage import Stage
from detector.threads import Mapper
from detector.training.matching import match
from detector.training.orientation import Kind
from detector.training.recipe import Jitter, Recipe
from detector.training.shapes import in_usual_shape, seen_from
from detector.training.subject import ALL_ROUND, Subject, mostly
from detector.training.views import UNKNOWN

MEGAPIXEL = 1e6
_MIRRORED_SHARE = 0.5
_IGNORED = 0.1  # the share of a window in an ignored region, from which it is not clear
_LOG_HEIGHT_SCALE = 0.5  # a scan's windows get rarer with the square of their height

# Windows on objects.
_OFF_RUNG = 0.55  # how far, in rungs, a scanned window's height may be from its object's
_UNCORRECTED = 0.4  # the share whose angle the scan has not put right, for a stage that does not stretch
_COUNTER_EXAMPLES = 0.15  # the share of windows shown mirrored, as background, where that is not the object
_UPSIDE_DOWN = 0.2  # the share of those on a turned object that are half a turn wrong
_STRAYING_SPREAD = 0.4  # of the log of the jitter's strength: some windows stray much further than others

# Searches for candidates.
_MOST_CANDIDATES = 1 << 21
_SURPLUS = 4  # a photo may give this many times its share of them, since most photos give fewer
_LOG2_ZOOMS = -0.3, 0.1  # the least and most
_MOST_ENLARGED = 1.5  # of a photo
_LENIENCE = 1.0  # below the floors: weaker candidates teach as much, and for that none is pruned
_TASK = 8  # photos that a thread takes at a time


class Pool(NamedTuple):
    """Candidates from searches of the photos."""

    poses: np.ndarray
    searches: float  # how many times each photo was searched, on average
    megapixels: float  # searched in all, of the photos whose objects are all boxed


@dataclass(frozen=True)
class Sampler:
    subject: Subject
    recipe: Recipe
    sizes: Sizes
    mapper: Mapper
    sources: np.ndarray  # the images that background is taken from

    def on(self, sources: np.ndarray) -> "Sampler":
        """The same, with background from these images."""
        return replace(self, sources=sources)

    def objects(
        self, count: int, hard_weight: float, random: np.random.Generator, held: bool = False
    ) -> np.ndarray:
        """Indices of objects, with rare classes and views favoured. With `held`, held-out ones too."""
        scenes = self.subject.scenes
        weights = self.subject.weights_with(hard_weight) * (scenes.learnt[scenes.images] | held)
        class_weights = np.bincount(scenes.labels, weights)
        weights /= (class_weights[scenes.labels] + 1e-9) ** self.recipe.balance
        views = self.subject.views.labels
        if (known := (views != UNKNOWN) & (weights > 0)).any():
            rarity = np.bincount(views[known], weights[known])[views[known]] ** -self.recipe.balance
            weights[known] *= rarity / np.average(rarity, weights=weights[known])
        return random.choice(len(weights), count, p=weights / weights.sum())

    def as_scanned(self, objects: np.ndarray, stage: Stage, random: np.random.Generator) -> np.ndarray:
        """A window on each object, as near as a scan's nearest might be, in a photo turned at random."""
        poses = in_usual_shape(self.subject.scenes.poses[objects], self.subject.aspect)
        shifts = random.uniform(-1, 1, (len(poses), 2))  # in the window's pixels: half a cell either way
        poses[:, CENTRE] += shifts * poses[:, HEIGHT, None] / stage.height
        poses[:, HEIGHT] *= 2 ** (random.uniform(-_OFF_RUNG, _OFF_RUNG, len(poses)) / self.recipe.scales)
        poses[:, TILT] = self.leans(self.subject.all_round[objects], random)
        return self._mirrored(poses, random)

    def near(
        self, objects: np.ndarray, stage: Stage, jitter: Jitter, random: np.random.Generator
    ) -> np.ndarray:
        """A window near each object, as a later stage might be given it."""
        subject, count = self.subject, len(objects)
        poses, kinds = subject.scenes.poses[objects], subject.kinds[objects]
        uncorrected = random.random(count) < (0 if stage.width else _UNCORRECTED)
        as_it_lies = (kinds == Kind.SHAPELESS) | uncorrected
        upside_down = (kinds == Kind.TURNED) & (random.random(count) < _UPSIDE_DOWN)
        leans = self.leans(subject.all_round[objects], random)
        tilts = np.where(as_it_lies, leans, poses[:, TILT] + math.pi * upside_down)
        if stage.width:
            poses = seen_from(poses, tilts - poses[:, TILT])
        else:
            poses = in_usual_shape(poses, subject.aspect)
        poses[:, TILT] = tilts
        strength = np.exp(random.normal(0, _STRAYING_SPREAD, count))
        poses = self.jittered(poses, stage, jitter, strength, random)
        if not subject.mirror:
            poses[:, MIRRORED] = random.random(count) < _COUNTER_EXAMPLES
        return poses

    def jittered(
        self,
        poses: np.ndarray,
        stage: Stage,
        jitter: Jitter,
        strength: np.ndarray | float,
        random: np.random.Generator,
    ) -> np.ndarray:
        """The poses moved at random, by `strength` times the jitter, and mirrored anew."""
        along, down, size, aspect, tilt = random.standard_normal((5, len(poses))) * strength
        poses = poses.copy()
        aspect = aspect * (jitter.aspect if stage.width else 0)
        # Complex numbers are x and y, so that a product turns them.
        upright_shift = jitter.shift * poses[:, HEIGHT] * (along * poses[:, ASPECT] + 1j * down)
        shift = upright_shift * np.exp(1j * poses[:, TILT])
        poses[:, X] += shift.real
        poses[:, Y] += shift.imag
        poses[:, HEIGHT] *= np.exp(jitter.size * size - aspect / 2)
        poses[:, ASPECT] *= np.exp(aspect)
        poses[:, TILT] += math.radians(min(jitter.degrees, self.subject.tilt)) * tilt
        return self._mirrored(poses, random)

    def leans(self, all_round: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Radians to turn photos by: mostly a little, plus quarter turns where objects lie `all_round`."""
        variation, count, tilt = self.recipe.variation, len(all_round), self.subject.tilt
        leaning = random.random(count) < max(variation.leaning, tilt / ALL_ROUND)
        anywhere_in_reach = random.uniform(-1, 1, count)
        nearly_upright = random.normal(0, variation.upright_spread, count)
        quarter_turns = random.integers(4, size=count) * all_round
        return np.radians(tilt * np.where(leaning, anywhere_in_reach, nearly_upright) + 90 * quarter_turns)

    def anywhere(self, count: int, stage: Stage, random: np.random.Generator) -> np.ndarray:
        """Windows spread over the background as a scan's are. Some will be on objects."""
        scenes = self.subject.scenes
        smallest = self._smallest(self.sources, stage)
        windows = scenes.areas[self.sources] / smallest**2
        picks = random.choice(len(windows), count, p=windows / windows.sum())
        images, poses = self.sources[picks], blank_poses(count)
        poses[:, [Y, X]] = random.random((count, 2)) * scenes.pyramid.sizes[images]
        poses[:, HEIGHT] = smallest[picks] * np.exp(random.exponential(_LOG_HEIGHT_SCALE, count))
        poses[:, ASPECT], poses[:, IMAGE] = self.subject.aspect, images
        poses[:, TILT] = self._background_leans(count, random)
        return self._mirrored(poses, random)

    def candidates(
        self, stages: Sequence[Stage], searches: float, random: np.random.Generator, peaks: bool = True,
        most: int = _MOST_CANDIDATES,
    ) -> Pool:  # fmt: skip
        """What these stages find in the photos, each searched so many times, turned and zoomed at random.

        Without `peaks`, all that a scan passes in the background.
        A photo with far more than its share of `most` candidates gives a random part of them.
        """
        scenes, subject = self.subject.scenes, self.subject
        partly_boxed = np.flatnonzero(scenes.learnt & ~scenes.complete & (np.diff(scenes.first_object) > 0))
        sources = np.union1d(self.sources, partly_boxed) if peaks else self.sources
        count = max(round(searches * len(sources)), 1)
        images = np.resize(random.permutation(sources), count)
        leans = np.degrees(self._background_leans(count, random))
        zooms = 2 ** random.uniform(*_LOG2_ZOOMS, count)
        turns = list(map(Turn, leans, self._mirrorings(count, random), zooms))
        lenient = [replace(stage, floor=(stage.floor or 0) - _LENIENCE) for stage in stages[1:]]
        most_per_pixel = _SURPLUS * most / scenes.areas[images].sum()

        def search(task: tuple[int, np.random.Generator]) -> np.ndarray:
            first, random = task
            found = []
            for image, turn in zip(images[first : first + _TASK], turns[first:], strict=False):
                request = ScanRequest(
                    stages[0], self.recipe.scales, self._smallest(image, stages[0]), math.inf,
                    self.sizes.overflow, len(subject.classes), self.recipe.close_up,
                )  # fmt: skip
                poses = scan_turned(scenes.pyramid, image, turn, request, peaks=peaks)
                quota = math.ceil(most_per_pixel * scenes.areas[image])
                found.append(poses[random.permutation(len(poses))[:quota]])
            poses = self.with_sizes(np.concatenate(found), random)
            for stage in lenient:
                poses = judge(scenes.pyramid, stage, poses).poses
            return poses

        firsts = range(0, count, _TASK)
        tasks = zip(firsts, random.spawn(len(firsts)), strict=True)
        poses = np.concatenate(list(self.mapper(search, tasks)))
        background_area = (scenes.areas * scenes.complete)[images].sum()
        return Pool(poses, searches=count / len(sources), megapixels=background_area / MEGAPIXEL)

    def with_sizes(self, poses: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Set, in place, the size that a stage is told, if the model uses sizes: roughly, and not always."""
        variation, scales = self.recipe.variation, self.subject.scenes.scales[poses[:, IMAGE].astype(int)]
        told = (random.random(len(poses)) >= variation.sizeless) & bool(self.sizes.most_familiar)
        spread = max(variation.size_spread, variation.size_blur * self.subject.size_spread)
        poses[:, PIXEL] = told * np.exp(random.normal(0, spread, len(poses))) / scales
        return poses

    def clear(self, poses: np.ndarray, fit: float) -> np.ndarray:
        """The poses that show neither an object, with this fit or more, nor a region to ignore."""
        matches = match(self.subject.scenes, poses, self.subject.aspect)
        complete = self.subject.scenes.complete[poses[:, IMAGE].astype(int)]
        return poses[complete & (matches.fits < fit) & (matches.ignored < _IGNORED)]

    def _smallest(self, images: Any, scanned: Stage) -> Any:
        """The height from which an image is scanned, or each of several."""
        usual = self.sizes.scanned_from * self.subject.scenes.scales[images]
        return np.maximum(usual, scanned.height / _MOST_ENLARGED)

    def _background_leans(self, count: int, random: np.random.Generator) -> np.ndarray:
        """Background is turned as most objects are, or else upended."""
        leans = self.leans(np.full(count, mostly(self.subject.all_round)), random)
        upended = np.flatnonzero(random.random(count) < self.recipe.variation.upended)
        leans[upended] = random.uniform(-math.pi, math.pi, len(upended))
        return leans

    def _mirrorings(self, count: int, random: np.random.Generator) -> np.ndarray:
        return (random.random(count) < _MIRRORED_SHARE) & self.subject.mirror

    def _mirrored(self, poses: np.ndarray, random: np.random.Generator) -> np.ndarray:
        poses[:, MIRRORED] = self._mirrorings(len(poses), random)
        return poses


def with_one_score(poses: np.ndarray) -> np.ndarray:
    """Candidates have a score for each class. These have one, so that they stack with made poses."""
    return poses[:, : COLUMNS + 1]
