"""The network in PyTorch, straight from its formulas, for autodiff to check the kernels."""

import numpy as np
from lazy import torch

from goodshape.network.architecture import Network

ACTIVATIONS = {
    "identity": lambda z: z,
    "tanh": lambda z: z.tanh(),
    "logistic": lambda z: z.sigmoid(),
    "silu": lambda z: torch.nn.functional.silu(z),
    "relu": lambda z: z.relu(),
    "sine": lambda z: z.sin(),
}
INTEGRALS = {"tanh": lambda z: z.cosh().log(), "logistic": lambda z: z.exp().log1p()}

NETWORKS = [
    *(
        Network.uniform((3, *widths, 2), kind)
        for kind in ACTIVATIONS
        for widths in ((5,), (4, 7, 3))
    ),
    *(Network.uniform((3, 4, 6, 2), kind, gain) for kind in INTEGRALS for gain in (0.3, 1.0)),
    Network.uniform((3, 2), "tanh"),
    Network.uniform((1, 9, 1), "tanh", 1.0),
    Network.uniform((12, 14, 9), "tanh", 0.5),
    Network((2, 3, 2), ("tanh", "identity"), gain=1.0, output_bias=False),
    Network((4, 3, 2, 4), ("silu", "logistic", "logistic"), gain=0.5),
]


def name(network):
    return f"{network.sizes}-{network.activations[0]}-{network.gain}"


def layer_values(network, weights, X):
    """Each layer's values, as (rows, units)."""
    values, extra, used = [torch.as_tensor(X)], 0.0, 0
    for layer, (width, kind) in enumerate(zip(network.sizes[1:], network.activations, strict=True)):
        a, is_last = values[-1], layer == len(network.activations) - 1
        if network.output_bias or not is_last:
            a = torch.cat([a, torch.ones(len(a), 1, dtype=a.dtype)], 1)
        z = a @ weights[used : used + width * a.shape[1]].reshape(width, -1).T + extra
        used += width * a.shape[1]
        if network.gain and layer == len(network.activations) - 2:
            extra = network.gain * INTEGRALS[kind](z).sum(1, keepdim=True)
        values.append(ACTIVATIONS[kind](z))
    assert used == len(weights)
    return values[1:]


def outputs(network, weights, X):
    return layer_values(network, weights, X)[-1]


def random_case(network, n_rows, seed=0):
    """Weights, inputs, targets and row weights."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, network.sizes[0])), rng.normal(size=(n_rows, network.sizes[-1]))
    return rng.uniform(-1, 1, network.n_weights), X, y, rng.uniform(0.2, 2, n_rows)


def symmetric(upper):
    return np.triu(upper) + np.triu(upper, 1).T
