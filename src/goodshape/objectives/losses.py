"""Losses: what a network's outputs cost, with the gradient and curvature at those outputs."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block
from goodshape.network.kernels import exp
from goodshape.runtime.compiler import summing_kernel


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


class Gaussian(NamedTuple):
    """½ Σ_o emphasis_o (y_o − t_o)²: Eq. 3 of the 1996 paper, and Eq. 2 of the 1998 one."""

    precision: Array

    @property
    def n_factors(self) -> int:
        return len(self.precision)

    @property
    def typical_value(self) -> float:
        return 0.5 * float(self.precision.sum())

    @staticmethod
    @summing_kernel
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        total = 0.0
        for output in range(len(outputs)):
            target, weight = targets[output, start:], weights[output % len(weights), start:]
            precision = loss.precision[output]
            for i in range(outputs.shape[1]):
                residual = outputs[output, i] - target[i]
                gradient[output, i] = precision * weight[i] * residual
                total += precision * weight[i] * residual * residual
        return 0.5 * total

    def factors(self, outputs: Array, block: Block, factors: Array) -> None:
        np.sqrt(self.precision[:, None] * block.weights, out=np.einsum("oor->or", factors))


class Categorical(NamedTuple):
    """−Σ_c t_c log p_c with p = softmax(y), for targets t that sum to 1."""

    n_classes: int

    @property
    def n_factors(self) -> int:
        return max(1, self.n_classes - 1)

    @property
    def typical_value(self) -> float:
        return math.log(self.n_classes + 1)

    @staticmethod
    @summing_kernel
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        n_classes, n = outputs.shape
        top, total, weight, value = outputs[0].copy(), np.zeros(n), weights[0, start:], 0.0
        for c in range(1, n_classes):
            for i in range(n):
                top[i] = outputs[c, i] if outputs[c, i] > top[i] else top[i]
        for c in range(n_classes):
            for i in range(n):
                gradient[c, i] = exp(outputs[c, i] - top[i])
                total[i] += gradient[c, i]
        for c in range(n_classes):
            target = targets[c, start:]
            for i in range(n):
                value += weight[i] * target[i] * (top[i] - outputs[c, i])
                gradient[c, i] = weight[i] * (gradient[c, i] / total[i] - target[i])
        for i in range(n):
            value += weight[i] * math.log(total[i])
        return value

    def factors(self, outputs: Array, block: Block, factors: Array) -> None:
        """The Cholesky factor of diag(p) − p pᵀ, whose rank is one less than the classes."""
        p = softmax(outputs) + 1e-100
        tail = np.cumsum(p[::-1], axis=0)[::-1]
        for k in range(self.n_classes - 1):
            scale = np.sqrt(block.weights[0] * p[k] / tail[k] / tail[k + 1])
            factors[k, k], factors[k, k + 1 :] = scale * tail[k + 1], -scale * p[k + 1 :]


def softmax(outputs: Array) -> Array:
    """Probabilities from (classes, rows)."""
    powers = np.exp(outputs - outputs.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))
