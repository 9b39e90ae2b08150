"""The inputs at which a model's output is least, greatest or on target."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.explore.caveats import caveats, shortfalls
from goodshape.explore.multistart import Batch, polish, search
from goodshape.explore.point import Point
from goodshape.explore.problem import TOLERANCE, Goal, Problem
from goodshape.explore.space import Bounds, find_output, make_space, model_of
from goodshape.model.held_out import LEVEL
from goodshape.model.model import Model
from goodshape.runtime.workers import workers

_NEAR = 1e-2  # to a target, in deviations, from where a polish will reach it


@dataclass(frozen=True)
class Optimum:
    x: Point  # a value for each input, by position or by name; `predict([x])` gives `y`
    y: float
    interval: tuple[float, float] | None  # holds 90% of new observations; None for a class
    output: str  # the name of `y`
    outputs: dict[str, float]  # all of them
    intervals: dict[str, tuple[float, float]]
    success: bool  # whether the target and the constraints are met
    notes: tuple[str, ...]  # any shortfalls, then any reasons for caution


def _number(value: Any, what: str) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if math.isnan(number):
        raise ValueError(f"{what} must be a number, not {value!r}.")
    return number


def _limits(model: Model, constraints: Mapping[Any, Any] | None) -> Array:
    if not isinstance(constraints, Mapping | None):
        raise TypeError(
            "constraints must be a dict from outputs to (low, high), "
            f"not a {type(constraints).__name__}."
        )
    limits, seen = np.outer([-np.inf, np.inf], np.ones(len(model.outputs.names))), set()
    for key, given in (constraints or {}).items():
        name = model.outputs.names[place := find_output(model, key)]
        if place in seen:
            raise ValueError(f"Output {name!r} is constrained twice.")
        seen.add(place)
        ends = [given] * 2 if isinstance(given, str) or not np.iterable(given) else list(given)
        if len(ends) != 2:
            raise ValueError(f"The limits of {name!r} must be (low, high), not {given!r}.")
        for side, end in enumerate(ends):
            if end is not None:
                limits[side, place] = _number(end, f"A limit of {name!r}")
        low, high = limits[:, place]
        if low > high or low == np.inf or high == -np.inf:
            raise ValueError(
                f"The limits of {name!r} are crossed: nothing lies from {low:g} to {high:g}."
            )
    return limits


def make_goal(
    model: Model, output: Any, maximize: bool, target: Any, constraints: Mapping[Any, Any] | None
) -> Goal:
    if not isinstance(maximize, bool | np.bool_):
        raise TypeError(f"maximize must be True or False, not {maximize!r}; `output` takes a name.")
    if target is not None:
        if maximize:
            raise ValueError("Ask for a maximum or for a target, not for both.")
        if math.isinf(target := _number(target, "The target")):
            raise ValueError(f"The target must be finite, not {target}.")
    sign = -1.0 if maximize else 1.0
    return Goal(find_output(model, output), sign, target, _limits(model, constraints))


def _surest(problem: Problem, found: Batch) -> Batch:
    """Of the many points that hit a target, the one with the narrowest interval."""
    misses = np.sqrt(problem.objective(found.values)[0]) + problem.infeasibility(found.values)
    if problem.model.error_bars is None or not (misses < _NEAR).any():
        return found
    near, space = found.take(misses < _NEAR), problem.space
    deviations = problem.model.deviation(space.table(space.rows(near.points)), 1)
    surest = polish(problem, near.take([int(deviations[:, problem.goal.output].argmin())]))
    is_hit = problem.objective(surest.values)[0][0] <= TOLERANCE**2
    return surest if is_hit and not problem.infeasibility(surest.values)[0] else found


def find_optimum(model: Model, goal: Goal, bounds: Bounds) -> tuple[Optimum, list[str]]:
    """The result, and those of its notes that say what was not met."""
    space, names, intervals = make_space(model, bounds), model.outputs.names, {}
    with workers(1):  # batches are too small to gain by BLAS's threads
        problem, found = search(model, space, goal)
        if goal.target is not None:
            found = _surest(problem, found)
        best = found.take([problem.best(found.values)])
        # A solver stops within rounding of a face.
        point = np.where(np.abs(best.points - 0.5) > 0.5 - 1e-12, best.points.round(), best.points)
        table = space.table(space.rows(point))
        outputs = model.predict(table)[0]
        if model.error_bars:
            low, high = (end[0].tolist() for end in model.interval(table, LEVEL))
            intervals = dict(zip(names, zip(low, high, strict=True), strict=True))
        unmet = shortfalls(problem, best.values, outputs)
        notes = (*unmet, *caveats(problem, table.values[0], outputs, intervals))
    name = names[goal.output]
    return Optimum(
        Point(space.cells(table.values[0]), model.inputs.names),
        float(outputs[goal.output]),
        intervals.get(name),
        name,
        dict(zip(names, outputs.tolist(), strict=True)),
        intervals,
        not unmet,
        notes,
    ), unmet


def optimize(
    model: Any,
    output: str | int | None = None,
    maximize: bool = False,
    target: float | None = None,
    bounds: Bounds = None,
    constraints: Mapping[Any, Any] | None = None,
) -> Optimum:
    """The inputs that minimise or maximise an output of a fitted model, or bring it to `target`.

    `bounds` maps inputs, by name or position, to (low, high), a fixed value, a list of categories
    or a set of numbers; the others keep to the training range. `constraints` maps outputs to
    (low, high), where None is no limit. If a target or a constraint cannot be met, it warns, and
    the result is the nearest point found. The same call always gives the same answer.

    >>> from goodshape import Regressor
    >>> X = np.linspace(0, 3, 30)[:, None]
    >>> best = optimize(Regressor(random_state=0).fit(X, np.sin(X[:, 0])), maximize=True)
    >>> print(f"{best.x[0]:.2f} {best.y:.2f}")
    1.57 1.00
    """
    fitted = model_of(model, "optimize")
    goal = make_goal(fitted, output, maximize, target, constraints)
    optimum, unmet = find_optimum(fitted, goal, bounds)
    for each in unmet:
        warnings.warn(each, stacklevel=2)
    return optimum
