"""Finding rows that are not independent: copies, replicates, groups and time series."""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, chunks
from goodshape.data.table import Table

_MIXER = np.uint64(0x9E3779B97F4A7C15)
MIN_SERIES = 40  # rows
MAX_SERIES = 20_000
SERIES_BLOCKS = 40


def fingerprints(values: Array) -> Array:
    """A 64-bit hash of each row, equal for equal rows. Its order is as good as random."""
    salts = np.arange(1, 2 * values.shape[1], 2, dtype=np.uint64) * _MIXER
    hashes = []
    for part in chunks(values):
        block = np.add(values[part], 0.0, dtype=np.float64, order="C")  # -0.0 becomes 0.0
        block[np.isnan(block)] = np.nan
        bits = block.view(np.uint64)
        bits += salts
        for _ in range(2):
            bits ^= bits >> np.uint64(32)
            bits *= _MIXER
        bits ^= bits >> np.uint64(32)
        hashes.append(bits @ salts)
    return np.concatenate(hashes)


def run_starts(*keys: Array) -> Array:
    """Where each run of equal keys begins."""
    changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(np.concatenate([[True], changes]))


def _drifts(column: Array) -> bool:
    column = column[~np.isnan(column)]
    steps = np.diff(column)
    if (steps >= 0).all() or (steps <= 0).all():
        return False  # the table is only sorted by this column
    centred = column / np.abs(column).max()
    centred -= centred.mean()
    correlation = centred[1:] @ centred[:-1] / (centred @ centred + 1e-300)
    # The slow factors of a designed grid also resemble their neighbours, but by standing still.
    is_restless = (steps == 0).mean() < 0.25
    return bool(
        correlation > 0.5 and (is_restless or (correlation > 0.9 and len(np.unique(column)) > 30))
    )


def is_series(inputs: Table) -> bool:
    """Whether rows follow each other in time, judged by a quarter of the inputs drifting."""
    values = np.asarray(inputs.values[:MAX_SERIES], np.float64)
    numeric = values[:, [not categories for categories in inputs.categories]]
    if len(values) < MIN_SERIES or not numeric.size:
        return False
    if not (moves := (numeric[1:] != numeric[:-1]).any(axis=1)).all():
        numeric = numeric[np.concatenate([[True], moves])]
    drifting = sum(_drifts(column) for column in numeric.T.copy())
    return len(numeric) >= MIN_SERIES and 4 * drifting >= numeric.shape[1]


@dataclass(frozen=True)
class Clusters:
    """Rows that must be held out together."""

    numbers: Array  # from 0, one for each row
    kind: str  # "groups", "series" or "rows"

    def folds(self, count: int) -> Array:
        """A fold for each row: stretches of a series, and otherwise as if at random."""
        sizes = np.bincount(self.numbers)
        count = min(count, len(sizes))
        if self.kind == "series":
            return np.asarray(self.numbers * count // len(sizes))
        # Largest first, dealt back and forth, so that folds have about equal rows.
        ranks = np.argsort(np.argsort(-sizes, kind="stable"))
        lap, place = np.divmod(ranks, count)
        return np.asarray(np.where(lap % 2, count - 1 - place, place)[self.numbers])


def _renumbered(keys: Array) -> Array:
    return np.unique(keys, return_inverse=True)[1]


def find_clusters(dataset: Dataset) -> Clusters:
    """Groups if there are any, or else blocks of a series. Equal inputs always stay together."""
    _, first, twins = np.unique(
        fingerprints(dataset.inputs.values), return_index=True, return_inverse=True
    )
    if dataset.groups is not None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        size = len(first) + int(dataset.groups.max()) + 1
        links = coo_array((np.ones(len(twins)), (twins, len(first) + dataset.groups)), (size, size))
        joined = _renumbered(connected_components(links, directed=False)[1][twins])
        # Groups that all repeat one design are linked into one; then the groups alone decide.
        is_usable = np.bincount(joined).max() <= len(joined) / 2
        return Clusters(joined if is_usable else _renumbered(dataset.groups), "groups")
    if is_series(dataset.inputs):
        return Clusters(_renumbered(first[twins] * SERIES_BLOCKS // len(twins)), "series")
    return Clusters(twins, "rows")


def merge_copies(dataset: Dataset) -> Dataset:
    """One row for each set of exact copies, in an order that depends only on the values.

    So a whole-number weight and a repeated row give the same fit to the last bit.
    """
    inputs, targets = fingerprints(dataset.inputs.values), fingerprints(dataset.targets.values)
    order = np.argsort(inputs)
    if len(run_starts(inputs[order])) < len(order):
        order = np.lexsort((targets, inputs))
    starts = run_starts(inputs[order], targets[order])
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights[order]
    return replace(dataset.take(order[starts]), weights=np.add.reduceat(weights, starts))
