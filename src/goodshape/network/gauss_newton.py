"""Summing the Gauss-Newton matrix G = JᵀJ block by block, without ever holding J.

A loss's curvature at the outputs is Σ_k f_k f_kᵀ. Each f_k, propagated down, gives one δ_k for
every unit, and the entry of G for weights (h, i) and (h′, i′) is

    Σ_rows Σ_k δ_kh a_i δ_kh′ a_i′  =  Σ_rows (Σ_k δ_kh δ_kh′) (a_i a_i′).

The left side is one `syrk` for each k. The right side is one product whatever the number of k,
and within a layer it needs only h ≤ h′ and i ≤ i′, but it must first form the pairs.
"""

from itertools import combinations_with_replacement

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import FAN_IN, OFFSET, SOURCE, TARGET, WIDTH, Network
from goodshape.network.products import add_product
from goodshape.network.trace import aligned, fill_jacobian
from goodshape.runtime.compiler import kernel

# Writing one pair to memory and packing it for BLAS, in multiply-adds of the product itself.
_PAIR_COST = 30


class Scratch:
    """Storage that is kept between blocks, since fresh pages cost more than filling them."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def take(self, rows: int, columns: int, dtype: np.dtype) -> Array:
        size = rows * columns * dtype.itemsize
        if size > len(self._bytes):
            self._bytes = aligned((size,), np.uint8)
        return np.ndarray((rows, columns), dtype, self._bytes)


class JacobianSum:
    """The left side. `sums` is a list that holds G itself."""

    def __init__(self, network: Network, n_factors: int) -> None:
        self.network = network
        self.cost = n_factors * network.n_weights * (network.n_weights / 2 + _PAIR_COST)
        self.shapes = [(network.n_weights, network.n_weights)]

    def add(self, sums: list[Array], units: Array, deltas: Array, scratch: Scratch) -> None:
        jacobian = scratch.take(self.network.n_weights, units.shape[1], sums[0].dtype)
        for delta in deltas:
            fill_jacobian(self.network.plan, units, delta, jacobian)
            add_product(sums[0], jacobian, jacobian)

    def matrix(self, sums: list[Array]) -> Array:
        return sums[0]


@kernel
def _fill_pairs(values: Array, first: int, m: int, second: int, n: int, pairs: Array) -> None:
    """Σ_k values[k, first + i] × values[k, second + j]; within one layer, only for i ≤ j."""
    total = np.empty(values.shape[2])
    pair = 0
    for i in range(m):
        for j in range(i if first == second else 0, n):
            if len(values) == 1:
                for r in range(len(total)):
                    pairs[pair, r] = values[0, first + i, r] * values[0, second + j, r]
            else:
                for r in range(len(total)):
                    total[r] = values[0, first + i, r] * values[0, second + j, r]
                for k in range(1, len(values) - 1):
                    for r in range(len(total)):
                        total[r] += values[k, first + i, r] * values[k, second + j, r]
                k = len(values) - 1
                for r in range(len(total)):
                    pairs[pair, r] = total[r] + values[k, first + i, r] * values[k, second + j, r]
            pair += 1


@kernel
def _scatter(sums: Array, low: Array, high: Array, matrix: Array) -> None:
    """Copy the sums for two layers, given as rows of the plan, to their places in G."""
    same, m, n = low[OFFSET] == high[OFFSET], low[FAN_IN], high[FAN_IN]
    units = 0
    for h in range(low[WIDTH]):
        for g in range(h if same else 0, high[WIDTH]):
            row, column, inputs = low[OFFSET] + h * m, high[OFFSET] + g * n, 0
            for i in range(m):
                for j in range(i if same else 0, n):
                    matrix[row + i, column + j] = sums[units, inputs]
                    if same:
                        matrix[row + j, column + i] = sums[units, inputs]
                    inputs += 1
            units += 1


class PairSum:
    """The right side. `sums` holds (pairs of units, pairs of inputs) for each two layers."""

    def __init__(self, network: Network, n_factors: int) -> None:
        self.size = network.n_weights
        self.layers = list(combinations_with_replacement(network.plan, 2))

        def pairs(low: Array, high: Array, column: int) -> int:
            same = low[OFFSET] == high[OFFSET]
            return int(low[column] * (low[column] + 1) // 2 if same else low[column] * high[column])

        self.shapes = [(pairs(*two, WIDTH), pairs(*two, FAN_IN)) for two in self.layers]
        self.cost = sum(m * n + _PAIR_COST * (m + n) + 6 * n_factors * m for m, n in self.shapes)

    def add(self, sums: list[Array], units: Array, deltas: Array, scratch: Scratch) -> None:
        for total, (low, high) in zip(sums, self.layers, strict=True):
            pairs = scratch.take(sum(total.shape), units.shape[1], total.dtype)
            above, below = pairs[: len(total)], pairs[len(total) :]
            _fill_pairs(deltas, low[TARGET], low[WIDTH], high[TARGET], high[WIDTH], above)
            _fill_pairs(units[None], low[SOURCE], low[FAN_IN], high[SOURCE], high[FAN_IN], below)
            add_product(total, above, below)

    def matrix(self, sums: list[Array]) -> Array:
        matrix = np.zeros((self.size, self.size), sums[0].dtype)
        for total, (low, high) in zip(sums, self.layers, strict=True):
            _scatter(total, low, high, matrix)
        return matrix


def cheapest_sum(network: Network, n_factors: int) -> JacobianSum | PairSum:
    """The side that takes fewer multiply-adds for each row. Both fill G's upper triangle."""
    direct, paired = JacobianSum(network, n_factors), PairSum(network, n_factors)
    return direct if direct.cost <= paired.cost else paired
