"""Ridge regression, with each row's prediction when it is left out, at no further cost.

With rows scaled by the roots of their weights, the fit is H y for a hat matrix H, and leaving row i
out turns its residual e_i into e_i / (1 − H_ii). As a Bayesian model, the coefficients have a prior
variance of a, the noise has a λ, and a left-out prediction has a λ H_ii / (1 − H_ii).

Features are (features, rows), and targets (outputs, rows).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.objectives.curvature import safe_cholesky
from goodshape.runtime import blas

_CHECKED_ROWS = 1200
_TRUST = 2.0  # in the expected λ, as a log likelihood
_MAX_PENALTY = 1e3


class RidgeProblem:
    """Rows scaled by the roots of their weights, and their Gram matrix in the smaller space."""

    def __init__(self, features: Array, targets: Array, weights: Array) -> None:
        self.root = np.sqrt(weights)
        self.rows = x = np.multiply(features.T, self.root[:, None], order="C")
        self.targets = targets * self.root
        self.is_dual = len(x) <= x.shape[1]
        self.gram = x @ x.T if self.is_dual else x.T @ x

    def best_posterior(self, expected: float) -> "RidgePosterior":
        """λ grows from the `expected` one for as long as leave-one-out errors fall.

        Features that only approximate a covariance leave an error that acts as further noise.
        """
        count = min(len(self.rows), _CHECKED_ROWS)
        rows = np.arange(count) * len(self.rows) // count

        def judged(penalty: float) -> tuple[float, RidgePosterior]:
            posterior = RidgePosterior(self, penalty)
            errors = posterior.left_out(rows)[0] * self.root[rows] - self.targets[:, rows]
            return count * math.log((errors**2).sum() + 1e-100) / 2, posterior

        best = last = judged(expected)
        best = best[0] - _TRUST, best[1]
        # Far below the features' error λ makes no difference, so the steps are long there.
        while last[1].penalty < _MAX_PENALTY:
            before, last = last, judged(max(4 * last[1].penalty, last[1].penalty ** 0.7 / 3))
            best = min(best, last, key=lambda each: each[0])
            if last[0] > before[0] + 0.1:
                break
        return best[1]


class RidgePosterior:
    """For one λ, by a Cholesky factor. It has no intercept."""

    def __init__(self, problem: RidgeProblem, penalty: float) -> None:
        self._root, self._is_dual = problem.root, problem.is_dual
        self._rows, self._targets = x, y = problem.rows, problem.targets
        self._factor, penalties = safe_cholesky(problem.gram, np.full(len(problem.gram), penalty))
        self.penalty = float(penalties[0])
        if self._is_dual:
            self._dual = self._solved(y)
            self.coefficients = self._dual @ x
        else:
            self.coefficients = self._solved(y @ x)
            self._dual = (y - self.coefficients @ x.T) / self.penalty
        self.amplitude = np.abs(np.einsum("or,or->o", y, self._dual)) / len(x)  # a, at its best

    def _solved(self, rows: Array) -> Array:
        rows = np.array(rows, order="C")
        blas.divide_rows(self._factor, rows, True)
        blas.divide_rows(self._factor, rows, False)
        return rows

    def _reach(self, rows: Array) -> Array:
        """‖U⁻ᵀ r‖² for each row."""
        rows = np.array(rows, order="C")
        blas.divide_rows(self._factor, rows, True)
        return np.asarray(np.einsum("rf,rf->r", rows, rows))

    @cached_property
    def _inverse_diagonal(self) -> Array:
        return blas.inverse_diagonal(self._factor.copy())

    def left_out(self, rows: Array) -> tuple[Array, Array]:
        """For these rows: predictions, and their variances over a."""
        if self._is_dual:
            spare = self.penalty * self._inverse_diagonal[rows]  # 1 − H_ii
        else:
            parts = np.array_split(rows, 1 + len(rows) // _CHECKED_ROWS)
            leverages = np.concatenate([self._reach(self._rows[part]) for part in parts])
            spare = np.maximum(1 - leverages, 1e-12)
        errors, root = self.penalty * self._dual[:, rows] / spare, self._root[rows]
        variances = self.penalty * np.maximum(1 / spare - 1, 0.0)
        return (self._targets[:, rows] - errors) / root, variances / root**2

    def predict(self, features: Array) -> tuple[Array, Array]:
        """For new rows: the same."""
        if self._is_dual:
            variances = (features**2).sum(axis=0) - self._reach(features.T @ self._rows.T)
        else:
            variances = self.penalty * self._reach(features.T)
        return self.coefficients @ features, np.maximum(variances, 0.0)

    def effective_parameters(self) -> float:
        return float(len(self._factor) - self.penalty * self._inverse_diagonal.sum())

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """(count, features) from the coefficients' posterior for a = 1, less its mean."""
        x, prior = self._rows, rng.standard_normal((count, self._rows.shape[1]))
        if not self._is_dual:
            blas.divide_rows(self._factor, prior, False)
            return np.asarray(np.sqrt(self.penalty) * prior)
        noise = np.sqrt(self.penalty) * rng.standard_normal((count, len(x)))
        return np.asarray(prior - self._solved(prior @ x.T + noise) @ x)


def principal_axes(rows: Array) -> tuple[Array, Array]:
    """The eigenvalues of rowsᵀ rows that rounding leaves meaningful, largest first, and their
    (axes, features) eigenvectors. There is always at least one."""
    is_dual = len(rows) < rows.shape[1]
    values, vectors = np.linalg.eigh(rows @ rows.T if is_dual else rows.T @ rows)
    count = max(1, np.count_nonzero(values > 1e-13 * values[-1]))
    values, vectors = np.maximum(values[::-1][:count], 1e-100), vectors.T[::-1][:count]
    return values, vectors @ rows / np.sqrt(values)[:, None] if is_dual else vectors.copy()


@dataclass(frozen=True)
class RidgePath:
    """For any λ of each output, by one eigendecomposition. The intercept is free."""

    features: Array
    targets: Array
    weights: Array

    @cached_property
    def centre(self) -> Array:
        return np.asarray(self.features @ self.weights / self.weights.sum())

    @cached_property
    def _mean(self) -> Array:
        return np.asarray(self.targets @ self.weights / self.weights.sum())

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        return principal_axes((self.features.T - self.centre) * np.sqrt(self.weights)[:, None])

    def scores(self, features: Array) -> Array:
        """Coordinates along the principal axes."""
        return np.asarray(self.spectrum[1] @ (features - self.centre[:, None]))

    @cached_property
    def own_scores(self) -> Array:
        return self.scores(self.features)

    @cached_property
    def _moments(self) -> Array:
        return np.asarray(((self.targets - self._mean[:, None]) * self.weights) @ self.own_scores.T)

    def _inverse(self, penalties: Array) -> Array:
        return np.asarray(1 / (self.spectrum[0] + penalties[:, None]))

    def predict(self, scores: Array, penalties: Array) -> tuple[Array, Array]:
        """Predictions, and their variances over the noise's. `penalties` may be one for all."""
        inverse = self._inverse(penalties)
        means = (self._moments * inverse) @ scores + self._mean[:, None]
        return means, inverse @ scores**2 + 1 / self.weights.sum()

    def left_out(self, count: int, penalties: Array) -> tuple[Array, Array]:
        """The same for the first `count` rows, each left out in turn."""
        fitted, variances = self.predict(self.own_scores[:, :count], penalties)
        targets, spare = self.targets[:, :count], 1 - variances * self.weights[:count]
        spare = np.maximum(spare, 1e-12)
        return targets - (targets - fitted) / spare, variances / spare

    def layer(self, penalties: Array) -> Array:
        """The coefficients, as (outputs, features + 1) with the intercept last."""
        slopes = (self._moments * self._inverse(penalties)) @ self.spectrum[1]
        return np.column_stack([slopes, self._mean - slopes @ self.centre])

    def effective_parameters(self, penalties: Array) -> Array:
        return np.asarray(1 + self._inverse(penalties) @ self.spectrum[0])

    def draw(self, penalties: Array, count: int, rng: np.random.Generator) -> Array:
        """`count` layers from the posterior for a noise of 1, less its mean."""
        values, axes = self.spectrum
        normal = rng.standard_normal((count, 1, len(values) + 1))
        slopes = (normal[..., 1:] * np.sqrt(self._inverse(penalties))) @ axes
        if len(values) < axes.shape[1]:  # where the rows say nothing, the prior remains
            free = rng.standard_normal((count, 1, axes.shape[1]))
            slopes += (free - free @ axes.T @ axes) / np.sqrt(penalties)[:, None]
        intercepts = normal[..., 0] / np.sqrt(self.weights.sum()) - slopes @ self.centre
        return np.concatenate([slopes, intercepts[..., None]], axis=2)
