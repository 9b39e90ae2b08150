"""The data as a network meets it: merged, transformed, and with a loss."""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.folds import (
    Clusters,
    find_clusters,
    fingerprints,
    is_series,
    merge_copies,
    run_starts,
)
from goodshape.data.rows import Block, Rows
from goodshape.model.columns import Column, Columns
from goodshape.objectives.losses import Categorical, CurvedLoss, Gaussian
from goodshape.training.scaling import count_empty, fit_columns

# Larger tables are read where they lie, and never copied.
_MERGED_CELLS = 2_000_000


@dataclass(frozen=True)
class Reader:
    """Transforms rows of the user's arrays into blocks."""

    inputs: Columns
    outputs: Columns
    x: Array
    y: Array
    weights: Array | None  # (rows, 1), or (rows, outputs) if some targets are missing

    def __call__(self, rows: Array) -> Block:
        weights = np.ones((1, len(rows))) if self.weights is None else self.weights[rows].T.copy()
        return Block(self.inputs.encode(self.x[rows]), self.outputs.encode(self.y[rows]), weights)


@dataclass(frozen=True)
class TrainingSet:
    inputs: Columns
    outputs: Columns
    rows: Rows
    loss: CurvedLoss
    clusters: Clusters | None  # None if the rows are independent
    amount_per_row: float  # independent observations, as the evidence counts them
    scatter: Array  # each output's variance among replicates, which merging took out
    replicates: float  # different rows for each set of inputs
    reconstructs: bool = False  # an autoencoder's, whose outputs share one scale and one noise
    unexplained: float = 1.0  # the share of the loss that its start leaves

    @property
    def classifies(self) -> bool:
        return isinstance(self.loss, Categorical)

    def folds(self, count: int) -> Array:
        return self.clusters.folds(count) if self.clusters else np.arange(len(self.rows)) % count

    def part(self, positions: Array) -> "TrainingSet":
        """The same lesson on some of its rows."""
        clusters = self.clusters and _clusters(self.clusters.numbers[positions], self.clusters.kind)
        return replace(self, rows=self.rows.subset(positions), clusters=clusters)

    def split(self, n_folds: int, fold: int) -> tuple[Array, Array]:
        """The positions outside one fold, and those in it."""
        folds = self.folds(n_folds)
        held = folds == fold % (folds.max() + 1)
        return np.flatnonzero(~held), np.flatnonzero(held)


def _clusters(groups: Array | None, kind: str) -> Clusters | None:
    if groups is None or not np.ptp(groups):
        return None
    return Clusters(np.unique(groups, return_inverse=True)[1], kind)


def _class_amount(counts: Array, totals: Array, is_mixed: Array) -> float:
    """Inputs that come with several classes were really observed again; others may be copies."""
    if (counts != counts.round()).any() or counts.max() > 2**53:
        return float(len(totals))
    return float(np.where(is_mixed, totals / np.gcd.reduce(counts.astype(np.int64)), 1.0).sum())


class Course:
    """A dataset with its copies merged and its dependent rows grouped, to make lessons from."""

    def __init__(self, dataset: Dataset) -> None:
        self._kind, self._starts = "rows", None
        if dataset.groups is not None or is_series(dataset.inputs):
            clusters = find_clusters(dataset)
            dataset, self._kind = replace(dataset, groups=clusters.numbers), clusters.kind
        if dataset.inputs.values.size <= _MERGED_CELLS:
            dataset = merge_copies(dataset)
            starts = run_starts(fingerprints(dataset.inputs.values))
            self._starts = starts if len(starts) < len(dataset) else None
        self.dataset = dataset
        self._weights = None if dataset.weights is None else dataset.weights / dataset.weights.max()

    def columns(self, input_softness: Array, target_softness: Array) -> tuple[Columns, Columns]:
        dataset = self.dataset
        inputs = fit_columns(dataset.inputs, self._weights, input_softness)
        if dataset.labels is not None:
            return inputs, Columns(tuple(Column(name, high=1.0) for name in dataset.targets.names))
        return inputs, fit_columns(dataset.targets, self._weights, target_softness)

    def lesson(self, inputs: Columns, outputs: Columns) -> TrainingSet:
        """Replicates become one row with their mean target, so that they count as one."""
        dataset, starts = self.dataset, self._starts
        x, y, groups = dataset.inputs.values, dataset.targets.values, dataset.groups
        weights = None if self._weights is None else self._weights[:, None]
        if count_empty(dataset.targets):
            weights = ~np.isnan(y) * (1.0 if weights is None else weights)
        scatter, amount = np.zeros(y.shape[1]), float(len(x))
        if starts is not None and weights is not None and dataset.weights is not None:
            targets, sizes = outputs.encode(y).T, np.diff(starts, append=len(y))
            totals = np.add.reduceat(weights, starts)
            means = np.add.reduceat(weights * targets, starts) / np.maximum(totals, 1e-300)
            scatter = (weights * (targets - means.repeat(sizes, 0)) ** 2).sum(0) / (
                weights.sum(0) + 1e-300
            )
            amount = float(len(starts))
            if dataset.labels is not None:
                counts = dataset.weights
                amount = _class_amount(counts, np.add.reduceat(counts, starts), sizes > 1)
            x, y, weights = x[starts], outputs.decode(means.T.copy()), totals
            groups = None if groups is None else groups[starts]
        if weights is not None:
            weights = weights / (weights.sum(0) + 1e-300) * np.count_nonzero(weights, axis=0)
        n_outputs = y.shape[1]
        return TrainingSet(
            inputs,
            outputs,
            Rows(Reader(inputs, outputs, x, y, weights), range(len(y))),
            Gaussian(np.ones(n_outputs)) if dataset.labels is None else Categorical(n_outputs),
            _clusters(groups, self._kind),
            amount / len(y),
            scatter,
            len(dataset) / len(y),
        )
