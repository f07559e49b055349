"""`detector info`"""

import click


@click.command()
@click.argument("model", metavar="face|car|FILE")
def info(model: str) -> None:
    """Describe a model: its class, views, stages and held-out figures."""
    from detector.modelfile import load

    loaded = load(model)
    lines = [
        f"class     {loaded.label}",
        f"min size  {loaded.min_size:g} px by default",
        f"prior     {loaded.prior:.2f} objects an image",
        f"digest    {loaded.fingerprint[:16]}",
    ]
    for number, stage in enumerate(loaded.stages, 1):
        lines += [
            "",
            f"stage {number}: {stage.height} px high in a {2 * stage.columns}x{2 * stage.rows} window, "
            f"{stage.bank} bands, {sum(map(len, stage.corrections))} look-ups to correct the box",
        ]
        for index, view in enumerate(stage.views):
            notes = [f"box {view.aspect:.2f}:1", f"{len(view.lookups)} look-ups"]
            notes += [f"azimuth {view.azimuth:g}"] if view.azimuth is not None else []
            notes += ["mirrored"] if index >= len(stage.trained) else []
            lines.append(f"  {view.name:<18}{', '.join(notes)}")
    lines += ["", "training"]
    for name, value in loaded.training.items():
        shown = (
            ", ".join(f"{key} {item}" for key, item in value.items()) if isinstance(value, dict) else value
        )
        lines.append(f"  {name.replace('_', ' '):<18}{shown}")
    click.echo("\n".join(lines))
