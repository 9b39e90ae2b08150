"""Fitting the error bars' scale and tails to out-of-fold errors."""

import numpy as np
from scipy.special import stdtrit

from goodshape.arrays import Array

_SLOPES = np.logspace(-2, 3, 21)
_SLOPE_SPREAD = 1.5  # of the prior for its logarithm: theory says that the slope is 1
_DEGREES_OF_FREEDOM = np.array([2.5, 3, 4, 6, 10, 30, 100])
_PRIOR_ROWS = 60  # that a symmetric Student's t is worth, against the errors' own quantiles
# The same errors have chosen the scales, the members and their weights, so new ones are larger by
# about this many rows' worth. Chosen on the small exact designs of `benchmarks/trust.py`.
_SELECTION = 11


def fit_variance(errors: Array, epistemic: Array, noise: float) -> tuple[float, float]:
    """The floor and slope for which floor + slope × epistemic best gives the errors' variance."""
    squares = errors**2 + 1e-40
    noise = min(noise, squares.mean()) + 1e-6 * squares.mean()
    shapes = noise + _SLOPES[:, None] * epistemic
    # The Laplace distribution's likelihood, since a few large errors would rule the Gaussian's.
    misfit = np.log(np.sqrt(squares / shapes).mean(axis=1)) + 0.5 * np.log(shapes).mean(axis=1)
    best = int((len(squares) * misfit + (np.log(_SLOPES) / _SLOPE_SPREAD) ** 2 / 2).argmin())
    scale = float((squares / shapes[best]).mean())
    return scale * noise, scale * _SLOPES[best]


def fit_tails(errors: Array, n_independent: int) -> tuple[float, Array, Array]:
    """A two-piece Student's t: its median, and each side's degrees of freedom and width.

    It meets the errors' 5% and 95% points, as in conformal prediction, once they are many.
    """
    n = n_independent
    trust, freedom = n / (n + _PRIOR_ROWS), float(np.clip(n - 1, 1.0, 30.0))
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    usual = np.sqrt(np.mean(errors**2)) * stdtrit(freedom, levels)
    own = np.quantile(errors, np.clip(0.5 + (levels - 0.5) * (1 + 1 / n), 0, 1), method="weibull")
    points = usual + trust * (own - usual)
    inner, outer = np.abs(points[[[1, 3], [0, 4]]] - points[2]) + 1e-300
    choices = np.append(_DEGREES_OF_FREEDOM[freedom > _DEGREES_OF_FREEDOM], freedom)
    ratios = stdtrit(choices, 0.95) / stdtrit(choices, 0.75)
    degrees = choices[np.abs(ratios - (outer / inner)[:, None]).argmin(axis=1)]
    return float(points[2]), degrees, (1 + _SELECTION / n) * outer / stdtrit(degrees, 0.95)
