"""Bayesian regularisation by MacKay's (1992) evidence procedure.

Each group g of weights has a Gaussian prior of precision α_g, and each output o has Gaussian
noise of variance σ_o². With A the posterior's precision, weight i is determined by the data to
the degree γ_i = 1 − α_i (A⁻¹)_ii, and the evidence is stationary where

    α_g = Σ_i γ_i / Σ_i w_i²,        σ_o² = MSE_o / (1 − γ / residuals).

The objective is the negative log posterior times T / n, where T is the geometric mean of the
noise variances and n the amount of data. So decay = α T / n and precision_o = T / σ_o².
"""

from dataclasses import dataclass, field

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Rows
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.objectives.least_squares import LeastSquares
from goodshape.objectives.losses import Gaussian

_FIRST_PRECISION = 3.0
MAX_CHANGE = 3.0  # in one update
MAX_PRECISION = 1e5
MIN_FOR_CLASSES = 0.2
_OUTPUT_BIAS_PRECISION = 1e-2
MIN_NOISE = 1e-20
# Each group counts this many imagined weights of its layer's mean precision.
_POOLING = 1.0


@dataclass(frozen=True)
class Prior:
    """Where the procedure starts and how far it may go, since it has several fixed points."""

    first_noise: float
    least_precision: float
    caution: float = 1.0  # multiplies every precision, as if each row counted for less
    # Each output's least variance, where held-out rows have shown one.
    least_noise: tuple[float, ...] = field(default=(0.0,), compare=False)


WEAK = Prior(first_noise=0.01, least_precision=4.0)
MEDIUM = Prior(first_noise=1.0, least_precision=1.0, caution=3.0)
STRONG = Prior(first_noise=1.0, least_precision=1.0, caution=15.0)
PRECISE = Prior(first_noise=0.01, least_precision=0.1)
LITERAL = Prior(first_noise=0.01, least_precision=0.1, caution=0.02)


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


def squared_errors(network: Network, weights: Array, rows: Rows) -> Array:
    """Each output's weighted mean squared error."""
    total, count = np.zeros((2, network.sizes[-1]))
    for block in rows.blocks():
        outputs = outputs_of(network, weights, block.inputs)
        total += (block.weights * (outputs - block.targets) ** 2).sum(axis=1)
        count += block.weights.sum(axis=1)
    return np.asarray(total / np.maximum(count, 1e-300))


class Evidence:
    """Keeps an objective's decay and precision at the evidence's fixed point as training goes."""

    def __init__(
        self,
        objective: LeastSquares,
        temper: Prior,
        amount: float,
        least_noise: Array,
        one_noise: bool,
    ) -> None:
        self._one_noise = one_noise
        self._objective, self._temper, self._amount = objective, temper, amount
        self._groups, self._layers = weight_groups(objective.network)
        self._has_noise = isinstance(objective.loss, Gaussian)
        self._least_noise = np.maximum(least_noise, temper.least_noise).clip(MIN_NOISE)
        # Separable classes would drive every precision to zero.
        for_classes = MIN_FOR_CLASSES * temper.caution**1.5
        # Few inputs, or one layer, need larger weights to draw the same detail.
        sizes = objective.network.sizes
        reach = min(1.0, sizes[0] / 4) ** 2 * (0.25 if len(sizes) < 4 else 1.0)
        self._least_precision = reach * (temper.least_precision if self._has_noise else for_classes)
        first = temper.caution * (_FIRST_PRECISION if self._has_noise else 0.5)
        self.precision = np.full(len(self._layers), first)
        self.noise = np.full(
            objective.network.sizes[-1], temper.first_noise if self._has_noise else 1.0
        )
        self.determined = 0.0  # γ
        self._apply()

    def _apply(self) -> None:
        self.precision[-1] = _OUTPUT_BIAS_PRECISION
        self.temperature = temperature = float(np.exp(np.log(self.noise).mean()))
        self._objective.decay = self.precision[self._groups] * temperature / self._amount
        if self._has_noise:
            self._objective.loss = Gaussian(temperature / self.noise)

    def update(self, weights: Array, determined: Array, most_change: float = MAX_CHANGE) -> None:
        """Move towards the fixed point, given each weight's γ_i."""

        def bounded(new: Array, old: Array) -> Array:
            return np.asarray(np.clip(new, old / most_change, old * most_change))

        self.determined = float(determined.sum())
        count = np.bincount(self._groups, determined, len(self._layers))
        size = np.bincount(self._groups, weights * weights, len(self._layers))
        variance = np.bincount(self._layers, size) / (np.bincount(self._layers, count) + 1e-9)
        precision = (count + _POOLING) / (size + _POOLING * variance[self._layers] + 1e-30)
        precision = bounded(self._temper.caution * precision, self.precision)
        self.precision = np.clip(precision, self._least_precision, MAX_PRECISION)

        if self._has_noise:
            objective = self._objective
            errors = squared_errors(objective.network, weights, objective.curvature_rows)
            errors = np.full(len(errors), errors.mean()) if self._one_noise else errors
            spare = max(0.0, len(objective.rows) - self.determined / len(errors))
            # One imagined exact row lets a handful of rows, such as XOR's, be fitted.
            noise = errors * len(objective.rows) / (spare + 1.0)
            self.noise = np.maximum(bounded(noise, self.noise), self._least_noise)
        self._apply()
