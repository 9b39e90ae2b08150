"""The posterior of the package's Gaussian process, given a table's runs.

A model's own deviation cannot say how a new run would change it, and this can. With C = UᵀU at
the runs and V = U⁻ᵀ k(runs, x), the mean is Vᵀ U⁻ᵀ y and the covariance a (k(x, x) − VᵀV).
Features are (features, rows).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block, spread_positions
from goodshape.inference.covariances import Covariance, Radial
from goodshape.inference.gaussian_process import GaussianProcess, MarginalLikelihood
from goodshape.runtime import blas

_MAX_FITTED_ROWS = 250  # that set the hyperparameters
_MAX_ANOVA_FEATURES = 24
_SPREAD, _N_STEPS = 1.0, 30
_MIN_CHUNK = 128
_JITTER = 1e-10


def _block(features: Array, values: Array) -> Block:
    return Block(np.ascontiguousarray(features), values[None].copy(), np.ones((1, len(values))))


@dataclass(frozen=True)
class Kriging:
    process: GaussianProcess
    runs: Block  # with standardised targets
    log_evidence: float  # of the values as they were given, up to a constant

    @classmethod
    def fit(cls, features: Array, values: Array, columns: Array, kind: Covariance) -> "Kriging":
        """`columns` has each feature's column."""
        scale = values.std() or 1.0
        standard = (values - values.mean()) / scale
        rows = spread_positions(len(values), _MAX_FITTED_ROWS)
        sample = _block(features[:, rows], standard[rows])
        if len(features) > _MAX_ANOVA_FEATURES:
            kind = Radial(kind.smoothness)
        evidence = MarginalLikelihood(kind, [sample], columns, 1, _SPREAD)
        if not standard.any():  # equal values favour no hyperparameters
            typical = kind.typical(columns.max() + 1).repeat(columns.max() + 1)
            process = evidence.process(np.append(typical + 1.0, [-1.0, -12.0]))
        else:
            process = evidence.maximise(_N_STEPS, lambda: False)
        runs = _block(features, standard)
        factor, whitened = process.factor(runs)[0], runs.targets.copy()
        blas.divide_rows(factor, whitened, True)
        misfit = len(runs) / 2 * math.log((whitened**2).sum() + 1e-100)
        misfit += np.log(factor.diagonal()).sum() + process.effective_parameters / 2
        return cls(process, runs, -misfit - len(runs) * math.log(scale))

    @cached_property
    def _factor(self) -> Array:
        return self.process.factor(self.runs)[0]

    @cached_property
    def _whitened(self) -> Array:
        whitened = self.runs.targets.copy()
        blas.divide_rows(self._factor, whitened, True)
        return np.asarray(whitened[0])

    @cached_property
    def amplitude(self) -> float:
        return float(np.mean(self._whitened**2)) or 1.0

    @property
    def noise(self) -> float:
        """Its variance, which is never quite 0."""
        return self.amplitude * (self.process.noise + _JITTER)

    def left_out(self) -> tuple[Array, Array]:
        """Each run's error when it is predicted from the others, and that error's variance."""
        errors = (self.runs.targets - self.process.left_out(self.runs))[0]
        return errors, self.amplitude / blas.inverse_diagonal(self._factor.copy())

    def joint(self, features: Array) -> tuple[Array, Array]:
        """The mean and the covariance matrix, without noise."""
        n_runs, x = len(self.runs), np.hstack([self.runs.inputs, features])
        prior = self.process.covariance.matrix(self.process.parameters, x)[0][n_runs:]
        prior += 1 + self.process.linear * features.T @ x
        cross = prior[:, :n_runs].copy()
        blas.divide_rows(self._factor, cross, True)
        return cross @ self._whitened, self.amplitude * (prior[:, n_runs:] - cross @ cross.T.copy())

    def marginal(self, features: Array, pending: Array) -> tuple[Array, Array]:
        """The mean, and the variance that will be left once the `pending` runs are known."""
        size, n_pending, parts = max(_MIN_CHUNK, len(self.runs)), pending.shape[1], []
        for start in range(0, features.shape[1], size):
            mean, covariance = self.joint(np.hstack([pending, features[:, start : start + size]]))
            variance = self.without_first(covariance, n_pending, 0.0).diagonal()
            parts.append([mean[n_pending:], variance.clip(min=1e-30)])
        mean, variance = np.hstack(parts)
        return mean, variance

    def without_first(self, covariance: Array, count: int, noise: float) -> Array:
        """The covariance of the later points, once the first `count` have been measured."""
        if not count:
            return covariance
        known = covariance[:count, :count] + (noise + _JITTER * self.amplitude) * np.eye(count)
        cross = covariance[:count, count:]
        return np.asarray(covariance[count:, count:] - cross.T @ np.linalg.solve(known, cross))
