"""A fitted model of a system over time, in users' units."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import numeric_targets
from goodshape.data.frames import as_pandas, is_frame
from goodshape.data.table import Table, to_table_like
from goodshape.dynamics.ensemble import SystemBag, trimmed_mean
from goodshape.dynamics.error_growth import ErrorGrowth
from goodshape.dynamics.prediction import run_ahead, run_freely
from goodshape.dynamics.runs import Batch, Run
from goodshape.dynamics.sampling import Clock
from goodshape.dynamics.signals import Signals, order_by_record
from goodshape.model.columns import Columns
from goodshape.model.model import flags_of, join_flags
from goodshape.model.record import Record
from goodshape.runtime.workers import count_threads, workers
from goodshape.selection.scores import MODELS
from goodshape.transforms.transform import require

MAX_SETTLING_STEPS = 4096
RANGE_MARGIN = 0.05  # of its training range, by which an output may pass that unflagged


def _check_validation(validation: dict[str, Any]) -> None:
    """The parts that the report reads."""
    require(type(validation["scheme"]) is str and type(validation["cautions"]) is list)
    require(all(type(each) is str for each in validation["cautions"]))
    require(type(validation["scores"]) is list)
    for each in validation["scores"]:
        require(type(each["target"]) is type(each["measure"]) is str)
        require(all(isinstance(each[key], float) for key in MODELS))


@dataclass(frozen=True)
class Simulation:
    """Arrays are (rows, outputs), in the user's order and units."""

    model: "DynamicModel"
    signals: Signals
    outputs: Array
    deviation: Array  # 0 where the output is a given measurement

    def interval(self, level: float) -> tuple[Array, Array]:
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, not {level!r}.")
        half = stdtrit(self.model.error_growth.degrees_of_freedom, (1 + level) / 2) * self.deviation
        return self.outputs - half, self.outputs + half

    @cached_property
    def is_outside(self) -> Array:
        low, high = self.model.outputs.ranges
        return np.asarray(
            np.abs(self.outputs - (low + high) / 2)
            > (0.5 + RANGE_MARGIN) * (high - low) + 1e-9 * np.abs(high)
        )

    def flags(self) -> Array:
        """For each row, its held, unseen or outlying cells and outputs, or ""."""
        inputs, outputs = self.model.inputs, self.model.outputs
        empty, unseen, outside = flags_of(inputs, self.signals.inputs.values).values()
        none = np.zeros_like(self.is_outside)
        kinds = {
            "held from the row before": np.hstack([empty, none]),
            "unseen category": np.hstack([unseen, none]),
            "outside the data": np.hstack([outside, self.is_outside]),
        }
        return join_flags(kinds, inputs.names + outputs.names)


@dataclass(frozen=True)
class DynamicModel:
    inputs: Columns
    outputs: Columns
    bags: tuple[SystemBag, ...]
    ensemble_weights: Array  # (bags, outputs); each column sums to 1
    error_growth: ErrorGrowth
    settling_steps: int  # that bring it to rest under a held input; 0 if it has no rest
    record: Record
    flat: bool = False  # whether the one output came as a vector
    clock: Clock | None = None
    group_name: str = ""  # the column that told its records apart, on the command line
    # The training rows, and their (rows, outputs) held-out free runs by the model and a linear one.
    held_out: tuple[Signals, Array, Array] | None = field(
        default=None, metadata={"is_stored": False}
    )

    def __post_init__(self) -> None:
        n_outputs = len(self.outputs.names)
        require(self.bags and self.ensemble_weights.shape == (len(self.bags), n_outputs))
        require(
            self.outputs.encoding.n_outputs == self.error_growth.variances.shape[1] == n_outputs
        )
        for lags in (bag.members[0].lags for bag in self.bags):
            require(lags.n_outputs == n_outputs)
            require(len(lags.dead_times) == self.inputs.encoding.n_outputs)
        require(0 <= self.settling_steps <= MAX_SETTLING_STEPS)
        require(np.allclose(self.ensemble_weights.sum(axis=0), 1, atol=1e-3))
        require(not self.outputs.is_text.any())
        if self.record.validation:
            _check_validation(self.record.validation)

    @property
    def leading(self) -> SystemBag:
        return self.bags[self.ensemble_weights.sum(axis=1).argmax()]

    @property
    def is_linear(self) -> bool:
        return all(bag.is_linear for bag in self.bags)

    @property
    def n_weights(self) -> int:
        return sum(len(member.weights) for bag in self.bags for member in bag.members)

    def _measured(self, y: Any, n_rows: int) -> Array:
        measured = np.full((n_rows, len(self.outputs.names)), np.nan)
        if y is not None and len(y := as_pandas(y)):
            layout = self.outputs.layout
            given = to_table_like(
                y if is_frame(y) else numeric_targets(y).values, layout, "y_start"
            )
            if len(given) > n_rows:
                raise ValueError(
                    f"y_start has {len(given):,} rows, but the inputs have only {n_rows:,}."
                )
            measured[: len(given)] = given.values
        return measured

    def signals(self, u: Any, y: Any = None, groups: Any = None) -> Signals:
        """`y` holds the outputs of the first rows, with NaN where there is none."""
        table = to_table_like(as_columns(u), self.inputs.layout, "DynamicRegressor")
        order, is_start = order_by_record(groups, len(table))
        times = self.clock.read(u) if self.clock and len(table) else None
        if self.clock and times:
            is_start |= self.clock.gaps(times, order, is_start)
        columns = self.inputs, self.outputs
        signals = Signals.of(columns, table, self._measured(y, len(table)), order, is_start)
        return replace(signals, times=times)

    def simulate(
        self, signals: Signals, horizon: int | None = None, n_jobs: int | None = None
    ) -> Simulation:
        """Every measured output corrects the state. Without a `horizon`, it is also given back."""
        if horizon is not None and not (isinstance(horizon, Integral) and horizon > 0):
            raise ValueError(f"horizon must be a whole number from 1 up, not {horizon!r}.")
        records = signals.records
        mean, spread, ages = (np.zeros(records.outputs.shape) for _ in range(3))
        with workers(count_threads(n_jobs)) as pool:
            for start, stop in records.stretches:
                runs = []
                for bag in self.bags:
                    record = Batch.of(records, bag.members[0].lags, [Run(start, stop, stop, stop)])

                    def run(k: int, bag: SystemBag = bag, record: Batch = record) -> Array:
                        if horizon is None:
                            return run_freely(bag.members[k], record, self.settling_steps)
                        gains = bag.tracking_gains[k]
                        return run_ahead(
                            bag.members[k], gains, record, self.settling_steps, horizon
                        )

                    runs.append(np.array(pool.map(run, range(len(bag.members)))))
                pairs = list(zip(self.ensemble_weights, runs, strict=True))
                centre = mean[start:stop] = sum(w * trimmed_mean(each) for w, each in pairs)
                spread[start:stop] = sum(
                    w * np.median((each - centre) ** 2, axis=0) for w, each in pairs
                )
                ages[start:stop] = _ages(
                    records.outputs[start:stop], horizon or 1, self.error_growth.ages[-1]
                )[:, None]
        variance = np.maximum(self.error_growth.variance(ages[:, 0]), spread)
        decoding = self.outputs.decoding
        outputs = signals.in_given_order(decoding.forward(mean.T.copy()).T)
        deviation = signals.in_given_order(np.sqrt(variance) * decoding.scale)
        if not (is_finite := np.isfinite(outputs + deviation).all(axis=1)).all():
            (row,) = signals.inputs.labels_of(np.flatnonzero(~is_finite)[:1])
            raise ValueError(
                f"The run overflows in row {row}: the values given are far too large, or the "
                "model is damaged."
            )
        is_given = ~np.isnan(signals.outputs) & (horizon is None)
        return Simulation(
            self, signals, np.where(is_given, signals.outputs, outputs), deviation * ~is_given
        )


def as_columns(u: Any) -> Any:
    """One input may come as a vector."""
    u = as_pandas(u)
    if isinstance(u, Table) or is_frame(u):
        return u
    return (
        u.to_frame(u.name or 0)
        if hasattr(u, "to_frame")
        else np.asarray(u)[:, None]
        if np.ndim(u) == 1
        else u
    )


def _ages(measured: Array, horizon: int, unmeasured: float) -> Array:
    """Rows since the last measurement that is at least `horizon` rows back."""
    rows = np.arange(len(measured))
    last = np.maximum.accumulate(np.where(np.isnan(measured).all(axis=1), -1, rows))
    last = np.where(rows >= horizon, last[np.maximum(rows - horizon, 0)], -1)
    return np.where(last < 0, np.maximum(rows, unmeasured), rows - last)
