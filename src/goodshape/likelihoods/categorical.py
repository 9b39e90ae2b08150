"""One of several classes."""

import math
from typing import Any, NamedTuple

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block
from goodshape.network.architecture import Network
from goodshape.network.kernels import exp
from goodshape.network.trace import outputs_of
from goodshape.runtime.compiler import summing_kernel

_NEWTON_STEPS = 25


def softmax(outputs: Array) -> Array:
    """Probabilities from (classes, rows)."""
    powers = np.exp(outputs - outputs.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))


class Categorical(NamedTuple):
    """−Σ_c t_c log p_c with p = softmax(y), for targets t that sum to 1."""

    n_outputs: int

    @property
    def n_factors(self) -> int:
        return max(1, self.n_outputs - 1)

    @property
    def has_noise(self) -> bool:
        return False

    @property
    def typical_value(self) -> float:
        return math.log(self.n_outputs + 1)

    @staticmethod
    @summing_kernel
    def evaluate(
        loss: Any, outputs: Array, targets: Array, weights: Array, start: int, gradient: Array
    ) -> float:
        n_classes, n = outputs.shape
        top, total, weight, value = np.empty(n), np.empty(n), weights[0, start:], 0.0
        for i in range(n):
            top[i], total[i] = outputs[0, i], 0.0
        for c in range(1, n_classes):
            for i in range(n):
                top[i] = outputs[c, i] if outputs[c, i] > top[i] else top[i]
        for c in range(n_classes):
            for i in range(n):
                # The floor keeps a hopeless class out of single precision's slow subnormals.
                gap = outputs[c, i] - top[i]
                gradient[c, i] = exp(-40.0 if gap < -40.0 else gap)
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
        for k in range(self.n_outputs - 1):
            scale = np.sqrt(block.weights[0] * p[k] / tail[k] / tail[k + 1])
            factors[k, k], factors[k, k + 1 :] = scale * tail[k + 1], -scale * p[k + 1 :]

    def with_precision(self, precision: Array) -> "Categorical":
        return self

    def link(self, outputs: Array) -> Array:
        return softmax(outputs)

    def link_pullback(self, outputs: Array, cotangent: Array) -> Array:
        p = softmax(outputs)
        return np.asarray(p * (cotangent - (p * cotangent).sum(axis=-2, keepdims=True)))

    def link_graph(self, ops: Any, outputs: Any) -> Any:
        return ops.softmax(outputs)

    def average(self, network: Network, members: Array, shares: Array, features: Array) -> Array:
        total = np.zeros((self.n_outputs, features.shape[1]))
        for weights, share in zip(members, shares, strict=True):
            total += share * softmax(outputs_of(network, weights, features))
        return total

    def misfit(self, means: Array, targets: Array, weights: Array) -> float:
        """Half the log of the log loss, which falls like a squared error."""
        loss = -(weights * targets * np.log(means + 1e-12)).sum() / weights.sum()
        return 0.5 * math.log(loss + 1 / weights.size)

    def sharpening(self, outputs: Array, targets: Array, weights: Array) -> tuple[float, Array]:
        """Temperature scaling (Guo et al. 2017) about the classes' frequencies f.

        p = softmax(gain × (y − ȳ) + b): Newton's method finds the gain, and b starts at log f and
        moves until each class gets its share. One imagined row that is spread over all classes
        keeps the gain finite where the classes are separable, as in Platt's method.
        """
        w = weights[0] / weights.sum()
        smoothing = 1 / (len(w) + 2)
        targets = targets + smoothing * (1 / len(targets) - targets)
        centre, frequencies = outputs @ w, targets @ w
        y, gain, bias = outputs - centre[:, None], 0.0, np.log(frequencies)
        for _ in range(_NEWTON_STEPS):
            p = softmax(gain * y + bias[:, None])
            ratio = frequencies / (p @ w + 1e-300)
            bias += np.log(ratio)
            p *= ratio[:, None]
            p /= p.sum(axis=0)
            py = p * y
            mean = py.sum(axis=0)
            slope = (mean - np.einsum("cr,cr->r", targets, y)) @ w
            step = -slope / ((np.einsum("cr,cr->r", py, y) - mean**2) @ w + 1e-12)
            gain = max(gain + step, gain / 2)
            if abs(step) < 1e-3 * gain:
                break
        return float(gain), bias - gain * centre
