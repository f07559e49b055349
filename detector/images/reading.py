"""Paths, open files, PIL images and arrays, read the same way."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, TypeAlias

import numpy as np

from detector.errors import ImageError
from detector.images.encoded import Decoded, Encoded
from detector.images.levels import lift
from detector.images.orientation import UPRIGHT, shown_size, upright
from detector.images.pixels import (
    check_channels,
    check_layout,
    check_size,
    flatten,
    to_bgr,
    to_grey,
)
from detector.threads import Mapper

if TYPE_CHECKING:
    from detector.features.pyramid import Pyramid
    from detector.images.decoding import Source

ImageLike: TypeAlias = "str | os.PathLike[str] | IO[bytes] | Source | np.ndarray"


@dataclass(frozen=True, eq=False)
class Picture:
    """An image ready to search."""

    grey: np.ndarray  # 2-D uint8, C-contiguous and writable
    width: int  # of the full picture, as a browser shows it
    height: int
    scale: int = 1  # full pixels per grey pixel
    chroma: np.ndarray | None = None  # (2, h // 2, w // 2) uint8: Cr and Cb of each 2x2 of `grey`'s pixels
    pages: int = 1  # in the file; only the first is read
    room: Pyramid | None = None  # a pyramid, not yet halved, if `grey` and `chroma` are its first octave


def load_picture(
    image: ImageLike,
    *,
    channels: str = "bgr",
    colour: bool = False,
    reduction: float = 1.0,
    upsampling: float = 1.0,
    name: str | None = None,
    mapper: Mapper = map,
) -> Picture:
    """Read an image for a search. Arrays are BGR(A), as OpenCV's are, unless `channels` is "rgb".

    A dark or hazy picture is lifted, as `levels` describes. `colour` asks for its chroma too, which a grey
    source lacks. A JPEG may be shrunk by up to `reduction` while it is decoded. `upsampling` is the factor by
    which the search will enlarge the picture, which counts towards the pixel limit. Errors start with `name`.
    """
    decoded, orientation, (width, height) = _decode(image, channels, colour, reduction, upsampling, name)
    if colour and decoded.pixels.ndim == 3:
        grey, chroma, room = _colour_planes(decoded, orientation, mapper)
    else:
        grey, _ = lift(upright(to_grey(decoded.pixels, decoded.channels), orientation), decoded.pixels)
        grey, chroma, room = grey if grey.flags.carray else grey.copy(), None, None
    return Picture(grey, width, height, decoded.scale, chroma, decoded.pages, room)


def _colour_planes(
    decoded: Decoded, orientation: int, mapper: Mapper
) -> tuple[np.ndarray, np.ndarray, Pyramid | None]:
    """Upright grey and chroma; and the pyramid that they lie in, unless they had to be turned or lifted."""
    from detector.images.planes import split  # only a search need wait for Numba

    pixels, (height, width, _) = decoded.pixels, decoded.pixels.shape
    if orientation != UPRIGHT and (height % 2 or width % 2):
        # Turning the finished planes is faster, but here would pair the wrong rows or columns.
        pixels, orientation = upright(pixels, orientation), UPRIGHT
        height, width, _ = pixels.shape
    room = split(pixels, decoded.channels, mapper=mapper)
    grey, gain = lift(upright(room.grey()[:height, :width], orientation), pixels)
    chroma = (room if gain == 1 else split(pixels, decoded.channels, gain, mapper)).chroma()
    if orientation != UPRIGHT:
        return grey, np.stack([upright(plane, orientation) for plane in chroma]), None
    return grey, chroma, room if gain == 1 else None


def read_grey(image: ImageLike, *, channels: str = "bgr") -> np.ndarray:
    """The whole picture as a search sees it. A well-exposed 8-bit grey array is not copied."""
    return load_picture(image, channels=channels).grey


def read_colour(image: ImageLike, *, channels: str = "bgr", name: str | None = None) -> np.ndarray:
    """The whole picture as BGR uint8, not lifted. An array that is already so is not copied."""
    decoded, orientation, _ = _decode(image, channels, colour=True, reduction=1, upsampling=1, name=name)
    bgr = to_bgr(upright(decoded.pixels, orientation), decoded.channels)
    return bgr if bgr.flags.writeable else bgr.copy()


def image_size(path: Source) -> tuple[int, int]:
    """The width and height as a browser shows them, from the header alone."""
    with _opened(path, _name_of(path)) as encoded:
        return shown_size(*encoded.size, encoded.orientation)


def _decode(
    image: ImageLike, channels: str, colour: bool, reduction: float, upsampling: float, name: str | None
) -> tuple[Decoded, int, tuple[int, int]]:
    """8-bit pixels without alpha, the orientation that they still need, and the full upright size."""
    name = name or _name_of(image)
    check_channels(channels)
    if isinstance(image, np.ndarray):
        check_layout(image, name)
        size = image.shape[1], image.shape[0]
        check_size(*size, upsampling, name)
        return Decoded(flatten(np.asarray(image), name), channels), UPRIGHT, size
    with _opened(image, name) as encoded:
        size = shown_size(*encoded.size, encoded.orientation)
        check_size(*size, upsampling, name)
        decoded = encoded.decode(reduction, colour)
        return decoded._replace(pixels=flatten(decoded.pixels, name)), encoded.orientation, size


def _name_of(image: ImageLike) -> str:
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    return str(getattr(image, "filename", None) or getattr(image, "name", "image"))


def _opened(source: Source, name: str) -> AbstractContextManager[Encoded]:
    from detector.images import decoding  # arrays need not wait for Pillow

    if not isinstance(source, str | os.PathLike | decoding.Image.Image) and not hasattr(source, "read"):
        raise ImageError(f"an image is a path, open file, PIL image or array, not {type(source).__name__}")
    return decoding.opened(source, name)
