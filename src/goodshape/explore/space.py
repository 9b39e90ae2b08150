"""The inputs that a question ranges over, as the image of a unit cube.

The cube has an axis for each input that is free to vary. An axis covers a range evenly on the
model's own scale, or is cut into equal cells, one for each level. Rows are (rows, columns) of
floats as in a `Table`: a category is its code, and a date its seconds.
"""

import math
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dates import DATE
from goodshape.data.table import Table, find_columns, label, listed, nearest_first, to_table_like
from goodshape.dynamics.model import DynamicModel
from goodshape.model.columns import Columns
from goodshape.model.model import Model
from goodshape.transforms.encoding import CENTRE, SCALE, SOFTNESS

Bounds = Mapping[Any, Any] | None
_MIN_ROUNDED_SPAN = 1e5  # seconds, from which a range of dates is searched in whole ones


def model_of(estimator: Any, task: str) -> Model:
    """The model inside a fitted `Regressor` or `Classifier`. `task` names the caller."""
    # The property raises if it is not fitted, and `hasattr` on the instance would hide that.
    model = estimator._model if hasattr(type(estimator), "_model") else estimator
    if isinstance(model, DynamicModel):
        raise ValueError(
            f"{task} needs a model of independent rows, and this one is dynamic: its outputs "
            "depend on earlier inputs too."
        )
    if not isinstance(model, Model):
        raise TypeError(
            f"{task} needs a fitted goodshape Regressor or Classifier, not a "
            f"{type(estimator).__name__}."
        )
    if model.code_layer is not None:
        raise ValueError(f"{task} needs a model with targets, and this one is an autoencoder.")
    return model


def _find(key: Any, names: Sequence[str], kind: str) -> int:
    if isinstance(key, Integral) and not isinstance(key, bool):
        if not -len(names) <= int(key) < len(names):
            raise ValueError(
                f"There is no {kind} at position {key}; the {kind}s are {listed(names)}, "
                "counted from 0."
            )
        return int(key) % len(names)
    try:
        return find_columns([str(key)], names)[0]
    except ValueError:
        shown = listed(nearest_first(str(key), names))
        raise ValueError(f"There is no {kind} named {key!r}; the {kind}s are {shown}.") from None


def find_input(model: Model, key: Any) -> int:
    """An input's position, given that or its name."""
    return _find(key, model.inputs.names, "input")


def find_output(model: Model, key: Any) -> int:
    """An output's position, given that or its name. None will do if there is only one.

    A classifier's outputs are its classes, and a label comes before a position.
    """
    names = model.outputs.names
    if key is None:
        if len(names) > 1:
            raise ValueError(f"The model has {len(names)} outputs; name one of {listed(names)}.")
        return 0
    if model.labels is not None and label(key) in (labels := [*map(label, model.labels)]):
        return labels.index(label(key))
    return _find(key, names, "output")


def on_scale(values: Array, softness: Array) -> Array:
    """asinh(value / softness), or the value itself where the softness is 0."""
    if not softness.any():
        return values
    return np.where(softness > 0, np.arcsinh(values / np.where(softness, softness, 1)), values)


@dataclass(frozen=True)
class Space:
    inputs: Columns
    low: Array  # this and the rest have an entry for each column
    high: Array
    softness: Array  # of the scale asinh(x / softness), or 0 for a linear one
    levels: tuple[tuple[float, ...], ...]  # the values allowed, in order; none for a range

    @cached_property
    def free(self) -> Array:
        """The column of each of the cube's axes."""
        return np.flatnonzero(self.low < self.high)

    @cached_property
    def n_levels(self) -> Array:
        """For each axis; 0 for a range."""
        return np.array([len(self.levels[place]) for place in self.free], np.intp)

    def linear(self) -> "Space":
        """The same space, covered evenly in the user's units."""
        return replace(self, softness=np.zeros_like(self.softness))

    def _scaled(self, values: Array) -> Array:
        return on_scale(values, self.softness[self.free])

    @cached_property
    def _ends(self) -> Array:
        return self._scaled(np.array([self.low, self.high])[:, self.free])

    def rows(self, points: Array) -> Array:
        """From (points, axes) in the cube. Its faces give exactly the bounds."""
        (start, end), softness = self._ends, self.softness[self.free]
        low, high = self.low[self.free], self.high[self.free]
        values = start + points * (end - start)
        if (is_log := softness > 0).any():
            values[:, is_log] = softness[is_log] * np.sinh(values[:, is_log])
        rows = np.tile(self.low, (len(points), 1))
        rows[:, self.free] = np.where(points <= 0, low, np.where(points >= 1, high, values))
        for axis in np.flatnonzero(self.n_levels):
            levels = np.array(self.levels[self.free[axis]])
            cells = (points[:, axis] * len(levels)).astype(np.intp).clip(0, len(levels) - 1)
            rows[:, self.free[axis]] = levels[cells]
        for place in (each.place for each in self.inputs.dates):
            if self.high[place] - self.low[place] > _MIN_ROUNDED_SPAN:
                rows[:, place] = rows[:, place].round()
        return rows.clip(self.low, self.high)

    def points(self, rows: Array) -> Array:
        """The inverse of `rows`. A level goes to its cell's centre, and an excluded one to NaN."""
        start, end = self._ends
        points = (self._scaled(rows[:, self.free]) - start) / (end - start)
        for axis in np.flatnonzero(self.n_levels):
            matches = rows[:, self.free[axis], None] == self.levels[self.free[axis]]
            centres = (matches.argmax(axis=1) + 0.5) / self.n_levels[axis]
            points[:, axis] = np.where(matches.any(axis=1), centres, np.nan)
        return np.asarray(points)

    def slopes(self, rows: Array) -> Array:
        """Each free column's derivative by its axis, as (rows, axes); 0 for levels."""
        (start, end), softness = self._ends, self.softness[self.free]
        slopes = np.where(softness > 0, np.hypot(softness, rows[:, self.free]), 1.0)
        return np.asarray(slopes * (end - start) * (self.n_levels == 0))

    def sobol(self, count: int, seed: int = 0) -> Array:
        """(count, axes) of a scrambled Sobol sequence, which is most even at a power of 2."""
        from scipy.stats import qmc

        engine = qmc.Sobol(len(self.free), seed=seed)
        return np.asarray(engine.random_base2(math.ceil(math.log2(count)))[:count])

    def table(self, rows: Array) -> Table:
        """For the model's methods."""
        return replace(self.inputs.layout, values=rows)

    def frame(self, rows: Array) -> Any:
        """As a data frame with the model's column names, and its categories and dates."""
        import pandas as pd

        columns: dict[str, Any] = dict(zip(self.inputs.names, rows.T, strict=True))
        for name, known in zip(self.inputs.names, self.inputs.categories, strict=True):
            if known:
                columns[name] = np.array(known, object)[columns[name].astype(np.intp)]
        for each in self.inputs.dates:
            columns[self.inputs.names[each.place]] = each.timestamps(rows[:, each.place])
        return pd.DataFrame(columns)

    def cells(self, row: Array) -> list[Any]:
        """One row of `frame`."""
        is_plain = not (self.inputs.dates or self.inputs.is_text.any())
        return list(row.tolist() if is_plain else self.frame(row[None]).astype(object).iloc[0])

    def text(self, place: int, value: float) -> str:
        """A cell, for a message."""
        if known := self.inputs.categories[place]:
            return known[int(value)]
        column = self.inputs.layout.date_column(place)
        return column.text(value) if column else f"{value:.6g}"


def _number(inputs: Columns, place: int, value: Any) -> float:
    """A bound as a table would hold it."""
    import pandas as pd

    name, known = inputs.names[place], inputs.categories[place]
    if known:
        if label(value) not in known:
            shown = listed(nearest_first(label(value), known))
            raise ValueError(f"Input {name!r} has no category {value!r}; it has {shown}.")
        return float(known.index(label(value)))
    column = inputs.layout.date_column(place)
    try:
        if column:
            like = Table(np.empty((0, 1)), (name,), ((),), dates=(replace(column, place=0),))
            value = to_table_like(pd.DataFrame({name: [value]}), like).values[0, 0]
        number = float(value)
    except (TypeError, ValueError):
        kind = "a number" if not column else "a time, such as 14:30"
        kind = "a date, such as 2025-03-31" if column and column.kind == DATE else kind
        raise ValueError(f"A bound of {name!r} must be {kind}, not {value!r}.") from None
    if not math.isfinite(number):
        raise ValueError(f"A bound of {name!r} must be finite, not {number}.")
    return number


def _read(inputs: Columns, place: int, given: Any) -> tuple[float, float, tuple[float, ...]]:
    """One column's ends and levels."""
    name = inputs.names[place]
    if isinstance(given, str) or not np.iterable(given):
        given = {given}
    values: Collection[Any] = list(given)
    if inputs.is_text[place] or isinstance(given, Set):
        if not (levels := sorted({_number(inputs, place, each) for each in values})):
            raise ValueError(f"The bounds of {name!r} allow no value.")
        return levels[0], levels[-1], tuple(levels)
    if len(values) != 2:
        raise ValueError(
            f"The bounds of {name!r} must be (low, high), one value or a set of values, "
            f"not {given!r}."
        )
    low, high = (
        float(default) if end is None else _number(inputs, place, end)
        for end, default in zip(values, inputs.ranges[:, place], strict=True)
    )
    return low, high, ()


def _default_levels(inputs: Columns) -> list[tuple[float, ...]]:
    """Every category, and 0 and 1 for a column that held nothing else.

    A variable between 0 and 1 with mean m has the variance m(1 − m) only if it is never between.
    """
    levels = [tuple(map(float, range(len(known)))) for known in inputs.categories]
    for place, recipe in zip(inputs.encoding.sources, inputs.encoding.recipe, strict=True):
        mean, variance = recipe[CENTRE], recipe[SCALE] ** 2
        is_unit = not levels[place] and inputs.ranges[:, place].tolist() == [0, 1]
        if is_unit and math.isclose(variance, mean * (1 - mean), rel_tol=1e-9):
            levels[place] = (0.0, 1.0)
    return levels


def make_space(model: Model, bounds: Bounds = None) -> Space:
    """The training range, but for the inputs that `bounds` has, by name or position.

    A bound is (low, high), where None keeps the training range's end; a fixed value; a list of
    categories; or a set of the numbers allowed.
    """
    if not isinstance(bounds, Mapping | None):
        raise TypeError(
            f"bounds must be a dict from inputs to their bounds, such as {{0: (1.0, 2.0)}}, "
            f"not a {type(bounds).__name__}."
        )
    inputs, encoding, seen = model.inputs, model.inputs.encoding, set()
    (low, high), levels = inputs.ranges.astype(np.float64), _default_levels(inputs)
    for place in np.flatnonzero(inputs.is_text).tolist():
        low[place], high[place] = 0, levels[place][-1]
    for key, given in (bounds or {}).items():
        if (place := find_input(model, key)) in seen:
            raise ValueError(f"Input {inputs.names[place]!r} is bounded twice.")
        seen.add(place)
        if given is not None:
            low[place], high[place], levels[place] = _read(inputs, place, given)
    softness = np.zeros(len(low))
    np.maximum.at(softness, encoding.sources, encoding.recipe[:, SOFTNESS])
    space = Space(inputs, low, high, softness, tuple(levels))
    for place in np.flatnonzero(low > high).tolist():
        raise ValueError(
            f"The bounds of {inputs.names[place]!r} are crossed: the low one, "
            f"{space.text(place, low[place])}, is above the high one, "
            f"{space.text(place, high[place])}."
        )
    return space
