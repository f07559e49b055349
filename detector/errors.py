"""The errors that users can act on. Each message names the file, if there is one, and the cause."""


class DetectorError(ValueError):
    """Bad input or settings; the command line prints it without a traceback."""


class ImageError(DetectorError):
    """An image that cannot be read, or is past the size limit."""


class ModelError(DetectorError):
    """A model file that is missing, damaged, foreign or too new."""


class DataError(DetectorError):
    """Annotations or training data that cannot work."""


def cause(error: BaseException) -> str:
    """Why a library call failed, without the error number and path that an OSError repeats."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
