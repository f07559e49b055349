"""A trained detector, and how to load one."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

from detector.errors import DetectorError, ModelError
from detector.files import claim, replacing
from detector.model.cascade import Cascade
from detector.model.file import fingerprint, from_bytes, to_bytes
from detector.results.detections import Detections
from detector.search.photo_search import read_for, search
from detector.search.settings import Settings

MAX_BYTES = 512 << 20
_PACKAGE = Path(__file__).parents[1]
# An installed package holds its models; a checkout has them beside it.
SHIPPED = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"


class Model(Cascade):
    """Immutable, and so safe to share between threads."""

    @classmethod
    def of(cls, cascade: Cascade) -> Model:
        return cls(**{field.name: getattr(cascade, field.name) for field in fields(Cascade)})

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "model") -> Model:
        cascade, stored = from_bytes(data, name)
        model = cls.of(cascade)
        vars(model)["fingerprint"] = stored  # in place of working it out
        return model

    def __repr__(self) -> str:
        return f"<Model of {', '.join(map(repr, self.classes))}>"

    @property
    def view_names(self) -> tuple[str, ...]:
        return tuple(view.name for view in self.views)

    @property
    def min_size(self) -> float:
        """The default height, in pixels, from which objects are sought."""
        return self.sizes.scanned_from

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the model's content."""
        return fingerprint(self)

    def detect(
        self,
        image: Any,
        *,
        min_size: float | None = None,
        max_size: float | None = None,
        min_confidence: float | None = None,
        prior: float | None = None,
        miss_cost: float | None = None,
        false_alarm_cost: float | None = None,
        tilt: float | None = None,
        threads: int = 1,
        channels: str = "bgr",
    ) -> Detections:
        """Find objects in a path, a PIL image or an array, whose colours are in the order `channels`.

        Sizes are heights in pixels. Detections are kept from `min_confidence` (default 0.5); or else give
        `prior`, the objects expected in an image, and the two costs, and Bayes' rule sets the threshold.
        `tilt` is how far objects may be turned, in degrees: 180 searches all round.
        """
        settings = Settings(min_size, max_size, min_confidence, prior, miss_cost, false_alarm_cost, tilt)
        picture = read_for([self], image, settings, channels=channels, threads=threads)
        return search([self], picture, settings, threads)

    def to_bytes(self) -> bytes:
        return to_bytes(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the model's file. What is there is replaced only if it is a model, or with `overwrite`."""
        claim(path, "model", overwrite)
        with replacing(path) as draft:
            draft.write_bytes(self.to_bytes())


Named = Model | str | os.PathLike[str]  # a model, a shipped one's name, or a file


def load(model: str | os.PathLike[str] = "face") -> Model:
    """A model file, or else a shipped model by name: "face" or "car"."""
    if not isinstance(model, str | os.PathLike):
        raise ModelError(f"a model is a name or a path, not {type(model).__name__}")
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.model"))}
    path = Path(model)
    if isinstance(model, str) and not path.is_file():
        path = shipped.get(model, path)
    if not path.is_file():
        raise ModelError(f"{model}: no such model file; the shipped models are {', '.join(shipped)}")
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(f"{model}: not a detector model, as it is over {MAX_BYTES >> 20} MB")
    return Model.from_bytes(path.read_bytes(), str(model))


def load_all(models: Named | Iterable[Named]) -> list[Model]:
    """One model or several, each loaded already or given by name or path."""
    listed = models if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    return [model if isinstance(model, Model) else load(model) for model in listed]


def detect(
    image: Any,
    models: Named | Iterable[Named] = "face",
    *,
    threads: int = 1,
    channels: str = "bgr",
    **settings: float | None,
) -> Detections:
    """`Model.detect` for several models at once, over shared bands."""
    if unknown := settings.keys() - {field.name for field in fields(Settings)}:
        raise DetectorError(f"no setting is called {', '.join(sorted(unknown))}")
    loaded, chosen = load_all(models), Settings(**settings)
    return search(
        loaded, read_for(loaded, image, chosen, channels=channels, threads=threads), chosen, threads
    )
