"""What each hidden unit does over the rows, and how much of a bottleneck is used."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from goodshape.arrays import Array
from goodshape.diagnosis.subject import Subject
from goodshape.network.architecture import SIGMOIDS
from goodshape.network.trace import Trace

_FLAT = 0.05  # a row saturates a sigmoid whose slope is below this share of its greatest
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Layer:
    """One hidden layer. Each array has an entry for each unit."""

    activation: str
    values: Array  # (units, rows)
    saturated: Array  # the share of rows that saturate the unit; for ReLU, that switch it off
    dead: Array  # its value never changes
    duplicate: Array  # it has the incoming weights of an earlier unit
    paralysed: Array  # its outgoing weights are too small to pass a gradient back

    @property
    def codes(self) -> Array:
        """A bounded layer's values in [0, 1]."""
        return (self.values + 1) / 2 if self.activation == "tanh" else self.values


@dataclass(frozen=True)
class Bottleneck:
    layer: int
    entropy: float  # of 8 bits: two units on a 16 × 16 grid, as a mean over pairs
    cells_used: float  # of 256
    independence: float  # 1 if no unit's rank tells another's, and near 0 if all lie on a curve


@dataclass(frozen=True)
class Saturation:
    layers: list[Layer]
    bottleneck: Bottleneck | None


def grid_counts(first: Array, second: Array, side: int = 16) -> Array:
    return np.histogram2d(first, second, side, [(0, 1), (0, 1)])[0]


def entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares @ np.log2(shares)))


def _duplicates(incoming: Array, activation: str) -> Array:
    """Equal up to the changes that leave a unit's use the same: sign, or a ReLU's scale."""
    sizes = np.linalg.norm(incoming, axis=1) + 1e-300
    cosines = (incoming / sizes[:, None]) @ (incoming / sizes[:, None]).T
    same = (np.abs(cosines) if activation in SIGMOIDS else cosines) > 1 - 1e-6
    if activation != "relu":
        same &= np.abs(sizes[:, None] / sizes - 1) < 3 * _NEGLIGIBLE
    return np.asarray(np.tril(same, -1).any(axis=1))


def _bottleneck(subject: Subject, layers: list[Layer]) -> Bottleneck | None:
    sizes = subject.network.sizes
    place = int(np.argmin(sizes[1:-1])) if layers else 0
    if subject.model and subject.model.code_layer is not None:
        place = subject.model.code_layer
    elif not layers or sizes[place + 1] >= min(sizes[0], sizes[-1]):
        return None
    codes = layers[place].codes[:8]
    if layers[place].activation not in SIGMOIDS:
        codes = (codes - codes.min(axis=1, keepdims=True)) / (
            np.ptp(codes, axis=1, keepdims=True) + 1e-300
        )
    if len(codes) < 2:
        return None
    grids = [grid_counts(*pair) for pair in combinations(codes, 2)]
    ranks = (codes.argsort(axis=1, kind="stable").argsort(axis=1) + 0.5) / codes.shape[1]
    ranks[layers[place].dead[:8]] = 0.5
    side = int(np.clip(np.sqrt(codes.shape[1] / 5), 2, 16))
    apart = [
        entropy(grid_counts(*pair, side)) / np.log2(side) - 1 for pair in combinations(ranks, 2)
    ]
    return Bottleneck(
        place,
        float(np.mean([entropy(grid) for grid in grids])),
        float(np.mean([np.count_nonzero(grid) for grid in grids])),
        max(0.0, float(np.mean(apart))),
    )


def measure_saturation(subject: Subject) -> Saturation:
    network, inputs = subject.network, subject.rows.whole().inputs
    trace, matrices = Trace(network, inputs.shape[1]), network.layers(subject.weights)
    trace.forward(subject.weights, inputs)
    layers = []
    for place, activation in enumerate(network.activations[:-1]):
        values, slopes = trace.units[network.units(place)], trace.slopes[network.units(place)]
        steepest = 0.25 if activation == "logistic" else 1.0
        is_flat = np.abs(slopes) < _FLAT * steepest
        if activation == "silu":  # not the instant at which its slope crosses zero
            is_flat &= np.abs(values) < 0.1
        is_flat &= activation != "sine"  # its slope only ever crosses zero
        dead = np.ptp(values, axis=1) < _NEGLIGIBLE**2 * max(1.0, np.abs(values).max())
        outgoing = np.linalg.norm(matrices[place + 1][:, : len(values)], axis=0)
        is_augmented = bool(network.gain) and place == len(matrices) - 2
        paralysed = (
            (outgoing < max(_NEGLIGIBLE * outgoing.max(), 1e-4)) & ~dead & (not is_augmented)
        )
        duplicate = _duplicates(matrices[place], activation) & ~dead
        layers.append(Layer(activation, values, is_flat.mean(axis=1), dead, duplicate, paralysed))
    return Saturation(layers, _bottleneck(subject, layers))
