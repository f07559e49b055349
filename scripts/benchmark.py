"""Measure accuracy and speed beside other detectors, as Markdown tables. Needs the `peers` extra.

    python scripts/benchmark.py DATA_FOLDER [SECTION...] [--limit N]

The folder above DATA_FOLDER holds score.py, the one scoring rule, and peers.py, which runs the others.
"""

import argparse
from pathlib import Path

import cv2
from benchmarks import accuracy, speed, stages, startup, training
from benchmarks.bench import Bench
from benchmarks.plot import plot

SECTIONS = {
    "accuracy": accuracy.against_peers,
    "rotation": accuracy.rotation,
    "defaults": accuracy.defaults,
    "bayes": accuracy.bayes_rule,
    "speed": speed.ratios,
    "startup": startup.ratios,
    "stages": stages.times,
    "training": training.own_detectors,
    "scaling": training.scaling,
    "plot": plot,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")
    parser.add_argument("--limit", type=int, help="use only this many images of each set, for a trial")
    parser.add_argument("--repeats", type=int, default=3, help="of each timing; the fastest counts")
    parser.add_argument("--face", default="face", metavar="MODEL", help="in place of the shipped model")
    parser.add_argument("--car", default="car", metavar="MODEL", help="in place of the shipped model")
    parser.add_argument("--picture", type=Path, default=Path(__file__).parents[1] / "docs/benchmarks.png")
    args = parser.parse_intermixed_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"no section {', '.join(unknown)}: choose from {', '.join(SECTIONS)}")
    if not (args.data.resolve().parent / "score.py").is_file():
        parser.error(f"the folder above {args.data} has no score.py")
    cv2.setNumThreads(1)
    models = {"face": args.face, "car": args.car}
    bench = Bench(args.data.resolve(), models, args.limit, args.repeats, args.picture)
    for name in args.sections or SECTIONS:
        print(f"\n## {name.capitalize()}")
        SECTIONS[name](bench)


if __name__ == "__main__":
    main()
