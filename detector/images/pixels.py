"""Arrays of any depth and channel layout as 8-bit grey, colour and chroma."""

import cv2
import numpy as np

from detector.errors import ImageError
from detector.images.levels import WHITE, to_8_bits

MAX_PIXELS = 250_000_000
_TO_GREY = {"bgr": cv2.COLOR_BGR2GRAY, "rgb": cv2.COLOR_RGB2GRAY}


def check_size(width: int, height: int, upsampling: float, name: str) -> None:
    factor = max(upsampling, 1)
    if width * height * factor * factor > MAX_PIXELS:
        enlarged = f", enlarged {factor:.3g} times to reach the minimum size," if factor > 1 else ""
        raise ImageError(f"{name}: {width} x {height} pixels{enlarged} is past the limit of {MAX_PIXELS:,}")


def check_channels(channels: str) -> None:
    if channels not in ("bgr", "rgb"):
        raise ImageError(f"channels must be 'bgr' or 'rgb', not {channels!r}")


def check_layout(pixels: np.ndarray, name: str) -> None:
    if pixels.dtype.kind not in "buif":
        raise ImageError(f"{name}: pixels must be numbers, not {pixels.dtype}")
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise ImageError(f"{name}: the shape {pixels.shape} is not (height, width) with 1 to 4 channels last")


def flatten(pixels: np.ndarray, name: str) -> np.ndarray:
    """Grey or three channels, in 8 bits, with anything transparent as it is seen on white."""
    if pixels.dtype.kind == "f" and not (np.isfinite(pixels.min()) and np.isfinite(pixels.max())):
        raise ImageError(f"{name}: some pixels are NaN or infinite")
    if pixels.ndim == 2 or pixels.shape[2] == 3:
        return _contiguous(to_8_bits(pixels))
    if pixels.shape[2] == 1:
        return flatten(pixels[..., 0], name)
    colour, alpha = _split_alpha(pixels)
    colour, faintest, fullest = to_8_bits(colour), float(alpha.min()), float(alpha.max())
    if faintest == fullest or fullest <= 0:  # screen grabs have a fourth channel of zeros
        return _contiguous(colour)
    if alpha.dtype != np.uint8:
        alpha = (alpha.clip(0) / fullest * WHITE).round().astype(np.uint8)
    opacity = alpha if colour.ndim == 2 else cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR)
    return cv2.bitwise_not(cv2.multiply(~colour, opacity, scale=1 / WHITE))


def _split_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if pixels.shape[2] == 4 and pixels.dtype == np.uint8:  # ten times as fast as slicing
        return cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR), cv2.extractChannel(pixels, 3)
    return pixels[..., :3] if pixels.shape[2] == 4 else pixels[..., 0], pixels[..., -1]


def _contiguous(pixels: np.ndarray) -> np.ndarray:
    if pixels.ndim == 3 and pixels.strides[1:] == (3, -1):  # `image[..., ::-1]`, which NumPy copies slowly
        return cv2.cvtColor(pixels[..., ::-1], cv2.COLOR_RGB2BGR)
    return np.ascontiguousarray(pixels)


def to_grey(pixels: np.ndarray, channels: str) -> np.ndarray:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, _TO_GREY[channels])


def to_bgr(pixels: np.ndarray, channels: str) -> np.ndarray:
    if pixels.ndim == 2:
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR)
    return pixels if channels == "bgr" else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
