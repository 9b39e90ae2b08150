"""Bayesian regularisation by MacKay's (1992) evidence procedure.

Each group g of weights has a Gaussian prior of precision α_g, and each output o has Gaussian
noise of variance σ_o². With A the posterior's precision, weight i is determined by the data to
the degree γ_i = 1 − α_i (A⁻¹)_ii, and the evidence is stationary where

    α_g = Σ_i γ_i / Σ_i w_i²,        σ_o² = MSE_o / (1 − γ / residuals).

The objective is the negative log posterior times T / n, where T is the geometric mean of the
noise variances and n the effective sample size. So decay = α T / n and precision_o = T / σ_o².
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Rows
from goodshape.inference.priors import Prior, weight_groups
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.objectives.least_squares import LeastSquares

_FIRST_PRECISION, _FIRST_CLASS_PRECISION = 3.0, 0.5
MAX_CHANGE = 3.0  # in one update
_MAX_PRECISION = 1e5
_OUTPUT_BIAS_PRECISION = 1e-2
_MIN_NOISE = 1e-20
# Each group counts this many imagined weights of its layer's mean precision.
_POOLING = 1.0


def squared_errors(network: Network, weights: Array, rows: Rows) -> Array:
    """Each output's weighted mean squared error."""
    total, count = np.zeros((2, network.sizes[-1]))
    for block in rows.blocks():
        outputs = outputs_of(network, weights, block.inputs)
        total += (block.weights * (outputs - block.targets) ** 2).sum(axis=1)
        count += block.weights.sum(axis=1)
    return np.asarray(total / np.maximum(count, 1e-300))


def pooled_precision(
    groups: Array, layers: Array, gammas: Array, weights: Array, pooling: float = _POOLING
) -> Array:
    """Each group's α = Σγ / Σw², drawn toward its layer's."""
    count = np.bincount(groups, gammas, len(layers))
    size = np.bincount(groups, weights * weights, len(layers))
    variance = np.bincount(layers, size) / (np.bincount(layers, count) + 1e-9)
    return np.asarray((count + pooling) / (size + pooling * variance[layers] + 1e-30))


@dataclass(frozen=True)
class Hyperparameters:
    precision: Array  # α, for each group
    noise: Array  # σ², for each output; 1 where the likelihood has none
    effective_parameters: float = 0.0  # γ

    @property
    def temperature(self) -> float:
        return float(np.exp(np.log(self.noise).mean()))


@dataclass(frozen=True)
class Evidence:
    objective: LeastSquares  # with any decay and any precisions
    prior: Prior
    sample_size: float  # n
    min_noise: Array | float = 0.0
    shares_noise: bool = False  # whether all outputs have one noise level

    @cached_property
    def _groups(self) -> tuple[Array, Array]:
        return weight_groups(self.objective.network)

    @cached_property
    def _min_precision(self) -> float:
        # Few inputs, or one layer, need larger weights to draw the same detail.
        sizes, prior = self.objective.network.sizes, self.prior
        reach = min(1.0, sizes[0] / 4) ** 2 * (0.25 if len(sizes) < 4 else 1.0)
        has_noise = self.objective.loss.has_noise
        return reach * (prior.min_precision if has_noise else prior.class_precision)

    def first(self) -> Hyperparameters:
        loss, prior = self.objective.loss, self.prior
        first, noise = (_FIRST_CLASS_PRECISION, 1.0)
        if loss.has_noise:
            first, noise = _FIRST_PRECISION, prior.first_noise
        precision = np.full(len(self._groups[1]), prior.strength * first)
        precision[-1] = _OUTPUT_BIAS_PRECISION
        return Hyperparameters(precision, np.full(loss.n_outputs, noise))

    def applied(self, objective: LeastSquares, hyper: Hyperparameters) -> LeastSquares:
        return objective.retuned(
            decay=hyper.precision[self._groups[0]] * hyper.temperature / self.sample_size,
            loss=objective.loss.with_precision(hyper.temperature / hyper.noise),
        )

    def updated(
        self, hyper: Hyperparameters, weights: Array, max_change: float = MAX_CHANGE
    ) -> Hyperparameters:
        """One step towards the fixed point."""

        def bounded(new: Array, old: Array) -> Array:
            return np.asarray(np.clip(new, old / max_change, old * max_change))

        objective, (groups, layers) = self.applied(self.objective, hyper), self._groups
        gammas = objective.posterior_precision(weights).effective_parameters()
        precision = pooled_precision(groups, layers, gammas, weights)
        precision = bounded(self.prior.strength * precision, hyper.precision)
        precision = np.clip(precision, self._min_precision, _MAX_PRECISION)
        precision[-1], noise = _OUTPUT_BIAS_PRECISION, hyper.noise

        if objective.loss.has_noise:
            errors = squared_errors(objective.network, weights, objective.curvature_rows)
            errors = np.full(len(errors), errors.mean()) if self.shares_noise else errors
            spare = max(0.0, len(objective.rows) - gammas.sum() / len(errors))
            # One imagined exact row lets a handful of rows, such as XOR's, be fitted.
            noise = bounded(errors * len(objective.rows) / (spare + 1.0), noise)
            noise = np.maximum(noise, np.maximum(self.min_noise, _MIN_NOISE))
        return Hyperparameters(precision, noise, float(gammas.sum()))

    def log_evidence(self, hyper: Hyperparameters, weights: Array) -> float:
        """Laplace's approximation, without its terms in 2π:

        −(n / T) objective − ½ log(|A| / |diag α|) − (n / 2) Σ_o log σ_o².
        """
        objective, n = self.applied(self.objective, hyper), self.sample_size
        value = objective.mean_loss(weights) + objective.penalty(weights)
        occam = objective.posterior_precision(weights).log_occam_ratio()
        return float(-n / hyper.temperature * value - (occam + n * np.log(hyper.noise).sum()) / 2)
