"""From the median to the mean, for a target that was fitted on a log-like scale (Duan 1983).

For Gaussian errors of variance s² on that scale, the factor is exp(s² / 2). That is the prior,
uncertain by its own excess over 1. The evidence is the ratio of the targets' total to that of their
out-of-fold medians, which is right for any errors, but noisy where a few rows rule the total.
"""

import numpy as np

from goodshape.arrays import Array


def smearing_factors(medians: Array, targets: Array, weights: Array, softness: Array) -> Array:
    """For each output of (outputs, rows); 1 where the softness is 0."""
    factors, weights = np.ones(len(softness)), np.broadcast_to(weights, targets.shape)
    for output in np.flatnonzero(softness):
        known = (weights[output] > 0) & np.isfinite(medians[output])
        w, unit = weights[output, known] / weights[output, known].sum(), softness[output]
        if len(w) < 2:
            continue
        y = targets[output, known] / unit
        # A wild extrapolation says nothing about the rest.
        m = np.clip(medians[output, known], y.min() * unit, y.max() * unit) / unit
        variance = np.pi / 2 * (w @ np.abs(np.arcsinh(y) - np.arcsinh(m))) ** 2
        prior, total = np.exp(min(variance, 8.0) / 2), w @ np.abs(m) + 1e-300
        ratio = w @ (np.sign(m) * y) / total
        uncertainty = np.sum((w * (y - ratio * m) / total) ** 2)
        trust = (prior - 1) ** 2 / ((prior - 1) ** 2 + uncertainty + 1e-300)
        factors[output] = max(prior + trust * (ratio - prior), 0.1)
    return factors
