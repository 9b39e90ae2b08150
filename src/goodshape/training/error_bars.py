"""Error bars for an ensemble, from its out-of-fold errors on the rows as they were observed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.training_set import TrainingSet
from goodshape.inference.calibration import fit_tails, fit_variance
from goodshape.model.columns import Columns
from goodshape.model.error_bars import ErrorBars
from goodshape.selection.trial import Ensemble
from goodshape.training.noise_model import fit_noise_model
from goodshape.training.scaling import fit_columns
from goodshape.transforms.bins import UNBOUNDED
from goodshape.transforms.encoding import SOFTNESS

# A few rows can agree by luck, so they start with the target's whole variance, which each further
# row divides by this.
_LUCK = 10.0
_MAX_LOG_DEVIATION = 2.0  # of the target's own; far outside the data, a bound would explode


@dataclass(frozen=True)
class Calibration:
    error_bars: ErrorBars
    noise: Array  # each target's deviation, in its own units
    deviation: Array  # (outputs, held-out rows): out of fold, on the error bars' scale


def error_scale(targets: Columns, data: TrainingSet, rows: Array, mean: Array) -> Columns:
    """A log-like scale turns linear at the size of the errors of the smallest predictions.

    Members on a linear scale may predict 0 there, whose logarithm would be far from any target's.
    """
    softness = targets.encoding.recipe[:, SOFTNESS].copy()
    if not softness.any():
        return targets
    errors = np.abs(mean - data.targets_of(rows))
    for output in np.flatnonzero(softness):
        known = np.flatnonzero(np.isfinite(errors[output]))
        smallest = known[np.argsort(np.abs(mean[output, known]))[: 1 + len(known) // 10]]
        if len(smallest):
            softness[output] = max(softness[output], 2 * errors[output, smallest].mean())
    return fit_columns(data.targets, None, softness)


def _own_noise(ensemble: Ensemble, unit: Array) -> Array:
    """The variance that the trials estimate for themselves; infinite if none does."""
    total, weight = np.zeros((2, len(unit)))
    for trial, weights in zip(ensemble.trials, ensemble.weights, strict=True):
        if trial.training.noise is not None:
            total += weights * np.log(trial.training.noise / unit + 1e-30)
            weight += weights
    return np.where(weight > 0, np.exp(2 * total / np.maximum(weight, 1e-300)), np.inf)


def calibrate(
    ensemble: Ensemble,
    mean: Array,
    dataset: Dataset,
    data: TrainingSet,
    targets: Columns,
    follows_noise: bool,
) -> Calibration:
    """`mean` is the ensemble's out-of-fold prediction, as the model would give it."""
    encoding, decoding = targets.encoding, targets.decoding
    (rows, places), centre = data.sources(ensemble.rows), encoding.forward(mean)
    seen = dataset.targets.values[rows].T
    observed = np.where(np.isnan(seen), np.nan, encoding.forward(seen))
    errors = observed - centre[:, places]
    scatter = observed - encoding.forward(data.targets_of(ensemble.rows))[:, places]  # pure error
    epistemic = ensemble.epistemic(mean, decoding.derivative_at(mean))
    unit = decoding.derivative_at(decoding.forward(np.zeros((len(mean), 1))))[:, 0] + 1e-300

    # With fewer than two rows to go by, a target's errors are as large as its own spread.
    noise, (floor, slope) = _own_noise(ensemble, unit), np.ones((2, len(mean)))
    known = ~np.isnan(errors)
    counts = [len(np.unique(places[each])) for each in known]
    for output in np.flatnonzero(np.greater(counts, 1)):
        own, mine = errors[output, known[output]], known[output]
        noise[output] = min(noise[output] + np.mean(scatter[output, mine] ** 2), np.mean(own**2))
        floor[output], slope[output] = fit_variance(
            own, epistemic[output, places[mine]], noise[output]
        )
    deviation, bag = np.sqrt(floor[:, None] + slope[:, None] * epistemic), None
    if follows_noise:
        totals = [np.bincount(places, np.abs(each), len(ensemble.rows)) for each in errors]
        sizes = (
            totals / np.maximum(np.bincount(places, minlength=len(ensemble.rows)), 1) / deviation
        )
        bag, logs = fit_noise_model(data.take(ensemble.rows), centre, sizes)
        deviation *= np.exp(logs)
        if bag:  # g has no level of its own
            level = np.nanmean((errors / deviation[:, places]) ** 2, axis=1) + 1e-30
            floor, slope, deviation = (
                level * floor,
                level * slope,
                np.sqrt(level)[:, None] * deviation,
            )

    tails = [
        fit_tails(z[mine], count) if count > 1 else fit_tails(np.array([-1.0, 1.0]), 2)
        for z, mine, count in zip(errors / deviation[:, places], known, counts, strict=True)
    ]
    parts: Any = (np.array(np.transpose(each), order="C") for each in zip(*tails, strict=True))
    shift, degrees, width = parts
    is_log = encoding.recipe[:, SOFTNESS] > 0
    ceiling = np.where(
        is_log, np.maximum(_MAX_LOG_DEVIATION, 2 * np.median(deviation, axis=1)), UNBOUNDED
    )
    bars = ErrorBars(
        floor + _LUCK ** (2.0 - np.clip(counts, 2, 300)),
        slope,
        shift,
        degrees,
        width,
        bag,
        ceiling=ceiling,
    )
    return Calibration(bars, np.sqrt(np.minimum(noise, 1.0)) * unit, deviation)
