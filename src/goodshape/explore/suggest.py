"""The next runs to make."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import numeric_targets
from goodshape.data.frames import as_pandas, is_frame
from goodshape.data.table import Table, find_columns, listed
from goodshape.explore.candidates import Candidates
from goodshape.explore.improvement import seek_minimum
from goodshape.explore.observations import Observations
from goodshape.explore.restoring import have_integer_types, rows_like
from goodshape.explore.space import Bounds, find_input, find_output, make_space, model_of
from goodshape.explore.variance_reduction import reduce_variance
from goodshape.model.model import Model
from goodshape.runtime.workers import serial_blas

GOALS = ("accuracy", "minimize", "maximize")
MAX_RUNS = 1000
_MAX_OUTPUTS = 6  # that guide a design for accuracy; of more, some are taken from all over


def require_numbers(model: Model) -> None:
    if model.labels is not None:
        raise ValueError("suggest needs a model that predicts numbers, and this one has classes.")


def _runs(model: Model, X: Any) -> Table:
    runs = model.table(X)
    runs = replace(runs, values=runs.values.astype(np.float64))
    runs.refuse(np.isinf(runs.values), "infinity")
    return runs


def _targets(model: Model, y: Any, n_rows: int) -> Array:
    """(outputs, rows), in the model's order."""
    y, names = as_pandas(y), model.outputs.names
    if is_frame(y) and model.outputs.named and y.shape[1] > 1:
        y = y.iloc[:, find_columns(names, y.columns)]
    targets = numeric_targets(y)
    if len(targets.names) != len(names):
        raise ValueError(
            f"y has {len(targets.names)} columns, and the model has {len(names)}: {listed(names)}."
        )
    if len(targets) != n_rows:
        raise ValueError(
            f"X has {n_rows:,} rows and y has {len(targets):,}; give NaN for a run that is pending."
        )
    targets.refuse(np.isinf(targets.values), "infinity")
    return np.array(targets.values.T, np.float64)


def _for_accuracy(
    model: Model, runs: Table, targets: Array, output: Any
) -> dict[int, Observations]:
    """Each output that guides the design, on the scale of the model's error bars."""
    names = model.outputs.names
    places = np.linspace(0, len(names) - 1, min(len(names), _MAX_OUTPUTS)).round().astype(int)
    encoded = np.where(np.isnan(targets), np.nan, model.outputs.encoding.forward(targets))
    return {
        place: Observations.of(model, runs, encoded[place], names[place])
        for place in (places.tolist() if output is None else [find_output(model, output)])
    }


def suggest(
    model: Any,
    X: Any,
    y: Any,
    n: int = 4,
    goal: str = "accuracy",
    bounds: Bounds = None,
    output: Any = None,
) -> Any:
    """The next `n` runs to make, as rows like those of `X`, the most useful first.

    `model` is a fitted `Regressor`, and `X` and `y` are the runs so far. A row whose target is
    empty is pending: it is not suggested again, and the new runs allow for what it will show.

    The `goal` "accuracy" puts runs where they most reduce the error over the whole of `bounds`,
    and so more of them where the runs so far predict each other worst. It serves all outputs, or
    only `output`. "minimize" and "maximize" take the runs with the greatest expected improvement
    in `output`, a name or a position that is needed if there are several.

    `bounds` are as for `optimize`, and default to the training range. A column of whole numbers
    or whole days gets such values, unless one of its bounds is a fraction. One that held at most
    12 different whole numbers, and has no bounds, gets only those.

    No run repeats another, or a row of `X`; if fewer than `n` are left, that is a `ValueError`.
    The same model and table always give the same runs.

    >>> from goodshape import Regressor
    >>> X = np.array([[0.0], [0.15], [0.4], [0.55], [0.8], [1.0]])
    >>> y = (X[:, 0] - 0.3) ** 2
    >>> suggest(Regressor(random_state=0).fit(X, y), X, y, n=1, goal="minimize").round(1)
    array([[0.3]])
    """
    model = model_of(model, "suggest")
    require_numbers(model)
    if not isinstance(goal, str) or goal not in GOALS:
        raise ValueError(f"goal must be 'accuracy', 'minimize' or 'maximize', not {goal!r}.")
    if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= n <= MAX_RUNS:
        raise ValueError(f"n must be a whole number from 1 to {MAX_RUNS:,}, not {n!r}.")
    space, runs = make_space(model, bounds), _runs(model, X)
    if not len(space.free):
        raise ValueError("Every input is fixed, so there is no run to choose; widen the bounds.")
    targets = _targets(model, y, len(runs))
    bounded = {find_input(model, key) for key, each in (bounds or {}).items() if each is not None}
    candidates = Candidates.of(space, runs, bounded, have_integer_types(X, runs))
    with serial_blas:
        if goal == "accuracy":
            outputs = _for_accuracy(model, runs, targets, output)
            points = reduce_variance(model, candidates, outputs, n)
        else:
            place, sign = find_output(model, output), 1 if goal == "minimize" else -1
            name = model.outputs.names[place]
            signed = Observations.of(model, runs, sign * targets[place], name, keeps_least=True)
            points = seek_minimum(candidates, signed, n)
    return rows_like(X, space, candidates.rows(points))
