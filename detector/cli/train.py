"""`detector train`"""

from pathlib import Path
from typing import Any

import click

from detector.cli.options import FILE


@click.command()
@click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--output", required=True, type=FILE, help="The model file to write.")
@click.option(
    "--negatives",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Images without the object.",
)
@click.option("--class", "label", metavar="NAME", help="The class to learn, if the data has several.")
@click.option(
    "--mirror/--no-mirror", default=True, help="Whether a mirror image is the same object; not so for text."
)
@click.option(
    "--tilt", type=float, metavar="DEGREES", help="How far objects may lean.  [default: 35; less if long]"
)
@click.option(
    "--recipe",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="`paper` is the method as published.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="The same seed gives the same model."
)
@click.option("--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
def train(data: tuple[Path, ...], negatives: tuple[Path, ...], output: Path, **options: Any) -> None:
    """Train a detector.

    DATA is a folder of crops, or photos annotated as Pascal VOC, YOLO, COCO, LabelMe or CVAT.
    If the run is interrupted, the same command resumes it.
    """
    import detector

    detector.train(list(data), negatives=list(negatives) or None, output=output, **options)
    click.echo(f"Wrote {output}")
