"""What the candidates with one solved layer share."""

from collections.abc import Iterator

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block
from goodshape.solvers.driver import HISTORY

N_DRAWS = 32
_MAX_DRAWN_VALUES = 500_000


def count_draws(size: int) -> int:
    """How many draws of `size` weights a model may keep; 0 if they would be too few to serve."""
    count = min(N_DRAWS, _MAX_DRAWN_VALUES // size)
    return count if count >= N_DRAWS // 4 else 0


def sharing_rows(block: Block) -> Iterator[tuple[Array, Array, Array]]:
    """Each set of outputs that the same rows have: those outputs, those rows, and their weights."""
    if len(block.weights) == 1:
        rows = np.flatnonzero(block.weights[0])
        yield np.arange(len(block.targets)), rows, block.weights[0, rows]
        return
    patterns, kinds = np.unique(block.weights, axis=0, return_inverse=True)
    for kind, weights in enumerate(patterns):
        if len(rows := np.flatnonzero(weights)):
            yield np.flatnonzero(kinds == kind), rows, weights[rows]


def one_step(loss: float) -> Array:
    """The history of a layer that was solved at once."""
    return np.array([(1, 0.0, loss, np.nan)], HISTORY)
