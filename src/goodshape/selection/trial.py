"""A candidate after training, with what it predicted for rows that it had not seen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.training_set import TrainingSet
from goodshape.likelihoods.gaussian import mean_squares
from goodshape.model.bag import Bag
from goodshape.model.error_bars import epistemic_variance
from goodshape.runtime.executor import Executor
from goodshape.solvers.protocol import StopReason


@dataclass(frozen=True)
class OutOfFold:
    rows: Array  # positions in the training set
    predicted: Array  # (outputs, rows) in users' units
    deviation: Array  # of those predictions, by the posterior; 0 without one

    def on(self, rows: Array) -> "OutOfFold":
        places = np.searchsorted(self.rows, rows)
        return OutOfFold(rows, self.predicted[:, places], self.deviation[:, places])


@dataclass(frozen=True)
class Training:
    """How a bag's best member was trained."""

    solver: str
    stop_reason: StopReason
    history: Array
    effective_parameters: float = math.nan
    noise: Array | None = None  # each target's deviation, in its own units


@dataclass(frozen=True)
class Trial:
    bag: Bag
    out_of_fold: OutOfFold
    training: Training
    # What is left to do if the trial is chosen, such as training on all rows.
    completion: Callable[[Executor], "Trial"] | None = None

    def on(self, rows: Array) -> "Trial":
        """With only these of its held-out rows."""
        return replace(self, out_of_fold=self.out_of_fold.on(rows))

    def completed(self, executor: Executor) -> "Trial":
        return self.completion(executor) if self.completion else self


@dataclass(frozen=True)
class Ensemble:
    trials: Sequence[Trial]  # all with the same held-out rows
    weights: Array  # (trials, outputs)
    # A linear model's predictions of those rows. None where the trials' own are only estimates.
    linear: Array | None = None

    @property
    def rows(self) -> Array:
        return self.trials[0].out_of_fold.rows

    @property
    def n_weights(self) -> int:
        return sum(trial.bag.n_weights for trial in self.trials)

    @property
    def predicted(self) -> Array:
        each = np.array([trial.out_of_fold.predicted for trial in self.trials])
        return np.asarray(np.einsum("to,tor->or", self.weights, each))

    def epistemic(self, mean: Array, unit: Array) -> Array:
        held = [(trial.out_of_fold.predicted, trial.out_of_fold.deviation) for trial in self.trials]
        predictions, deviations = np.swapaxes(held, 0, 1)
        return epistemic_variance(self.weights, predictions, deviations, mean, unit)


def on_common_rows(trials: Sequence[Trial]) -> list[Trial]:
    rows = min((trial.out_of_fold.rows for trial in trials), key=len)
    return [trial.on(rows) for trial in trials]


def relative_error(data: TrainingSet, trials: Sequence[Trial]) -> float:
    """The best trial's out-of-fold error over the mean's, as a geometric mean of the outputs."""
    trials = on_common_rows(trials)
    rows = trials[0].out_of_fold.rows
    targets, weights = np.nan_to_num(data.targets_of(rows)), data.weights_of(rows)
    unit = np.abs(targets).max(axis=1, keepdims=True) + 1e-300
    targets, total = targets / unit, weights.sum(axis=1, keepdims=True) + 1e-300
    predictions = [0 * targets + (weights * targets).sum(axis=1, keepdims=True) / total]
    predictions += [np.clip(each.out_of_fold.predicted / unit, -1e100, 1e100) for each in trials]
    squares = mean_squares(np.array(predictions) - targets, weights) + 1e-28
    return float(np.exp(np.log(np.fmin.reduce(squares[1:]) / squares[0]).mean() / 2))
