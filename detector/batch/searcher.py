"""The work done on each photo or frame, wherever it runs."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from detector.errors import DetectorError, ImageError, cause
from detector.results.result import Result
from detector.search import Model, Settings, class_names, load_all, read_for, search
from detector.sources.media import MediaFile
from detector.sources.video import Frame

Models = Model | str | os.PathLike[str] | Sequence[Model | str | os.PathLike[str]]


@dataclass(frozen=True)
class VideoSettings:
    every: int = 1  # search one frame in this many
    track: bool = False

    def __post_init__(self) -> None:
        require_count("every", self.every)


def require_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise DetectorError(f"{name} must be a whole number, 1 or more, not {value!r}")


class Searcher:
    """Models and settings. It reaches other processes as the models' own file format."""

    def __init__(
        self, models: Models, settings: Settings | None = None, video: VideoSettings | None = None
    ) -> None:
        self.models = list({model.fingerprint: model for model in load_all(models)}.values())
        if not self.models:
            raise DetectorError("no model was given")
        self.settings, self.video = settings or Settings(), video or VideoSettings()
        self.classes = class_names(self.models)
        self.point_names = max((tuple(model.point_names) for model in self.models), key=len)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, ([model.to_bytes() for model in self.models], self.settings, self.video)

    def photo(self, photo: MediaFile, threads: int = 1) -> Result:
        try:
            picture = read_for(self.models, photo.readable(), self.settings, name=photo.name, threads=threads)
            found = search(self.models, picture, self.settings, threads)
        except Exception as error:  # one photo never stops the rest
            return _failure(photo.name, error)
        return Result(photo.name, picture.width, picture.height, found, pages=picture.pages)

    def photos(self, photos: Iterable[MediaFile]) -> list[Result]:
        return [self.photo(photo) for photo in photos]

    def frame(self, name: str, frame: Frame, keep_pixels: bool = False) -> Result:
        try:
            picture = read_for(self.models, frame.pixels, self.settings, name=name)
            found = search(self.models, picture, self.settings, 1)
        except Exception as error:
            return _failure(name, error)
        found = replace(found, frame=np.full(len(found), frame.number), time=np.full(len(found), frame.time))
        return Result(
            name,
            picture.width,
            picture.height,
            found,
            frame=frame.number,
            time=frame.time,
            is_last=False,
            pixels=frame.pixels if keep_pixels else None,
        )


def _failure(name: str, error: Exception) -> Result:
    """An ImageError names its file already. Others, such as too little memory, do not."""
    is_named = isinstance(error, ImageError)
    return Result(name, error=str(error) if is_named else f"{name}: the search failed: {cause(error)}")


def _rebuild(files: list[bytes], settings: Settings, video: VideoSettings) -> Searcher:
    return Searcher([Model.from_bytes(data, "the job's model") for data in files], settings, video)
