"""Coding an integer in every lane, whose distribution is a mixture of three logistics.

Each round cuts a lane's range of integers into eight bins and codes which one holds it, until one
integer is left. The cuts' probabilities are found for all lanes at once.
"""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lanes import (
    LANES,
    Lanes,
    at_least,
    at_most,
    is_equal,
    load,
    spread,
    store,
    total,
    where_less,
)
from goodshape.codec.nets import LOG_SCALE_LIMIT, VALUE_SCALE
from goodshape.codec.predictive.range_coder import DECODING, N_BINS, PRECISION, code_bins
from goodshape.runtime.compiler import exact_kernel

# Rows of the work array.
_WEIGHTS, _MEANS, _RATES, _IS_OPEN, _BINS, _COUNTS = 0, 3, 6, 9, 10, 11
_CUTS = _COUNTS + N_BINS + 1
_MASSES = _CUTS + N_BINS + 1
N_WORK_ROWS = _MASSES + N_BINS + 1
_MAX_EXPONENT = 17.0
_MIN_MASS = 6e-8  # of a bin: float32's resolution near 1


@exact_kernel
def _exp(x: Lanes) -> Lanes:
    """(A cubic of x / 32)³², within 0.6% for |x| ≤ 8."""
    u = at_most(at_least(x, -_MAX_EXPONENT), _MAX_EXPONENT) * (1 / 32)
    y = 1.0 + u * (1.0 + u * (0.5 + u * (1 / 6)))
    for _ in range(5):
        y *= y
    return y


@exact_kernel
def load_mixture(units: Array, first: int, work: Array) -> tuple[Lanes, Lanes]:
    """Read a network's outputs, from row `first`. Returns the mixture's mean and mean scale."""
    top = load(units, first * LANES)
    for j in range(1, 3):
        top = at_least(top, load(units, (first + j) * LANES))
    norm = mean = scale = spread(0.0)
    for j in range(3):
        weight = _exp((load(units, (first + j) * LANES) - top) / VALUE_SCALE)
        store(work, (_WEIGHTS + j) * LANES, weight)
        norm += weight
    for j in range(3):
        weight = load(work, (_WEIGHTS + j) * LANES) / norm
        centre = load(units, (first + 3 + j) * LANES) / VALUE_SCALE
        log_scale = load(units, (first + 6 + j) * LANES) / VALUE_SCALE
        own_scale = _exp(at_most(at_least(log_scale, -LOG_SCALE_LIMIT), LOG_SCALE_LIMIT))
        store(work, (_WEIGHTS + j) * LANES, weight)
        store(work, (_MEANS + j) * LANES, centre)
        store(work, (_RATES + j) * LANES, 1.0 / own_scale)
        mean, scale = mean + weight * centre, scale + weight * own_scale
    return mean, scale


@exact_kernel
def code_symbols(
    state: Array,
    buffer: Array,
    work: Array,
    axis: tuple[Lanes, Lanes, Lanes],
    least: Lanes,
    most: Lanes,
    symbols: Lanes,
) -> Lanes:
    """Code symbols from `least` ≤ 0 to `most` ≥ 0. The two ends take the mixture's tails.

    `axis` is (origin, step, scale): symbol k stands at origin + k × step on the mixture's axis.
    """
    origin, step, scale = axis
    stride = at_most(np.floor(1.6 * scale / step) + 1.0, 16384.0)
    first_cut, growth = np.floor(1.0 - 3.0 * stride), 1.0
    under, up_to = spread(0.0), spread(1.0)  # the masses below `least`, and up to `most`
    while True:
        is_open = where_less(least, most, 1.0, 0.0)
        if not total(is_open):
            return least
        gain = (2**PRECISION - 2 * N_BINS) / (at_least(up_to - under, 0.0) + N_BINS * _MIN_MASS)
        count, bins, last_cut = spread(0.0), spread(0.0), least
        store(work, _COUNTS * LANES, 0.0)
        store(work, _CUTS * LANES, least)
        store(work, _MASSES * LANES, under)
        for j in range(1, N_BINS):
            cut = at_most(at_least(first_cut + (j - 1) * stride, least), most + 1.0)
            edge, mass = origin + (cut - 0.5) * step, spread(0.0)
            for k in range(3):
                z = (load(work, (_MEANS + k) * LANES) - edge) * load(work, (_RATES + k) * LANES)
                mass += load(work, (_WEIGHTS + k) * LANES) / (1.0 + _exp(z))
            mass = where_less(least, cut, where_less(most, cut, up_to, at_most(mass, up_to)), under)
            share = at_most(np.floor((mass - under + j * _MIN_MASS) * gain), 2**PRECISION - N_BINS)
            count = at_least(share, count + where_less(last_cut, cut, 1.0, 0.0))
            bins, last_cut = bins + where_less(symbols, cut, 0.0, 1.0), cut
            store(work, (_COUNTS + j) * LANES, count)
            store(work, (_CUTS + j) * LANES, cut)
            store(work, (_MASSES + j) * LANES, mass)
        store(work, (_COUNTS + N_BINS) * LANES, 2**PRECISION)
        store(work, (_CUTS + N_BINS) * LANES, most + 1.0)
        store(work, (_MASSES + N_BINS) * LANES, up_to)
        store(work, _IS_OPEN * LANES, is_open)
        store(work, _BINS * LANES, bins)
        code_bins(state, buffer, work[_COUNTS:], work[_IS_OPEN], work[_BINS])
        if state[DECODING]:
            bins = load(work, _BINS * LANES)
        for j in range(N_BINS):
            is_chosen = is_equal(bins, j) * is_open
            least = where_less(0.0, is_chosen, load(work, (_CUTS + j) * LANES), least)
            most = where_less(0.0, is_chosen, load(work, (_CUTS + j + 1) * LANES) - 1.0, most)
            under = where_less(0.0, is_chosen, load(work, (_MASSES + j) * LANES), under)
            up_to = where_less(0.0, is_chosen, load(work, (_MASSES + j + 1) * LANES), up_to)
        # A tail is searched outward from its likely end, in ever wider bins.
        stride = at_most(stride * growth, np.floor((most - least) / N_BINS) + 1.0)
        first_cut = where_less(most, 0.0, most + 1.0 - (N_BINS - 1) * stride, least + stride)
        growth = 8.0
