"""Recall beside the peers, and what a user gets from the default settings and from Bayes' rule."""

from dataclasses import replace

import numpy as np

import detector
from benchmarks.bench import OURS, SETS, Bench
from benchmarks.markdown import row, table
from benchmarks.scoring import recall
from detector.evaluation import Evaluation

_FACES = [name for name, about in SETS.items() if about.label == "face"]
_CARS = [name for name, about in SETS.items() if about.label == "car"]
_NEAR = 0.7, 0.9  # confidences that count as 0.8


def against_peers(bench: Bench) -> None:
    for names, peers in ((_FACES, bench.script("peers")["PEERS"]), (_CARS, ())):
        table("recall", *(f"{name} at {SETS[name].false or 'equal error'}" for name in names))
        for who in (OURS, *peers):
            row(who, *(f"{recall(bench, who, name):.1%}" for name in names))


def rotation(bench: Bench) -> None:
    angles = 0, -30, 30
    table("recall on cmu-mit at 65", "upright", "turned -30°", "turned +30°", "points lost at worst")
    for who in (OURS, "yunet-ort"):
        found = [recall(bench, who, "cmu-mit", angle) for angle in angles]
        row(who, *(f"{share:.1%}" for share in found), f"{100 * (found[0] - min(found[1:])):.1f}")


def defaults(bench: Bench) -> None:
    table("default options", "recall", "false an image", "right near confidence 0.8", "view within 36°")
    for name in _FACES + _CARS:
        found = _evaluation(bench, name)
        near = found.right[(found.confidence >= _NEAR[0]) & (found.confidence < _NEAR[1])]
        row(
            name,
            f"{found.recall:.1%}",
            f"{found.false_alarms / len(found.photos):.3f}",
            f"{near.mean():.0%} of {len(near)}" if len(near) else "",
            "" if np.isnan(found.azimuth_agreement) else f"{found.azimuth_agreement:.1%}",
        )


def bayes_rule(bench: Bench) -> None:
    costs = (1, 10), (1, 1), (10, 1)
    print("\nThe rule's total cost over the best threshold's, at each cost of a miss to a false alarm.")
    table("set", "prior", *(f"{miss}:{alarm}" for miss, alarm in costs))
    for name in _FACES + _CARS:
        found, trained = _evaluation(bench, name), bench.model(SETS[name].label).prior
        misses = found.objects - np.r_[0, found.right.cumsum()]  # by the number of detections kept
        alarms = np.r_[0, (~found.right).cumsum()]
        for source, prior in (("the set's", found.objects / len(found.photos)), ("default", trained)):
            cells = []
            for miss, alarm in costs:
                rule = detector.Settings(prior=prior, miss_cost=miss, false_alarm_cost=alarm)
                totals = miss * misses + alarm * alarms
                chosen, best = totals[(found.confidence >= rule.threshold(trained)).sum()], totals.min()
                cells.append(f"{chosen} / {best}" + (f" = {chosen / best:.2f}" if best else ""))
            row(name, f"{prior:.2f}, {source}", *cells)


def _evaluation(bench: Bench, name: str) -> Evaluation:
    dataset = detector.read_dataset(bench.data / name / "annotations.json")
    dataset = replace(dataset, photos=dataset.photos[: bench.limit])
    return detector.evaluate(dataset, bench.model(SETS[name].label), fit_boxes=True)
