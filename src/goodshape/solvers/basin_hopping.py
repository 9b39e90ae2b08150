"""Basin hopping: reinitialise one hidden unit, train on, and keep the better of the two minima."""

import contextlib
import math

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network
from goodshape.solvers.protocol import Problem, Report, Solver, Step, StopReason

_WINDOW = 8  # iterations
_PLATEAU = 5e-4  # a smaller relative fall in one window
_HOPE = 4  # windows in which a try must, at its present pace, overtake the best


class _Stalled(Exception):
    pass


def reinitialise(network: Network, weights: Array, rng: np.random.Generator) -> Array:
    """A copy in which one unit has new incoming weights, and no effect yet."""
    weights = weights.copy()
    layers, fresh = network.layers(weights), network.layers(network.initial_weights(rng))
    layer = int(rng.integers(len(layers) - 1))
    unit = rng.integers(len(layers[layer]))
    layers[layer][unit], layers[layer + 1][:, unit] = fresh[layer][unit], 0.0
    return weights


def basin_hopping(
    solver: Solver,
    network: Network,
    rng: np.random.Generator,
    problem: Problem,
    start: Array,
    report: Report,
) -> StopReason:
    """Run `solver` from one plateau to the next until `report`, which sees the best, stops it."""
    best = Step(start, math.inf)
    values: list[float] = []

    def follow(step: Step) -> None:
        nonlocal best
        best = step if step.value < best.value else best
        report(best)
        values.append(math.log(max(step.value, 1e-300)))
        if len(values) > _WINDOW:
            fall, behind = values[-1 - _WINDOW] - values[-1], values[-1] - math.log(best.value)
            if fall < max(_PLATEAU, behind / _HOPE):
                raise _Stalled

    while True:
        with contextlib.suppress(_Stalled):
            reason = solver(problem, start, follow)
            if not values:
                return reason
        values.clear()
        start = reinitialise(network, best.weights, rng)
