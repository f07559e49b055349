"""Turning an annotation file into text or a parsed document."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

MAX_BYTES = 1 << 30


def read_text(file: Path) -> str:
    try:
        return _read(file).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError("not UTF-8 text; save it as UTF-8") from error


def parse(file: Path) -> Any:
    """The content of a JSON file, or the root element of an XML file."""
    try:
        if file.suffix.lower() == ".json":
            return json.loads(_read(file))
        return ElementTree.fromstring(_read(file).lstrip())
    except UnicodeDecodeError as error:
        raise ValueError("not UTF-8 text; save it as UTF-8") from error
    except (json.JSONDecodeError, ElementTree.ParseError, LookupError, RecursionError) as error:
        raise ValueError(f"not valid {file.suffix[1:].upper()}: {error}") from error


def _read(file: Path) -> bytes:
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"larger than the limit of {MAX_BYTES >> 30} GiB; split it into several files")
    return file.read_bytes()
