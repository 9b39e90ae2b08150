"""Priors on a network's weights: where the evidence procedure starts, and how far it may go.

The procedure has several fixed points, so which one it finds depends on these.
"""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network


@dataclass(frozen=True)
class Prior:
    first_noise: float  # a variance, as a fraction of the target's
    min_precision: float  # of any group of weights; without noise to estimate, `class_precision`
    class_precision: float  # separable classes would drive every precision to zero
    strength: float = 1.0  # multiplies every precision, as if each row counted for less


VAGUE = Prior(first_noise=0.01, min_precision=0.1, class_precision=0.2)
WEAK = Prior(first_noise=0.01, min_precision=4.0, class_precision=0.2)
MEDIUM = Prior(first_noise=1.0, min_precision=1.0, class_precision=1.0, strength=3.0)
STRONG = Prior(first_noise=1.0, min_precision=1.0, class_precision=12.0, strength=15.0)
# For rows too few to hold any out, which are taken at their word.
INTERPOLATING = Prior(first_noise=0.01, min_precision=0.1, class_precision=6e-4, strength=0.02)


def weight_groups(network: Network) -> tuple[Array, Array]:
    """Each weight's group and each group's layer.

    The weights from each input are a group, which measures its relevance. Each later layer's
    weights are one, and so are each layer's biases.
    """
    groups = np.empty(network.n_weights, np.intp)
    layers: list[int] = []
    for layer, matrix in enumerate(network.layers(groups)):
        before = network.sizes[layer]
        matrix[:, :before] = len(layers) + (np.arange(before) if layer == 0 else 0)
        layers += [layer] * (before if layer == 0 else 1)
        matrix[:, before:] = len(layers)
        layers.append(layer)
    return groups, np.array(layers)
