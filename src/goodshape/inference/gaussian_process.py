"""A Gaussian process's hyperparameters, by the marginal likelihood of a few blocks of rows.

The covariance of each output is a (K + 1 + c xᵀx′/d + λ diag(1 / weights)) = a C. With the
amplitude a at its best, m outputs on n rows have

    −log p = (m/2) (n log Σ_o y_oᵀ C⁻¹ y_o + log |C|),    d(−log p) = (m/2) Σ W ∘ dC,

where W = C⁻¹ − n Σ_o α_o α_oᵀ / Σ_o y_oᵀ α_o and α = C⁻¹ y (Rasmussen and Williams, Eq. 5.9).
A log-normal prior ties the inputs' parameters together, so that few rows cannot overfit them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block
from goodshape.inference.covariances import Covariance, Pullback
from goodshape.objectives.curvature import safe_cholesky
from goodshape.runtime import blas

_MEAN_SPREAD = 1.5  # the prior's deviation for the mean of the inputs' parameters
_LINEAR, _LINEAR_SPREAD = -1.0, 3.0  # the prior's mean and deviation for log c
_NOISE, _NOISE_SPREAD = -10.0, 10.0  # and for log λ
_BOUNDS, _LINEAR_BOUNDS, _NOISE_BOUNDS = (-9.0, 7.0), (-14.0, 14.0), (-30.0, 6.0)
# The search starts from the best of these changes to every log s, with the logs of λ.
_STARTS = (
    (0.0, -1.0),
    (-1.0, -4.0),
    (0.0, -4.0),
    (1.5, -2.5),
    (3.0, -2.5),
    (-1.0, -12.0),
    (0.0, -20.0),
)


@dataclass(frozen=True)
class GaussianProcess:
    covariance: Covariance
    parameters: Array  # (kinds, features)
    linear: float  # c / d
    noise: float  # λ
    effective_parameters: float = 0.0  # of the hyperparameters: how many the rows have set

    def factor(self, block: Block) -> tuple[Array, Pullback]:
        """U with UᵀU = C."""
        x = block.inputs
        matrix, pullback = self.covariance.matrix(self.parameters, x)
        trend = np.vstack([x * math.sqrt(self.linear), np.ones(len(block))])
        total = trend.T @ trend.copy()
        total += matrix
        return safe_cholesky(total, self.noise / block.weights[0])[0], pullback

    def left_out(self, block: Block) -> Array:
        """Each row's exact prediction from the others."""
        inverse = self.factor(block)[0]
        blas.invert_in_place(inverse)
        return np.asarray(block.targets - block.targets @ inverse / inverse.diagonal())

    def optimism(self, n_residuals: int) -> float:
        """How much larger new errors are than left-out ones, whose rows chose the hyperparameters.

        It is Akaike's correction.
        """
        count = min(self.effective_parameters, self.parameters.size + 2)
        return math.sqrt(1 + 2 * count / n_residuals)

    def leverages(self, block: Block, features: Array, n_rows: int) -> Array:
        """φᵀ C⁻¹ φ for each (features, rows of the block), if the block stood for `n_rows`."""
        factor = replace(self, noise=self.noise * len(block) / n_rows).factor(block)[0]
        rows = np.array(features, order="C")
        blas.divide_rows(factor, rows, True)
        return np.asarray(np.einsum("fr,fr->f", rows, rows))


@dataclass(frozen=True)
class MarginalLikelihood:
    """Its argument holds each column's parameters, then log c and log λ."""

    covariance: Covariance
    blocks: list[Block]  # taken as independent of each other
    columns: Array  # of each feature; a column's features share their parameters
    n_outputs: int  # independent ones
    spread: float  # the prior's deviation of a column's parameter from the columns' mean

    @property
    def _n_columns(self) -> int:
        return int(self.columns.max()) + 1

    def process(self, point: Array) -> GaussianProcess:
        parameters = point[:-2].reshape(-1, self._n_columns)[:, self.columns]
        linear, noise = np.exp(point[-2:])
        return GaussianProcess(self.covariance, parameters, linear / self._n_columns, noise)

    def _prior(self, point: Array) -> tuple[float, Array]:
        parameters = point[:-2].reshape(-1, self._n_columns)
        mean = parameters.mean(axis=1, keepdims=True)
        apart = (parameters - mean) / self.spread
        together = (mean - self.covariance.typical(self._n_columns)[:, None]) / _MEAN_SPREAD
        spreads = np.array([_LINEAR_SPREAD, _NOISE_SPREAD])
        rest = (point[-2:] - [_LINEAR, _NOISE]) / spreads
        gradient = apart / self.spread + together / (_MEAN_SPREAD * self._n_columns)
        value = ((apart**2).sum() + (together**2).sum() + rest @ rest) / 2
        return float(value), np.append(gradient, rest / spreads)

    def value(self, point: Array, block: Block) -> float:
        """On one block, and without the gradient, which takes three times as long."""
        factor, whitened = self.process(point).factor(block)[0], block.targets.copy()
        blas.divide_rows(factor, whitened, True)
        fit = len(block) * math.log((whitened**2).sum() + 1e-100)
        return float(self.n_outputs * (fit / 2 + np.log(factor.diagonal()).sum()))

    def value_and_gradient(self, point: Array) -> tuple[float, Array]:
        process, parts, log_determinant, fit = self.process(point), [], 0.0, 1e-100
        for block in self.blocks:
            inverse, pullback = process.factor(block)
            log_determinant += 2 * np.log(inverse.diagonal()).sum()
            alphas = block.targets.copy()
            blas.divide_rows(inverse, alphas, True)
            fit += (alphas**2).sum()
            blas.divide_rows(inverse, alphas, False)
            blas.invert_in_place(inverse)
            parts.append((block, inverse, alphas, pullback))

        n_rows, half = sum(map(len, self.blocks)), self.n_outputs / 2
        value, gradient = self._prior(point)
        for block, weights, alphas, pullback in parts:
            weights -= np.dot(alphas.T, alphas * (n_rows / fit))
            by_column = [np.bincount(self.columns, each) for each in pullback(weights)]
            linear = process.linear * np.vdot(block.inputs @ weights, block.inputs)
            noise = process.noise * (weights.diagonal() / block.weights[0]).sum()
            gradient += half * np.append(by_column, [linear, noise])
        return value + half * (n_rows * math.log(fit) + log_determinant), gradient

    def maximise(self, n_steps: int, must_stop: Callable[[], bool]) -> GaussianProcess:
        from scipy.optimize import minimize

        typical = self.covariance.typical(self._n_columns).repeat(self._n_columns)
        is_scale = np.arange(len(typical)) < self._n_columns
        starts = [np.append(typical + change * is_scale, [_LINEAR, at]) for change, at in _STARTS]
        start = min(
            starts, key=lambda point: self.value(point, self.blocks[-1]) + self._prior(point)[0]
        )

        def callback(_: Array) -> None:
            if must_stop():
                raise StopIteration

        # With bounds, SciPy's first step is the whole gradient; this keeps that short.
        unit = 1 / (1 + self.n_outputs * sum(map(len, self.blocks)) / 10)
        found = minimize(
            lambda point: tuple(unit * each for each in self.value_and_gradient(point)),
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[_BOUNDS] * len(typical) + [_LINEAR_BOUNDS, _NOISE_BOUNDS],
            callback=callback,
            options={"maxfun": n_steps, "maxls": 10, "maxcor": 20, "ftol": 3e-5},
        )
        # At the mode, the squared distance from the prior's mean estimates that number (MacKay).
        return replace(self.process(found.x), effective_parameters=2 * self._prior(found.x)[0])
