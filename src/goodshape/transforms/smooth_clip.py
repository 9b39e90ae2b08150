"""x / √(1 + (x / limit)²), which keeps a far-off value from ruling a network.

It is the smooth clipping of Holzmüller, Grinsztajn and Steinwart (2024).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.transforms.transform import require, run_graph


@dataclass(frozen=True)
class SmoothClip:
    inverse_limit: Array  # for each feature; 0 leaves it as it is
    n_weights = 0

    def __post_init__(self) -> None:
        require(self.inverse_limit.ndim == 1)

    @property
    def n_inputs(self) -> int:
        return len(self.inverse_limit)

    @property
    def n_outputs(self) -> int:
        return len(self.inverse_limit)

    def forward(self, x: Array) -> Array:
        return run_graph(self, x)

    def pullback(self, x: Array, cotangent: Array) -> Array:
        return np.asarray(cotangent * (1 + (self.inverse_limit[:, None] * x) ** 2) ** -1.5)

    def graph(self, ops: Any, x: Any) -> Any:
        ratio = x * ops.constant(self.inverse_limit)
        return x / ops.sqrt(ratio * ratio + 1.0)
