"""Basin hopping: reinitialise one hidden unit, train on, and keep the better of the two minima.

The unit is one that its layer can spare. With G the mean of a aᵀ over the layer's values a, and
w_j the weights that leave unit j, the best linear stand-in for that unit by the others is
W ← W − w_j (G⁻¹)_j / (G⁻¹)_jj. It leaves a mean squared change of ‖w_j‖² / (G⁻¹)_jj in the next
layer's sums: the saliency of Optimal Brain Surgeon (Hassibi and Stork 1993). So a hop loses little,
and is worth trying as soon as progress slows.
"""

import contextlib
import math

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.objectives.objective import Objective
from goodshape.solvers.protocol import Report, Solver, Step, StopReason

_WINDOW = 8  # iterations
# A plateau is a smaller relative fall in one window. Each try that fails makes that stricter.
_FIRST_PLATEAU, _LAST_PLATEAU, _TIGHTENING = 1e-2, 5e-4, 2
_HOPE = 4  # windows in which a try must, at its present pace, overtake the best
_SALIENCY_ROWS = 2000
_SALIENCY_NOISE = 2.0  # the deviation of its logarithm, so that tries differ in their unit
_RIDGE = 1e-8  # of G's largest entry


class _Stalled(Exception):
    pass


def reinitialise(
    network: Network, weights: Array, inputs: Array, rng: np.random.Generator
) -> Array:
    """A copy in which one unit has new incoming weights, and the others have taken over its job."""
    weights = weights.copy()
    layers, fresh = network.layers(weights), network.layers(network.initial_weights(rng))
    layer = int(rng.integers(len(layers) - 1))
    width, outgoing = len(layers[layer]), layers[layer + 1]
    values = np.ones((outgoing.shape[1], inputs.shape[1]))  # a last row, if any, feeds the biases
    values[:width] = outputs_of(network.up_to(layer), weights, inputs)
    gram = values @ values.T
    inverse = np.linalg.inv(gram / (gram.max() or 1.0) + _RIDGE * np.eye(len(gram)))
    saliency = ((outgoing**2).sum(axis=0) / inverse.diagonal())[:width]
    unit = (saliency * rng.lognormal(0.0, _SALIENCY_NOISE, width)).argmin()
    outgoing -= np.outer(outgoing[:, unit], inverse[unit] / inverse[unit, unit])
    layers[layer][unit] = fresh[layer][unit]
    return weights


def basin_hopping(
    solver: Solver,
    network: Network,
    rng: np.random.Generator,
    problem: Objective,
    start: Array,
    report: Report,
) -> StopReason:
    """Run `solver` from one plateau to the next until `report`, which sees the best, stops it."""
    best, plateau = Step(start, math.inf), _FIRST_PLATEAU
    sample = problem.rows.sample(_SALIENCY_ROWS)
    values: list[float] = []

    def follow(step: Step) -> None:
        nonlocal best
        best = step if step.value < best.value else best
        report(best)
        values.append(math.log(max(step.value, 1e-300)))
        if len(values) > _WINDOW:
            fall, behind = values[-1 - _WINDOW] - values[-1], values[-1] - math.log(best.value)
            if fall < max(plateau, behind / _HOPE):
                raise _Stalled

    while True:
        before, is_resumed = best, start is best.weights and best.value < math.inf
        with contextlib.suppress(_Stalled):
            reason = solver(problem, start, follow)
            if not values and not is_resumed:
                return reason
        values.clear()
        if best is before and not is_resumed and plateau > _LAST_PLATEAU:
            start, plateau = best.weights, max(plateau / _TIGHTENING, _LAST_PLATEAU)
        else:
            start = reinitialise(network, best.weights, sample.whole().inputs, rng)
