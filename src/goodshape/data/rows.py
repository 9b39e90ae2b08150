"""The rows that a network learns from, as transformed, feature-major blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array

# Past this many bytes, blocks are transformed again on every pass and not kept.
RESIDENT_BYTES = 1 << 27
_SHUFFLED_ROWS = 1 << 14


def spread_positions(n_rows: int, count: int, seed: int = 0) -> Array:
    """At most `count` positions, one from each equal stretch of the rows."""
    if count >= n_rows:
        return np.arange(n_rows)
    # Evenly spaced rows could all share one phase of a periodic design.
    edges = np.arange(count + 1) * n_rows // count
    return np.asarray(np.random.default_rng(seed).integers(edges[:-1], edges[1:]))


@dataclass(frozen=True)
class Block:
    inputs: Array  # (inputs, rows)
    targets: Array  # (targets, rows)
    weights: Array  # (1, rows), or (targets, rows) when some targets are missing; mean about 1
    start: int = 0  # its place among the rows that a pass covers

    def __len__(self) -> int:
        return int(self.inputs.shape[1])


@dataclass(frozen=True)
class ArrayReader:
    """Reads blocks from row-major arrays that need no transform."""

    inputs: Array
    targets: Array
    weights: Array | None = None

    def __call__(self, rows: Array) -> Block:
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        parts = self.inputs[rows], self.targets[rows], weights.reshape(len(rows), -1)
        x, y, w = (np.array(part.T, np.float64, order="C") for part in parts)
        return Block(x, y, w)


class Rows:
    """A choice of rows from a reader, which turns row numbers into a block."""

    def __init__(self, read: Callable[[Array], Block], numbers: Array | range) -> None:
        self.read, self.numbers = read, numbers
        self._kept: dict[tuple[int, int], Block] = {}
        self._room = RESIDENT_BYTES

    @classmethod
    def of(cls, inputs: Array, targets: Array, weights: Array | None = None) -> "Rows":
        return cls(ArrayReader(inputs, targets, weights), range(len(inputs)))

    def __len__(self) -> int:
        return len(self.numbers)

    def _numbers_at(self, positions: Array) -> Array:
        return positions if isinstance(self.numbers, range) else self.numbers[positions]

    def subset(self, positions: Array) -> "Rows":
        return Rows(self.read, self._numbers_at(positions))

    def sample(self, count: int, seed: int = 0) -> "Rows":
        """At most `count` rows from all over the table."""
        return self if count >= len(self) else self.subset(spread_positions(len(self), count, seed))

    def block(self, start: int, stop: int) -> Block:
        stop = min(stop, len(self))
        block = self._kept.get((start, stop))
        if block is None:
            block = replace(self.read(self._numbers_at(np.arange(start, stop))), start=start)
            if self._room > 0:
                self._room -= block.inputs.nbytes + block.targets.nbytes + block.weights.nbytes
                self._kept[start, stop] = block
        return block

    def blocks(self, size: int = 4096) -> Iterator[Block]:
        return (self.block(start, start + size) for start in range(0, len(self), size))

    def whole(self) -> Block:
        return self.block(0, len(self))

    def batches(self, size: int, rng: np.random.Generator) -> Iterator[Block]:
        """All rows once, in a random order."""
        order = rng.permutation(len(self))
        stretch = size * max(1, _SHUFFLED_ROWS // size)
        for first in range(0, len(order), stretch):
            block = self.read(self._numbers_at(order[first : first + stretch]))
            for start in range(0, len(block), size):
                part = slice(start, start + size)
                parts = block.inputs[:, part], block.targets[:, part], block.weights[:, part]
                x, y, w = map(np.ascontiguousarray, parts)
                yield Block(x, y, w)
