"""A fitted model: column transforms around an average of networks."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import UNSEEN, Table, to_table_like
from goodshape.model.columns import Columns
from goodshape.model.error_bars import ErrorBars
from goodshape.network.architecture import Network
from goodshape.network.kernels import mix
from goodshape.network.trace import Trace, outputs_of
from goodshape.objectives.losses import softmax
from goodshape.runtime.workers import count_threads, workers
from goodshape.solvers.protocol import StopReason

_BLOCK_VALUES = 40_000
_THREADED_WORK = 2e7  # multiply-adds from which a prediction is worth starting threads for


def linked(outputs: Array, classifies: bool) -> Array:
    """What is averaged over members: probabilities for classes, else the outputs themselves."""
    return softmax(outputs) if classifies else outputs


@dataclass(frozen=True)
class Record:
    """How the model was trained. The history and the stop reason are its best member's."""

    solver: str
    stop_reason: StopReason
    history: Array
    notes: tuple[str, ...] = ()  # what training decided by itself, in sentences
    settings: dict[str, Any] = field(default_factory=dict)
    determined: float = math.nan  # a member's effective number of parameters
    relevance: Array | None = None  # of each input, as shares
    noise: Array | None = None  # each target's deviation, in its own units


@dataclass(frozen=True)
class Model:
    inputs: Columns
    outputs: Columns
    network: Network
    members: Array  # (members, weights)
    shares: Array  # each member's share of the average
    record: Record
    flat: bool = False  # whether the one target came as a vector
    labels: Array | None = None  # of the classes, if the outputs are their probabilities
    error_bars: ErrorBars | None = None
    label_name: str = "class"  # the column that the classes came from
    code_layer: int | None = None  # an autoencoder's bottleneck, among the hidden layers

    @cached_property
    def _block_rows(self) -> int:
        return max(64, _BLOCK_VALUES // (self.network.sizes[0] + self.network.sizes[-1]))

    @cached_property
    def _takes_numbers(self) -> bool:
        return not any(self.inputs.layout.categories)

    def table(self, X: Any, owner: str = "the model") -> Table:
        return to_table_like(X, self.inputs.layout, owner)

    def by_block(
        self, table: Table, function: Callable[[Array], Array], n_jobs: int | None = None
    ) -> Array:
        """Join `function` of each block's features, which returns an array with rows first."""

        def run(start: int) -> Array:
            values = table.values[start : start + self._block_rows]
            try:
                return function(self.inputs.encode(values))
            except OverflowError:
                table.refuse(np.isinf(values), "infinity", start)
                raise

        starts = range(0, max(1, len(table)), self._block_rows)
        if len(table) * self.members.size < _THREADED_WORK:
            return np.concatenate([run(start) for start in starts])
        with workers(count_threads(n_jobs)) as threads:
            return np.concatenate(threads.map(run, starts))

    def average(self, features: Array) -> Array:
        """The members' mean outputs, as (outputs, rows) in the network's units."""
        network = self.network
        if self.labels is None:
            return mix(network.plan, float(network.gain), self.members, self.shares, features)
        each = [softmax(outputs_of(network, weights, features)) for weights in self.members]
        return np.asarray(np.tensordot(self.shares, each, 1))

    def _predict_block(self, features: Array) -> Array:
        return self.outputs.decode(self.average(features))

    def predict(self, X: Any, n_jobs: int | None = None, owner: str = "the model") -> Array:
        """(rows, outputs) in the user's units."""
        # A few rows in a plain array skip the table, which would take longer than the network.
        if (
            type(X) is np.ndarray
            and X.shape[1:] == (len(self.inputs.columns),)
            and len(X) <= self._block_rows
            and X.dtype.kind == "f"
            and self._takes_numbers
        ):
            try:
                return self._predict_block(self.inputs.encode(X))
            except OverflowError:
                pass  # the table below names the cell
        return self.by_block(self.table(X, owner), self._predict_block, n_jobs)

    def _deviation(self, features: Array) -> Array:
        if self.error_bars is None:
            raise ValueError("Only a model that predicts numbers has error bars.")
        overshoot = self.inputs.overshoot(features)
        return self.error_bars.deviation(
            self.network, self.members, self.shares, features, overshoot
        )

    def deviation(self, table: Table, n_jobs: int | None = None) -> Array:
        """The standard deviation of a new observation, as (rows, outputs)."""

        def run(features: Array) -> Array:
            stretch = self.outputs.stretch(self._predict_block(features))
            return np.asarray(self._deviation(features).T * stretch)

        return self.by_block(table, run, n_jobs)

    def interval(
        self, table: Table, level: float, n_jobs: int | None = None
    ) -> tuple[Array, Array]:
        """Bounds that hold a new observation with probability `level`. Log-like ones are skewed."""

        def run(features: Array) -> Array:
            half, mean = self._deviation(features), self.average(features)
            half *= self.error_bars.multiplier(level)[:, None] if self.error_bars else 0
            return np.stack([self.outputs.decode(mean + sign * half) for sign in (-1, 1)], axis=1)

        bounds = self.by_block(table, run, n_jobs)
        return bounds[:, 0], bounds[:, 1]

    def feature_jacobian(self, features: Array) -> Array:
        """The derivatives of `average`, as (rows, outputs, features)."""
        trace, n_outputs = Trace(self.network, features.shape[1]), self.network.sizes[-1]
        total = np.zeros((n_outputs, *features.shape))
        for weights, share in zip(self.members, self.shares, strict=True):
            outputs = trace.forward(weights, features)
            slopes = np.array([trace.input_jacobian(output) for output in range(n_outputs)])
            if self.labels is not None:
                p = softmax(outputs)[:, None]
                slopes = p * (slopes - (p * slopes).sum(axis=0))
            total += share * slopes
        return total.transpose(2, 0, 1)

    def jacobian(self, table: Table, n_jobs: int | None = None) -> Array:
        """(rows, outputs, inputs) in the user's units: 0 for a category or an empty cell."""
        firsts = np.searchsorted(self.inputs.sources, range(len(table.names)))

        def run(features: Array) -> Array:
            stretch = self.outputs.stretch(self._predict_block(features))
            return np.asarray(self.feature_jacobian(features)[:, :, firsts] * stretch[:, :, None])

        slopes, stretch = self.by_block(table, run, n_jobs), self.inputs.stretch(table.values)
        stretch[np.isnan(table.values) | [bool(each) for each in table.categories]] = 0.0
        return np.asarray(slopes / np.where(stretch > 0, stretch, np.inf)[:, None])

    def flags(self, table: Table) -> Array:
        """For each row, which of its cells were imputed, unseen or outside the data, or ""."""
        values, (low, high) = table.values, self.inputs.ranges
        is_text = np.array([bool(each) for each in table.categories])
        margin = 1e-9 * np.maximum(np.abs(low), np.abs(high))
        kinds = {
            "imputed": np.isnan(values),
            "unseen category": is_text & (values == UNSEEN),
            "outside the data": ~is_text & ((values < low - margin) | (values > high + margin)),
        }
        flags, names = np.full(len(values), "", object), np.array(table.names, object)
        for kind, cells in kinds.items():
            for row in np.flatnonzero(cells.any(axis=1)):
                flags[row] += f"{'; ' if flags[row] else ''}{kind}: {', '.join(names[cells[row]])}"
        return flags
