"""A dataset with its copies merged, its replicates averaged and its rows dealt into folds.

Rows with equal inputs become one row with their mean target, so that they count as one and are
held out together: a new row will have new inputs. But a table that keeps returning to the same few
settings will be asked about those again, so there each setting's rows are spread over the folds.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, count_empty
from goodshape.data.duplicates import distinct_rows, fingerprints, run_numbers, run_starts
from goodshape.data.folds import N_FOLDS, deal, find_clusters, renumbered
from goodshape.data.rows import spread_positions
from goodshape.data.table import Table

MAX_MERGED_CELLS = 2_000_000  # larger tables are read where they lie, and never copied
_MAX_REPLICATES = 2 * N_FOLDS  # a setting with more observations is one that is returned to
_USUAL_WAVES = 8
_MAX_HELD_ROWS, _MAX_HELD_TARGETS, _MAX_HELD_FEATURES = 10_000, 1 << 20, 1 << 24


@dataclass(frozen=True)
class TrainingSet:
    inputs: Table
    targets: Table
    weights: Array | None  # (rows, 1), or (rows, outputs) if some targets are missing; mean 1
    labels: Array | None
    clusters: Array  # numbered from 0; rows that share one are held out together
    kind: str  # what the clusters are: "rows", "settings", "groups" or "series"
    folds: Array  # −1 for a row that is never held out
    sample_size_per_row: float = 1.0  # independent observations, as the evidence counts them
    replicates: float = 1.0  # observations that were averaged into a row
    places: Array | None = None  # where each of the dataset's rows went; None if none has moved

    def __len__(self) -> int:
        return len(self.inputs)

    @cached_property
    def width(self) -> int:
        """The inputs, with each category counted as one, and a date as several."""
        n_waves = _USUAL_WAVES * len(self.inputs.dates)
        return n_waves + sum(max(1, len(known)) for known in self.inputs.categories)

    @cached_property
    def n_clusters(self) -> int:
        return int(self.clusters.max()) + 1

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def is_independent(self) -> bool:
        return self.n_clusters == len(self)

    @cached_property
    def held(self) -> Array:
        """The rows that get out-of-fold predictions: all, or a sample of a large table."""
        rows = np.flatnonzero(self.folds >= 0)
        most = min(_MAX_HELD_TARGETS // len(self.targets.names), _MAX_HELD_FEATURES // self.width)
        return np.asarray(rows[spread_positions(len(rows), min(_MAX_HELD_ROWS, most))])

    def with_held(self, count: int) -> Array:
        """The held-out rows first, and then others, to make up about `count`."""
        others = np.setdiff1d(spread_positions(len(self), count), self.held, assume_unique=True)
        return np.concatenate([self.held, others])

    def weights_of(self, rows: Array) -> Array:
        """As (1, rows) or (outputs, rows)."""
        return np.ones((1, len(rows))) if self.weights is None else self.weights[rows].T.copy()

    def targets_of(self, rows: Array) -> Array:
        """As (outputs, rows), with NaN where one is missing."""
        return np.array(self.targets.values[rows].T, np.float64, order="C")

    def sources(self, held: Array) -> tuple[Array, Array]:
        """The dataset's rows that went into these ascending positions, and into which of them."""
        if self.places is None:
            return held, np.arange(len(held))
        rows = np.flatnonzero(np.isin(self.places, held))
        return rows, np.searchsorted(held, self.places[rows])

    def scheme(self, held: Array) -> str:
        """How these rows were held out, in words."""
        together = {
            "groups": f"each of the {self.n_clusters:,} groups stays together",
            "series": "the rows follow each other in time, so they are split in blocks",
            "rows": "rows with equal inputs stay together",
            "settings": "a few settings recur, so each one's rows are spread over the folds",
        }[self.kind]
        if len(held) < np.count_nonzero(self.folds >= 0):
            return f"{len(self.sources(held)[0]):,} rows held out; {together}"
        return f"{self.n_folds}-fold cross-validation; {together}"

    def extended(self, x: Array, y: Array, weight: float) -> "TrainingSet":
        """With further rows of this weight, which are never held out."""
        count, weights = len(x), self.weights_of(np.arange(len(self))).T
        return replace(
            self,
            inputs=replace(
                self.inputs, values=np.vstack([self.inputs.values, x]), row_numbers=None
            ),
            targets=replace(
                self.targets, values=np.vstack([self.targets.values, y]), row_numbers=None
            ),
            weights=np.pad(weights, ((0, count), (0, 0)), constant_values=weight),
            clusters=np.append(self.clusters, self.n_clusters + np.arange(count)),
            folds=np.append(self.folds, np.full(count, -1)),
        )

    def take(self, rows: Array) -> "TrainingSet":
        return replace(
            self,
            inputs=self.inputs.take(rows),
            targets=self.targets.take(rows),
            weights=None if self.weights is None else self.weights[rows],
            clusters=renumbered(self.clusters[rows]),
            folds=self.folds[rows],
            places=None,
        )


def _is_revisited(dataset: Dataset, rows: Array, counts: Array, starts: Array) -> Array:
    """For each distinct input: whether new rows will repeat it, so that folds must share it."""
    sizes, totals = np.diff(starts, append=len(rows)), np.add.reduceat(counts, starts)
    is_mixed = sizes > 1  # copies may be an accident, but differing targets were really observed
    if not is_mixed.any():
        return is_mixed
    columns = zip(dataset.inputs.values[rows[starts]].T, dataset.inputs.categories, strict=True)
    is_discrete = all(known or len(np.unique(values)) <= 2 for values, known in columns)
    is_the_rule = totals[is_mixed].sum() > totals.sum() / 4
    return np.asarray((is_mixed | is_the_rule) & (totals > (1 if is_discrete else _MAX_REPLICATES)))


def _spread(counts: Array, is_spread: Array) -> tuple[Array, Array, Array]:
    """Deal the marked rows' counts over the folds in turn: each piece's row, fold and count."""
    whole = np.maximum(counts.round(), 1.0) * is_spread
    ends = np.cumsum(whole)[:, None] + np.arange(N_FOLDS)
    pieces = ends // N_FOLDS - (ends - whole[:, None]) // N_FOLDS
    pieces[~is_spread, 0] = 1.0
    rows, folds = np.nonzero(pieces)
    share = pieces[rows, folds] / pieces.sum(axis=1)[rows]
    return rows, np.where(is_spread[rows], folds, -1), counts[rows] * share


def _normalised(weights: Array | None, targets: Table) -> Array | None:
    weights = None if weights is None else weights.reshape(len(targets), -1) / weights.max()
    if count_empty(targets):
        weights = ~np.isnan(targets.values) * (1.0 if weights is None else weights)
    if weights is None:
        return None
    return np.asarray(weights / (weights.sum(0) + 1e-300) * np.count_nonzero(weights, axis=0))


def _strata(targets: Table, labels: Array | None) -> Array:
    values = targets.values
    return np.nan_to_num(values[:, 0]) if labels is None else np.asarray(values.argmax(axis=1))


def make_training_set(dataset: Dataset, rng: np.random.Generator) -> TrainingSet:
    found, labels = find_clusters(dataset), dataset.labels
    kind = found.kind if found else "rows"
    if dataset.inputs.values.size > MAX_MERGED_CELLS:
        clusters = found.numbers if found else renumbered(fingerprints(dataset.inputs.values))
        folds = deal(clusters, _strata(dataset.targets, labels), N_FOLDS, rng)
        weights = _normalised(dataset.weights, dataset.targets)
        return TrainingSet(dataset.inputs, dataset.targets, weights, labels, clusters, kind, folds)

    rows, counts, keys, sets = distinct_rows(dataset)
    starts = run_starts(keys)
    sizes, totals = np.diff(starts, append=len(rows)), np.add.reduceat(counts, starts)
    is_revisited = _is_revisited(dataset, rows, counts, starts)
    # Several classes at one input were really observed again, and so were revisited settings.
    is_counted = is_revisited | ((sizes > 1) & (labels is not None))
    sample_size = float(np.where(is_counted, totals, 1.0).sum())
    part = renumbered(found.numbers[rows]) if found else np.full(len(rows), -1)
    pieces = np.arange(len(rows))  # the set of copies that each is, or is a part of
    if not found and is_revisited.any():
        pieces, part, counts = _spread(counts, is_revisited.repeat(sizes))
        rows, keys, kind = rows[pieces], keys[pieces], "settings"
    if len(starts) < len(rows):
        order = np.lexsort((part, keys))
        rows, counts, keys, part = rows[order], counts[order], keys[order], part[order]
        starts, pieces = run_starts(keys, part), pieces[order]

    observed = np.array(dataset.targets.values[rows], np.float64)
    places = run_numbers(starts, len(rows))
    means, weights = observed, counts
    if len(starts) < len(rows):
        known = ~np.isnan(observed) * counts[:, None]
        weights = np.add.reduceat(known, starts)
        fractions = known / np.maximum(weights, 1e-300)[places]
        means = np.add.reduceat(fractions * np.nan_to_num(observed), starts)
        means[weights == 0] = np.nan
        weights = weights if np.isnan(observed).any() else weights[:, 0]
    targets = replace(dataset.targets.take(rows[starts]), values=means)
    clusters = part[starts] if found else np.arange(len(starts))
    folds = deal(clusters, _strata(targets, labels), N_FOLDS, rng)
    if not found:
        folds = renumbered(np.where(part[starts] < 0, folds, part[starts]))
    return TrainingSet(
        dataset.inputs.take(rows[starts]),
        targets,
        _normalised(weights, targets),
        labels,
        clusters,
        kind,
        folds,
        sample_size / len(starts),
        len(rows) / len(starts),
        places[np.unique(pieces, return_index=True)[1]][sets],
    )
