"""Findings as COCO results, JSON Lines or CSV, written as they come."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from detector.batch.coco_ids import CocoIds
from detector.batch.results import Finding
from detector.errors import DetectorError
from detector.files import replacing

SUFFIXES = (".json", ".jsonl", ".csv")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_output(output: Path, inputs: Iterable[Path | str], suffixes: Sequence[str] = SUFFIXES) -> None:
    """Refuse an unknown format, or an output that is one of the inputs under any name."""
    if output.suffix.lower() not in suffixes:
        raise DetectorError(f"{output}: the output's name must end in one of {', '.join(suffixes)}")
    if output.exists() and any(Path(path).exists() and output.samefile(path) for path in inputs):
        raise DetectorError(f"{output}: is an input, and will not be overwritten")


def write_table(findings: Iterable[Finding], output: Path, ids: CocoIds) -> None:
    """Write the format that the output's suffix names."""
    numbered = (found._replace(image_id=ids.image(found.file_name, found.image_id)) for found in findings)
    with (
        replacing(output) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        match output.suffix.lower():
            case ".json":
                _write_list((_coco_record(found, ids) for found in numbered), file)
            case ".jsonl":
                file.writelines(json.dumps(found._asdict()) + "\n" for found in numbered)
            case ".csv":
                writer = csv.writer(file)
                writer.writerow(Finding._fields)
                writer.writerows(map(_inert, found) for found in numbered)


def _coco_record(found: Finding, ids: CocoIds) -> dict[str, Any]:
    record = {
        "image_id": found.image_id,
        "category_id": ids.categories[found.label],
        "bbox": [found.x1, found.y1, round(found.x2 - found.x1, 2), round(found.y2 - found.y1, 2)],
        "score": found.confidence,
        "file_name": found.file_name,
        "category_name": found.label,
        "view": found.view,
    }
    return record if found.azimuth is None else record | {"azimuth": found.azimuth}


def _write_list(records: Iterable[dict[str, Any]], file: TextIO) -> None:
    file.write("[")
    for index, record in enumerate(records):
        file.write(f"{',' if index else ''}\n{json.dumps(record)}")
    file.write("\n]\n")


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
