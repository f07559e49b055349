"""Models on disk: one safetensors file, of arrays and no code. docs/model-format.md has the layout."""

import hashlib
import json
import math
import os
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from detector.engine.banks import BANKS
from detector.engine.lookups import BAND, COLUMN, HIGH, LOW, NEVER, ROW, RUN
from detector.engine.poses import CORRECTIONS
from detector.engine.stage import Lookups, Stage, View
from detector.errors import ModelError
from detector.files import replacing
from detector.model import Model

FORMAT, VERSION = "wavelet-detector", 1
MAX_BYTES = 512 << 20
_PACKAGE = Path(__file__).parent
# An installed package holds its models; a checkout has them beside it.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


def load(model: str | os.PathLike[str] = "face") -> Model:
    """A shipped model by name ("face" or "car"), or a model file."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.model"))}
    path = shipped.get(model, Path(model)) if isinstance(model, str) else Path(model)
    if not path.is_file():
        raise ModelError(f"{model}: no such model file; the shipped models are {', '.join(shipped)}")
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{model}: not a detector model, as it is over {MAX_BYTES >> 20} MB")
    return from_bytes(path.read_bytes(), str(model))


def save(model: Model, path: str | os.PathLike[str]) -> None:
    with replacing(path) as draft:
        draft.write_bytes(to_bytes(model))


def fingerprint(model: Model) -> str:
    return _digest(_arrays(model)).hex()


def to_bytes(model: Model) -> bytes:
    arrays = _arrays(model)
    return safetensors.numpy.save({**arrays, "sha256": np.frombuffer(_digest(arrays), np.uint8)})


def from_bytes(data: bytes, name: str = "model") -> Model:
    try:
        arrays = safetensors.numpy.load(data)
        head = json.loads(arrays["description"].tobytes())
        _require(head["format"] == FORMAT and isinstance(head["version"], int), "format")
    except Exception as error:
        raise ModelError(f"{name}: not a detector model, or one that is damaged or cut short") from error
    if head["version"] > VERSION:
        raise ModelError(
            f"{name}: written by a newer release (format {head['version']}; this one reads up to {VERSION}). "
            "Upgrade wavelet-detector"
        )
    try:
        _require(arrays.pop("sha256").tobytes() == _digest(arrays), "checksum")
        model = _build(head["model"], arrays)
        _check(model)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"{name}: the model is damaged ({error})") from error
    return model


def _arrays(model: Model) -> dict[str, np.ndarray]:
    """The model's arrays by name, and a description in JSON of the rest."""
    arrays: dict[str, np.ndarray] = {}

    def describe(part: Any, name: str) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name] = np.ascontiguousarray(part)
            return name
        if is_dataclass(part):
            return {f.name: describe(getattr(part, f.name), f"{name}.{f.name}") for f in fields(part)}
        if isinstance(part, tuple):
            return [describe(item, f"{name}.{index}") for index, item in enumerate(part)]
        return part

    head = {"format": FORMAT, "version": VERSION, "model": describe(model, "model")}
    return {"description": np.frombuffer(json.dumps(head).encode(), np.uint8), **arrays}


def _digest(arrays: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.digest()


def _build(model: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    def lookups(part: dict[str, Any]) -> Lookups:
        return Lookups(
            arrays[part["coefficients"]], arrays[part["tables"]], arrays[part["bounds"]], part["unit"]
        )

    def stage(part: dict[str, Any]) -> Stage:
        views = tuple(View(**view | {"lookups": lookups(view["lookups"])}) for view in part["trained"])
        return replace(Stage(**part), trained=views, corrections=tuple(map(lookups, part["corrections"])))

    return replace(Model(**model), stages=tuple(map(stage, model["stages"])))


def _require(condition: Any, part: str) -> None:
    if not condition:
        raise ValueError(f"bad {part}")


def _whole(value: Any, low: int, high: int) -> bool:
    return type(value) is int and low <= value <= high


def _check(model: Model) -> None:
    """Kernels check no bounds, so all that they rely on is checked here."""
    _require(isinstance(model.label, str) and isinstance(model.training, dict), "description")
    _require(1 <= len(model.stages) <= 8 and _whole(model.scales, 1, 16), "stages")
    _require(1 <= model.min_size < 1e6 and 0 < model.prior < 1e9, "defaults")
    _require(0 < model.slope < 1e9 and math.isfinite(model.intercept), "calibration")
    for index, stage in enumerate(model.stages):
        _require(stage.bank in (("default",) if index else BANKS), "bands")
        _require(_whole(stage.height, 4, 512) and 0 <= stage.carry <= 1 <= stage.zoom <= 2, "stage")
        _require(math.isfinite(stage.floor or 0), "floor")
        _require(
            all(_whole(side, 2, 254) and side % 2 == 0 for side in (stage.rows, stage.columns)), "window"
        )
        _require(1 <= len(stage.trained) <= 256, "views")
        sets = (0, 1, len(stage.trained)) if index else (0, 1)
        _require(len(stage.corrections) / CORRECTIONS in sets, "corrections")
        width = stage.trained[0].lookups.coefficients.shape[1]
        for view in stage.trained:
            _require(isinstance(view.name, str) and isinstance(view.mirror, str | None), "view name")
            _require(1e-3 < view.aspect < 1e3 and 0 <= (view.azimuth or 0) <= 360, "view shape")
        for lookups in (*(view.lookups for view in stage.trained), *stage.corrections):
            _check_lookups(lookups, stage, width)
        for lookups in stage.sums:  # now safe to mirror
            _check_lookups(lookups, stage, width)
        for lookups in stage.corrections:
            _require(
                lookups.unit * 127 * len(lookups) < 600 and (lookups.bounds == NEVER).all(), "corrections"
            )


def _check_lookups(lookups: Lookups, stage: Stage, width: int) -> None:
    count, where = len(lookups), lookups.coefficients
    _require(width in (4, 8) and 0 < count <= 1 << 20 and count % RUN == 0, "number of look-ups")
    _require((where.shape, where.dtype) == ((count, width, 5), np.uint8), "attributes")
    _require((lookups.tables.shape, lookups.tables.dtype) == ((count, 3**width), np.int8), "tables")
    _require((lookups.bounds.shape, lookups.bounds.dtype) == ((count // RUN,), np.int32), "bounds")
    _require(0 < lookups.unit < 1e3, "unit")
    limits = len(BANKS[stage.bank].names), stage.rows, stage.columns
    _require((where[..., [BAND, ROW, COLUMN]] < limits).all(), "coefficient place")
    _require(((where[..., LOW] <= where[..., HIGH]) & (where[..., HIGH] <= 16)).all(), "quantizer")
