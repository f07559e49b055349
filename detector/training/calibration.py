"""What held-out data decides: where windows are rejected, and what a score says about being right."""

import math

import numpy as np

from detector.engine.lookups import NEVER


def rejection_bounds(
    objects: np.ndarray, owners: np.ndarray, background: np.ndarray, runs: int, survival: float, loss: float
) -> np.ndarray:
    """A bound for each run so far of `runs`, from (runs, windows) partial sums.

    Background thins out steadily towards `survival`, except where that would lose more than `loss`
    of the objects. An object needs only one of its windows to survive.
    """
    bounds = np.full(len(objects), NEVER, np.int32)
    names, owners = np.unique(owners, return_inverse=True)
    if not len(names) or not background.shape[1]:
        return bounds
    found, left = np.ones(len(owners), bool), np.ones(background.shape[1], bool)
    for run in range(len(bounds)):
        progress = math.log(2 * run + 2) / math.log(2 * runs)
        best = np.full(len(names), NEVER)
        np.maximum.at(best, owners[found], objects[run, found])
        safe = np.sort(best)[int(loss * progress * len(names))]
        sums = np.sort(background[run, left])[::-1]
        wanted = math.ceil(survival**progress * len(left))
        bounds[run] = min(safe, sums[wanted]) if wanted < len(sums) else NEVER
        found &= objects[run] >= bounds[run]
        left &= background[run] >= bounds[run]
    return bounds


def score_floor(
    objects: np.ndarray, owners: np.ndarray, background: np.ndarray, survival: float, loss: float
) -> float:
    """The same rule, for whole scores."""
    whole = [(scores[None] * 1000).astype(np.int32) for scores in (objects, background)]
    return float(rejection_bounds(whole[0], owners, whole[1], 1, survival, loss)[0] / 1000)


def confidence_curve(scores: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """The slope and intercept of the log odds of being right, by Platt's method.

    A weak pull towards odds equal to the likelihood ratio decides where the detections are too few to.
    """
    hits, alarms = right.sum(), (~right).sum()
    targets = np.where(right, (hits + 1) / (hits + 2), 1 / (alarms + 2))
    inputs, guess, pull = np.c_[scores, np.ones(len(scores))], np.array([1.0, 0.0]), np.diag([1.0, 0.05])
    curve = np.zeros(2)
    for _ in range(100):
        chance = 1 / (1 + np.exp(-np.clip(inputs @ curve, -30, 30)))
        bend = inputs.T * (chance * (1 - chance)) @ inputs + pull
        curve += np.linalg.solve(bend, inputs.T @ (targets - chance) + pull @ (guess - curve)) / 2
    return max(float(curve[0]), 0.01), float(curve[1])
