"""The simulation error, as a problem for Levenberg–Marquardt.

Its value is ½ mean((precision^½ (f − y))²) + ½ Σ decay θ².
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.runs import Batch
from goodshape.dynamics.simulation import sensitivities
from goodshape.dynamics.system import System
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.objectives.curvature import WeightSpace

_DIFFERENCE_STEP = 0.1


@dataclass(frozen=True)
class _Point:
    weights: Array
    residuals: Array
    jacobian: Array

    @cached_property
    def matrix(self) -> Array:
        return np.asarray(self.jacobian.T @ self.jacobian)


@dataclass(frozen=True, eq=False)
class SimulationError:
    system: System
    batch: Batch
    loss: Gaussian
    decay: Array
    # The last two points, which the solver asks about again. Retuning the decay keeps them.
    _points: list[_Point] = field(default_factory=list)

    repulsion = None
    typical_value = math.inf  # the curvature is always exact

    @cached_property
    def _scores(self) -> Array:
        is_scored = self.batch.is_scored
        return np.asarray(is_scored * np.sqrt(self.loss.precision / is_scored.sum())[:, None])

    @cached_property
    def _flat_scores(self) -> Array:
        scores = self._scores.transpose(2, 0, 1)
        return np.asarray(scores[scores > 0])

    @cached_property
    def outputs_of_cells(self) -> Array:
        return np.nonzero(self._scores.transpose(2, 0, 1))[2]

    def residuals(self, weights: Array) -> Array:
        return np.asarray(
            self._flat_scores * self.batch.errors(self.batch.simulate(self.system, weights))
        )

    def at(self, weights: Array) -> _Point:
        for point in self._points:
            if point.weights is weights:
                self._points[:] = [point]
                return point
        batch, system = self.batch, self.system
        regressors = np.empty((len(batch.rows), system.lags.n_regressors, batch.rows.shape[1]))
        outputs = batch.simulate(system, weights, regressors)
        del self._points[1:]
        jacobian = np.empty((len(self._flat_scores), len(weights)))
        sensitivities(
            system.dynamics(weights),
            batch.measured,
            batch.corrections(system),
            outputs,
            regressors,
            self._scores,
            jacobian,
        )
        self._points.append(_Point(weights, self._flat_scores * batch.errors(outputs), jacobian))
        return self._points[-1]

    def penalty(self, weights: Array) -> float:
        return 0.5 * float(self.decay @ weights**2)

    def mean_loss(self, weights: Array) -> float:
        known = [point.residuals for point in self._points if point.weights is weights]
        residuals = known[0] if known else self.residuals(weights)
        return 0.5 * float(residuals @ residuals)

    def value_and_gradient(self, weights: Array) -> tuple[float, Array]:
        point = self.at(weights)
        gradient = point.residuals @ point.jacobian + self.decay * weights
        # A chaotic run's sensitivities overflow, and no step can be taken from there.
        is_usable = np.abs(gradient).max() < 1e100
        return self.mean_loss(weights) + self.penalty(weights) if is_usable else math.inf, gradient

    def linearise(self, weights: Array, damping: float = 0.0, *_: Any) -> WeightSpace:
        return WeightSpace(self.at(weights).matrix, self.decay)

    sketch = linearise

    def second_derivative(self, weights: Array, direction: Array) -> Array:
        """Jᵀ r″, with r″ from a forward difference along `direction`."""
        point, h = self.at(weights), _DIFFERENCE_STEP
        slope = (self.residuals(weights + h * direction) - point.residuals) / h
        return np.asarray(2 / h * (slope - point.jacobian @ direction) @ point.jacobian)
