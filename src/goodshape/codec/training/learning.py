"""Training the codec's networks with the ordinary engine: only the loss is the codec's own."""

import math
from typing import Any, NamedTuple

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.examples import N_TARGETS
from goodshape.codec.nets import LOG_SCALE_LIMIT, N_PARAMETERS
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.likelihoods.likelihood import Loss
from goodshape.network.architecture import Network
from goodshape.network.kernels import exp
from goodshape.objectives.objective import Objective
from goodshape.runtime.compiler import kernel
from goodshape.runtime.monitor import Monitor
from goodshape.solvers.adam import adam
from goodshape.solvers.driver import Driver, Limits
from goodshape.solvers.stochastic import Epochs

_CHECKED = 10_000  # examples on which the driver looks for divergence


class CodeLength(NamedTuple):
    """−log of a mixture's mass between two targets. The third target picks the mixture."""

    typical_value: float = 4.0

    @staticmethod
    @kernel
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        total, parts = 0.0, np.empty((4, 3))
        gradient[:] = 0.0
        for i in range(outputs.shape[1]):
            first, norm, mass = N_PARAMETERS * int(targets[2, start + i]), 0.0, 0.0
            for j in range(3):
                share, log_scale = exp(min(outputs[first + j, i], 50.0)), outputs[first + 6 + j, i]
                inverse = exp(-min(max(log_scale, -LOG_SCALE_LIMIT), LOG_SCALE_LIMIT))
                a = (targets[0, start + i] - outputs[first + 3 + j, i]) * inverse
                b = (targets[1, start + i] - outputs[first + 3 + j, i]) * inverse
                low, high = 1 / (1 + exp(-max(a, -60.0))), 1 / (1 + exp(-max(b, -60.0)))
                low_slope, high_slope = low * (1 - low), high * (1 - high)
                parts[0, j], parts[1, j] = share, share * (high - low)
                parts[2, j] = share * inverse * (high_slope - low_slope)
                parts[3, j] = (
                    share * (b * high_slope - a * low_slope) * (abs(log_scale) < LOG_SCALE_LIMIT)
                )
                norm, mass = norm + share, mass + parts[1, j]
            floored = mass + 1e-9 * norm
            total -= math.log(floored / norm)
            for j in range(3):
                gradient[first + j, i] = (parts[0, j] * mass / norm - parts[1, j]) / floored
                gradient[first + 3 + j, i] = parts[2, j] / floored
                gradient[first + 6 + j, i] = parts[3, j] / floored
        return total


def objective_on(network: Network, examples: Array) -> Objective:
    """One output is a least-squares prediction; more are mixtures."""
    inputs, targets = examples[:, :-N_TARGETS], examples[:, -N_TARGETS:]
    loss: Loss = Gaussian(np.ones(1)) if network.sizes[-1] == 1 else CodeLength()
    return Objective(network, Rows.of(inputs, targets), loss)


def learn(
    network: Network,
    weights: Array,
    examples: Array,
    n_examples: float,
    rate: float,
    monitor: Monitor | None = None,
    share: float = 0.0,
) -> Array:
    """The weights after Adam has seen about `n_examples`."""
    if not len(examples):
        return weights
    count, batch = (
        max(1, min(30, round(n_examples / len(examples)))),
        1024 if n_examples > 1e7 else 256,
    )
    epochs = Epochs(count, len(examples), batch, rate, np.random.default_rng(0))
    problem, sample = objective_on(network, examples), examples[:: 1 + len(examples) // _CHECKED]
    driver = Driver(objective_on(network, sample), Limits(count), monitor or Monitor(), share)
    run = driver.run(lambda _, start, report: adam(problem, start, report, epochs), weights)
    return run.weights
