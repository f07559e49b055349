"""Rebuild the shipped models, or train them by the paper's recipe.

    python scripts/train_models.py DATA_FOLDER [face car face-paper car-paper] [--output DIR]

DATA_FOLDER holds the sets that models/README.md names.
"""

import argparse
import math
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import detector
from detector.datasets import Box

ROOT = Path(__file__).resolve().parents[1]
SHIPPED, UNSHIPPED = ROOT / "models", ROOT / "build/models"
ORDINARY_FACES, ORDINARY_PIXELS = 2, 500 * 375  # assumed of a photo with people in it
UIUC_CAR = Box((5, 7, 95, 36))  # where the car lies in the mean of the 100x40 training crops


def faces(data: Path) -> dict[str, Any]:
    return {
        "data": [data / "faces-train", data / "faces-profile-crops"],
        "negatives": [data / "backgrounds", data / "uiuc-cars/train"],  # wheels look like faces
    }


def cars(data: Path) -> dict[str, Any]:
    """UIUC's crops leave a margin round the car, and the other sets' boxes do not."""
    crops = detector.read_dataset(data / "uiuc-cars/train/car")
    tight = tuple(replace(photo, objects=(UIUC_CAR,), crop=False) for photo in crops.photos)
    return {
        "data": [data / "cars-train", replace(crops, photos=tight)],
        "negatives": [data / "backgrounds", data / "uiuc-cars/train/background"],
    }


def for_ordinary_photos(model: detector.Model, sources: dict[str, Any]) -> detector.Model:
    """The face photos are cut close round their faces: move the confidence to a sparser prior."""
    photos = [photo for photo in detector.read_dataset(**sources).photos if photo.complete]
    density = sum(len(photo.objects) for photo in photos) / sum(
        photo.width * photo.height for photo in photos
    )
    shift = math.log(ORDINARY_FACES / ORDINARY_PIXELS / density)
    return replace(model, intercept=model.intercept + shift, prior=ORDINARY_FACES)


SETS = {"face": faces, "car": cars}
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
        folder, start = args.output or (UNSHIPPED if recipe else SHIPPED), time.monotonic()
        output = folder / f"{name}.model"
        try:
            sources = SETS[label](args.data)
            model = detector.train(**sources, recipe=recipe or "default", output=output)
            if label == "face":
                for_ordinary_photos(model, sources).save(output)
        except detector.DetectorError as error:
            parser.error(str(error))
        print(f"Wrote {output} in {(time.monotonic() - start) / 60:.1f} minutes")


if __name__ == "__main__":
    main()
