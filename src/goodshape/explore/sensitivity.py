"""Sobol's variance-based sensitivity indices, for inputs that are independent and uniform.

    first_i = Var(E[y | x_i]) / Var(y)        total_i = E[Var(y | every input but x_i)] / Var(y)

SciPy estimates them (Saltelli et al. 2010) from the model at two samples A and B, and at A with
each column in turn taken from B. The samples double until the indices settle.
"""

import warnings
from typing import Any

import numpy as np
from scipy.stats import qmc, sobol_indices

from goodshape.arrays import Array
from goodshape.explore.space import Bounds, Space, make_space, model_of
from goodshape.model.model import Model

ASSUMPTION = "The indices assume inputs that are independent, and uniform over their bounds."
_FIRST_SAMPLES, _MAX_SAMPLES = 1024, 65536
_TOLERANCE = 0.005  # of any index's change when the samples double
_MAX_ERROR = 0.02  # past which the user is told
_MAX_WORK = 4e10  # multiply-adds, past which they do not double again
_UNIT_WORK = 40  # what an activation costs, in those


def _evaluate(model: Model, space: Space, points: Array, n_jobs: int | None) -> Array:
    """(2 + axes, outputs, samples): at A, at B, and at each mixture."""
    a, b = (space.rows(half) for half in np.hsplit(points, 2))
    columns = np.arange(a.shape[1])

    def predict(rows: Array) -> Array:
        return model.predict(space.table(rows), n_jobs).T

    mixed = (predict(np.where(columns == place, b, a)) for place in space.free)
    return np.array([predict(a), predict(b), *mixed])


def _estimate(values: Array) -> Array:
    """(2, outputs, axes): the first-order and the total indices; 0 for a constant output."""
    spread = np.ptp(values, axis=(0, 2))
    varies = spread > 1e-13 * np.abs(values).max(axis=(0, 2))
    indices = np.zeros((2, values.shape[1], len(values) - 2))
    for output in np.flatnonzero(varies):
        # SciPy mishandles a lone input, so the list of them ends in one that changes nothing.
        f = values[[*range(len(values)), 0], output, None] / spread[output]
        with np.errstate(divide="ignore", invalid="ignore"):
            result = sobol_indices(func={"f_A": f[0], "f_B": f[1], "f_AB": f[2:]}, n=f.shape[2])
        indices[:, output] = result.first_order[:-1], result.total_order[:-1]
    total = indices[1].clip(0, 1)
    return np.array([indices[0].clip(0, total), total])


def _indices(model: Model, space: Space, n_jobs: int | None) -> tuple[Array, float]:
    """(2, outputs, inputs), and the most that the last doubling changed any of them."""
    indices = np.zeros((2, len(model.outputs.names), len(model.inputs.names)))
    if not len(space.free):
        return indices, 0.0
    n_units = sum(bag.network.n_units * len(bag.members) for bag in model.bags)
    row_work = model.n_weights + _UNIT_WORK * n_units
    engine = qmc.Sobol(2 * len(space.free), seed=0)
    values = _evaluate(model, space, engine.random(_FIRST_SAMPLES), n_jobs)
    latest = _estimate(values)
    while True:
        more = _evaluate(model, space, engine.random(values.shape[2]), n_jobs)
        values, previous = np.dstack([values, more]), latest
        latest = _estimate(values)
        change, work = np.abs(latest - previous).max(), values[:, 0].size * row_work
        if change < _TOLERANCE or values.shape[2] >= _MAX_SAMPLES or 2 * work > _MAX_WORK:
            indices[:, :, space.free] = latest
            return indices, float(change)


def index_frame(model: Model, bounds: Bounds, n_jobs: int | None) -> Any:
    """By (output, input)."""
    import pandas as pd

    (first, total), error = _indices(model, make_space(model, bounds).linear(), n_jobs)
    names = model.outputs.names, model.inputs.names
    index = pd.MultiIndex.from_product(names, names=["output", "input"])
    frame = pd.DataFrame({"first": first.ravel(), "total": total.ravel()}, index)
    frame.attrs = {"note": ASSUMPTION, "sampling_error": error}
    return frame


def unsettled(frame: Any) -> str | None:
    if (error := frame.attrs["sampling_error"]) <= _MAX_ERROR:
        return None
    return f"Sampling stopped before the indices settled: they may be off by {error:.2f}."


def sensitivity(model: Any, bounds: Bounds = None) -> Any:
    """The share of each output's variance that each input causes: alone, and with interactions.

    The result is a data frame with the columns "first" and "total". Its index is the input's name,
    or (output, input) if the model has several outputs. The indices assume inputs that are
    independent, and uniform over `bounds`, which are as in `optimize`.
    """
    fitted = model_of(model, "sensitivity")
    frame = index_frame(fitted, bounds, getattr(model, "n_jobs", None))
    if remark := unsettled(frame):
        warnings.warn(remark, stacklevel=2)
    return frame.droplevel("output") if len(fitted.outputs.names) == 1 else frame
