"""What a traversal keeps for training: a network's inputs, and what it should have predicted."""

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.nets import VALUE_SCALE, Net
from goodshape.runtime.compiler import exact_kernel

N_TARGETS = 3
_KEPT, _SEEN, _EVERY = range(3)


class Examples:
    """Room for `count` examples, taken one in `every`."""

    def __init__(self, net: Net, count: int = 0, every: int = 1) -> None:
        self.store = np.empty((count, len(net.features) + N_TARGETS), np.float32)
        self.tally = np.array([0, 0, every])

    @property
    def rows(self) -> Array:
        return self.store[: self.tally[_KEPT]]


@exact_kernel
def keep_example(
    store: Array, tally: Array, units: Array, lane: int, a: float, b: float, c: float
) -> None:
    if tally[_KEPT] < len(store):
        tally[_SEEN] += 1
        if tally[_SEEN] % tally[_EVERY] == 0:
            row = store[tally[_KEPT]]
            for k in range(len(row) - N_TARGETS):
                row[k] = units[k, lane] / VALUE_SCALE
            row[-3], row[-2], row[-1] = a, b, c
            tally[_KEPT] += 1
