"""Scores that a fit does not give by itself: on another table, or by fitting each fold anew."""

from dataclasses import replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.codes import with_codes_emptied
from goodshape.data.dataset import Dataset
from goodshape.data.table import Table
from goodshape.data.training_set import make_training_set
from goodshape.model.model import Model, likelihood_of
from goodshape.runtime.monitor import Monitor
from goodshape.selection.scores import score
from goodshape.training.fit import fit_model
from goodshape.training.linear import plain_linear
from goodshape.training.settings import Settings

_MAX_REFITTED_ROWS = 2000  # one fold of a larger table says enough


def _linear(dataset: Dataset, new: Table) -> Array:
    """The (rows, outputs) predictions of the linear candidate."""
    data = make_training_set(dataset, np.random.default_rng(0))
    bag = plain_linear(data).bag
    return bag.predict(likelihood_of(data.labels, bag.n_outputs), new.values.T).T


def _as_read(dataset: Dataset, model: Model) -> Dataset:
    """With the model's codes read as empty cells."""
    dataset = with_codes_emptied(dataset, model.inputs.codes, model.outputs.codes)
    return dataset.take(np.flatnonzero(~np.isnan(dataset.targets.values).all(axis=1)))


def _as_learnt(dataset: Dataset, model: Model) -> Dataset:
    """The model's training rows, without those that it has discounted."""
    dataset = _as_read(dataset, model)
    positions = dataset.positions_of(np.arange(len(dataset)))
    return dataset.take(np.flatnonzero(~np.isin(positions, model.record.validation["outliers"])))


def score_on(test: Dataset, model: Model, dataset: Dataset) -> dict[str, Any]:
    """Score `model`, which learnt from `dataset`, on rows of another table."""
    test, dataset = _as_read(test, model), _as_learnt(dataset, model)
    return score(test, model.predict(test.inputs), _linear(dataset, test.inputs))


def score_by_refitting(
    model: Model, dataset: Dataset, settings: Settings, monitor: Monitor
) -> dict[str, Any]:
    """`max_time` covers all folds. Empty if interrupted, or if there are too few rows."""
    dataset, settings = _as_learnt(dataset, model), replace(settings, outliers="keep")
    data = make_training_set(dataset, np.random.default_rng(settings.random_state))
    folds = data.folds if data.places is None else data.folds[data.places]
    is_large = data.is_independent and len(data) > _MAX_REFITTED_ROWS
    count = 1 if is_large else data.n_folds
    if data.n_folds < 2:
        return {}
    settings = replace(settings, max_time=settings.max_time and settings.max_time / count)
    network, linear = np.zeros((2, *dataset.targets.values.shape))
    for fold in range(count):
        seen, rows = dataset.take(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        network[rows] = fit_model(seen, settings, monitor).predict(dataset.inputs.take(rows))
        if monitor.interrupted:
            return {}
        linear[rows] = _linear(seen, dataset.inputs.take(rows))
    rows = np.flatnonzero(folds < count)
    scheme = data.scheme(np.flatnonzero(data.folds < count))
    return {"scheme": scheme, **score(dataset.take(rows), network[rows], linear[rows])}
