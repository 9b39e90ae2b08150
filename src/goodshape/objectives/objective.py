"""The function of a network's weights that solvers minimise, and its gradient."""

import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network
from goodshape.network.trace import Trace, block_rows
from goodshape.network.workers import Workers
from goodshape.objectives.losses import Loss
from goodshape.objectives.rows import Block, Rows

Part = TypeVar("Part")
Passage = Iterator[tuple[Trace, Block]]

_MOST_CHUNKS = 8
# A chunk does at least this many multiply-adds, or waking a thread for it would not pay.
_CHUNK_WORK = 8e6
# A unit's value costs about as much as this many multiply-adds, to activate, store and load.
_UNIT_COST = 20


class _Traces(threading.local):
    def __init__(self) -> None:
        self.by_rows: dict[int, Trace] = {}


class Objective:
    """(1/N) Σ_rows loss + ½ Σ_i decay_i w_i².

    `loss` and `decay` may be replaced between a solver's iterations. Sums run over fixed chunks
    of rows in a fixed order, so results do not depend on the number of workers.
    """

    def __init__(
        self,
        network: Network,
        rows: Rows,
        loss: Loss,
        decay: Array | None = None,
        workers: Workers | None = None,
    ) -> None:
        self.network, self.rows, self.loss = network, rows, loss
        self.decay = np.zeros(network.n_weights) if decay is None else decay
        self.workers = workers or Workers()
        self.block_rows = block_rows(network)
        self.row_cost = network.n_weights + _UNIT_COST * network.n_units
        self._traces = _Traces()

    def trace(self, n_rows: int) -> Trace:
        """This thread's storage for a block."""
        traces = self._traces.by_rows
        if n_rows not in traces:
            traces[n_rows] = Trace(self.network, n_rows)
        return traces[n_rows]

    def sweep(
        self,
        visit: Callable[[Passage], Part],
        rows: Rows,
        row_cost: float,
        most_chunks: int = _MOST_CHUNKS,
    ) -> list[Part]:
        """Call `visit` on each chunk of `rows`, with its blocks and a trace for each."""
        count = 1
        while 2 * count <= min(most_chunks, len(rows) / 128, len(rows) * row_cost / _CHUNK_WORK):
            count *= 2
        # Equal blocks, a whole number to a chunk, so that no worker waits for another.
        n_blocks = count * -(-len(rows) // (count * self.block_rows))
        size = 16 * (-(-len(rows) // (16 * n_blocks)) | 1)
        starts = range(0, len(rows), size)

        def run(chunk: int) -> Part:
            mine = starts[chunk * len(starts) // count : (chunk + 1) * len(starts) // count]
            blocks = (rows.block(start, size) for start in mine)
            return visit((self.trace(len(block)), block) for block in blocks)

        return self.workers.map(run, range(count))

    def penalty(self, weights: Array) -> float:
        return 0.5 * float(weights @ (self.decay * weights))

    def _forward(self, trace: Trace, block: Block, weights: Array) -> float:
        return self.loss(trace.forward(weights, block.inputs), block, trace.output_gradient)

    def _add_block(self, trace: Trace, block: Block, weights: Array, gradient: Array) -> float:
        value = self._forward(trace, block, weights)
        trace.backward()
        trace.add_gradient(gradient)
        return value

    def _mean(self, weights: Array, value: float, gradient: Array, n: int) -> tuple[float, Array]:
        pull = self.decay * weights
        return value / n + 0.5 * float(weights @ pull), gradient / n + pull

    def mean_loss(self, weights: Array) -> float:
        """The value without its penalties."""

        def visit(passage: Passage) -> float:
            return sum(self._forward(*each, weights) for each in passage)

        return sum(self.sweep(visit, self.rows, 2 * self.row_cost)) / len(self.rows)

    def value_and_gradient(self, weights: Array) -> tuple[float, Array]:
        def visit(passage: Passage) -> tuple[float, Array]:
            gradient = np.zeros(len(weights))
            return sum(self._add_block(*each, weights, gradient) for each in passage), gradient

        values, gradients = zip(*self.sweep(visit, self.rows, 2 * self.row_cost), strict=True)
        return self._mean(weights, sum(values), sum(gradients[1:], gradients[0]), len(self.rows))

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Block]:
        return self.rows.batches(size, rng)

    def on_batch(self, weights: Array, batch: Block) -> tuple[float, Array]:
        """A mini-batch's estimate of the value and gradient."""
        gradient = np.zeros(len(weights))
        value = self._add_block(self.trace(len(batch)), batch, weights, gradient)
        return self._mean(weights, value, gradient, len(batch))
