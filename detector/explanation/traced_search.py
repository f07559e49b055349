"""One search, with the record of what each stage saw."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from detector.engine.ladder import ScanRequest
from detector.engine.merge import Objects, merge
from detector.engine.trace import Trace
from detector.engine.turning import Turn, further_turns
from detector.features.poses import CENTRE, SCORE, TAG, VIEW
from detector.features.pyramid import Pyramid
from detector.images import Picture
from detector.model.stage import Stage
from detector.results.detections import Detections
from detector.search import Model, Settings
from detector.search.photo_search import find, pyramid_of, scan_request
from detector.search.reporting import report, reported
from detector.search.sizes import Heights, heights
from detector.threads import Mapper


@dataclass(frozen=True, eq=False)
class TracedSearch:
    """Its poses are in the pyramid's pixels."""

    model: Model
    picture: Picture
    settings: Settings
    pyramid: Pyramid
    trace: Trace
    objects: Objects  # however unsure

    @classmethod
    def run(cls, model: Model, picture: Picture, settings: Settings, mapper: Mapper = map) -> "TracedSearch":
        model = replace(model, stages=model.passes)  # so that each pass has a depth of its own
        pyramid, trace = pyramid_of(picture), Trace()
        (objects,) = find([model], pyramid, picture, settings, mapper, trace)
        return cls(model, picture, settings, pyramid, trace, objects)

    @cached_property
    def reported(self) -> Objects:
        """The object behind each detection."""
        return reported(self.model, self.picture, self.settings, self.objects).objects

    @cached_property
    def detections(self) -> Detections:
        return report(self.model, self.pyramid, self.picture, self.settings, self.objects, self.model.classes)

    @cached_property
    def sought(self) -> Heights:
        """In the photo's own pixels."""
        return heights(self.model, self.settings, self.picture.width * self.picture.height)

    @cached_property
    def scan_request(self) -> ScanRequest:
        return scan_request(self.model, self.sought.shrunk(self.picture.scale))

    @cached_property
    def turns(self) -> list[Turn]:
        """The ways in which the photo was scanned, upright first."""
        return [Turn(), *further_turns(self.model.tilt, self.settings.tilt or 0)]

    def merged(self, model: Model, candidates: np.ndarray) -> Objects:
        """What this search would have made of these candidates, by that model's rules."""
        sizes = self.sought.shrunk(self.picture.scale)
        return merge(model, candidates, sizes.smallest, sizes.largest, self.picture.grey.size)

    def crowding(self, label: int, leader: np.ndarray) -> float:
        """What an object's score lost to a stronger one of its class: 0 or less."""
        real, apart = (
            objects.boxes[(objects.labels == label) & (objects.leaders == leader).all(axis=1), SCORE]
            for objects in (self.objects, self._uncrowded)
        )
        return min(float(real[0] - apart[0]), 0.0) if len(real) and len(apart) else 0.0

    @cached_property
    def _uncrowded(self) -> Objects:
        return self.merged(replace(self.model, exclusion=None), self.leaving(len(self.model.stages) - 1))

    def entering(self, depth: int) -> np.ndarray:
        """The poses that a later stage judged, with the scores that they came with."""
        return self._stacked([visit.seen for visit in self.trace.visits.values() if visit.depth == depth])

    def leaving(self, depth: int) -> np.ndarray:
        """The poses that a stage passed on."""
        trace = self.trace
        if depth == 0:
            return trace.scanned
        return self._stacked([pose for tag, pose in trace.passed.items() if trace.visits[tag].depth == depth])

    def as_scored(self, candidate: np.ndarray) -> np.ndarray:
        """The window in which a candidate got its score, before the stage's heads moved it."""
        if tag := int(candidate[TAG]):
            return self.trace.visits[tag].seen
        if not self.model.stages[0].detectors[0].heads:
            return candidate
        windows = self._scanned_windows
        alike = (windows[:, [SCORE, VIEW]] == candidate[[SCORE, VIEW]]).all(axis=1)
        return windows[np.lexsort([np.hypot(*(windows - candidate)[:, CENTRE].T), ~alike])[0]]

    @cached_property
    def _scanned_windows(self) -> np.ndarray:
        """A scan moves its candidates before they are traced: these are where it found them."""
        scan_only = replace(self.model, stages=(without_heads(self.model.stages[0]),))
        return TracedSearch.run(scan_only, self.picture, self.settings).trace.scanned

    def _stacked(self, poses: list[np.ndarray]) -> np.ndarray:
        return np.reshape(poses, (-1, self.trace.scanned.shape[1]))


def without_heads(stage: Stage) -> Stage:
    return replace(stage, detectors=tuple(replace(detector, heads={}) for detector in stage.detectors))
