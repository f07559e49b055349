"""Four classifiers on the same wavelet features of held-out face crops: one table and one ROC plot.

    python scripts/compare_classifiers.py DATA [--plot docs/classifiers.png]

DATA is the folder that holds faces-train/.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import roc_curve
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

import detector
from detector.engine.lookups import RUN
from detector.engine.stage import Lookups
from detector.files import replacing
from detector.training import paper
from detector.training.boosting import Separation, boost
from detector.training.run import Run
from detector.training.views import pooled
from detector.training.windows import Windows, whole_blocks

TRAINING, HELD_OUT = (12_288, 12_288), (2048, 20_480)  # face and background crops
FALSE_RATES = (0.001, 0.01)
Scorer = Callable[[np.ndarray], np.ndarray]


def crops(folder: Path) -> tuple[Windows, list[np.ndarray], list[np.ndarray]]:
    """Varied faces of all views and random background, from training photos and from held-out ones."""
    run = Run(detector.read_dataset(folder / "faces-train"), map, "paper", mirror=True, tilt=None, seed=0)
    plan, random = run.plan.stages[0], np.random.default_rng(0)
    windows = Windows(plan.stage, scanned=True)
    training, held_out = (
        [
            sampler.objects(pooled(groups, "any", True), (), windows, faces, 0, random).windows,
            sampler.background((), windows, backgrounds, random),
        ]
        for sampler, groups, (faces, backgrounds) in (
            (run.training, plan.groups, TRAINING),
            (run.held_out, [run.held_part(group) for group in plan.groups], HELD_OUT),
        )
    )
    return windows, training, held_out


def features(windows: Windows, crops: np.ndarray) -> np.ndarray:
    """One row for each crop: every coefficient of the paper's bands."""
    return windows.matrix([crops], windows.places())[0].T[: len(crops)].astype(np.float32)


def summing(windows: Windows, lookups: Lookups) -> Scorer:
    return lambda crops: windows.partial_sums(crops, lookups)[-1]


def nearest_neighbour(windows: Windows, sets: list[np.ndarray]) -> Scorer:
    """How much nearer the nearest face is than the nearest background, in 32 principal components.

    Distances over all the coefficients are mostly noise.
    """
    basis = PCA(32, random_state=0).fit(features(windows, sets[0]))
    faces, background = (
        NearestNeighbors(n_neighbors=1).fit(basis.transform(features(windows, part))) for part in sets
    )

    def score(crops: np.ndarray) -> np.ndarray:
        rows = basis.transform(features(windows, crops))
        return (background.kneighbors(rows)[0] - faces.kneighbors(rows)[0])[:, 0]

    return score


def gaussian_bayes(windows: Windows, sets: list[np.ndarray]) -> Scorer:
    """Two Gaussians with one covariance, which makes the boundary a plane."""
    labels = np.repeat([1, 0], [len(part) for part in sets])
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)
    model.fit(features(windows, np.concatenate(sets)), labels)
    return lambda crops: model.decision_function(features(windows, crops))


def counted_histograms(windows: Windows, sets: list[np.ndarray]) -> Scorer:
    places = paper.sampled(windows.stage, windows.stage.columns)
    return summing(windows, paper.ratios(places, *(paper.histograms(windows, part, places) for part in sets)))


def boosted_histograms(windows: Windows, sets: list[np.ndarray]) -> Scorer:
    """With as many look-ups as the paper's."""
    count, places = len(paper.sampled(windows.stage, windows.stage.columns)) // RUN * RUN, windows.places()
    matrix, scores = windows.matrix(sets, places)
    goal = Separation(scores, whole_blocks(sets[0]), np.ones(len(scores)))
    return summing(windows, boost(matrix, places, goal, count, np.random.default_rng(0), lambda done: None))


CLASSIFIERS = {
    "Nearest neighbour": nearest_neighbour,
    "Gaussian Bayes, shared covariance": gaussian_bayes,
    "Counted histograms (paper)": counted_histograms,
    "Boosted histograms (default)": boosted_histograms,
}


def compare(folder: Path, plot: Path) -> None:
    windows, training, held_out = crops(folder)
    labels = np.repeat([1, 0], [len(part) for part in held_out])
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    print("| Classifier |", *(f"Recall at {rate:.1%} false |" for rate in FALSE_RATES), "µs a crop |")
    print("|---" * (len(FALSE_RATES) + 2) + "|")
    for name, learn in CLASSIFIERS.items():
        score = learn(windows, training)
        score(held_out[0][:64])  # compile first
        start = time.process_time()
        scores = np.concatenate([score(part) for part in held_out])
        spent = (time.process_time() - start) / len(scores)
        false, recall, _ = roc_curve(labels, scores, drop_intermediate=False)
        recalls = (f"{recall[false <= rate].max():.1%} |" for rate in FALSE_RATES)
        print(f"| {name} |", *recalls, f"{spent * 1e6:,.0f} |", flush=True)
        axes.plot(false, recall, label=name)
    axes.set(
        xscale="log", xlim=(1e-4, 1), ylim=(0, 1.01), xlabel="Share of background accepted", ylabel="Recall"
    )
    axes.legend(loc="lower right")
    axes.grid(alpha=0.3)
    with replacing(plot) as draft:
        figure.savefig(draft)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--plot", type=Path, default=Path("docs/classifiers.png"))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            compare(arguments.data, arguments.plot)
    except detector.DetectorError as error:
        parser.error(str(error))
