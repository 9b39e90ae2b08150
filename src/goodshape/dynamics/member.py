"""Fitting one system to some stretches, over ever longer horizons.

The first stage follows the measurements, so it cannot diverge. Each later one runs freely for
longer, from the last one's weights. The prior follows MacKay's evidence, with the rows counted by
the correlation time of the errors, as simulation errors are far from independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.arx import first_system
from goodshape.dynamics.candidates import Candidate
from goodshape.dynamics.objective import SimulationError
from goodshape.dynamics.observer import following, with_best_gains
from goodshape.dynamics.runs import N_START, Batch, Records, Stretch, correlation_time, free_runs
from goodshape.dynamics.system import System
from goodshape.inference.evidence import MAX_CHANGE, pooled_precision
from goodshape.inference.priors import weight_groups
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.runtime.monitor import Monitor
from goodshape.solvers.driver import Driver, Limits
from goodshape.solvers.levenberg_marquardt import levenberg_marquardt

# These were chosen on the records and plants of `benchmarks/dynamics.py`.
_FIRST_HORIZON, _HORIZON_GROWTH = 32, 8
_FOLLOWING, _FREE = Limits(15, 1e-3, 4), Limits(25, 1e-3, 4)  # for each stage
_FIRST_LAYER, _LAST_LAYER, _LINEAR = 1.0, 0.1, 0.01  # the prior's first precisions
_POOLING = 0.3
_RETUNE_EVERY = 3
_PRECISION_LIMITS = 1e-8, 1e4


def horizons(longest: int) -> list[int]:
    found = [_FIRST_HORIZON]
    while 2 * found[-1] < longest:
        found.append(found[-1] * _HORIZON_GROWTH)
    return [*found[:-1], longest]


@dataclass
class _Prior:
    groups: Array  # of each weight
    layers: Array  # of each group; the linear path is the last
    precision: Array
    strength: float

    @classmethod
    def of(cls, system: System, strength: float) -> "_Prior":
        none = np.empty(0, np.intp)
        groups, layers = weight_groups(system.network) if system.network else (none, none)
        precision = np.append(np.where(layers == 0, _FIRST_LAYER, _LAST_LAYER), _LINEAR)
        groups = np.concatenate([np.full(system.base.size, len(layers)), groups])
        return cls(groups, np.append(layers, 2), precision, strength)

    def applied(self, objective: SimulationError, weights: Array) -> SimulationError:
        residuals = objective.at(weights).residuals
        by_output = residuals[np.argsort(objective.outputs_of_cells, kind="stable")]
        temperature = residuals @ residuals * correlation_time(by_output) / len(residuals)
        return replace(objective, decay=self.precision[self.groups] * temperature)

    def retune(
        self, objective: SimulationError, weights: Array, step: int
    ) -> SimulationError | None:
        if step % _RETUNE_EVERY:
            return None
        gammas = self.applied(objective, weights).linearise(weights).effective_parameters()
        wanted = self.strength * pooled_precision(
            self.groups, self.layers, gammas, weights, _POOLING
        )
        wanted = np.clip(wanted, self.precision / MAX_CHANGE, self.precision * MAX_CHANGE)
        self.precision = np.clip(wanted, *_PRECISION_LIMITS)
        return self.applied(objective, weights)


def _trained(
    system: System, batch: Batch, prior: _Prior, limits: Limits, monitor: Monitor
) -> System:
    squares = batch.mean_squares(batch.simulate(system))
    loss = Gaussian(np.exp(np.log(squares).mean()) / squares)
    objective = SimulationError(system, batch, loss, np.zeros(len(system.weights)))
    if not np.isfinite(objective.value_and_gradient(system.weights)[0]):
        return system
    objective = prior.applied(objective, system.weights)
    driver = Driver(objective, limits, monitor, 0.0, retune=prior.retune)
    return replace(system, weights=driver.run(levenberg_marquardt, system.weights).weights)


def with_network(system: System, candidate: Candidate, rng: np.random.Generator) -> System:
    if (shape := candidate.shape) is None:
        return system
    sizes = (candidate.n_read, shape.width, system.lags.n_new)
    network = Network(sizes, (shape.activation, "identity"), output_bias=False)
    weights = shape.first_size * network.initial_weights(rng)
    network.layers(weights)[-1][:] *= 0.01
    return replace(system, network=network, weights=np.concatenate([system.weights, weights]))


def fit_stages(
    records: Records,
    stretches: list[Stretch],
    candidate: Candidate,
    lengths: list[int],
    rng: np.random.Generator,
    monitor: Monitor,
) -> Iterator[System]:
    """The system after training on free runs of each of these lengths."""
    lags = candidate.lags
    system = with_network(first_system(records, stretches, candidate), candidate, rng)
    prior = _Prior.of(system, candidate.shape.strength if candidate.shape else 1.0)
    followed = following(records, lags, stretches)
    with np.errstate(all="ignore"):
        system = _trained(system, followed, prior, _FOLLOWING, monitor)
    for length in lengths:
        batch = Batch.of(records, lags, free_runs(stretches, N_START, length))
        with np.errstate(all="ignore"):
            system = with_best_gains(system, followed, batch)
            system = _trained(system, batch, prior, _FREE, monitor)
        yield system
