"""Error bars for an ensemble, from its out-of-fold errors on the rows as they were observed."""

from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.training_set import TrainingSet
from goodshape.inference.calibration import fit_tails, fit_variance
from goodshape.model.columns import Columns
from goodshape.model.error_bars import ErrorBars
from goodshape.selection.trial import Ensemble


def _own_noise(ensemble: Ensemble, unit: Array) -> Array:
    """The variance that the trials estimate for themselves; infinite if none does."""
    total, weight = np.zeros((2, len(unit)))
    for trial, weights in zip(ensemble.trials, ensemble.weights, strict=True):
        if trial.training.noise is not None:
            total, weight = total + weights * (trial.training.noise / unit) ** 2, weight + weights
    return np.where(weight > 0, total / np.maximum(weight, 1e-300), np.inf)


def fit_error_bars(
    ensemble: Ensemble, dataset: Dataset, data: TrainingSet, targets: Columns
) -> tuple[ErrorBars, Array]:
    """The error bars, and each target's noise as a deviation in its own units."""
    encoding, decoding, mean = targets.encoding, targets.decoding, ensemble.predicted
    (rows, places), means = data.sources(ensemble.rows), data.targets_of(ensemble.rows)
    seen = dataset.targets.values[rows].T
    epistemic = ensemble.epistemic(mean, decoding.derivative_at(mean))[:, places]
    observed = encoding.forward(seen)
    errors = observed - encoding.forward(mean)[:, places]
    scatter = observed - encoding.forward(means)[:, places]  # the pure error among replicates
    unit = decoding.derivative_at(decoding.forward(np.zeros((len(mean), 1))))[:, 0] + 1e-300
    noise, parts = _own_noise(ensemble, unit), []
    for output, known in enumerate(~np.isnan(seen)):
        own, count = errors[output, known], len(np.unique(places[known]))
        if count < 2:
            own, count, known = np.array([-1.0, 1.0]), 2, np.zeros(2, np.intp)
        noise[output] = min(noise[output] + np.mean(scatter[output, known] ** 2), np.mean(own**2))
        floor, slope = fit_variance(own, epistemic[output, known], noise[output])
        own = own / np.sqrt(floor + slope * epistemic[output, known])
        parts.append((floor, slope, *fit_tails(own, count)))
    columns: Any = (np.array(np.transpose(each), order="C") for each in zip(*parts, strict=True))
    return ErrorBars(*columns), np.sqrt(noise) * unit
