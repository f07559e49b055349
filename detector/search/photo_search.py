"""The search of one photo: scan, narrow, merge, and decide what to report."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from detector.engine.ladder import ScanRequest
from detector.engine.merge import Objects, merge
from detector.engine.narrowing import narrow
from detector.engine.scan import scan
from detector.engine.trace import Trace
from detector.engine.turning import Turn, further_turns, scan_turned
from detector.errors import DetectorError
from detector.features.banks import BANKS
from detector.features.poses import PIXEL
from detector.features.pyramid import Planes, Pyramid
from detector.images import Picture, load_picture
from detector.model.cascade import Cascade
from detector.results.detections import Detections
from detector.search.reporting import report
from detector.search.settings import Settings
from detector.search.sizes import Heights, heights, is_familiar
from detector.threads import Mapper, mapping


def class_names(models: Sequence[Cascade]) -> tuple[str, ...]:
    """The classes of these models in order, each once. A detection's `class_id` is a place in this."""
    return tuple(dict.fromkeys(name for model in models for name in model.classes))


def read_for(
    models: Sequence[Cascade],
    image: Any,
    settings: Settings,
    *,
    channels: str = "bgr",
    name: str | None = None,
    threads: int = 1,
) -> Picture:
    """Read an image as these models need it: in colour or not, and no larger than is useful."""
    if not models:
        raise DetectorError("no model was given")
    reduction, upsampling, colour = math.inf, 1.0, False
    for model in models:
        smallest = heights(model, settings).scanned_from
        reduction = min(reduction, smallest / max(stage.height for stage in model.stages))
        upsampling = max(upsampling, model.stages[0].height / smallest)
        colour = colour or any(BANKS[stage.bank].colour for stage in model.all_stages())
    with mapping(threads, kept=True) as mapper:
        return load_picture(
            image, channels=channels, reduction=max(reduction, 1), upsampling=upsampling, colour=colour,
            name=name, mapper=mapper,
        )  # fmt: skip


def pyramid_of(picture: Picture, mapper: Mapper = map) -> Pyramid:
    return picture.room.halved(mapper) if picture.room else Pyramid.of([(picture.grey, picture.chroma)])


def search(models: Sequence[Cascade], picture: Picture, settings: Settings, threads: int = 1) -> Detections:
    with mapping(threads, kept=True) as mapper:
        pyramid, names = pyramid_of(picture, mapper), class_names(models)
        found = zip(models, find(models, pyramid, picture, settings, mapper), strict=True)
        return Detections.join(
            [report(model, pyramid, picture, settings, own, names, mapper) for model, own in found]
        )


def scan_request(model: Cascade, sought: Heights) -> ScanRequest:
    return ScanRequest(
        model.stages[0],
        model.scales,
        sought.scanned_from,
        sought.largest,
        model.sizes.overflow,
        len(model.classes),
        model.close_up,
    )


def find(
    models: Sequence[Cascade], pyramid: Pyramid, picture: Picture, settings: Settings, mapper: Mapper = map,
    trace: Trace | None = None,
) -> list[Objects]:  # fmt: skip
    """Each model's objects, however unsure, in the pyramid's pixels. A `trace` is for a single model."""
    sought = [
        heights(model, settings, picture.width * picture.height).shrunk(picture.scale) for model in models
    ]
    requests, found = list(map(scan_request, models, sought)), []
    for model, sizes, request, poses in zip(
        models, sought, requests, scan(pyramid, requests, mapper), strict=True
    ):
        if settings.tilt:
            turns = further_turns(model.tilt, settings.tilt)
            known: dict[Turn, Planes] = {}
            turned = [scan_turned(pyramid, 0, turn, request, mapper, known=known) for turn in turns]
            poses = np.concatenate([poses, *turned])
        if is_familiar(model, picture.width * picture.height):
            poses[:, PIXEL] = picture.scale
        candidates = narrow(pyramid, model, poses, mapper, trace)
        found.append(merge(model, candidates, sizes.smallest, sizes.largest, picture.grey.size))
    return found
