"""detector batch"""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from detector.cli.options import FILE, search_options, start_job
from detector.cli.terminal import warn


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--output", type=FILE, required=True, help="The SQLite database to create or continue.")
@search_options
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address.")
def batch(
    sources: tuple[str, ...],
    output: Path,
    models: tuple[str, ...],
    threads: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Search any number of photos, into a database.

    SOURCE is a folder, a glob, a .txt list of paths (or - for standard input), a zip or tar archive, or a
    URL such as s3://bucket/photos. Run the same command again to resume, or to add new and changed files.
    Exits with 1 if some photos could not be read.
    """
    from detector.batch.resumable import run_batch

    job, threads = start_job(models, threads, settings)
    if scheduler:
        logging.disable()  # Dask logs tracebacks of what it also raises
    summary = run_batch(sources, output, job, threads=threads, scheduler=scheduler, report=warn)
    click.echo(summary)
    sys.exit(1 if summary.failed else 0)
