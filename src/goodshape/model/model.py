"""A fitted model: a weighted sum of bags of networks, in users' units."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import UNSEEN, Table, to_table_like, without_codes
from goodshape.likelihoods.categorical import Categorical
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.model.bag import Bag, Pullback
from goodshape.model.columns import Columns
from goodshape.model.error_bars import ErrorBars, epistemic_variance
from goodshape.model.held_out import HeldOut
from goodshape.model.record import Record
from goodshape.runtime.workers import count_threads, workers
from goodshape.transforms.transform import require

_BLOCK_VALUES = 40_000
_JACOBIAN_VALUES = 2_000_000  # in a block's storage
_THREADED_WORK = 2e7  # multiply-adds from which a prediction is worth starting threads for


def likelihood_of(labels: Array | None, n_outputs: int) -> Likelihood:
    return Gaussian(np.ones(n_outputs)) if labels is None else Categorical(n_outputs)


@dataclass(frozen=True)
class Model:
    """Methods that take `x` want (columns, rows), and give (outputs, rows)."""

    inputs: Columns
    outputs: Columns
    bags: tuple[Bag, ...]
    ensemble_weights: Array  # (bags, outputs); each column sums to 1
    record: Record
    flat: bool = False  # whether the one target came as a vector
    labels: Array | None = None  # of the classes, if the outputs are their probabilities
    error_bars: ErrorBars | None = None
    label_name: str = "class"  # the column that the classes came from
    code_layer: int | None = None  # an autoencoder's bottleneck, among the hidden layers
    nonnegative: tuple[int, ...] = ()  # outputs that are held at 0 or above inside the data's range
    held_out: HeldOut | None = field(default=None, metadata={"is_stored": False})

    def __post_init__(self) -> None:
        n_inputs, n_outputs = len(self.inputs.names), len(self.outputs.names)
        require(self.bags and self.ensemble_weights.shape == (len(self.bags), n_outputs))
        require(all(b.n_inputs == n_inputs and b.n_outputs == n_outputs for b in self.bags))
        require(self.outputs.encoding.n_outputs == n_outputs and not self.outputs.is_text.any())
        require(all(0 <= output < n_outputs for output in self.nonnegative))
        if self.labels is not None:
            require(self.labels.shape == (n_outputs,) and not any(b.outputs for b in self.bags))
        if self.code_layer is not None:
            require(0 <= self.code_layer < len(self.bags[0].network.sizes) - 2)
        if bars := self.error_bars:
            require(len(bars.floor) == n_outputs and self.labels is None)
            require(bars.reach is None or bars.reach.shape == (n_inputs,))
            require(not bars.noise or bars.noise.n_inputs == n_inputs + n_outputs)

    @cached_property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.labels, len(self.outputs.names))

    @property
    def leading(self) -> Bag:
        """The bag with the most weight."""
        return self.bags[self.ensemble_weights.sum(axis=1).argmax()]

    @property
    def is_linear(self) -> bool:
        return all(
            len(bag.network.sizes) == 2 and bag.inputs[-1] is bag.encoding for bag in self.bags
        )

    @cached_property
    def floors(self) -> Array:
        """The least that each output may be inside the training range."""
        return np.where(np.isin(np.arange(len(self.outputs.names)), self.nonnegative), 0.0, -np.inf)

    @property
    def n_members(self) -> int:
        return sum(len(bag.members) for bag in self.bags)

    @cached_property
    def n_weights(self) -> int:
        return sum(bag.n_weights for bag in self.bags)

    @cached_property
    def _block_rows(self) -> int:
        widest = max(max(each.n_outputs for each in bag.inputs) for bag in self.bags)
        return max(96, _BLOCK_VALUES // (widest + len(self.outputs.names)))

    @cached_property
    def _takes_plain_numbers(self) -> bool:
        return not (self.inputs.is_text.any() or self.inputs.codes.size)

    def table(self, X: Any, owner: str = "the model") -> Table:
        table = to_table_like(X, self.inputs.layout, owner)
        if not self.inputs.codes.size:
            return table
        return replace(table, values=without_codes(table.values, self.inputs.codes))

    def by_block(
        self,
        table: Table,
        function: Callable[[Array], Array],
        n_jobs: int | None = None,
        size: int | None = None,
    ) -> Array:
        """Join `function` of each block's `x`, which returns an array with rows first."""
        size = size or self._block_rows

        def run(start: int) -> Array:
            values = np.ascontiguousarray(table.values[start : start + size], np.float64)
            try:
                return function(values.T)
            except OverflowError:
                table.refuse(np.isinf(values), "infinity", start)
                raise

        starts = range(0, max(1, len(table)), size)
        if len(table) * self.n_weights < _THREADED_WORK:
            return np.concatenate([run(start) for start in starts])
        with workers(count_threads(n_jobs)) as threads:
            return np.concatenate(threads.map(run, starts))

    def _stacked(self, predictions: Iterable[Array]) -> Array:
        if len(self.bags) == 1:
            return next(iter(predictions))
        pairs = zip(self.ensemble_weights, predictions, strict=True)
        return np.asarray(sum(weights[:, None] * each for weights, each in pairs))

    def _unheld_mean(self, x: Array) -> Array:
        return self._stacked([bag.predict(self.likelihood, x) for bag in self.bags])

    def _held(self, x: Array, values: Array) -> Array:
        """`values`, with the nonnegative outputs raised to 0 in rows inside `undated_bounds`."""
        if not self.nonnegative or not values.min(initial=0.0) < 0:
            return values
        rows = np.flatnonzero((values < self.floors[:, None]).any(axis=0))
        cells, (low, high) = x.T[rows], self.inputs.undated_bounds
        rows, values = rows[~((cells < low) | (cells > high)).any(axis=1)], values.copy()
        values[:, rows] = np.maximum(values[:, rows], self.floors[:, None])
        return values

    def mean(self, x: Array) -> Array:
        return self._held(x, self._unheld_mean(x))

    def predict(self, X: Any, n_jobs: int | None = None, owner: str = "the model") -> Array:
        """(rows, outputs) in the user's units."""
        # A few rows in a plain array skip the table, which would take longer than the network.
        if (
            type(X) is np.ndarray
            and X.shape[1:] == (len(self.inputs.names),)
            and len(X) <= self._block_rows
            and X.dtype.kind == "f"
            and self._takes_plain_numbers
        ):
            try:
                return self.mean(X.T).T
            except OverflowError:
                pass  # the table below names the cell
        return self.by_block(self.table(X, owner), lambda x: self.mean(x).T, n_jobs)

    @property
    def _error_bars(self) -> ErrorBars:
        if self.error_bars is None:
            raise ValueError("Only a model that predicts numbers has error bars.")
        return self.error_bars

    def _spread(self, x: Array) -> tuple[Array, Array, Array]:
        """The prediction and its deviation on the error bars' scale, and that scale's unit."""
        bars = self._error_bars
        predictions = np.array([bag.predict(self.likelihood, x) for bag in self.bags])
        deviations = np.array([bag.deviation(x) for bag in self.bags])
        mean = self._held(x, self._stacked(predictions))
        centre, unit = (
            self.outputs.encoding.forward(mean),
            self.outputs.decoding.derivative_at(mean),
        )
        epistemic = epistemic_variance(self.ensemble_weights, predictions, deviations, mean, unit)
        return (
            centre,
            bars.deviation(x, centre, epistemic, self.inputs.overshoot(x, bars.reach)),
            unit,
        )

    def deviation(self, table: Table, n_jobs: int | None = None) -> Array:
        """The standard deviation of a new observation, as (rows, outputs)."""
        return self.by_block(table, lambda x: np.multiply(*self._spread(x)[1:]).T, n_jobs)

    def interval(
        self, table: Table, level: float, n_jobs: int | None = None
    ) -> tuple[Array, Array]:
        """Bounds that hold a new observation with probability `level`. They may be skewed."""
        quantiles, decoding = self._error_bars.quantiles(level), self.outputs.decoding

        def run(x: Array) -> Array:
            centre, deviation, _ = self._spread(x)
            ends = (decoding.forward(centre + each[:, None] * deviation) for each in quantiles)
            return np.stack([self._held(x, end).T for end in ends], axis=1)

        bounds = self.by_block(table, run, n_jobs)
        return bounds[:, 0], bounds[:, 1]

    def pullback_rows(self, count: int) -> int:
        """Rows in a block, if `count` derivatives of each are to fit in memory."""
        widest = max(each.n_outputs for bag in self.bags for each in (*bag.inputs, *bag.outputs))
        n_units = sum(len(bag.members) * bag.network.n_units for bag in self.bags)
        return max(1, min(self._block_rows, _JACOBIAN_VALUES // (count * widest + 3 * n_units)))

    def linearised(self, x: Array) -> tuple[Array, Pullback]:
        """The mean, and its pullback from (count, outputs, rows) to `x`."""
        parts = [bag.linearised(self.likelihood, x) for bag in self.bags]
        mean = self._stacked([outputs for outputs, _ in parts])
        held = self._held(x, mean)

        def backward(cotangent: Array) -> Array:
            free = cotangent * (held == mean)
            each = zip(self.bags, self.ensemble_weights[:, :, None], parts, strict=True)
            return np.asarray(sum(bag.to_columns(x, back(w * free)) for bag, w, (_, back) in each))

        return held, backward

    def jacobian(self, table: Table, n_jobs: int | None = None) -> Array:
        """(rows, outputs, inputs) in the user's units: 0 for a category or an empty cell.

        A date's unit is the second.
        """
        n_outputs = len(self.outputs.names)

        def run(x: Array) -> Array:
            return self.linearised(x)[1](np.eye(n_outputs)[:, :, None]).transpose(2, 0, 1)

        return self.by_block(table, run, n_jobs, self.pullback_rows(n_outputs))

    def flags(self, table: Table) -> Array:
        """For each row, which of its cells were imputed, unseen or outside the data, or ""."""
        spans = list(table.names)
        for column in self.inputs.dates:
            spans[column.place] += f" ({self.inputs.span(column)})"
        return join_flags(flags_of(self.inputs, table.values), table.names, spans)


def flags_of(inputs: Columns, values: Array) -> dict[str, Array]:
    return {
        "imputed": np.isnan(values),
        "unseen category": inputs.is_text & (values == UNSEEN),
        "outside the data": inputs.is_outside(values),
    }


def join_flags(kinds: dict[str, Array], names: Sequence[str], spans: Sequence[str] = ()) -> Array:
    """A text for each row, from (rows, columns) marks of each kind.

    `spans` take the names' place for what is outside the data.
    """
    flags = np.full(len(next(iter(kinds.values()))), "", object)
    for kind, cells in kinds.items():
        columns = np.array(spans if spans and kind == "outside the data" else names, object)
        for row in np.flatnonzero(cells.any(axis=1)):
            flags[row] += f"{'; ' if flags[row] else ''}{kind}: {', '.join(columns[cells[row]])}"
    return flags
