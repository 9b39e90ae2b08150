"""Plain back-propagation with momentum: v ← momentum v − rate g, then w ← w + v."""

import numpy as np

from goodshape.arrays import Array
from goodshape.solvers.protocol import Report, SampledProblem, StopReason
from goodshape.solvers.stochastic import Epochs, descend


def backpropagation(
    problem: SampledProblem, start: Array, report: Report, epochs: Epochs, momentum: float = 0.9
) -> StopReason:
    velocity = np.zeros(len(start))

    def update(weights: Array, gradient: Array, _: int) -> None:
        velocity[:] = momentum * velocity - epochs.learning_rate * gradient
        weights += velocity

    return descend(problem, start, report, epochs, update)
