"""Losses: what a network's outputs cost, with the gradient and curvature at those outputs."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from goodshape.arrays import Array
from goodshape.network.compiler import summing_kernel
from goodshape.objectives.rows import Block


class Loss(Protocol):
    """A named tuple of parameters, so that kernels can take it."""

    @property
    def typical_value(self) -> float:
        """About the loss of a row before any learning."""

    @staticmethod
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        """A kernel: the summed loss of `outputs`, with its derivatives set in `gradient`.

        `targets` and `weights` belong to a whole block, whose rows from `start` these are.
        """


class CurvedLoss(Loss, Protocol):
    """A loss that Levenberg-Marquardt can use."""

    @property
    def n_factors(self) -> int: ...

    def factors(self, outputs: Array, block: Block, factors: Array) -> None:
        """Set (factors, outputs, rows), given as zeros, so that the curvature is Σ_k f_k f_kᵀ."""


class SquaredError(NamedTuple):
    """½ Σ_o emphasis_o (y_o − t_o)²: Eq. 3 of the 1996 paper, and Eq. 2 of the 1998 one."""

    emphasis: Array

    @property
    def n_factors(self) -> int:
        return len(self.emphasis)

    @property
    def typical_value(self) -> float:
        return 0.5 * float(self.emphasis.sum())

    @staticmethod
    @summing_kernel
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        total = 0.0
        for output in range(len(outputs)):
            target, weight = targets[output, start:], weights[output % len(weights), start:]
            emphasis = loss.emphasis[output]
            for i in range(outputs.shape[1]):
                residual = outputs[output, i] - target[i]
                gradient[output, i] = emphasis * weight[i] * residual
                total += emphasis * weight[i] * residual * residual
        return 0.5 * total

    def factors(self, outputs: Array, block: Block, factors: Array) -> None:
        np.sqrt(self.emphasis[:, None] * block.weights, out=np.einsum("oor->or", factors))
