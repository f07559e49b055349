"""Which files are photos, and where they are in a folder tree."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from detector.errors import ImageError, cause

# Formats that cannot be decoded are here too, so that they are reported and not passed over.
PHOTO_SUFFIXES = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|gif|tiff?|webp|avif|bmp|dib|p[bgpnf]m|hei[cf]|hif|jp2|j2k|jx[lr]|psd|tga|exr"
    r"|hdr|pcx|dcm|dng|cr[23w]|nef|nrw|arw|sr[2fw]|raf|orf|rw[2l]|pef|raw|x3f|3fr|iiq)\Z",
    re.IGNORECASE,
)
_CLUTTER = re.compile(
    r"(\A|[/\\])(\._[^/\\]*|\.DS_Store|Thumbs\.db|desktop\.ini)\Z|\.(xmp|aae|thm|pp3|dop|json|xml)\Z",
    re.IGNORECASE,
)

HEAD_BYTES = 16
HEIC_SIGNATURE = re.compile(rb"....ftyp(he[iv][cxms]|m[is]f1)", re.DOTALL)
SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II[*+]\0|MM\0[*+]|RIFF....WEBP|BM....\0\0\0\0|P[4-6]\s+[\d#]"
    rb"|\0\0\0\x0c(jP  |JXL )|....ftypavi[fs]|" + HEIC_SIGNATURE.pattern,
    re.DOTALL,
)


def is_clutter(name: str) -> bool:
    """Whether this is a sidecar, or a file that a desktop leaves beside photos."""
    return bool(_CLUTTER.search(name))


def is_photo(name: str, read_head: Callable[[], bytes]) -> bool:
    """Judge by the name, and if that says nothing, by the file's first HEAD_BYTES."""
    if is_clutter(name[name.rfind("/") + 1 :]):
        return False
    try:
        return bool(PHOTO_SUFFIXES.search(name) or SIGNATURE.match(read_head()))
    except OSError:
        return True  # it may be one, and reading it will report the cause


def is_photo_file(path: str) -> bool:
    def read_head() -> bytes:
        if not Path(path).is_file():
            return b""  # opening a pipe would wait for ever
        with Path(path).open("rb") as file:
            return file.read(HEAD_BYTES)

    return is_photo(path, read_head)


def walk(folder: str, visited: set[tuple[int, int]] | None = None) -> Iterator[str | OSError]:
    """Every file below a folder, sorted, and the error of each folder that cannot be listed.

    Links are followed, and each folder is entered once, so loops end.
    """
    visited = set() if visited is None else visited
    try:
        status = Path(folder).stat()
        if (status.st_dev, status.st_ino) in visited:
            return
        visited.add((status.st_dev, status.st_ino))
        with os.scandir(folder) as entries:
            names = sorted(entry.name + os.sep * _is_folder(entry) for entry in entries)
    except OSError as error:
        yield error
        return
    prefix = "" if folder == os.curdir else folder.removesuffix(os.sep) + os.sep
    for name in names:
        if name.endswith(os.sep):
            yield from walk(prefix + name[:-1], visited)
        else:
            yield prefix + name


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def find_images(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """The photos in a folder tree, sorted."""
    for found in walk(os.fspath(folder)):
        if isinstance(found, OSError):
            raise ImageError(f"{found.filename}: {cause(found)}") from found
        if is_photo_file(found):
            yield Path(found)
