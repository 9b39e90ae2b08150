"""Scoring on held-out rows, beside a linear model, in a way that does not flatter."""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.folds import find_clusters
from goodshape.model.model import Model
from goodshape.runtime.monitor import Monitor
from goodshape.training.fit import fit_model
from goodshape.training.settings import Settings

_N_FOLDS = 5
MAX_CROSS_VALIDATED = 2000  # independent rows
MIN_ROWS = 5


@dataclass(frozen=True)
class Scheme:
    description: str
    held_out: list[Array]  # for each scoring fit, a mask of the rows that it does not see


@dataclass(frozen=True)
class Score:
    """An error measure for one target, in the target's own units."""

    target: str
    measure: str
    network: float
    linear: float


def choose_scheme(dataset: Dataset) -> Scheme:
    clusters = find_clusters(dataset)
    n_clusters = int(clusters.numbers.max()) + 1
    if n_clusters < (2 if clusters.kind == "groups" else MIN_ROWS):
        return Scheme(
            f"not scored: there are too few independent {clusters.kind} to hold any out", []
        )
    folds = clusters.folds(_N_FOLDS)
    held_out = [folds == fold for fold in range(folds.max() + 1)]
    together = {
        "groups": f"each of the {n_clusters:,} groups stays together",
        "series": "the rows follow each other in time, so they are split in blocks",
        "rows": "rows with equal inputs stay together",
    }[clusters.kind]
    # One fold of a series or of a few groups says little, however many rows it has.
    if n_clusters <= MAX_CROSS_VALIDATED and len(dataset) <= 10 * MAX_CROSS_VALIDATED:
        return Scheme(f"{len(held_out)}-fold cross-validation; {together}", held_out)
    return Scheme(f"{held_out[-1].sum():,} rows held out; {together}", held_out[-1:])


def _linear(dataset: Dataset, settings: Settings) -> Model:
    plain = Settings(
        hidden_layer_sizes=(),
        log_inputs=False,
        log_targets=False,
        n_jobs=settings.n_jobs,
        random_state=0,
    )
    return fit_model(dataset, plain)


def _scores(truth: Dataset, network: Array, linear: Array) -> list[Score]:
    if truth.labels is not None:
        codes = truth.targets.values.argmax(axis=1)
        wrong = (float(np.mean(each.argmax(axis=1) != codes)) for each in (network, linear))
        chances = (each[np.arange(len(codes)), codes] for each in (network, linear))
        losses = (float(-np.log(np.maximum(each, 1e-15)).mean()) for each in chances)
        return [Score("classes", "log loss", *losses), Score("classes", "error rate", *wrong)]

    def rmse(predicted: Array) -> list[float]:
        errors = (predicted - truth.targets.values).T
        known = (error[~np.isnan(error)] for error in errors)
        # hypot, because squares overflow near 1e154.
        return [
            float(np.hypot.reduce(e, initial=0) / np.sqrt(len(e))) if len(e) else np.nan
            for e in known
        ]

    rows = zip(truth.targets.names, rmse(network), rmse(linear), strict=True)
    return [Score(name, "RMSE", ours, theirs) for name, ours, theirs in rows]


def score_on(test: Dataset, model: Model, dataset: Dataset, settings: Settings) -> list[Score]:
    """Score `model`, which learnt from `dataset`, on rows of another table."""
    return _scores(
        test, model.predict(test.inputs), _linear(dataset, settings).predict(test.inputs)
    )


def cross_score(
    dataset: Dataset, scheme: Scheme, settings: Settings, monitor: Monitor
) -> list[Score]:
    """Fit anew for each held-out part. `max_time` covers them all. Empty if interrupted."""
    if not scheme.held_out:
        return []
    if settings.max_time:
        settings = replace(settings, max_time=settings.max_time / len(scheme.held_out))
    network, linear = np.zeros((2, *dataset.targets.values.shape))
    for held in scheme.held_out:
        seen, unseen = (
            dataset.take(np.flatnonzero(~held)),
            dataset.inputs.take(np.flatnonzero(held)),
        )
        network[held] = fit_model(seen, settings, monitor).predict(unseen)
        if monitor.interrupted:
            return []
        linear[held] = _linear(seen, settings).predict(unseen)
    rows = np.flatnonzero(np.logical_or.reduce(scheme.held_out))
    return _scores(dataset.take(rows), network[rows], linear[rows])
