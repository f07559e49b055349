"""Rebuild the shipped models, or train them by the paper's recipe.

    python scripts/train_models.py DATA_FOLDER [face car face-paper car-paper] [--output DIR]

DATA_FOLDER holds the sets that models/README.md names.
"""

import argparse
import time
from pathlib import Path

import detector

ROOT = Path(__file__).resolve().parents[1]
SHIPPED, UNSHIPPED = ROOT / "models", ROOT / "build/models"
SETS = {"face": ("faces-train", "faces-profile-crops"), "car": ("cars-train",)}
NAMES = [*SETS, *(f"{label}-paper" for label in SETS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"default: {' '.join(SETS)}")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="default: models/, or build/models/ for the paper's"
    )
    args = parser.parse_intermixed_args()
    if unknown := set(args.names) - set(NAMES):
        parser.error(f"no model {', '.join(unknown)}: choose from {', '.join(NAMES)}")
    if args.output and args.output.resolve() == SHIPPED and set(args.names) - set(SETS):
        parser.error("all that is in models/ ships in the wheel: give the paper's models another --output")
    for name in args.names or SETS:
        label, _, recipe = name.partition("-")
        output, start = (
            (args.output or (UNSHIPPED if recipe else SHIPPED)) / f"{name}.model",
            time.monotonic(),
        )
        output.parent.mkdir(parents=True, exist_ok=True)
        try:
            detector.train(
                [args.data / folder for folder in SETS[label]],
                negatives=args.data / "backgrounds",
                recipe=recipe or "default",
                output=output,
            )
        except detector.DetectorError as error:
            parser.error(str(error))
        print(f"Wrote {output} in {(time.monotonic() - start) / 60:.1f} minutes")


if __name__ == "__main__":
    main()
