"""The loop over epochs and mini-batches that Adam and back-propagation share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.solvers.protocol import Report, SampledProblem, Step, StopReason

_STEPS_BETWEEN_CHECKS = 200


@dataclass(frozen=True)
class Epochs:
    count: int
    n_rows: int
    batch_size: int
    learning_rate: float
    rng: np.random.Generator

    @property
    def n_steps(self) -> int:
        return self.count * -(-self.n_rows // self.batch_size)


def descend(
    problem: SampledProblem,
    start: Array,
    report: Report,
    epochs: Epochs,
    update: Callable[[Array, Array, int], None],
) -> StopReason:
    """Call `update(weights, gradient, step)` for each batch. An iteration is an epoch."""
    weights, step = start.copy(), 0
    for _ in range(epochs.count):
        total, seen = 0.0, 0
        for batch in problem.batches(epochs.batch_size, epochs.rng):
            value, gradient = problem.on_batch(weights, batch)
            total, seen, step = total + value * len(batch), seen + len(batch), step + 1
            update(weights, gradient, step)
            if step % _STEPS_BETWEEN_CHECKS == 0:
                report(Step(weights.copy(), total / seen, ends_iteration=False))
        problem = report(Step(weights.copy(), total / seen)) or problem
    return StopReason.MAX_ITER
