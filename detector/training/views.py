"""Sorting examples into views: by azimuth, by name, or where there are no labels by shape and appearance."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from detector.training.examples import Example

AS_IS, FLIPPED, EITHER = 0, 1, 2
_FEWEST = 10  # examples for a named view of its own
_MOST_KNOWN = 20_000  # labelled examples that place the others
_PER_VIEW = 1000  # unlabelled examples that pay for another view


class Group(NamedTuple):
    """A view to train, and its examples."""

    name: str
    members: np.ndarray  # indices of examples
    flips: np.ndarray  # how each must be turned
    aspect: float
    mirror: str | None = None
    azimuth: float | None = None
    sources: tuple[str, ...] = ()


def place_in_views(examples: Sequence[Example], mirror: bool, random: np.random.Generator) -> list[Group]:
    aspects = np.array([example.aspect for example in examples])
    azimuths = np.array([example.azimuth for example in examples], float)
    named = Counter(example.view for example in examples if example.view)
    if np.isfinite(azimuths).mean() >= 0.5 and len(examples) >= 150:
        groups = _by_azimuth(examples, azimuths, mirror)
    elif any(count >= _FEWEST for count in named.values()):
        groups = _by_name(examples, named, mirror)
    else:
        groups = _by_looks(examples, aspects, mirror, random)
    return [
        group._replace(aspect=float(np.median(aspects[group.members])))
        for group in groups
        if len(group.members)
    ]


def pooled(groups: Sequence[Group], name: str, mirror: bool) -> Group:
    """One detector for all of these views and their mirror images."""
    members = np.unique(np.concatenate([group.members for group in groups]))
    aspect = np.exp(np.average(np.log([g.aspect for g in groups]), weights=[len(g.members) for g in groups]))
    return Group(
        name,
        members,
        np.full(len(members), EITHER if mirror else AS_IS),
        float(aspect),
        sources=tuple(g.name for g in groups),
    )


def _by_azimuth(examples: Sequence[Example], azimuths: np.ndarray, mirror: bool) -> list[Group]:
    """15 views 24 degrees apart, or 7 from few examples. Each shares half of each neighbour's examples."""
    count, groups = 15 if len(azimuths) >= 1000 else 7, []
    step = 360 / count
    bins = np.where(np.isnan(azimuths), -1, (azimuths / step).round() % count).astype(int)
    twins = -np.arange(count) % count if mirror else None
    azimuths = np.where(bins < 0, _completed(examples, bins, twins) * step, azimuths)
    for index in range(count // 2 + 1 if mirror else count):
        centre = round(index * step)
        near = [
            abs((sign * azimuths - centre + 180) % 360 - 180) <= step
            for sign in ((1, -1) if mirror else (1,))
        ]
        flips, members = np.nonzero(near)
        opposite = _azimuth_name(360 - centre) if mirror and index else None
        groups.append(Group(_azimuth_name(centre), members, flips, 1, opposite, centre))
    return [group for group in groups if len(group.members) >= _FEWEST]


def _azimuth_name(degrees: int) -> str:
    turn = min(degrees, 360 - degrees)
    part = "front" if turn < 70 else "side" if turn <= 110 else "rear"
    return f"{part}-{'right' if degrees < 180 else 'left'}-{degrees}" if turn else part


def _opposite(name: str) -> str:
    """The name with left and right exchanged."""
    swaps = {"left": "right", "Left": "Right", "LEFT": "RIGHT"}
    swaps |= {right: left for left, right in swaps.items()}
    word = r"(?<![A-Za-z])(left|right)(?![a-z])|(Left|Right)(?![a-z])|(?<![A-Z])(LEFT|RIGHT)(?![A-Z])"
    return re.sub(word, lambda match: swaps[match[0]], name)


def _by_name(examples: Sequence[Example], named: Counter[str], mirror: bool) -> list[Group]:
    """Views named left and right train one detector."""
    twin = _opposite if mirror else str
    names = sorted(
        {n for name in named for n in (name, twin(name)) if named[name] + named[twin(name)] >= _FEWEST}
    )
    labels = np.array([names.index(e.view) if e.view in names else -1 for e in examples])
    twins = np.array([names.index(twin(name)) for name in names])
    labels = _completed(examples, labels, twins if mirror else None)
    groups = []
    for index, name in enumerate(names):
        own, other = np.flatnonzero(labels == index), np.flatnonzero(labels == twins[index])
        if twin(name) == name:
            groups.append(Group(name, own, np.full(len(own), EITHER if mirror else AS_IS), 1))
        elif name > twin(name):
            groups.append(
                Group(
                    name,
                    np.r_[own, other],
                    np.repeat([AS_IS, FLIPPED], [len(own), len(other)]),
                    1,
                    twin(name),
                )
            )
    return groups


def _completed(examples: Sequence[Example], labels: np.ndarray, twins: np.ndarray | None) -> np.ndarray:
    """The labels, with the likeliest in place of each -1, by linear discriminant analysis with equal priors.

    `twins` gives the label of each label's mirror image.
    """
    if not (unknown := labels < 0).any():
        return labels
    looks, known = _looks(examples), np.flatnonzero(~unknown)[:_MOST_KNOWN]
    rows, answers = looks[known], labels[known]
    if twins is not None:
        rows = np.concatenate([rows, _looks([examples[index] for index in known], flip=True)])
        answers = np.concatenate([answers, twins[answers]])
    classes = np.unique(answers)
    means = np.array([rows[answers == answer].mean(axis=0) for answer in classes])
    scatter = np.cov(rows - means[np.searchsorted(classes, answers)], rowvar=False)
    weights = np.linalg.solve(
        scatter + (0.3 * scatter.diagonal().mean() + 1e-9) * np.eye(len(scatter)), means.T
    )
    likeliest = classes[(looks @ weights - (means.T * weights).sum(axis=0) / 2).argmax(axis=1)]
    return np.where(unknown, likeliest, labels)


def _by_looks(
    examples: Sequence[Example], aspects: np.ndarray, mirror: bool, random: np.random.Generator
) -> list[Group]:
    """k-means, with as many views as the examples can fill, and more where shapes differ much."""
    shapes = 1 + int(np.ptp(np.percentile(np.log(aspects), [10, 90])) / np.log(1.6))
    count = max(min(len(examples) // _PER_VIEW, 4), min(shapes, len(examples) // 40, 4), 1)
    labels = np.zeros(len(examples), int)
    if count > 1:
        looks = _looks(examples) + (_looks(examples, flip=True) if mirror else 0)
        looks = (looks - looks.mean(axis=0)) / np.sqrt(looks.var(axis=0).sum() + 1e-9)
        cv2.setRNGSeed(int(random.integers(2**31)))
        points = np.c_[looks, 2 * np.log(aspects)].astype(np.float32)
        labels = cv2.kmeans(
            points,
            count,
            labels.astype(np.int32),
            (cv2.TERM_CRITERIA_MAX_ITER, 30, 0),
            3,
            cv2.KMEANS_PP_CENTERS,
        )[1].ravel()
    clusters = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    clusters = sorted(
        (c for c in clusters if len(c) >= min(_FEWEST, len(examples))), key=lambda c: np.median(aspects[c])
    )
    return [
        Group(
            f"view-{number}" if len(clusters) > 1 else "any",
            members,
            np.full(len(members), EITHER if mirror else AS_IS),
            1,
        )
        for number, members in enumerate(clusters, 1)
    ]


def _looks(examples: Sequence[Example], flip: bool = False) -> np.ndarray:
    """A coarse picture of each example: its shading and the strength of its edges, on an 8x8 grid."""
    rows = np.empty((len(examples), 5, 8, 8), np.float32)
    for row, example in zip(rows, examples, strict=True):
        size = max(round(example.height * example.aspect * 1.2), 2), max(round(example.height * 1.1), 2)
        box = cv2.getRectSubPix(
            example.pixels, size, (example.x - 0.5, example.y - 0.5), patchType=cv2.CV_32F
        )
        box = cv2.resize(box[:, ::-1] if flip else box, (32, 32), interpolation=cv2.INTER_AREA)
        box = (box - box.mean()) / (box.std() + 4)
        down, along = np.gradient(box * 3)
        planes = np.stack([box, abs(along), abs(down), abs(along + down), abs(along - down)], axis=2)
        row[:] = planes.reshape(8, 4, 8, 4, 5).mean(axis=(1, 3)).transpose(2, 0, 1)
    return rows.reshape(len(examples), 5 * 64)
