"""`detector explain`"""

from pathlib import Path
from typing import Any

import click

from detector.cli.options import FILE, search_options, start_job
from detector.cli.terminal import printable
from detector.errors import DetectorError


@click.command()
@click.argument("image", type=FILE)
@click.option("--output", required=True, type=FILE, metavar="FILE.png", help="The picture to write.")
@search_options
def explain(image: Path, output: Path, models: tuple[str, ...], threads: int | None, **settings: Any) -> None:
    """Draw why one model finds what it finds in a photo.

    The picture shows the wavelet bands, the likelihood ratio over the photo, and for each detection
    the evidence by place and the score of each view.
    """
    import detector

    if len(models) > 1:
        raise DetectorError("explain takes one --model at a time")
    threads = start_job(models, threads, settings)[1]
    detector.explain(image, models[0], threads=threads, **settings).save(output)
    click.echo(printable(f"Wrote {output}"))
