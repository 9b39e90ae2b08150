"""What to tell the user about an optimum, in sentences."""

from collections.abc import Iterator

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import listed
from goodshape.explore.problem import TOLERANCE, Problem
from goodshape.explore.space import Space, make_space, on_scale
from goodshape.model.held_out import LEVEL
from goodshape.model.model import Model

_WIDE = 2.5  # times the usual interval
_BEYOND = 0.5  # of the range of an output in the data
_NORMAL_WIDTH = 3.29  # of a 90% interval, in deviations
_SAMPLES = 32


def shortfalls(problem: Problem, values: Array, outputs: Array) -> list[str]:
    """The target and the constraints that one point misses."""
    goal, names, unmet = problem.goal, problem.model.outputs.names, []
    violations = problem.violations(values)[0]
    if goal.target is not None and problem.objective(values)[0][0] > TOLERANCE**2:
        scope = "bounds and constraints" if np.isfinite(goal.limits).any() else "bounds"
        unmet.append(
            f"The target {names[goal.output]} = {goal.target:g} cannot be met within the {scope}; "
            f"the nearest value found is {outputs[goal.output]:.6g}."
        )
    for place in np.flatnonzero(violations):
        is_above = int(violations[place] > 0)
        limit = f"{names[place]} {'><'[is_above]}= {goal.limits[is_above, place]:g}"
        others = " with the others" * int(np.isfinite(goal.limits).any(axis=0).sum() > 1)
        unmet.append(
            f"The constraint {limit} cannot be met{others} within the bounds; the nearest value "
            f"found is {outputs[place]:.6g}."
        )
    return unmet


def _on_bounds(space: Space, row: Array) -> list[str]:
    return [
        f"{space.inputs.names[place]} = {space.text(place, row[place])} ({side})"
        for place in space.free[space.n_levels == 0]
        for side, ends in (("low", space.low), ("high", space.high))
        if row[place] == ends[place]
    ]


def _usual_width(model: Model, place: int) -> float:
    """Of an output's interval, on the output's own scale.

    The held-out error is that at the data, which may fill little of the training range. But it is
    in the user's units, so on a log-like scale the range is sampled.
    """
    softness = model.outputs.decoding.amplitude[place]
    for score in () if softness else model.record.validation.get("scores") or ():
        if (score["target"], score["measure"]) == (model.outputs.names[place], "RMSE"):
            return _NORMAL_WIDTH * float(score["network"])
    space = make_space(model)
    ends = np.array(model.interval(space.table(space.rows(space.sobol(_SAMPLES))), LEVEL, 1))
    return float(np.quantile(np.ptp(on_scale(ends[:, :, place], softness), axis=0), 0.25))


def caveats(
    problem: Problem, row: Array, outputs: Array, intervals: dict[str, tuple[float, float]]
) -> Iterator[str]:
    """Reasons to doubt that the optimum at `row` is the real one."""
    model, space, goal = problem.model, problem.space, problem.goal
    if resting := _on_bounds(space, row):
        beyond = "; a better one may lie beyond" * (goal.target is None)
        yield f"The answer rests on a bound{beyond}: {listed(resting)}."
    if len(outside := np.flatnonzero(model.inputs.is_outside(row))):
        names = listed([model.inputs.names[place] for place in outside])
        yield f"The answer lies outside the training range of {names}, where the model is unsure."
    is_used = np.isfinite(goal.limits).any(axis=0) | (np.arange(len(outputs)) == goal.output)
    for place in np.flatnonzero(is_used).tolist() if intervals else ():
        name, (low, high) = model.outputs.names[place], model.outputs.ranges[:, place]
        if max(low - outputs[place], outputs[place] - high) > _BEYOND * (high - low) > 0:
            yield (
                f"The model is unsure here: {name} = {outputs[place]:.6g} is far beyond the "
                f"{low:.6g} to {high:.6g} of the data. Check the answer with a run."
            )
            continue
        ends = on_scale(np.array(intervals[name]), model.outputs.decoding.amplitude[place])
        width, usual = np.ptp(ends), _usual_width(model, place)
        # An exact fit's interval may be many times its usual width, and still negligible.
        if width > max(_WIDE * usual, 0.05 * problem.deviations[place]) and usual > 0:
            yield (
                f"The model is unsure here: the interval of {name} is {width / usual:,.1f} times "
                "its usual width, as happens far from the data. Check the answer with a run."
            )
