"""A photo that a source has listed, wherever it is kept."""

import io
import os
import re
from dataclasses import dataclass, replace
from typing import IO, Any, Self

from detector.errors import ImageError, cause

MAX_BYTES = 2**30  # for archive members and downloads, which are held in memory whole
_URL = re.compile(r"[a-z][a-z0-9+.-]+(://|::)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Photo:
    name: str  # a path, a URL, or ARCHIVE!/MEMBER
    size: int = 0  # in bytes
    stamp: str | None = None  # changes when the content does; None for a source that could not be listed
    archive: str | None = None
    offset: int | None = None  # where in the archive
    content: bytes | None = None  # an archive member's, once unpacked
    error: str | None = None  # why it cannot be read, if that is already known

    @classmethod
    def failed(cls, name: str, why: BaseException | str, stamp: str | None = None) -> Self:
        return cls(name, stamp=stamp, error=f"{name}: {why if isinstance(why, str) else cause(why)}")

    @property
    def is_local_file(self) -> bool:
        return not self.archive and not is_url(self.name)

    def absolute(self) -> Self:
        """The same photo, under a name that holds in any working directory."""
        path = self.archive or self.name
        if is_url(path):
            return self
        whole = os.path.abspath(path)  # noqa: PTH100 (it removes "..", and leaves links alone)
        return replace(self, name=whole + self.name[len(path) :], archive=self.archive and whole)

    def source(self) -> str | IO[bytes]:
        """What to hand to the image reader."""
        if self.error:
            raise ImageError(self.error)
        if self.content is not None:
            return io.BytesIO(self.content)
        if not is_url(self.name):
            return self.name
        try:
            check_bytes(self.size)
            system, path = file_system(self.name)
            return io.BytesIO(system.cat_file(path))
        except Exception as error:  # each storage library has its own errors
            raise ImageError(f"{self.name}: {cause(error)}") from error


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ImageError(f"{size:,} bytes is past the limit of {MAX_BYTES:,}")


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system for a URL, and the path within it."""
    import fsspec

    return fsspec.url_to_fs(url, use_listings_cache=False)
