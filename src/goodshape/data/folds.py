"""Dealing rows into folds, so that rows which are not independent stay together."""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.duplicates import fingerprints
from goodshape.data.series import row_times

N_FOLDS = 5
_STRETCHES = 2 * N_FOLDS  # of a series


@dataclass(frozen=True)
class Clusters:
    """Rows that must be held out together."""

    numbers: Array  # one for each row
    kind: str  # "groups" or "series"


def renumbered(keys: Array) -> Array:
    return np.unique(keys, return_inverse=True)[1]


def _stretches(dataset: Dataset, times: Array) -> Array:
    """Stretches of time with equally many rows, of each class so that no fold takes a whole one.

    Rows of one instant share a stretch.
    """
    codes = np.zeros(len(dataset), np.intp)
    if dataset.labels is not None:
        codes = dataset.targets.values.argmax(axis=1)
    keys, sizes = codes * len(codes) + renumbered(times), np.bincount(codes)
    ranks = np.searchsorted(np.sort(keys), keys)
    return np.asarray((ranks - (np.cumsum(sizes) - sizes)[codes]) * _STRETCHES // sizes[codes])


def find_clusters(dataset: Dataset) -> Clusters | None:
    """Groups if there are several, or else stretches of a series. Equal inputs join them."""
    if dataset.groups is not None and np.ptp(dataset.groups):
        numbers, kind = renumbered(dataset.groups), "groups"
    elif (times := row_times(dataset)) is not None:
        numbers, kind = renumbered(_stretches(dataset, times)), "series"
    else:
        return None
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    twins = renumbered(fingerprints(dataset.inputs.values))
    first = int(twins.max()) + 1
    size = first + int(numbers.max()) + 1
    links = coo_array((np.ones(len(twins)), (twins, first + numbers)), (size, size))
    joined = renumbered(connected_components(links, directed=False)[1][first + numbers])
    # Groups that all repeat one design are linked into one; then the groups alone decide.
    is_usable = np.bincount(joined).max() <= len(joined) / 2
    return Clusters(joined if is_usable else numbers, kind)


def deal(clusters: Array, strata: Array, count: int, rng: np.random.Generator) -> Array:
    """A fold for each row, given clusters numbered from 0 and a number to balance the folds by.

    The largest clusters go first, and each lap over the folds is in a random order.
    """
    sizes = np.bincount(clusters)
    count = min(count, len(sizes))
    order = np.lexsort((np.bincount(clusters, strata) / sizes, -sizes))
    laps = rng.permuted(np.tile(np.arange(count), (-(-len(sizes) // count), 1)), axis=1)
    folds = np.empty(len(sizes), np.int8)
    folds[order] = laps.ravel()[: len(sizes)]
    return np.asarray(folds[clusters])


def hold_out(clusters: Array, fraction: float, turn: int, rng: np.random.Generator) -> Array:
    """A mask of whole clusters with about this fraction of the rows. Turns take other clusters."""
    sizes = np.bincount(clusters)
    order = np.roll(rng.permutation(len(sizes)), -round(turn * fraction * len(sizes)))
    count = 1 + np.abs(np.cumsum(sizes[order])[:-1] - fraction * len(clusters)).argmin()
    return np.isin(clusters, order[:count])
