"""The repulsive term against saturation (Garrido et al. 1996, Eq. 5), in O(p log p).

For one unit's p values on a circle of length 1, with d = |ξ_μ − ξ_ν| over unordered pairs:

    pairwise    E = −Σ min(d, 1 − d)      Eq. 5; two clumps half a turn apart also minimise it
    uniform     E = −Σ d (1 − d)          least only when the unit is flat
    joint       `uniform` on (k · ξ) mod 1 for small integer vectors k; least when the cube is full

Both sums come from one sort. Give each point a place y and a sign s, and let
c_μ = s_μ (Σ_{y_ν > y_μ} s_ν − Σ_{y_ν < y_μ} s_ν), so that Σ s_μ s_ν |y_μ − y_ν| = −Σ y_μ c_μ.

For `pairwise`, fold the circle in two: y = ξ mod ½, and s tells the half. A pair is then |Δy| apart
within a half and ½ − |Δy| across, so E = Σ y c − ½ p₊ p₋ and its gradient is c.
For `uniform`, y = ξ and s = 1, so E = Σ y c + p Σ (y − ȳ)².
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block, Rows
from goodshape.network.architecture import SIGMOIDS, Network
from goodshape.network.trace import outputs_of
from goodshape.runtime.compiler import kernel, summing_kernel

KINDS = ("pairwise", "uniform", "joint")
# Hidden layers by number from 0, or a mapping from a layer to some of its units.
Layers = int | Sequence[int] | Mapping[int, Sequence[int]] | None

# The term of a flat code is near 0, and dividing by that would let the repulsion rule alone.
MIN_TERM = 0.005


@kernel
def _fold(codes: Array, in_two: bool, places: Array, signs: Array) -> None:
    for unit in range(len(codes)):
        for i in range(codes.shape[1]):
            x = codes[unit, i] - np.floor(codes[unit, i])
            is_far = in_two and x >= 0.5
            places[unit, i], signs[unit, i] = (x - 0.5, -1) if is_far else (x, 1)


@summing_kernel
def _sum_sorted(places: Array, signs: Array, order: Array, in_two: bool, gradient: Array) -> float:
    p, value = places.shape[1], 0.0
    y, s = np.empty(p + 1), np.empty(p, np.int8)
    for unit in range(len(places)):
        total, mean = 0, 0.0
        for k in range(p):
            y[k], s[k] = places[unit, order[unit, k]], signs[unit, order[unit, k]]
            total, mean = total + s[k], mean + y[k] / p
        y[p], first, below, level = np.inf, 0, 0, 0
        for k in range(p):
            level += s[k]
            if y[k + 1] != y[k]:  # the end of a run of ties, which do not repel each other
                for tied in range(first, k + 1):
                    c = float(s[tied] * (total - level - 2 * below))
                    offset = 0.0 if in_two else y[k] - mean
                    value += (y[k] - mean) * c + p * offset * offset
                    gradient[unit, order[unit, tied]] = c + 2 * p * offset
                first, below, level = k + 1, below + level, 0
        value -= (p + total) * (p - total) / 8
    return value


@cache
def joint_vectors(width: int) -> Array:
    """Each unit, and its sum and difference with the next two: at most 5 × width."""
    units = np.eye(width)
    pairs = sorted(
        {
            (min(i, j), max(i, j))
            for i in range(width)
            for j in ((i + 1) % width, (i + 2) % width)
            if i != j
        }
    )
    return np.array([*units, *(units[i] + sign * units[j] for i, j in pairs for sign in (1, -1))])


def least_value(n_rows: int, kind: str) -> float:
    """The least that one unit's term can be."""
    return -(n_rows**2 // 4) / 2 if kind == "pairwise" else -(n_rows**2 - 1) / 12


def _energy(codes: Array, kind: str) -> tuple[float, Array]:
    """For contiguous (units, rows)."""
    if kind == "joint":
        vectors = joint_vectors(len(codes))
        value, gradient = _energy(vectors @ codes, "uniform")
        return value, vectors.T @ gradient
    places, signs = np.empty(codes.shape), np.empty(codes.shape, np.int8)
    _fold(codes, kind == "pairwise", places, signs)
    gradient = np.empty(codes.shape)
    return _sum_sorted(places, signs, places.argsort(), kind == "pairwise", gradient), gradient


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}, not {kind!r}.")


def repulsion(codes: Any, kind: str = "pairwise") -> tuple[float, Array]:
    """The repulsive term of (rows, units) in [0, 1], and its gradient. `pairwise` is Eq. 5.

    >>> repulsion([[0.0], [0.25], [0.75]])[0]
    -1.0
    """
    check_kind(kind)
    codes = np.asarray(codes, np.float64)
    if codes.ndim != 2:
        raise ValueError(f"codes must be (rows, units), but their shape is {codes.shape}.")
    if not codes.size:
        return 0.0, np.zeros(codes.shape)
    if not (codes.min() >= 0 and codes.max() <= 1):
        raise ValueError("codes must lie in [0, 1]; map a tanh unit there with (1 + value) / 2.")
    value, gradient = _energy(np.array(codes.T, order="C"), kind)
    return value, gradient.T


@dataclass(frozen=True)
class PenaltyGradient:
    value: float
    units: Array  # as rows of a block's storage
    slopes: Array  # (units, rows): the value's derivatives, times the number of rows


def _chosen_units(network: Network, layers: Layers) -> dict[int, Array]:
    widths = network.sizes[1:-1]
    if not widths:
        raise ValueError("repulsion needs a hidden layer.")
    layers = int(np.argmin(widths)) if layers is None else layers
    wanted = layers if isinstance(layers, Mapping) else dict.fromkeys(np.atleast_1d(layers))
    try:
        numbers = {range(len(widths))[int(layer)]: units for layer, units in wanted.items()}
        return {
            layer: np.unique(
                np.arange(widths[layer])[slice(None) if units is None else list(units)]
            )
            for layer, units in numbers.items()
        }
    except (IndexError, TypeError, ValueError):
        raise ValueError(
            f"repulsion_layers={layers} is not among hidden layers of {widths}."
        ) from None


@dataclass(frozen=True)
class Repulsion:
    """λ × the term above its least value, as a mean over pairs and units (Eq. 4).

    So λ means the same at any batch size and width.
    """

    network: Network
    units: dict[int, Array]  # by hidden layer
    kind: str
    strength: float = 1.0  # λ

    @classmethod
    def on(cls, network: Network, layers: Layers, kind: str) -> "Repulsion":
        units = _chosen_units(network, layers)
        if not units or not all(map(len, units.values())):
            raise ValueError("repulsion_layers names no unit.")
        for layer in units:
            if (name := network.activations[layer]) not in SIGMOIDS:
                raise ValueError(f"repulsion needs bounded units, tanh or logistic, not {name}.")
        return cls(network, units, kind)

    def penalty_gradient(self, weights: Array, blocks: list[Block]) -> PenaltyGradient:
        value, places, slopes = 0.0, [], []
        for layer, units in self.units.items():
            front = self.network.up_to(layer)
            codes = np.hstack([outputs_of(front, weights, block.inputs)[units] for block in blocks])
            span = 2.0 if self.network.activations[layer] == "tanh" else 1.0
            energy, gradient = _energy(np.ascontiguousarray((codes + (span - 1)) / span), self.kind)
            p = codes.shape[1]
            count = len(joint_vectors(len(units)) if self.kind == "joint" else units)
            scale = self.strength / (count * max(1, p * (p - 1) / 2))
            value += scale * (energy - count * least_value(p, self.kind))
            places.append(self.network.units(layer).start + units)
            slopes.append(gradient * (scale * p / span))
        return PenaltyGradient(value, np.concatenate(places), np.concatenate(slopes))

    def balanced(self, loss: float, weights: Array, rows: Rows) -> "Repulsion":
        """The paper's rule for λ: make the term as large as the loss."""
        term = self.penalty_gradient(weights, list(rows.blocks())).value / self.strength
        return replace(self, strength=loss / max(term, MIN_TERM))
