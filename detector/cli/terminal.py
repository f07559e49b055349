"""Printing text that holds users' file names."""

import sys
from contextlib import nullcontext

import click


def printable(text: str) -> str:
    """Spell out control characters and undecodable bytes, which a terminal would obey or choke on."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def warn(message: str) -> None:
    """Print a line on standard error, above the progress bar if there is one."""
    bars = sys.modules.get("tqdm")
    with bars.tqdm.external_write_mode(sys.stderr) if bars else nullcontext():
        click.echo(printable(message), err=True)
