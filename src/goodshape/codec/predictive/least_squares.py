"""Two running least-squares fits of a pixel to its taps, with a short and a long memory.

With x the taps and y the pixel, M ← λM + Σ g² (x, y)(x, y)ᵀ, where g falls with the local scale
and with the pixel's own miss. The samples g(x, y) are rounded to integers, so that their products
are exact.
"""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lanes import (
    LANES,
    Lanes,
    at_least,
    at_most,
    load,
    multiply_add,
    number_at,
    spread,
    store,
    total,
)
from goodshape.codec.nets import MAX_INTEGER
from goodshape.runtime.compiler import exact_kernel

N_TAPS = LANES - 1  # so that a row of M is one set of lanes
REFIT_EVERY = 4  # steps
SHORT, LONG = range(2)  # the fits
# Chosen on CT, MR and radiographs: memories of about 500 and 25,000 pixels.
_FORGETTING, _LONG_FORGETTING, _LONG_REFIT_EVERY = np.float32(0.75), 0.98, 16
_GAIN, _RIDGE, _RELATIVE_RIDGE = 16.0, np.float32(200.0), np.float32(1.00002)
_MAX_COEFFICIENT = 4.0
_TINY = np.float32(1e-6)  # keeps sums from decaying to subnormal numbers


@exact_kernel
def add_samples(
    samples: Array, step: int, taps: Array, scale: Lanes, miss: Lanes, is_inside: Lanes
) -> None:
    """`taps` has a row for each, and then the pixel's. `samples` has REFIT_EVERY rows for each."""
    largest = spread(0.0)
    for k in range(LANES):
        largest = at_least(abs(load(taps, k * LANES)), largest)
    gain = is_inside * _GAIN / (scale + 0.5 * abs(miss) + largest * (_GAIN / MAX_INTEGER))
    for k in range(LANES):
        integer = np.floor(gain * load(taps, k * LANES) + 0.5)
        store(samples, (k * REFIT_EVERY + step % REFIT_EVERY) * LANES, integer)


@exact_kernel
def _solve(moments: Array, work: Array, coefficients: Array) -> None:
    """By Gauss–Jordan elimination."""
    for j in range(N_TAPS):
        store(work, j * LANES, load(moments, j * LANES))
        work[j, j] = work[j, j] * _RELATIVE_RIDGE + _RIDGE
    for j in range(N_TAPS):
        pivot_row = load(work, j * LANES) / at_least(number_at(work, j * LANES + j), _RIDGE)
        for k in range(N_TAPS):
            factor = number_at(work, k * LANES + j)
            store(work, k * LANES, load(work, k * LANES) - factor * pivot_row)
        store(work, j * LANES, pivot_row)
    for j in range(N_TAPS):
        coefficients[j] = work[j, N_TAPS]
    bounded = at_most(at_least(load(coefficients, 0), -_MAX_COEFFICIENT), _MAX_COEFFICIENT)
    store(coefficients, 0, bounded)


@exact_kernel
def refit(samples: Array, step: int, moments: Array, work: Array, coefficients: Array) -> None:
    """Add the samples to each fit's M. The long one sums the short one's from time to time."""
    short, long, size = moments[SHORT], moments[LONG], REFIT_EVERY * LANES
    for j in range(N_TAPS):
        for k in range(j, LANES):
            products = spread(0.0)
            for at in range(0, size, LANES):
                x, y = load(samples, j * size + at), load(samples, k * size + at)
                products = multiply_add(x, y, products)
            short[j, k] = short[k, j] = _FORGETTING * short[j, k] + total(products) + _TINY
    _solve(short, work, coefficients[SHORT])
    if step % _LONG_REFIT_EVERY == _LONG_REFIT_EVERY - 1:
        for at in range(0, N_TAPS * LANES, LANES):
            store(long, at, _LONG_FORGETTING * load(long, at) + load(short, at))
        _solve(long, work, coefficients[LONG])
