"""The work done on each photo, wherever it runs."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from detector import modelfile
from detector.batch.photo import Photo
from detector.batch.results import Result
from detector.errors import ImageError, cause
from detector.images import load_picture
from detector.model import Model
from detector.search import resolution, search
from detector.settings import Settings

Models = Model | str | os.PathLike[str] | Sequence[Model | str | os.PathLike[str]]


class Job:
    """Models and settings. It reaches other processes as the models' own file format."""

    def __init__(self, models: Models, settings: Settings | None = None) -> None:
        listed = [models] if isinstance(models, Model | str | os.PathLike) else models
        loaded = [model if isinstance(model, Model) else modelfile.load(model) for model in listed]
        self.models = list({model.fingerprint: model for model in loaded}.values())
        self.labels = sorted({model.label for model in self.models})
        self.settings = settings or Settings()
        self._reduction, self._upsampling = resolution(self.models, self.settings)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, ([modelfile.to_bytes(model) for model in self.models], self.settings)

    def run(self, photo: Photo, threads: int = 1) -> Result:
        try:
            picture = load_picture(
                photo.source(), reduction=self._reduction, upsampling=self._upsampling, name=photo.name
            )
            found = search(self.models, picture, self.settings, threads)
        except ImageError as error:
            return Result(photo.name, error=str(error))
        except Exception as error:  # such as too little memory; one photo never stops the rest
            return Result(photo.name, error=f"{photo.name}: the search failed: {cause(error)}")
        return Result(photo.name, picture.width, picture.height, found)

    def run_chunk(self, photos: Iterable[Photo]) -> list[Result]:
        return [self.run(photo) for photo in photos]


def _rebuild(files: list[bytes], settings: Settings) -> Job:
    return Job([modelfile.from_bytes(data, "the job's model") for data in files], settings)
