"""Finding rows that are equal."""

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, chunks

_MIXER = np.uint64(0x9E3779B97F4A7C15)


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


def row_keys(dataset: Dataset) -> Array:
    """A hash of each row's inputs and targets. Their sum tells a table, in any order."""
    return fingerprints(dataset.inputs.values) * _MIXER + fingerprints(dataset.targets.values)


def run_starts(*keys: Array) -> Array:
    """Where each run of equal keys begins."""
    changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(np.concatenate([[True], changes]))


def run_numbers(starts: Array, length: int) -> Array:
    return np.arange(len(starts)).repeat(np.diff(starts, append=length))


def distinct_rows(dataset: Dataset) -> tuple[Array, Array, Array, Array]:
    """For each set of copies a position, its weight and its inputs' hash; then each row's set.

    The order depends only on the values, and keeps equal inputs together. So a whole-number weight
    and a repeated row give the same fit to the last bit.
    """
    inputs, targets = fingerprints(dataset.inputs.values), fingerprints(dataset.targets.values)
    order = np.argsort(inputs)
    if len(run_starts(inputs[order])) < len(order):
        order = np.lexsort((targets, inputs))
    starts = run_starts(inputs[order], targets[order])
    weights = np.ones(len(dataset)) if dataset.weights is None else _as_counts(dataset.weights)
    counts = np.add.reduceat(weights[order], starts)
    if _are_whole(counts):
        counts /= np.gcd.reduce(counts.astype(np.int64))
    sets = np.empty(len(order), np.intp)
    sets[order] = run_numbers(starts, len(order))
    return order[starts], counts, inputs[order[starts]], sets


def _are_whole(values: Array) -> bool:
    return bool(values.max() < 2**53 and (values == values.round()).all())


def _as_counts(weights: Array) -> Array:
    """Whole numbers count rows, and so do multiples of the least weight. Others get a mean of 1."""
    for counts in (weights, (weights / max(weights.min(), 1e-100 * weights.max())).round(9)):
        if _are_whole(counts):
            return counts
    return np.asarray(weights / weights.max() / (weights / weights.max()).mean())
