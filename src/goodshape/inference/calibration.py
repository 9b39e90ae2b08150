"""Fitting the error bars' scale and tails to the members' held-out errors."""

import numpy as np
from scipy.special import stdtrit

from goodshape.arrays import Array
from goodshape.inference.posterior import Posterior, pooled_errors
from goodshape.model.error_bars import ErrorBars
from goodshape.training.training_set import TrainingSet

_DOUBT_SHARES = np.array([0.25, 0.5, 1, 2, 4, 8, 16, 64, 256])
_FREEDOMS = np.array([2.5, 3, 4, 6, 10, 30, 100])
_ENOUGH_FOR_QUANTILES = 60
# Forgetting a fold to first order leaves in place the features that it helped to shape.
_OPTIMISM = 0.5


def _fit_output(errors: Array, doubt: Array, noise: float, scatter: float) -> tuple[float, ...]:
    """The floor, slope, freedom and width of one output."""
    known = np.isfinite(errors) & np.isfinite(doubt)
    if known.sum() < 2:
        return 1.0, 1.0, _FREEDOMS[0], 1.0
    squares, doubt = errors[known] ** 2 + 1e-40, doubt[known]
    # The Laplace distribution's likelihood, since a few large errors would rule the Gaussian's.
    shapes = noise + _DOUBT_SHARES[:, None] * doubt
    misfit = np.log(np.sqrt(squares / shapes).mean(axis=1)) + 0.5 * np.log(shapes).mean(axis=1)
    # Theory says that the share is 1, and few rows may not overrule it.
    best = int((len(squares) * misfit + np.log(_DOUBT_SHARES) ** 2 / 2).argmin())
    scale = float((squares / shapes[best]).mean())
    floor, slope = scale * noise + scatter, scale * _DOUBT_SHARES[best]

    n = len(squares)
    if n < _ENOUGH_FOR_QUANTILES or scatter > scale * noise:
        return floor, slope, max(2.5, n / 2), 1.0
    middle, high = np.quantile(np.sqrt(squares / (scale * shapes[best])), [0.5, 0.9 * (1 + 1 / n)])
    ratios = stdtrit(_FREEDOMS, 0.95) / stdtrit(_FREEDOMS, 0.75)
    freedom = _FREEDOMS[np.abs(ratios - high / middle).argmin()]
    return floor, slope, freedom, high / stdtrit(freedom, 0.95)


def calibrate(
    lesson: TrainingSet, posteriors: list[Posterior], shares: Array, used: float
) -> ErrorBars:
    """`used` is the share of the residuals that went into fixing the weights: γ / residuals."""
    errors, doubt = pooled_errors(posteriors, shares)
    errors *= 1 + _OPTIMISM * used
    noise = shares @ [each.noise for each in posteriors]
    fitted = map(_fit_output, errors, doubt, noise, lesson.scatter)
    return ErrorBars(
        np.array([each.draws for each in posteriors]), *np.array(list(fitted)).T.copy()
    )
