"""Recall against time on fddb-dev, for every detector."""

import cv2
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.bench import OURS, SETS, Bench
from benchmarks.markdown import row, table
from benchmarks.scoring import recall
from benchmarks.timing import Timer, race, timer

_SET, _TIMED = "fddb-dev", 30


def plot(bench: Bench) -> None:
    entries = [(OURS, 24), (OURS, 48), *((peer, 24) for peer in bench.script("peers")["PEERS"])]
    entries.append(("yunet-ort", 48))
    flags = cv2.IMREAD_COLOR, cv2.IMREAD_GRAYSCALE
    columns = [bench.images(_SET, _TIMED, flag) for flag in flags]
    photos = [dict(zip(flags, forms, strict=True)) for forms in zip(*columns, strict=True)]
    times = race([_timer(bench, *entry) for entry in entries], photos, bench.repeats)

    figure = Figure((7.5, 4.5), dpi=120, layout="constrained")
    axes, measure = figure.subplots(), f"recall at {SETS[_SET].false} false"
    table("detector", "min size", measure, "ms an image")
    for (who, size), time in zip(entries, times, strict=True):
        found, colour = recall(bench, who, _SET, min_size=size), "tab:red" if who == OURS else "tab:blue"
        row(who, size, f"{found:.1%}", f"{time:.2f}")
        axes.plot(time, found, "o", color=colour, fillstyle="full" if size == 24 else "none")
        place = (0, -15 if who == OURS else 7)
        axes.annotate(who, (time, found), place, textcoords="offset points", ha="center", color=colour)
    axes.set(xscale="log", xlabel="milliseconds an image, on one thread", ylabel=measure)
    axes.set_title(f"Faces in {_SET}, from 24 pixels high (filled) and from 48 (hollow)")
    axes.margins(0.12)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(alpha=0.3, which="both")
    figure.savefig(bench.picture)


def _timer(bench: Bench, who: str, min_size: float) -> Timer:
    """Each detector takes the form of a photo that it wants."""
    if who == OURS:
        model = bench.model("face")
        return timer(lambda forms: model.detect(forms[cv2.IMREAD_COLOR], min_size=min_size))
    find, flag = bench.peer(who, min_size)
    return timer(lambda forms: find(forms[flag]))
