"""Models of systems over time."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from goodshape.arrays import Array
from goodshape.data.dataset import numeric_targets
from goodshape.data.table import listed, to_table
from goodshape.dynamics.fit import fit_dynamic
from goodshape.dynamics.model import DynamicModel, Simulation, as_columns
from goodshape.dynamics.runs import N_START
from goodshape.estimators.base import SavedEstimator
from goodshape.runtime.monitor import Monitor


class DynamicRegressor(MultiOutputMixin, RegressorMixin, SavedEstimator):
    """Outputs that depend on the past of the inputs, fitted by the error of their simulation.

    Rows are evenly spaced in time. docs/dynamics.md describes the methods and fitted attributes.

    >>> u = np.random.default_rng(0).normal(size=100)
    >>> y = np.convolve(u, 0.5 ** np.arange(30))[:100]
    >>> DynamicRegressor(lags=1).fit(u, y).predict([0.0, 1, 0, 0]).round(2) + 0
    array([0.  , 1.  , 0.5 , 0.25])
    """

    model_: DynamicModel

    def __init__(
        self,
        lags: int | tuple[int, int] | str = "auto",
        *,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def fit(self, u: Any, y: Any, groups: Any = None) -> Self:
        """Rows that share a value of `groups` are one record. NaN in `y` is no measurement."""
        self._require(y)
        inputs, outputs, monitor = to_table(as_columns(u)), numeric_targets(y), Monitor()
        lags = self.get_params()["lags"]
        with monitor.showing("Training", bool(self.verbose)):
            model = fit_dynamic(inputs, outputs, groups, lags, self._seed(), self.n_jobs, monitor)
        for caution in model.record.validation["cautions"]:
            warnings.warn(caution, stacklevel=2)
        return self._adopt(replace(model, flat=np.ndim(y) == 1))

    def _adopt(self, model: DynamicModel) -> Self:
        lags, sources = model.leading.members[0].lags, model.inputs.encoding.sources
        self.lags_ = lags.outputs, lags.inputs
        self.dead_times_ = np.array(lags.dead_times)[np.unique(sources, return_index=True)[1]]
        self.n_members_ = sum(len(bag.members) for bag in model.bags)
        return super()._adopt(model)

    def _simulate(self, u: Any, y_start: Any, horizon: int | None, groups: Any) -> Simulation:
        if horizon is not None and y_start is None:
            raise ValueError("horizon predicts from measured outputs; pass them all as y_start.")
        model: DynamicModel = self._model
        return model.simulate(model.signals(u, y_start, groups), horizon, self.n_jobs)

    def _warned(self, run: Simulation) -> Simulation:
        if count := int(np.isnan(run.signals.inputs.values).sum()):
            warnings.warn(f"Held {count:,} empty input cells from the row before.", stacklevel=3)
        if run.is_outside.any():
            names = [run.model.outputs.names[k] for k in np.flatnonzero(run.is_outside.any(axis=0))]
            rows = np.flatnonzero(run.is_outside.any(axis=1))
            warnings.warn(
                f"The run leaves the training range of {listed(names)} in {len(rows):,} rows, from "
                f"row {rows[0]} on; flags() marks them.",
                stacklevel=3,
            )
        return run

    def _shaped(self, values: Array) -> Array:
        return values.ravel() if self.model_.flat else values

    def predict(
        self, u: Any, y_start: Any = None, horizon: int | None = None, groups: Any = None
    ) -> Array:
        """A free run, from rest or from `y_start`, the outputs of the first rows.

        With `horizon=k`, each row is predicted from the outputs up to k rows before it.
        """
        return self._shaped(self._warned(self._simulate(u, y_start, horizon, groups)).outputs)

    def predict_interval(
        self,
        u: Any,
        y_start: Any = None,
        level: float = 0.9,
        horizon: int | None = None,
        groups: Any = None,
    ) -> tuple[Array, Array]:
        """Low and high bounds that hold a new observation with probability `level`."""
        low, high = self._warned(self._simulate(u, y_start, horizon, groups)).interval(level)
        return self._shaped(low), self._shaped(high)

    def flags(
        self, u: Any, y_start: Any = None, horizon: int | None = None, groups: Any = None
    ) -> Array:
        """For each row, "" or the cells that were held, unseen or outside the data."""
        return self._simulate(u, y_start, horizon, groups).flags()

    def score(self, u: Any, y: Any, groups: Any = None) -> float:
        """R² of a free run, after each record's first rows have set its state."""
        model: DynamicModel = self._model
        signals = model.signals(u, y, groups)
        started = signals.first_rows_only(N_START)
        measured = np.where(np.isnan(started.outputs), signals.outputs, np.nan)
        errors = model.simulate(started, None, self.n_jobs).outputs - measured
        return float(np.mean(1 - np.nanmean(errors**2, axis=0) / np.nanvar(measured, axis=0)))
