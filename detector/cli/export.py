"""detector export"""

import sys
from pathlib import Path

import click

from detector.cli.options import FILE, annotations_option
from detector.cli.terminal import warn


@click.command()
@click.argument("database", type=FILE)
@click.option(
    "--output", type=FILE, required=True, help="COCO results (.json), .jsonl, .csv or a gallery (.html)."
)
@click.option("--class", "labels", multiple=True, metavar="NAME", help="Keep this class; may be repeated.")
@click.option(
    "--view",
    "views",
    multiple=True,
    metavar="NAME",
    help="Keep this view, or all with this word, as in 'profile'.",
)
@click.option(
    "--min-confidence", type=float, default=0, metavar="P", help="Keep detections at least this sure."
)
@annotations_option
def export(
    database: Path,
    output: Path,
    labels: tuple[str, ...],
    views: tuple[str, ...],
    min_confidence: float,
    annotations: Path | None,
) -> None:
    """Write a batch's detections as a table or a gallery."""
    from detector.batch.export import export

    done = export(database, output, labels, views, min_confidence, annotations, report=warn)
    warn(f"Wrote {output}.")
    sys.exit(0 if done else 1)
