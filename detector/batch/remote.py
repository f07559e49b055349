"""Photos behind an fsspec URL: one object, a prefix, or a glob."""

from collections.abc import Iterator
from typing import Any

from detector.batch.archives import is_archive, list_archive
from detector.batch.photo import Photo, file_system
from detector.images.finding import HEAD_BYTES, is_photo

# What the storage services call the field that changes with the content.
_STAMPS = ("ETag", "etag", "md5Hash", "CRC", "mtime", "LastModified", "Last-Modified", "last_modified")


def list_url(url: str) -> Iterator[Photo]:
    try:
        yield from _list(url)
    except FileNotFoundError:
        yield Photo.failed(url, "not found")
    except Exception as error:  # each storage library has its own errors
        yield Photo.failed(url, error)


def _list(url: str) -> Iterator[Photo]:
    system, path = file_system(url)
    container = "".join(url.partition("::")[1:])  # as in zip://inner::s3://bucket/outer.zip

    def visit(info: dict[str, Any], *, named: bool) -> Iterator[Photo]:
        name = system.unstrip_protocol(info["name"]) + container
        if info["type"] == "directory":
            for child in sorted(system.ls(info["name"], detail=True), key=lambda child: child["name"]):
                if len(child["name"].rstrip("/")) > len(info["name"].rstrip("/")):  # not the folder's marker
                    yield from visit(child, named=False)
        elif named and is_archive(name):
            yield from list_archive(name)
        elif name == url or is_photo(info["name"], lambda: head(info)):
            stamp = next((str(info[key]) for key in _STAMPS if key in info), "")
            yield Photo(name, info.get("size") or 0, stamp)

    def head(info: dict[str, Any]) -> bytes:
        return system.cat_file(info["name"], start=0, end=HEAD_BYTES) if info.get("size") else b""

    matches = system.glob(path, detail=True) if "*" in path else {path: system.info(path)}
    if not matches:
        raise FileNotFoundError(url)
    for _, info in sorted(matches.items()):
        if "**" not in path or info["type"] != "directory":  # ** matches a folder's files too
            yield from visit(info, named=True)
