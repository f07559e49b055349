"""Format 2, field by field. docs/model-format.md explains each.

The file does not mirror the classes: a new field changes no saved model until it is written in here.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detector.model.cascade import Cascade, Sizes, View
from detector.model.lookups import Lookups
from detector.model.stage import Detector, Grouping, Stage

Arrays = dict[str, np.ndarray]
Record = dict[str, Any]


def describe(model: Cascade, arrays: Arrays) -> Record:
    """The model as JSON data. Its arrays are put in `arrays`, and named in the description."""
    return {
        "classes": [
            {"name": name, "outline": outline.tolist()}
            for name, outline in zip(model.classes, model.outlines, strict=True)
        ],
        "views": [{"name": view.name, "azimuth": view.azimuth} for view in model.views],
        "points": list(model.point_names),
        "point_twins": list(model.point_twins),
        "stages": [
            _describe_stage(stage, f"stage{depth}", arrays) for depth, stage in enumerate(model.stages)
        ],
        "closing": model.closing and _describe_stage(model.closing, "closing", arrays),
        "scales": model.scales,
        "close_up": model.close_up,
        "sizes": {
            "smallest": model.sizes.smallest,
            "scanned_from": model.sizes.scanned_from,
            "overflow": model.sizes.overflow,
            "photo_side": model.sizes.photo_side,
            "least_familiar": model.sizes.least_familiar,
            "most_familiar": model.sizes.most_familiar,
        },
        "tilt": model.tilt,
        "pruning": _describe_grouping(model.pruning),
        "merging": _describe_grouping(model.merging),
        "exclusion": model.exclusion and _describe_grouping(model.exclusion),
        "confidence": {
            "slope": model.slope,
            "intercept": model.intercept,
            "prior": model.prior,
            "size_gain": model.size_gain,
        },
        "recipe": dict(model.recipe),
        "training": dict(model.training),
        "first_fingerprint": model.first_fingerprint,
    }


def _describe_grouping(rule: Grouping) -> Record:
    return {"overlap": rule.overlap, "inside": rule.inside}


def _describe_stage(stage: Stage, name: str, arrays: Arrays) -> Record:
    return {
        "bank": stage.bank,
        "height": stage.height,
        "width": stage.width,
        "rows": stage.rows,
        "columns": stage.columns,
        "carry": stage.carry,
        "floor": stage.floor,
        "zoom": stage.zoom,
        "behind": stage.behind,
        "mirrored": stage.mirrored,
        "second_carry": stage.second_carry,
        "detectors": [
            _describe_detector(detector, f"{name}.{index}", arrays)
            for index, detector in enumerate(stage.detectors)
        ],
    }


def _describe_detector(detector: Detector, name: str, arrays: Arrays) -> Record:
    return {
        "aspect": detector.aspect,
        "scores": _describe_lookups(detector.scores, f"{name}.scores", arrays),
        "heads": {
            head: [
                _describe_lookups(lookups, f"{name}.{head}{index}", arrays)
                for index, lookups in enumerate(lists)
            ]
            for head, lists in detector.heads.items()
        },
    }


def _describe_lookups(lookups: Lookups, name: str, arrays: Arrays) -> Record:
    parts = {"coefficients": lookups.coefficients, "tables": lookups.tables, "bounds": lookups.bounds}
    arrays.update({f"{name}.{part}": np.ascontiguousarray(array) for part, array in parts.items()})
    return {**{part: f"{name}.{part}" for part in parts}, "units": lookups.units.tolist()}


def build(record: Record, arrays: Mapping[str, np.ndarray]) -> Cascade:
    """The reverse of `describe`."""
    outlines = [np.array(entry["outline"], float).reshape(-1, 2) for entry in record["classes"]]
    return Cascade(
        classes=tuple(entry["name"] for entry in record["classes"]),
        outlines=np.array(outlines),
        views=tuple(View(**view) for view in record["views"]),
        point_names=tuple(record["points"]),
        point_twins=tuple(record["point_twins"]),
        stages=tuple(_build_stage(stage, arrays) for stage in record["stages"]),
        closing=record["closing"] and _build_stage(record["closing"], arrays),
        scales=record["scales"],
        close_up=record["close_up"],
        sizes=Sizes(**record["sizes"]),
        tilt=record["tilt"],
        pruning=Grouping(**record["pruning"]),
        merging=Grouping(**record["merging"]),
        exclusion=record["exclusion"] and Grouping(**record["exclusion"]),
        **record["confidence"],
        recipe=record["recipe"],
        training=record["training"],
        first_fingerprint=record["first_fingerprint"],
    )


def _build_stage(record: Record, arrays: Mapping[str, np.ndarray]) -> Stage:
    def lookups(part: Record) -> Lookups:
        units = np.array(part["units"], float)
        return Lookups(arrays[part["coefficients"]], arrays[part["tables"]], units, arrays[part["bounds"]])

    def detector(part: Record) -> Detector:
        heads = {name: tuple(map(lookups, lists)) for name, lists in part["heads"].items()}
        return Detector(part["aspect"], lookups(part["scores"]), heads)

    fields: Record = {**record, "detectors": tuple(map(detector, record["detectors"]))}
    return Stage(**fields)
