"""`detector info`"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from detector.model.stage import Stage

_SHOWN_DIGITS = 16  # of the fingerprint
_LONG_NOTES = ("habits",)  # what only the trainer reads


@click.command()
@click.argument("model", metavar="face|car|FILE")
def info(model: str) -> None:
    """Describe a model: its classes, views, stages and held-out figures."""
    from detector.search import load

    loaded = load(model)
    min_size = f"{loaded.min_size:g} px by default"
    if loaded.sizes.photo_side:
        min_size += f", in photos of about {loaded.sizes.photo_side:g} px"
    facts = {
        "classes": ", ".join(loaded.classes),
        "views": ", ".join(loaded.view_names),
        "points": ", ".join(loaded.point_names),
        "min size": min_size,
        "tilt": f"{loaded.tilt:g} degrees either way",
        "prior": f"{loaded.prior:.2f} objects an image",
        "digest": loaded.fingerprint[:_SHOWN_DIGITS],
    }
    lines = [f"{name:<10}{fact}" for name, fact in facts.items() if fact]
    lines.append("")
    for number, stage in enumerate(filter(None, (*loaded.passes, loaded.closing)), 1):
        lines.append(f"stage {number}: {_described(stage)}")
    lines += ["", "training"]
    for name, note in loaded.training.items():
        if isinstance(note, dict):
            note = ", ".join(f"{key} {item}" for key, item in note.items())
        if name not in _LONG_NOTES:
            lines.append(f"  {name.replace('_', ' '):<10}{note}")
    click.echo("\n".join(lines))


def _described(stage: Stage) -> str:
    counts = {"scores": sum(len(detector.scores) for detector in stage.detectors)}
    for head in stage.detectors[0].heads:
        counts[head] = sum(len(lookups) for detector in stage.detectors for lookups in detector.heads[head])
    lookups = ", ".join(f"{count:,} for the {name}" for name, count in counts.items() if count)
    window = f"a {2 * stage.columns}x{2 * stage.rows} window{' in a mirror' if stage.mirrored else ''}"
    return f"{stage.height} px high in {window}, {stage.bank} bands; look-ups: {lookups}"
