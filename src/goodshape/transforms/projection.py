"""A linear map: onto principal components, or back from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.transforms.transform import require, run_graph


@dataclass(frozen=True)
class Projection:
    matrix: Array  # (outputs, inputs)

    def __post_init__(self) -> None:
        require(self.matrix.ndim == 2 and self.matrix.size)

    @property
    def n_inputs(self) -> int:
        return int(self.matrix.shape[1])

    @property
    def n_outputs(self) -> int:
        return len(self.matrix)

    @property
    def n_weights(self) -> int:
        return self.matrix.size

    def forward(self, x: Array) -> Array:
        return run_graph(self, x)

    def pullback(self, x: Array, cotangent: Array) -> Array:
        return np.asarray(self.matrix.T @ cotangent)

    def deviation(self, x: Array, deviation: Array) -> Array:
        return np.asarray(np.sqrt(self.matrix**2 @ deviation**2))

    def graph(self, ops: Any, x: Any) -> Any:
        return ops.matmul(x, ops.constant(self.matrix.T))
