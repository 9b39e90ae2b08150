"""One block's passage through a network, and the storage that it needs."""

import math

import numpy as np
from numpy.typing import DTypeLike

from goodshape.arrays import Array
from goodshape.network import kernels
from goodshape.network.architecture import FAN_IN, OFFSET, SOURCE, TARGET, WIDTH, Network
from goodshape.runtime.compiler import kernel


def block_rows(network: Network) -> int:
    """Rows in a block: as many as keep its units in a core's cache."""
    # An odd multiple of 16, since strides that are powers of two collide in the cache.
    return 16 * (min(max(1500 // network.n_units, 16), 128) | 1)


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


@kernel
def fill_jacobian(plan: Array, units: Array, deltas: Array, jacobian: Array) -> None:
    """Set the (weights, rows) derivatives δ_h a_i."""
    for layer in range(len(plan)):
        weight = plan[layer, OFFSET]
        for unit in range(plan[layer, TARGET], plan[layer, TARGET] + plan[layer, WIDTH]):
            for source in range(plan[layer, SOURCE], plan[layer, SOURCE] + plan[layer, FAN_IN]):
                for i in range(units.shape[1]):
                    jacobian[weight, i] = deltas[unit, i] * units[source, i]
                weight += 1


def outputs_of(network: Network, weights: Array, inputs: Array) -> Array:
    """One network's (outputs, rows) for any number of (inputs, rows)."""
    return kernels.mix(network.plan, float(network.gain), weights[None], np.ones(1), inputs)


def output_changes(network: Network, weights: Array, directions: Array, inputs: Array) -> Array:
    """J d for each direction d, as (directions, outputs, rows). d may cover just the last layer."""
    last = network.layers(weights)[-1]
    if directions.shape[1] == last.size and network.output_bias:
        if (depth := len(network.plan) - 1) > 0:
            inputs = outputs_of(network.up_to(depth - 1), weights, inputs)
        matrix = directions.reshape(-1, last.shape[1])
        sums = matrix[:, :-1] @ inputs + matrix[:, -1:]
        return np.asarray(sums.reshape(len(directions), len(last), inputs.shape[1]))
    changes = np.empty((len(directions), network.sizes[-1], inputs.shape[1]))
    size = max(16, min(block_rows(network), 1_000_000 // network.n_weights))
    for start in range(0, inputs.shape[1], size):
        part = inputs[:, start : start + size]
        trace = Trace(network, part.shape[1])
        trace.forward(weights, part)
        for output in range(network.sizes[-1]):
            changes[:, output, start : start + size] = directions @ trace.weight_jacobian(output)
    return changes


class Trace:
    """Every unit's value, slope and δ for a block of `n_rows` rows, each as (units, rows)."""

    def __init__(self, network: Network, n_rows: int) -> None:
        self.network = network
        self.units, self.slopes, self.deltas = aligned((3, network.n_units, n_rows))
        self.inputs = self.units[: network.sizes[0]]
        self.outputs = self.units[network.units(-1)]
        self.output_gradient = self.deltas[network.units(-1)]
        self._plan, self._gain = network.plan, float(network.gain)

    def forward(self, weights: Array, inputs: Array) -> Array:
        """The outputs, as a view that the next call overwrites."""
        self.weights = weights
        self.inputs[...] = inputs
        kernels.forward(self._plan, self._gain, weights, self.units, self.slopes)
        return self.outputs

    def backward(self, deltas: Array | None = None, injected: bool = False) -> None:
        """Propagate `output_gradient` down; see `kernels.backward`."""
        deltas = self.deltas if deltas is None else deltas
        kernels.backward(
            self._plan, self._gain, self.weights, self.units, self.slopes, deltas, injected
        )

    def add_gradient(self, gradient: Array) -> None:
        kernels.add_gradient(self._plan, self.units, self.deltas, gradient)

    def weight_jacobian(self, output: int) -> Array:
        """One output's derivatives by the weights, as (weights, rows)."""
        self.output_gradient[...] = 0.0
        self.output_gradient[output] = 1.0
        self.backward()
        jacobian = np.empty((self.network.n_weights, self.units.shape[1]))
        fill_jacobian(self._plan, self.units, self.deltas, jacobian)
        return jacobian

    def input_gradient(self, cotangent: Array) -> Array:
        """From derivatives by the (outputs, rows) to those by the (inputs, rows)."""
        self.output_gradient[...] = cotangent
        self.backward()
        first = self.network.layers(self.weights)[0][:, : self.network.sizes[0]]
        return np.asarray(first.T @ self.deltas[self.network.units(0)])
