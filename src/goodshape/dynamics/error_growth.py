"""How the error of a free run grows with the rows since the last measurement."""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.transforms.transform import require

_MAX_POWER = 3.0  # of the variance in time: that of a twice integrated noise


@dataclass(frozen=True)
class ErrorGrowth:
    ages: Array  # rows since a measurement, rising
    variances: Array  # (ages, outputs), standardised
    degrees_of_freedom: float

    def __post_init__(self) -> None:
        require(self.ages.ndim == 1 and len(self.ages) and self.ages[0] >= 1)
        require((np.diff(self.ages) > 0).all() and self.degrees_of_freedom >= 1)
        require(self.variances.ndim == 2 and len(self.variances) == len(self.ages))
        require((self.variances > 0).all())

    @classmethod
    def of(cls, ages: Array, errors: Array, degrees_of_freedom: float) -> "ErrorGrowth":
        """From held-out (rows, outputs) errors, by octaves of age. The variance never falls."""
        from scipy.optimize import isotonic_regression

        _, octaves, counts = np.unique(
            np.log2(ages).astype(int), return_inverse=True, return_counts=True
        )
        variances = []
        for squares in errors.T**2:
            known = np.bincount(octaves, np.isfinite(squares))
            sums = np.bincount(octaves, np.nan_to_num(squares)) + 1e-6 * np.nanmean(squares)
            variances.append(isotonic_regression(sums / (known + 1e-6), weights=known + 1e-6).x)
        centres = np.bincount(octaves, ages) / counts
        return cls(centres, np.transpose(variances) + 1e-24, max(1.0, degrees_of_freedom))

    def variance(self, ages: Array) -> Array:
        """(rows, outputs). Beyond the held-out runs it goes on as over their last three octaves."""
        known, logs, wanted = np.log(self.ages), np.log(self.variances), np.log(np.maximum(ages, 1))
        first = max(0, len(known) - 4)
        powers = np.minimum(
            (logs[-1] - logs[first]) / (known[-1] - known[first] + 1e-9), _MAX_POWER
        )
        inside = np.transpose([np.interp(wanted, known, each) for each in logs.T])
        return np.asarray(np.exp(inside + np.outer(np.maximum(wanted - known[-1], 0), powers)))
