"""What each departure from the paper buys: the table of docs/method.md, from four small trainings.

    python scripts/ablate.py DATA [--photos 600] [--threads N]

DATA is the folder that holds faces-train/ and fddb-dev/.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import detector
from detector.training.learner import Learner
from detector.training.paper import paper_plan
from detector.training.plan import Plan, StagePlan
from detector.training.run import RECIPES
from detector.training.views import Group

MIN_SIZE, FALSE_ALARMS = 48, 85
TIMED = 50  # photos


class Narrowed(StagePlan):
    def columns(self, group: Group) -> int:
        """Without the outermost columns, where the paper's HL 1 has no mirror image."""
        return min(super().columns(group), self.stage.columns - 2)


def boosted_plan(bank: str, views: Sequence[Group], mirror: bool) -> Plan:
    """The paper's window, views and scales, with learned attributes on these bands."""
    plan = paper_plan(views, mirror)
    (old,) = plan.stages
    new = old._replace(
        stage=replace(old.stage, bank=bank),
        rounds=(32, 224, 256),
        objects=old.objects // 2,
        backgrounds=16_384,
    )
    return plan._replace(stages=[Narrowed(*new)])


def milliseconds(model: detector.Model, photos: Sequence[np.ndarray]) -> float:
    model.detect(photos[0], min_size=MIN_SIZE)  # compile first
    start = time.process_time()
    for grey in photos:
        model.detect(grey, min_size=MIN_SIZE)
    return (time.process_time() - start) / len(photos) * 1000


def ablate(folder: Path, count: int, threads: int) -> None:
    faces, test = (detector.read_dataset(folder / name) for name in ("faces-train", "fddb-dev"))
    subset = replace(faces, photos=faces.photos[:: max(len(faces.photos) // count, 1)][:count])
    timed = [photo.grey() for photo in test.photos[:TIMED]]
    for bank in ("paper", "default"):
        RECIPES[f"boosted {bank}"] = partial(boosted_plan, bank), Learner
    print(f"| Recipe | Recall at {FALSE_ALARMS} false | ms a photo |\n|---|---|---|")
    for name, recipe in {
        "The paper's": "paper",
        "+ learned attributes, boosted tables": "boosted paper",
        "+ our bands": "boosted default",
        "+ a small scan, box correction and later stages: the default": "default",
    }.items():
        model = detector.train(subset, recipe=recipe, threads=threads, quiet=True)
        found = detector.evaluate(test, model, min_size=MIN_SIZE, fit_boxes=True, threads=threads)
        recall = found.recall_at(FALSE_ALARMS)
        print(f"| {name} | {recall:.1%} | {milliseconds(model, timed):.1f} |", flush=True)
    exhaustive = replace(model, stages=tuple(stage.without_bounds() for stage in model.stages))
    print(f"| The default without rejection bounds | | {milliseconds(exhaustive, timed):.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--photos", type=int, default=600, help="of faces-train, to train on")
    parser.add_argument("--threads", type=int, default=cv2.getNumberOfCPUs(), help="timing always uses one")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    try:
        ablate(arguments.data, max(arguments.photos, 1), arguments.threads)
    except detector.DetectorError as error:
        parser.error(str(error))
