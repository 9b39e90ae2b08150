"""Glitches in the outputs: rows far from their neighbours, which the inputs do not explain."""

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.arx import least_squares, regressors
from goodshape.dynamics.runs import Records
from goodshape.dynamics.system import Lags

_WINDOW, _LAGS, _FITTED_ROWS = 5, 4, 5000
_USUAL, _FAR = 0.99, 6.0  # a spike is so many times this quantile of the others' misses


def find_spikes(records: Records) -> Array:
    """(rows, outputs). A step is no spike, as the running median follows it."""
    from scipy.ndimage import median_filter

    y = records.filled_outputs
    smooth = np.vstack(
        [median_filter(y[a:b], (_WINDOW, 1), mode="mirror") for a, b in records.stretches]
    )
    misses = np.abs(records.outputs - smooth)
    is_far = misses > np.maximum(_FAR * np.nanquantile(misses, _USUAL, axis=0), smooth.std(axis=0))
    if not (rows := np.flatnonzero(is_far.any(axis=1))).size:
        return is_far
    # The answer to a pulse of an input also stands out, but then that input does too.
    clean = Records(records.inputs, np.where(is_far, smooth, y), records.edges)
    lags = Lags(_LAGS, _LAGS, (0,) * records.inputs.shape[1], y.shape[1])
    fitted = np.union1d(rows, np.arange(0, len(y), 1 + len(y) // _FITTED_ROWS))
    coefficients = least_squares(regressors(clean, lags, fitted), y[fitted])[0]
    left = np.abs(y[rows] - regressors(clean, lags, rows) @ coefficients.T)
    is_far[rows] &= left > misses[rows] / 2
    return np.asarray(is_far)
