"""The goal of the heads that tell numbers: the box, the angle, the turn and the points."""

import numpy as np

from detector.features.jit import kernel
from detector.model.lookups import PATTERNS
from detector.training.goals.goal import Goal, table_changes
from detector.training.importance import draw

_SMOOTHING = 1e-3  # the weight, of 1 in all, that is added to every bin
_BORROWED = 2e-3  # the weight that all experts' mean has in each bin of one's table
_OTHER_EXPERTS = np.float32(0.1)  # what their samples count for, in choosing an attribute for one
_ROBUST_LIMIT = 3  # times an output's mean error: larger errors count as this


class Estimation(Goal):
    """A table holds each pattern's mean error, shrunk. A target may be NaN, for unknown.

    The outputs may be those of several experts, end to end. Then each sample has one, and is counted in
    its tables alone; where that expert has few samples, it borrows from all experts' mean.
    """

    stride = 4.0

    def __init__(
        self, sums: np.ndarray, units: np.ndarray, targets: np.ndarray, weights: np.ndarray,
        robust: bool = True, experts: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        """targets: one expert's outputs. If `robust`, large errors count for less, as for a median."""
        super().__init__(sums, units, targets, weights)
        self.robust, self.outputs, self.expert_count = robust, len(targets), len(sums) // len(targets)
        self.experts = np.zeros(len(weights), np.int64) if experts is None else experts

    def errors(self, values: np.ndarray, samples: slice) -> np.ndarray:
        weights, columns = self.weights[samples], np.arange(values.shape[1])
        own_rows = self.experts[samples] * self.outputs + np.arange(self.outputs)[:, None]
        own = np.nan_to_num(self.targets[:, samples] - values[own_rows, columns])
        if self.robust:
            limits = _ROBUST_LIMIT * (abs(own) @ weights / (weights.sum() + 1e-30))[:, None]
            own = own.clip(-limits, limits)
        errors = np.tile(own * weights * _OTHER_EXPERTS, (self.expert_count, 1))
        errors[own_rows, columns] = own * weights
        return errors

    def focus(self, size: int, random: np.random.Generator) -> np.ndarray:
        samples, worth = draw(self.weights, size, random)
        # The underscored arrays are those of the focus.
        self._experts = self.experts[samples]
        own_rows = self._experts * self.outputs + np.arange(self.outputs)[:, None]
        estimates = (self.sums[own_rows, samples] * self.units[own_rows]).astype(np.float32)
        self._errors = self.targets.take(samples, axis=1) - estimates
        self._known = np.isfinite(self._errors).astype(np.float32)
        np.nan_to_num(self._errors, copy=False)
        self._weights = self.weights[samples] * worth
        self._weights /= self._weights.sum()
        self._mean_errors = abs(self._errors) @ self._weights
        unlimited = np.full(self.outputs, np.inf, np.float32)
        self._limits = _ROBUST_LIMIT * self._mean_errors if self.robust else unlimited
        self._first_bins = (self._experts * PATTERNS).astype(np.uint16)
        return samples

    def direction(self, random: np.random.Generator) -> np.ndarray:
        """One output, the likelier the larger its errors; and the expert of a random sample."""
        drawn = int(np.count_nonzero(self._weights))  # the rest of the focus stands for nothing
        expert = self._experts[random.integers(max(drawn, 1))]
        errors = self._mean_errors.astype(float) + 1e-9
        output = random.choice(self.outputs, p=errors / errors.sum())
        return np.array([output, expert])

    def pull(self, direction: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        output, expert = direction
        weights = self._weights[members] * np.where(self._experts[members] == expert, 1, _OTHER_EXPERTS)
        errors = self._errors[output][members].clip(-self._limits[output], self._limits[output])
        return errors * weights, weights

    def learn(self, pattern: np.ndarray, shrink: float, old: np.ndarray) -> np.ndarray:
        bins, units = self._first_bins + pattern, self.units[:, None]
        by_expert = self._means(bins).swapaxes(0, 1).reshape(-1, PATTERNS)
        tables = table_changes(shrink * by_expert / units, old)
        by_output = (tables * units).reshape(self.expert_count, self.outputs, PATTERNS).swapaxes(0, 1)
        changes = by_output.astype(np.float32, order="C").reshape(self.outputs, -1)
        _subtract(bins, changes, self._known, self._errors)
        return tables

    def _means(self, bins: np.ndarray) -> np.ndarray:
        """(outputs, experts, PATTERNS): the mean error of the focus's samples in each bin."""
        errors = np.zeros((self.outputs, self.expert_count, PATTERNS), np.float32)
        weights = np.zeros((self.expert_count, PATTERNS), np.float32)
        flat_errors = errors.reshape(self.outputs, -1)
        _count_errors(bins, self._errors, self._limits, self._weights, flat_errors, weights.reshape(-1))
        common = errors.sum(axis=1, keepdims=True) / (weights.sum(axis=0) + _SMOOTHING)
        if self.expert_count == 1:
            return common
        return (errors + _BORROWED * common) / (weights + _BORROWED)


@kernel
def _count_errors(
    bins: np.ndarray, errors: np.ndarray, limits: np.ndarray, weights: np.ndarray,
    error_sums: np.ndarray, weight_sums: np.ndarray,
) -> None:  # fmt: skip
    """Add up, by bin, the weights and the weighted errors, each cut to its output's limit.

    bins, weights: (samples,); a bin is an expert's pattern. errors: (outputs, samples). limits: (outputs,).
    error_sums: (outputs, all bins). weight_sums: (all bins,).
    """
    for sample in range(len(bins)):
        weight_sums[bins[sample]] += weights[sample]
    for output in range(len(errors)):
        error, limit, sums = errors[output], limits[output], error_sums[output]
        for sample in range(len(bins)):
            sums[bins[sample]] += min(max(error[sample], -limit), limit) * weights[sample]


@kernel
def _subtract(bins: np.ndarray, tables: np.ndarray, known: np.ndarray, errors: np.ndarray) -> None:
    """Take each output's entry for the sample's bin from its error.

    bins: (samples,). tables: (outputs, all bins). known, errors: (outputs, samples); `known` is 1 or 0.
    """
    for output in range(len(errors)):
        error, table, mask = errors[output], tables[output], known[output]
        for sample in range(len(bins)):
            error[sample] -= table[bins[sample]] * mask[sample]
