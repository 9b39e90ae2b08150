"""Adam (Kingma and Ba 2015), with a rate that falls to zero over the last half of the steps."""

import math

import numpy as np

from goodshape.arrays import Array
from goodshape.runtime.compiler import kernel
from goodshape.solvers.protocol import Report, SampledProblem, StopReason
from goodshape.solvers.stochastic import Epochs, descend

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-10
_WARM_UP_STEPS = 20


@kernel
def _move(weights: Array, gradient: Array, mean: Array, square: Array, rate: float) -> None:
    for i in range(len(weights)):
        # The tiny constant keeps a dead unit's moments from decaying into slow subnormals.
        g = gradient[i] + 1e-100
        mean[i] += (1 - _MEAN_DECAY) * (g - mean[i])
        square[i] += (1 - _SQUARE_DECAY) * (g * g - square[i])
        weights[i] -= rate * mean[i] / (math.sqrt(square[i]) + _EPSILON)


def adam(problem: SampledProblem, start: Array, report: Report, epochs: Epochs) -> StopReason:
    mean, square = np.zeros((2, len(start)))
    n_steps = epochs.n_steps

    def update(weights: Array, gradient: Array, step: int) -> None:
        schedule = min(1.0, step / _WARM_UP_STEPS, 2 * (n_steps + 1 - step) / n_steps)
        unbiasing = math.sqrt(1 - _SQUARE_DECAY**step) / (1 - _MEAN_DECAY**step)
        _move(weights, gradient, mean, square, epochs.learning_rate * schedule * unbiasing)

    return descend(problem, start, report, epochs, update)
