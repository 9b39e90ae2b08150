"""A feed-forward network's shape, and where each layer lies in flat storage."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from goodshape.arrays import Array

ACTIVATIONS = ("identity", "tanh", "logistic", "silu", "relu", "sine")
SIGMOIDS = ("tanh", "logistic")

# The columns of `Network.plan`.
SOURCE, FAN_IN, TARGET, WIDTH, OFFSET, ACTIVATION = range(6)


@dataclass(frozen=True)
class Network:
    """Layers a ← s(Wa + θ), with the augmentation of van der Smagt and Hirzinger (1998).

    `gain` × Σ_h S(z_h) over the last hidden layer, where S′ = s, is added to every output
    (their Eq. 9): 0 is the plain network N, and 1 their M.

    The weights are one flat vector: for each layer a row-major matrix with a row for each
    unit, whose last column is the bias.
    """

    sizes: tuple[int, ...]
    activations: tuple[str, ...]  # one for each layer after the inputs
    gain: float = 0.0
    output_bias: bool = True

    def __post_init__(self) -> None:
        if min(self.sizes) < 1 or not 0 < len(self.activations) == len(self.sizes) - 1:
            raise ValueError(f"{self.sizes} with {self.activations} is not a network.")
        if not set(self.activations) <= set(ACTIVATIONS):
            raise ValueError(f"Activations must be among {ACTIVATIONS}, not {self.activations}.")
        if self.gain and (len(self.sizes) < 3 or self.activations[-2] not in SIGMOIDS):
            raise ValueError("augmentation needs a last hidden layer of tanh or logistic units.")

    @classmethod
    def uniform(cls, sizes: tuple[int, ...], activation: str, gain: float = 0.0) -> "Network":
        """One activation in all hidden layers, and linear outputs."""
        return cls(sizes, (activation,) * (len(sizes) - 2) + ("identity",), gain)

    @cached_property
    def plan(self) -> Array:
        """A row of integers for each layer, which is all that kernels know of the network.

        A block's units are stored one to a row, layer after layer, with a row of ones after
        each layer to feed the next one's biases.
        """
        rows, source, offset = [], 0, 0
        for layer, (before, width) in enumerate(pairwise(self.sizes)):
            fan_in = before + (self.output_bias or layer < len(self.sizes) - 2)
            target = source + before + 1
            activation = ACTIVATIONS.index(self.activations[layer])
            rows.append((source, fan_in, target, width, offset, activation))
            source, offset = target, offset + fan_in * width
        return np.array(rows, np.int64)

    @cached_property
    def n_weights(self) -> int:
        return int(self.plan[:, FAN_IN] @ self.plan[:, WIDTH])

    @cached_property
    def n_units(self) -> int:
        """Rows of a block's storage, the rows of ones included."""
        return sum(self.sizes) + len(self.sizes) - 1

    def units(self, layer: int) -> slice:
        """Where a layer's units lie in a block: 0 is the first hidden layer, -1 the outputs."""
        first = int(self.plan[layer, TARGET])
        return slice(first, first + int(self.plan[layer, WIDTH]))

    def layers(self, weights: Array) -> list[Array]:
        """Views of a flat vector as one matrix for each layer."""
        return [
            weights[offset : offset + width * fan_in].reshape(width, fan_in)
            for fan_in, width, offset in self.plan[:, [FAN_IN, WIDTH, OFFSET]]
        ]

    @cached_property
    def connections(self) -> Array:
        """1 for each weight, and 0 for each bias."""
        mask = np.zeros(self.n_weights)
        for matrix, before in zip(self.layers(mask), self.sizes, strict=False):
            matrix[:, :before] = 1.0
        return mask

    def up_to(self, layer: int) -> "Network":
        """The layers that lead to a hidden one. It runs on the whole network's weights."""
        return _front(self.sizes[: layer + 2], self.activations[: layer + 1])

    def after(self, layer: int, weights: Array) -> tuple["Network", Array]:
        """The layers that follow a hidden one, and their weights."""
        rest = replace(
            self, sizes=self.sizes[layer + 1 :], activations=self.activations[layer + 1 :]
        )
        return rest, weights[self.plan[layer + 1, OFFSET] :]

    def initial_weights(self, rng: np.random.Generator) -> Array:
        """Random weights that keep units out of saturation on standardised inputs."""
        weights = rng.uniform(-1.0, 1.0, self.n_weights)
        for matrix, before in zip(self.layers(weights), self.sizes, strict=False):
            matrix[:, :before] *= np.sqrt(3.0 / before)
        self.layers(weights)[-1][:] *= 0.3
        return weights


_front = lru_cache(Network)  # a mini-batch is too short to rebuild a plan for
