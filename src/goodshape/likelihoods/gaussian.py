"""Numbers with Gaussian noise."""

from typing import Any, NamedTuple

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block
from goodshape.network.architecture import Network
from goodshape.network.kernels import mix
from goodshape.runtime.compiler import summing_kernel


def mean_squares(errors: Array, weights: Array) -> Array:
    """Each output's weighted mean squared error."""
    return np.asarray((weights * errors**2).sum(axis=-1) / (weights.sum(axis=-1) + 1e-300))


class Gaussian(NamedTuple):
    """½ Σ_o precision_o (y_o − t_o)²: Eq. 3 of the 1996 paper, and Eq. 2 of the 1998 one."""

    precision: Array

    @property
    def n_outputs(self) -> int:
        return len(self.precision)

    @property
    def n_factors(self) -> int:
        return len(self.precision)

    @property
    def has_noise(self) -> bool:
        return True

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

    def with_precision(self, precision: Array) -> "Gaussian":
        return Gaussian(precision)

    def link(self, outputs: Array) -> Array:
        return outputs

    def link_pullback(self, outputs: Array, cotangent: Array) -> Array:
        return cotangent

    def link_graph(self, ops: Any, outputs: Any) -> Any:
        return outputs

    def average(self, network: Network, members: Array, shares: Array, features: Array) -> Array:
        return mix(network.plan, float(network.gain), members, shares, features)

    def misfit(self, means: Array, targets: Array, weights: Array) -> float:
        """The mean log RMSE, so outputs count by their relative gain, whatever their noise."""
        return 0.5 * float(np.log(mean_squares(means - targets, weights) + 1e-32).mean())

    def sharpening(self, outputs: Array, targets: Array, weights: Array) -> tuple[float, Array]:
        """None: least squares has already made the outputs means."""
        return 1.0, np.zeros(len(outputs))
