"""Photos inside zip and tar archives, which are read in place and never extracted."""

import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import IO, Any

from detector.batch.photo import Photo, check_bytes, file_system, is_url
from detector.errors import cause
from detector.images.finding import HEAD_BYTES, is_photo

_SUFFIXES = re.compile(r"\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))\Z", re.IGNORECASE)


def is_archive(name: str) -> bool:
    return bool(_SUFFIXES.search(name))


def list_archive(archive: str) -> Iterator[Photo]:
    """The photos in an archive in stored order, then a failure if it turns out to be damaged."""
    try:
        with _opened(archive) as opened:
            is_zip = isinstance(opened, zipfile.ZipFile)
            yield from _list_zip(opened, archive) if is_zip else _list_tar(opened, archive)
    except Exception as error:  # each compression and storage library has its own errors
        yield Photo.failed(archive, f"cannot read the archive: {cause(error).splitlines()[0].rstrip(':')}")


def unpacked(photos: Iterable[Photo]) -> Iterator[Photo]:
    """The same photos, archive members with their content. In stored order, an archive is read once."""
    for archive, members in groupby(photos, lambda photo: photo.archive):
        if not archive:
            yield from members
            continue
        with ExitStack() as stack:
            read = None
            for photo in members:
                try:
                    check_bytes(photo.size)
                    read = read or _reader(stack.enter_context(_opened(archive)))
                    photo = replace(photo, content=read(photo))
                except Exception as error:
                    photo = Photo.failed(photo.name, error, photo.stamp)
                yield photo


@contextmanager
def _opened(archive: str) -> Iterator[Any]:
    with _open_file(archive) as file:
        is_zip = archive.lower().endswith(".zip")
        with zipfile.ZipFile(file) if is_zip else tarfile.open(fileobj=file) as opened:
            yield opened


def _open_file(name: str) -> IO[bytes]:
    if not is_url(name):
        return Path(name).open("rb")
    system, path = file_system(name)
    return system.open(path)


def _reader(archive: Any) -> Callable[[Photo], bytes]:
    if isinstance(archive, zipfile.ZipFile):
        members = {member.header_offset: member for member in archive.infolist()}
        return lambda photo: archive.read(members[photo.offset or 0])

    def read_tar(photo: Photo) -> bytes:
        archive.fileobj.seek(photo.offset)
        return archive.fileobj.read(photo.size)

    return read_tar


def _head(open_member: Callable[[Any], IO[bytes]], member: Any) -> bytes:
    try:
        with open_member(member) as file:
            return file.read(HEAD_BYTES)
    except (RuntimeError, zipfile.BadZipFile) as error:  # encrypted or damaged, so it may be a photo
        raise OSError(error) from error


def _list_zip(zipped: zipfile.ZipFile, archive: str) -> Iterator[Photo]:
    for member in zipped.infolist():
        if not member.is_dir() and is_photo(member.filename, partial(_head, zipped.open, member)):
            name = f"{archive}!/{member.filename}"
            if member.flag_bits & 1:
                yield Photo.failed(name, "is encrypted", stamp="")
            else:
                yield Photo(name, member.file_size, f"{member.CRC:08x}", archive, member.header_offset)


def _list_tar(tar: Any, archive: str) -> Iterator[Photo]:
    while member := tar.next():
        tar.members.clear()  # or tarfile would keep every header
        name = f"{archive}!/{member.name.removeprefix('./')}"
        if member.isfile():
            if is_photo(member.name, partial(_head, tar.extractfile, member)):
                yield Photo(name, member.size, str(member.mtime), archive, member.offset_data)
        elif not member.isdir() and is_photo(member.name, bytes):
            yield Photo.failed(name, f"is only a link, to {member.linkname}", stamp="")
    # tarfile takes a cut or garbled header for the end, which should be blocks of zeros.
    if tar.fileobj.tell() < tar.offset + tarfile.BLOCKSIZE or any(tar.fileobj.read(tarfile.BLOCKSIZE)):
        raise tarfile.ReadError("it is truncated or damaged")
