"""Trellis-coded quantisation: two interleaved quantisers, and a state that picks between them.

In an even state, symbol k stands for 2k steps; in an odd one, for 2k − sign(k). Each symbol's
parity moves the state, by Ungerboeck's 32-state code. The encoder finds the path of least
error + λ × bits by Viterbi's algorithm.
"""

import math

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lossy.entropy import below
from goodshape.runtime.compiler import exact_kernel, integer

_N_STATES, _FEEDBACK, _INPUT = 32, 0o45 >> 1, 0o10 >> 1


@exact_kernel
def next_state(state: int, symbol: int) -> int:
    return (state >> 1) ^ (_FEEDBACK * (state & 1)) ^ (_INPUT * (symbol & 1))


@exact_kernel
def level(layout: int, symbol: int) -> int:
    return 2 * symbol - layout * ((symbol > 0) - (symbol < 0))


@exact_kernel
def choose_symbols(
    values: Array, mixtures: Array, steps: Array, worth: float, symbols: Array
) -> None:
    """`values` are in steps. `steps` is the distance between symbols on each mixture's axis.

    `worth` is λ, in squared steps for each bit.
    """
    n = len(values)
    options, parities = np.empty((n, 4), np.int64), np.empty((n, _N_STATES), np.uint8)
    totals, updated, costs = np.full(_N_STATES, 1e30), np.empty(_N_STATES), np.empty(4)
    totals[0] = 0.0
    for i in range(n):
        sign, size = 1 if values[i] > 0 else -1, abs(values[i])
        costs[:] = 1e30
        for layout in range(2):
            inner = int((size + layout) / 2)
            for magnitude in range(0 if inner == 1 else inner, inner + 2):
                symbol = sign * magnitude
                upper = below(mixtures[i, layout], 0.0, steps[i], layout, symbol)
                chance = upper - below(mixtures[i, layout], 0.0, steps[i], layout, symbol - 1)
                cost = (values[i] - level(layout, symbol)) ** 2 - worth * math.log2(
                    max(chance, 1e-9)
                )
                if cost < costs[2 * layout + (symbol & 1)]:
                    costs[2 * layout + (symbol & 1)], options[i, 2 * layout + (symbol & 1)] = (
                        cost,
                        symbol,
                    )
        for state in range(_N_STATES):
            before = _previous(state, 0)
            even = totals[before] + costs[2 * (before & 1)]
            odd = totals[_previous(state, 1)] + costs[2 * (before & 1) + 1]
            updated[state], parities[i, state] = min(even, odd), odd < even
        totals, updated = updated, totals
    state = integer(np.argmin(totals))
    for i in range(n - 1, -1, -1):
        parity = integer(parities[i, state])
        state = _previous(state, parity)
        symbols[i] = options[i, 2 * (state & 1) + parity]


@exact_kernel
def _previous(state: int, parity: int) -> int:
    was_odd = state // (_N_STATES // 2)  # only the feedback sets the highest bit
    return (state ^ (_FEEDBACK * was_odd) ^ (_INPUT * parity)) << 1 | was_odd
