"""A fitted model: column transforms around an average of networks."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.model.columns import Columns
from goodshape.model.table import Table, to_table_like
from goodshape.network.architecture import Network
from goodshape.network.kernels import mix
from goodshape.network.workers import count_threads, workers
from goodshape.solvers.protocol import StopReason

HISTORY = np.dtype([("iteration", "i8"), ("seconds", "f8"), ("loss", "f8"), ("validation", "f8")])

_BLOCK_VALUES = 40_000
_THREADED_WORK = 2e7  # multiply-adds from which a prediction is worth starting threads for


@dataclass(frozen=True)
class Record:
    """How the model was trained. The history and the stop reason are its best member's."""

    solver: str
    stop_reason: StopReason
    history: Array
    notes: tuple[str, ...] = ()  # what training decided by itself, in sentences
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    inputs: Columns
    outputs: Columns
    network: Network
    members: Array  # (members, weights)
    shares: Array  # each member's share of the average
    record: Record
    flat: bool = False  # whether the one target came as a vector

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
        return mix(network.plan, float(network.gain), self.members, self.shares, features)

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
