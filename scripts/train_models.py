"""Rebuild the shipped models, or train a face model by the paper's recipe.

    python scripts/train_models.py DATA_FOLDER [face car face-paper] [--output DIR]

DATA_FOLDER holds the sets that models/README.md names.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from large_recipes import CAR, FACE

import detector
from detector.datasets import Box
from detector.model.cascade import Sizes

ROOT = Path(__file__).resolve().parents[1]
SHIPPED, UNSHIPPED = ROOT / "models", ROOT / "build/models"
FACE_POINTS = "left_eye", "right_eye", "nose", "left_mouth", "right_mouth"  # left as the image shows it
FACE_TILT = 35  # degrees
MIN_SIZE = 24  # pixels, in a photo of any size
UIUC_CAR = Box((5, 7, 95, 36), label="car")  # where the car lies in the mean of the 100x40 training crops


def face(data: Path, output: Path) -> None:
    sets = (
        "faces-train",
        "faces-train-scenes",
        "faces-train-portraits",
        "faces-train-masks",
        "faces-profile-crops",
    )
    model = detector.train(
        [data / name for name in sets],
        negatives=[data / "backgrounds", data / "uiuc-cars/train"],  # wheels look like faces
        recipe=FACE,
        tilt=FACE_TILT,
        output=output,
    )
    for_any_photo(replace(model, point_names=FACE_POINTS)).save(output)


def car(data: Path, output: Path) -> None:
    """UIUC's crops leave a margin round the car, and the other sets' boxes do not."""
    crops = detector.read_dataset(data / "uiuc-cars/train/car")
    tight = tuple(replace(photo, objects=(UIUC_CAR,), crop=False) for photo in crops.photos)
    model = detector.train(
        [data / "cars-train", replace(crops, photos=tight)],
        negatives=[data / "backgrounds", data / "uiuc-cars/train/background"],
        recipe=CAR,
        output=output,
    )
    for_any_photo(model).save(output)


def face_paper(data: Path, output: Path) -> None:
    detector.train(
        [data / "faces-train", data / "faces-profile-crops"],
        negatives=[data / "backgrounds", data / "uiuc-cars/train"],
        recipe="paper",
        output=output,
    )


def for_any_photo(model: detector.Model) -> detector.Model:
    """The training photos were cut and scaled to suit their objects, so they say nothing of users' photos:
    not of the sizes in them, nor that each holds more than one object.
    """
    sizes, intercept = (
        Sizes(MIN_SIZE, MIN_SIZE, model.sizes.overflow),
        model.intercept - math.log(model.prior),
    )
    return replace(model, sizes=sizes, prior=1.0, intercept=intercept)


MODELS: dict[str, Callable[[Path, Path], None]] = {"face": face, "car": car, "face-paper": face_paper}
SHIPPED_NAMES = "face", "car"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA_FOLDER")
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"default: {' '.join(SHIPPED_NAMES)}")
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="default: models/, or build/models/ for the others"
    )
    args = parser.parse_intermixed_args()
    if unknown := set(args.names) - set(MODELS):
        parser.error(f"no model {', '.join(unknown)}: choose from {', '.join(MODELS)}")
    if args.output and args.output.resolve() == SHIPPED and set(args.names) - set(SHIPPED_NAMES):
        parser.error("all that is in models/ ships in the wheel: give the other models another --output")
    for name in args.names or SHIPPED_NAMES:
        output = (args.output or (SHIPPED if name in SHIPPED_NAMES else UNSHIPPED)) / f"{name}.model"
        start = time.monotonic()
        try:
            MODELS[name](args.data, output)
        except detector.DetectorError as error:
            parser.error(str(error))
        print(f"Wrote {output} in {(time.monotonic() - start) / 60:.1f} minutes")


if __name__ == "__main__":
    main()
