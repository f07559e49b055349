"""Kernels check no bounds, so all that they rely on is checked when a model is loaded."""

import math
from typing import Any

import numpy as np

from detector.features.banks import BANKS, PAPER_BANK
from detector.features.filters import STEPS
from detector.features.patch_bands import POSE_CELLS
from detector.features.patches import UNSTRETCHED
from detector.model.cascade import Cascade
from detector.model.lookups import DIGITS, FIELDS, HIGH, LOW, NEVER, PLACE, RUN, WIDTH, Lookups
from detector.model.stage import BOX, BOX_OUTPUTS, LEAST_HEIGHT, POINTS, VIEW_HEAD, Stage, head_sizes

MOST_CLASSES = 256
_MOST_STAGES, _MOST_SCALES, _MOST_DETECTORS, _MOST_LOOKUPS = 8, 16, 512, 1 << 20
_MOST_OUTPUTS = 4096
_MOST_CELLS, _MOST_HEIGHT = 254, 512  # along a window's side, and of the object in it
_MOST_OVERFLOW, _MOST_ZOOM = 4, 2
_LARGE = 1e9  # no sound number comes near it, or its inverse


def require(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"bad {part}")


def check(model: Cascade) -> None:
    """Raise a ValueError that names the first unsound part."""
    names = (*model.classes, *model.point_names, *(view.name for view in model.views))
    require(all(isinstance(name, str) for name in names), "names")
    require(isinstance(model.training, dict) and isinstance(model.recipe, dict), "notes")
    require(isinstance(model.first_fingerprint, str | None), "fingerprint")
    require(1 <= len(model.classes) <= MOST_CLASSES, "classes")
    outlines = model.outlines
    require(outlines.ndim == 3 and outlines.shape[::2] == (len(model.classes), 2), "outlines")
    require((abs(outlines) <= 1).all(), "outlines")
    require(1 <= len(model.stages) <= _MOST_STAGES and _whole(model.scales, 1, _MOST_SCALES), "stages")
    sizes = model.sizes
    lengths = sizes.smallest, sizes.scanned_from, sizes.photo_side or 1
    require(all(1 <= length < _LARGE for length in lengths), "sizes")
    require(model.close_up is None or _positive(model.close_up), "sizes")
    require(0 <= sizes.least_familiar <= sizes.most_familiar, "sizes")
    require(1 <= sizes.overflow <= _MOST_OVERFLOW and 0 <= model.tilt <= 180, "sizes")
    shares = (*model.pruning, *model.merging, *(model.exclusion or ()))
    require(all(0 < share < _LARGE for share in shares), "grouping")
    require(_positive(model.slope) and _positive(model.prior), "calibration")
    require(math.isfinite(model.intercept) and 0 <= model.size_gain < _LARGE, "calibration")
    require(all(0 <= (view.azimuth or 0) <= 360 for view in model.views), "azimuth")
    for depth, stage in enumerate(model.all_stages()):
        _check_stage(model, stage, scanned=depth == 0)
    require(not model.closing or model.closing.floor is None, "floor")
    told = model.closing.head_outputs() if model.closing else {}
    require(VIEW_HEAD in told or len(model.views) == len(model.stages[-1].detectors), "views")
    require((POINTS in told) == bool(model.point_names), "points")
    require(all(type(twin) is int for twin in model.point_twins), "points")
    require(sorted(model.point_twins) in ([], list(range(len(model.point_names)))), "points")


def _check_stage(model: Cascade, stage: Stage, scanned: bool) -> None:
    require(stage.bank in BANKS and (scanned or stage.bank != PAPER_BANK), "bands")
    check_window(stage)
    if BANKS[stage.bank].patches_only:
        require(not scanned and min(stage.rows, stage.columns) >= POSE_CELLS, "window")
    require(stage.width == UNSTRETCHED or (not scanned and 1 <= stage.width <= _MOST_HEIGHT), "width")
    require(0 <= stage.carry <= 1 <= stage.zoom <= _MOST_ZOOM, "stage")
    require(isinstance(stage.mirrored, bool) and 0 <= (stage.second_carry or 0) <= 1, "mirror")
    ways_asked = stage.mirrored + (stage.second_carry is not None)
    require(ways_asked <= (0 if scanned or stage is model.closing else 1), "mirror")
    require(math.isfinite(stage.floor or 0) and 0 <= (stage.behind or 0) < _LARGE, "floor")
    require(1 <= len(stage.detectors) <= _MOST_DETECTORS, "detectors")
    expected = head_sizes(len(model.point_names), len(model.views))
    first = stage.detectors[0]
    width = first.scores.coefficients.shape[1]
    require(width == WIDTH or (scanned and width == 2 * WIDTH and not first.heads), "attributes")
    for detector in stage.detectors:
        require(_positive(detector.aspect) and list(detector.heads) == list(first.heads), "detector")
        check_lookups(detector.scores, stage, width)
        outputs = detector.scores.outputs
        require(outputs == first.scores.outputs <= _MOST_OUTPUTS, "scores")
        require(outputs == 1 or (not scanned and outputs % len(model.classes) == 0), "scores")
        require(len(detector.scores) if scanned else (detector.scores.bounds == NEVER).all(), "bounds")
        for name, lists in detector.heads.items():
            count = sum(lookups.outputs for lookups in lists)
            require(count == sum(lookups.outputs for lookups in first.heads[name]), f"{name} head")
            box_for_each_score = name == BOX and count == outputs * BOX_OUTPUTS
            require(count == expected.get(name) or box_for_each_score, f"{name} head")
            for lookups in lists:
                check_lookups(lookups, stage, width)


def check_window(stage: Stage) -> None:
    require(_whole(stage.height, LEAST_HEIGHT, _MOST_HEIGHT), "height")
    for side in (stage.rows, stage.columns):
        require(_whole(side, 2, _MOST_CELLS) and side % 2 == 0, "window")


def check_lookups(lookups: Lookups, stage: Stage, width: int) -> None:
    count, outputs, where = len(lookups), lookups.outputs, lookups.coefficients
    require(count <= _MOST_LOOKUPS and count % RUN == 0 and outputs > 0, "number of look-ups")
    require((where.shape, where.dtype) == ((count, width, FIELDS), np.uint8), "attributes")
    tables = lookups.tables
    require((tables.shape, tables.dtype) == ((outputs, count, DIGITS**width), np.int8), "tables")
    require((lookups.bounds.shape, lookups.bounds.dtype) == ((count // RUN,), np.int32), "bounds")
    require(lookups.units.shape == (outputs,) and all(map(_positive, lookups.units)), "units")
    window = len(BANKS[stage.bank].names), stage.rows, stage.columns
    require((where[..., PLACE] < window).all(), "coefficient place")
    require(((where[..., LOW] <= where[..., HIGH]) & (where[..., HIGH] <= STEPS)).all(), "quantizer")


def _whole(value: Any, low: int, high: int) -> bool:
    return type(value) is int and low <= value <= high


def _positive(value: float) -> bool:
    return 1 / _LARGE < value < _LARGE
