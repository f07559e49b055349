"""An evaluation's figures in words and tables, for the terminal and the report alike."""

from typing import Any

from detector.datasets.dataset import counted

Figures = dict[str, Any]  # Evaluation.to_dict()
Table = list[list[str]]  # the first row is the heading


def as_text(figures: Figures) -> str:
    blocks = [headline(figures)]
    for table in tables(figures):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table)
        blocks.append("\n".join(map(str.rstrip, lines)))
    return "\n\n".join(blocks)


def headline(figures: Figures) -> str:
    line = f"{counted(figures['objects'], 'object')} in {counted(figures['images'], 'image')}"
    if figures["class"]:
        line = f"{figures['class']}: {line}"
    if not figures["complete_images"]:
        return f"{line}. All are crops or incomplete: add negatives to count false alarms"
    if figures["complete_images"] < figures["images"]:
        return f"{line}. False alarms are counted on the {figures['complete_images']:,} complete ones"
    return line


def tables(figures: Figures) -> list[Table]:
    every = (_counts, _overall, _at_false_alarms, _views, _calibration)
    return [table for table in (make(figures) for make in every) if len(table) > 1]


def _counts(figures: Figures) -> Table:
    return [
        [f"At confidence {figures['min_confidence']:g}", ""],
        *_known(
            figures,
            ("hits", "hits", ","),
            ("misses", "misses", ","),
            ("false alarms", "false_alarms", ","),
            ("false alarms an image", "false_alarms_per_image", ".3f"),
            ("recall", "recall", ".1%"),
            ("precision", "precision", ".1%"),
            (f"azimuth within 36 degrees, of {figures['hits_with_azimuth']:,}", "azimuth_within_36", ".1%"),
        ),
    ]


def _overall(figures: Figures) -> Table:
    rows = ("AP at IoU 0.5", "ap", ".3f"), ("recall at equal error", "recall_at_equal_error", ".1%")
    return [["Over all confidences", ""], *_known(figures, *rows)]


def _known(figures: Figures, *rows: tuple[str, str, str]) -> Table:
    return [[title, format(figures[key], style)] for title, key, style in rows if figures[key] is not None]


def _at_false_alarms(figures: Figures) -> Table:
    table = [["False alarms", "recall", "from confidence"]]
    for point in figures["at_false_alarms"]:
        threshold = "" if point["min_confidence"] is None else f"{point['min_confidence']:.3f}"
        table.append([f"{point['false_alarms']:,}", f"{point['recall']:.1%}", threshold])
    return table


def _views(figures: Figures) -> Table:
    points = figures["at_false_alarms"]
    table = [["View", "objects", "recall", *(f"at {point['false_alarms']:,} false" for point in points)]]
    for name, view in figures["views"].items():
        recalls = [view["recall"], *(point["views"][name] for point in points)]
        table.append([name, f"{view['objects']:,}", *(f"{recall:.1%}" for recall in recalls)])
    return table


def _calibration(figures: Figures) -> Table:
    table = [["Confidence", "detections", "mean", "right"]]
    for band in figures["calibration"]:
        span = f"{band['from']:.1f} to {band['to']:.1f}"
        table.append(
            [span, f"{band['detections']:,}", f"{band['mean_confidence']:.1%}", f"{band['right']:.1%}"]
        )
    return table
