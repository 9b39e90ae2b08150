"""Losses: what a network's outputs cost, with the gradient and curvature at those outputs."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from goodshape.arrays import Array
from goodshape.network.compiler import summing_kernel
from goodshape.objectives.rows import Block


class Loss(Protocol):
    @property
    def n_factors(self) -> int: ...

    @property
    def typical_value(self) -> float:
        """About the loss of a row before any learning."""

    def __call__(self, outputs: Array, block: Block, gradient: Array) -> float:
        """The loss summed over the block. Its derivatives by the outputs go in `gradient`."""

    def factors(self, outputs: Array, block: Block, factors: Array) -> None:
        """Set (factors, outputs, rows), given as zeros, so that the curvature is Σ_k f_k f_kᵀ."""


@summing_kernel
def _squared_error(
    outputs: Array, targets: Array, weights: Array, emphasis: Array, gradient: Array
) -> float:
    total = 0.0
    for output in range(len(outputs)):
        weight, scale = weights[output % len(weights)], emphasis[output]
        for i in range(outputs.shape[1]):
            residual = outputs[output, i] - targets[output, i]
            gradient[output, i] = scale * weight[i] * residual
            total += scale * weight[i] * residual * residual
    return 0.5 * total


@dataclass(frozen=True)
class SquaredError:
    """½ Σ_o emphasis_o (y_o − t_o)²: Eq. 3 of the 1996 paper, and Eq. 2 of the 1998 one."""

    emphasis: Array

    @property
    def n_factors(self) -> int:
        return len(self.emphasis)

    @property
    def typical_value(self) -> float:
        return 0.5 * float(self.emphasis.sum())

    def __call__(self, outputs: Array, block: Block, gradient: Array) -> float:
        return _squared_error(outputs, block.targets, block.weights, self.emphasis, gradient)

    def factors(self, outputs: Array, block: Block, factors: Array) -> None:
        np.sqrt(self.emphasis[:, None] * block.weights, out=np.einsum("oor->or", factors))
