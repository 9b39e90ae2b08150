"""Noise that varies with the inputs: an additive model g of the logarithm of the errors' size.

A regression of log |error| starts it, and one step of Fisher scoring for E|error| = exp(g) ends it.
Both are the linear candidate's, so g has out-of-fold values too, and is kept only if those gain.
"""

from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import Table
from goodshape.data.training_set import TrainingSet
from goodshape.model.bag import Bag
from goodshape.selection.portfolio import NOISE
from goodshape.training.linear import plain_linear

_MIN_ROWS = 40
_MAX_STEP = 4.0  # of one row's Fisher score, so that a few huge errors cannot rule
_MIN_GAIN = 3.0  # in the log likelihood of all rows, under Laplace's distribution


def _regression(data: TrainingSet, values: Array) -> tuple[Bag, Array]:
    trial = plain_linear(replace(data, targets=replace(data.targets, values=values.T)), NOISE)
    return replace(trial.bag, draws=None), trial.out_of_fold.predicted


def _misfit(sizes: Array, logs: Array) -> float:
    ratios = sizes / np.exp(logs)
    ratios = np.minimum(ratios, 3 * _MAX_STEP * np.nanmedian(ratios, axis=1, keepdims=True))
    return float(np.mean(np.log(np.nanmean(ratios, axis=1)) + np.nanmean(logs + 0 * sizes, axis=1)))


def fit_noise_model(data: TrainingSet, centre: Array, sizes: Array) -> tuple[Bag | None, Array]:
    """g and its out-of-fold values, from each row's encoded prediction and size of error.

    Both are (outputs, rows of `data`), and a size is NaN where the target is missing.
    """
    best: tuple[Bag | None, Array] = None, np.zeros(sizes.shape)
    if len(data) < _MIN_ROWS or np.isnan(sizes).all(axis=1).any():
        return best
    sizes = sizes + 0.01 * np.nanmedian(sizes, axis=1, keepdims=True) + 1e-30
    least = _misfit(sizes, best[1]) - _MIN_GAIN / len(data)
    names = (*data.inputs.names, *data.targets.names)
    categories = (*data.inputs.categories, *data.targets.categories)
    known = ~np.isnan(sizes.T)
    for x in (
        np.zeros(data.inputs.values.shape),
        data.inputs.values,
    ):  # by the prediction alone, first
        inputs = Table(np.hstack([x, centre.T]), names, categories, dates=data.inputs.dates)
        rows = replace(data, inputs=inputs, weights=None if known.all() else 1.0 * known)
        if len(rows.held) < len(rows):
            continue
        logs = _regression(rows, np.log(sizes))[1]
        ratios = sizes / np.exp(logs)
        scores = np.minimum(
            ratios / np.nanmean(ratios.clip(max=20), axis=1, keepdims=True) - 1, _MAX_STEP
        )
        bag, logs = _regression(rows, logs + scores - logs.mean(axis=1, keepdims=True))
        if (misfit := _misfit(sizes, logs)) < least:
            best, least = (bag, logs), misfit
    return best
