"""The function of a network's weights that solvers minimise, and its gradient."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Self, TypeVar

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block, Rows
from goodshape.likelihoods.likelihood import Loss
from goodshape.network.architecture import Network
from goodshape.network.kernels import add_loss
from goodshape.objectives.repulsion import PenaltyGradient, Repulsion
from goodshape.runtime.compiler import summing_kernel
from goodshape.runtime.workers import Workers

Part = TypeVar("Part")

# A chunk does at least this many multiply-adds, or waking a thread for it would not pay.
_CHUNK_WORK = 6e6
# A unit's value costs about as much as this many multiply-adds, to activate, store and load.
_UNIT_COST = 20
_BLOCK_VALUES = 1 << 18

_NO_GRADIENT = np.empty(0)
_NO_PENALTY = PenaltyGradient(0.0, np.empty(0, np.int64), np.empty((0, 0)))


@summing_kernel
def _average(gradient: Array, n_rows: int, decay: Array, weights: Array) -> float:
    """Turn a summed gradient into the objective's, and return the decay's term."""
    term = 0.0
    for i in range(len(weights)):
        gradient[i] = gradient[i] / n_rows + decay[i] * weights[i]
        term += decay[i] * weights[i] * weights[i]
    return 0.5 * term


def row_cost(network: Network) -> int:
    """About the multiply-adds that a forward pass of one row is worth."""
    return network.n_weights + _UNIT_COST * network.n_units


@lru_cache
def _chunks(
    n_rows: int, row_cost: float, block_rows: int, most: int
) -> list[list[tuple[int, int]]]:
    """A power of two of equal chunks, each a list of blocks' bounds."""
    count = 1
    while 2 * count <= min(most, n_rows / 128, n_rows * row_cost / _CHUNK_WORK):
        count *= 2
    each = -(-n_rows // (count * block_rows))
    edges = [32 * (n_rows * i // (32 * count * each)) for i in range(count * each)] + [n_rows]
    return [
        [(edges[i], edges[i + 1]) for i in range(c * each, (c + 1) * each)] for c in range(count)
    ]


@dataclass(frozen=True, eq=False)
class Objective:
    """(1/N) Σ_rows loss + ½ Σ_i decay_i w_i² + a repulsion, if there is one.

    Sums run over fixed chunks of rows in a fixed order, so results do not depend on the number
    of workers.
    """

    network: Network
    rows: Rows
    loss: Loss
    decay: Array = field(default_factory=lambda: np.zeros(1))  # one number stands for all weights
    workers: Workers = field(default_factory=Workers)
    repulsion: Repulsion | None = None

    def __post_init__(self) -> None:
        vars(self)["decay"] = self.decay + np.zeros(self.network.n_weights)

    def retuned(self, **hyperparameters: Any) -> Self:
        """A copy with another `loss`, `decay` or `repulsion`. It shares rows and storage."""
        other = copy.copy(self)
        vars(other).update(hyperparameters)
        return other

    @cached_property
    def row_cost(self) -> int:
        return row_cost(self.network)

    @cached_property
    def _block_rows(self) -> int:
        return max(256, _BLOCK_VALUES // (self.network.sizes[0] + self.network.sizes[-1]))

    def sweep(
        self,
        visit: Callable[[Iterator[Block]], Part],
        rows: Rows,
        row_cost: float,
        block_rows: int,
        most_chunks: int = 8,
    ) -> list[Part]:
        """Call `visit` with the blocks of each chunk of `rows`."""
        chunks = _chunks(len(rows), row_cost, block_rows, most_chunks)
        return self.workers.map(lambda chunk: visit(rows.block(*ends) for ends in chunk), chunks)

    @cached_property
    def _only_block(self) -> Block | None:
        """All the rows, if they are so few that dividing the work would take longer than it."""
        first, *others = _chunks(len(self.rows), self.row_cost, self._block_rows, 2)
        return None if others or len(first) > 1 else self.rows.whole()

    def penalty_gradient(self, weights: Array, batch: Block | None = None) -> PenaltyGradient:
        """The repulsion among a batch or all rows. Its sort needs a pass of its own."""
        if self.repulsion is None:
            return _NO_PENALTY
        return self.repulsion.penalty_gradient(
            weights, [batch] if batch else list(self.rows.blocks())
        )

    def penalty(self, weights: Array) -> float:
        return 0.5 * float(weights @ (self.decay * weights)) + self.penalty_gradient(weights).value

    def _add_block(
        self, block: Block, weights: Array, term: PenaltyGradient, gradient: Array
    ) -> float:
        plan, gain, slopes = self.network.plan, float(self.network.gain), term.slopes
        if len(slopes):
            slopes = np.ascontiguousarray(slopes[:, block.start : block.start + len(block)])
        data = block.inputs, block.targets, block.weights
        return add_loss(plan, gain, weights, self.loss, *data, term.units, slopes, gradient)

    def _mean(self, weights: Array, value: float, gradient: Array, n: int) -> tuple[float, Array]:
        return value / n + _average(gradient, n, self.decay, weights), gradient

    def mean_loss(self, weights: Array) -> float:
        """The value without its penalties."""

        def visit(blocks: Iterator[Block]) -> float:
            return sum(
                self._add_block(block, weights, _NO_PENALTY, _NO_GRADIENT) for block in blocks
            )

        return sum(self.sweep(visit, self.rows, self.row_cost, self._block_rows)) / len(self.rows)

    def value_and_gradient(self, weights: Array) -> tuple[float, Array]:
        if self._only_block:
            return self.on_batch(weights, self._only_block)
        term, n = self.penalty_gradient(weights), len(self.rows)

        def visit(blocks: Iterator[Block]) -> tuple[float, Array]:
            gradient = np.zeros(len(weights))
            return sum(
                [self._add_block(each, weights, term, gradient) for each in blocks]
            ), gradient

        (value, gradient), *others = self.sweep(visit, self.rows, self.row_cost, self._block_rows)
        for other in others:
            value, gradient = value + other[0], gradient + other[1]
        return self._mean(weights, value + n * term.value, gradient, n)

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Block]:
        return self.rows.batches(size, rng)

    def on_batch(self, weights: Array, batch: Block) -> tuple[float, Array]:
        """A mini-batch's estimate of the value and gradient."""
        gradient, term, n = (
            np.zeros(len(weights)),
            self.penalty_gradient(weights, batch),
            len(batch),
        )
        value = self._add_block(batch, weights, term, gradient)
        return self._mean(weights, value + n * term.value, gradient, n)
