"""Runs for accuracy: each takes the most from the integrated variance (Cohn 1996).

A run at c, with the noise σ², takes k(x, c)² / (k(c, c) + σ²) from the posterior variance at x.
A stationary process would spread its runs evenly. So each x is weighted by the size of the
standardised leave-one-out errors near it, which is large where the function has fine detail.
On a log-like scale x also counts by the size of its prediction, as it does in stacking.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from goodshape.arrays import Array
from goodshape.explore.candidates import Candidates
from goodshape.explore.kriging import Kriging
from goodshape.explore.observations import Observations
from goodshape.inference.covariances import Anova, Radial
from goodshape.model.model import Model

_COVARIANCES = (Radial(2.5), Anova(1.5), Anova(np.inf))
_N_KEPT = 2  # the likeliest of them: a design that suits both is safe from either one's faults
_POOL_SIZE = 768  # points that serve both as candidates and to integrate over
# Each local variance rests on a few errors, so it is raised and drawn towards the others.
_FLOOR, _POWER = 0.02, 0.75


def _local_variance(kriging: Kriging, features: Array) -> Array:
    """Relative to its mean; interpolated by inverse distance, in the process's own metric."""
    errors, variances = kriging.left_out()
    log_scales, *logits = kriging.process.parameters
    scales = np.exp(log_scales) * np.sqrt(expit(logits).prod(axis=0))
    squares = cdist(features.T * scales, kriging.runs.inputs.T * scales, "sqeuclidean") + 1e-30
    weights = (squares / np.partition(squares, 1, axis=1)[:, 1:2] + 0.3) ** -3.0
    local = weights @ (errors**2 / variances) / weights.sum(axis=1) + 1e-300
    return np.asarray((local / local.mean() + _FLOOR) ** _POWER)


@dataclass
class _Variance:
    """One process's posterior over the pool."""

    covariance: Array
    weights: Array  # of the points; the weighted variance starts at 1
    noise: float

    @classmethod
    def of(cls, kriging: Kriging, features: Array, pending: Array, sizes: Array) -> "_Variance":
        covariance = kriging.joint(np.hstack([pending, features]))[1]
        covariance = kriging.without_first(covariance, pending.shape[1], kriging.noise)
        weights = sizes * _local_variance(kriging, features)
        total = weights @ covariance.diagonal().clip(min=1e-30)
        return cls(covariance, weights / total, kriging.noise)

    def reductions(self) -> Array:
        spread = self.covariance.diagonal().clip(min=0) + self.noise
        return np.asarray(self.weights @ self.covariance**2 / spread)

    def observe(self, point: int) -> None:
        row = self.covariance[point]
        self.covariance -= np.outer(row, row / (max(row[point], 0.0) + self.noise))


def _sizes(model: Model, rows: Array) -> Array:
    """(outputs, rows): the slope from the error bars' scale to the user's, over its largest."""
    predicted = model.mean(rows.T).clip(*model.outputs.ranges[:, :, None])
    slopes = model.outputs.decoding.derivative_at(predicted) + 1e-300
    return np.asarray(slopes / slopes.max(axis=1, keepdims=True))


def reduce_variance(
    model: Model, candidates: Candidates, outputs: Mapping[int, Observations], n: int
) -> Array:
    """(n, axes) in the cube. The values of `outputs` are on the scale of the error bars."""
    pool = candidates.pool(_POOL_SIZE, n)
    features, columns = candidates.features(pool), candidates.space.inputs.encoding.sources
    variances, sizes = [], _sizes(model, candidates.rows(pool))
    for place, runs in outputs.items():
        fits = [Kriging.fit(runs.features, runs.values, columns, kind) for kind in _COVARIANCES]
        fits.sort(key=lambda each: -each.log_evidence)
        variances += [
            _Variance.of(each, features, runs.pending, sizes[place]) for each in fits[:_N_KEPT]
        ]
    chosen: list[int] = []
    for _ in range(n):
        reductions = np.sum([each.reductions() for each in variances], axis=0)
        reductions[chosen] = -np.inf
        chosen.append(int(reductions.argmax()))
        for each in variances:
            each.observe(chosen[-1])
    return pool[chosen]
