"""The data as a network meets it: merged, transformed, and with a loss."""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.model.columns import Columns
from goodshape.objectives.losses import CurvedLoss, SquaredError
from goodshape.objectives.rows import Block, Rows
from goodshape.training.dataset import Dataset
from goodshape.training.dependence import Clusters, find_clusters, is_series, merge_copies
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
class Lesson:
    inputs: Columns
    outputs: Columns
    rows: Rows
    loss: CurvedLoss
    clusters: Clusters | None  # None if the rows are independent

    def split(self, n_folds: int, fold: int = 0) -> tuple[Rows, Rows]:
        """The rows outside one fold, and those in it."""
        folds = (
            self.clusters.folds(n_folds) if self.clusters else np.arange(len(self.rows)) % n_folds
        )
        held = folds == fold % (folds.max() + 1)
        return self.rows.subset(np.flatnonzero(~held)), self.rows.subset(np.flatnonzero(held))


def tidy(dataset: Dataset) -> tuple[Dataset, str]:
    """Copies merged and dependent rows put in groups, and the kind of those groups."""
    kind = "rows"
    if dataset.groups is not None or is_series(dataset.inputs):
        clusters = find_clusters(dataset)
        dataset, kind = replace(dataset, groups=clusters.numbers), clusters.kind
    if dataset.inputs.values.size <= _MERGED_CELLS:
        dataset = merge_copies(dataset)
    if dataset.weights is not None:
        dataset = replace(dataset, weights=dataset.weights / dataset.weights.max())
    return dataset, kind


def make_lesson(dataset: Dataset, kind: str, previous: tuple[Columns, Columns] | None) -> Lesson:
    inputs, outputs = previous or (
        fit_columns(dataset.inputs, dataset.weights),
        fit_columns(dataset.targets, dataset.weights),
    )
    y = dataset.targets.values
    weights = None if dataset.weights is None else dataset.weights[:, None]
    if count_empty(dataset.targets):
        weights = ~np.isnan(y) * (1.0 if weights is None else weights)
    if weights is not None:
        weights = weights / weights.sum(0) * np.count_nonzero(weights, axis=0)
    clusters = None
    if dataset.groups is not None and np.ptp(dataset.groups):
        clusters = Clusters(np.unique(dataset.groups, return_inverse=True)[1], kind)
    rows = Rows(Reader(inputs, outputs, dataset.inputs.values, y, weights), range(len(y)))
    return Lesson(inputs, outputs, rows, SquaredError(np.ones(y.shape[1])), clusters)
