"""Networks with integer weights, so that every machine agrees.

Weights and values are integers below 2¹², held in float32. So each product is exact, fused with
its sum or not, and the products are added in one order on every processor.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.codec.lanes import (
    LANES,
    Lanes,
    at_least,
    at_most,
    load,
    multiply_add,
    number_at,
    spread,
    store,
)
from goodshape.network.architecture import Network
from goodshape.runtime.compiler import HAS_AVX512, exact_kernel

VALUE_SCALE, WEIGHT_SCALE = 128.0, 512.0
MAX_INTEGER = 4095.0
N_PARAMETERS = 9  # of a mixture of three logistics: logits, means and log scales
LOG_SCALE_LIMIT = 7.0
_UNITS_AT_ONCE = 6 if HAS_AVX512 else 2  # whose sums fit in the registers


@dataclass(frozen=True, eq=False)
class Net:
    """ReLU layers and a linear one. Each is a row-major matrix whose last column is the bias."""

    features: tuple[str, ...]
    widths: tuple[int, ...]
    weights: Array

    @cached_property
    def sizes(self) -> Array:
        return np.array([len(self.features), *self.widths])

    @cached_property
    def network(self) -> Network:
        """The same layers, for the training engine."""
        return Network.uniform((len(self.features), *self.widths), "relu")

    @property
    def real_weights(self) -> Array:
        return self.weights.astype(np.float64) / WEIGHT_SCALE

    def with_real_weights(self, weights: Array) -> "Net":
        integers = np.round(weights * WEIGHT_SCALE).clip(-MAX_INTEGER, MAX_INTEGER)
        return replace(self, weights=integers.astype(np.float32))

    def reading(self, features: tuple[str, ...]) -> "Net":
        """The same function of these features, which ignores those that it did not know."""
        if unknown := set(self.features) - set(features):
            raise ValueError(f"The model needs the feature {min(unknown)!r}; upgrade goodshape.")
        width, n_first = self.widths[0], self.widths[0] * (len(self.features) + 1)
        first = np.zeros((width, len(features) + 1), np.float32)
        first[:, [*map(features.index, self.features), -1]] = self.weights[:n_first].reshape(
            width, -1
        )
        return Net(features, self.widths, np.concatenate([first.ravel(), self.weights[n_first:]]))


@exact_kernel
def feature(value: Lanes, scale: Lanes) -> Lanes:
    """A network's integer input, of a number or of lanes: value / scale, squeezed into ±8."""
    return np.floor(VALUE_SCALE * value / (scale + 0.125 * abs(value)) + 0.5)


@exact_kernel
def count_units(sizes: Array) -> int:
    """Rows that `run_net` needs: each layer's units, and between them a row for the biases."""
    return int(sizes.sum()) + len(sizes) - 1


@exact_kernel
def _activation(total: Lanes, least: float) -> Lanes:
    return at_most(at_least(np.floor(total * (1 / WEIGHT_SCALE) + 0.5), least), MAX_INTEGER)


@exact_kernel
def run_net(sizes: Array, weights: Array, units: Array) -> int:
    """Fill (units, LANES) from the inputs in its first rows, and return the first output's row.

    Inputs and outputs are times VALUE_SCALE.
    """
    source = offset = 0
    for layer in range(1, len(sizes)):
        fan_in, last = sizes[layer - 1] + 1, sizes[layer] - 1
        target, least = source + fan_in, 0.0 if layer < len(sizes) - 1 else -MAX_INTEGER
        store(units, (target - 1) * LANES, VALUE_SCALE)
        for p in range(0, last + 1, _UNITS_AT_ONCE):
            a = b = c = d = e = f = spread(0.0)
            for k in range(fan_in):
                x, at = load(units, (source + k) * LANES), offset + k
                a = multiply_add(number_at(weights, at + p * fan_in), x, a)
                b = multiply_add(number_at(weights, at + min(p + 1, last) * fan_in), x, b)
                if _UNITS_AT_ONCE > 2:
                    c = multiply_add(number_at(weights, at + min(p + 2, last) * fan_in), x, c)
                    d = multiply_add(number_at(weights, at + min(p + 3, last) * fan_in), x, d)
                    e = multiply_add(number_at(weights, at + min(p + 4, last) * fan_in), x, e)
                    f = multiply_add(number_at(weights, at + min(p + 5, last) * fan_in), x, f)
            for j, total in enumerate((a, b, c, d, e, f)):
                if j < _UNITS_AT_ONCE and p + j <= last:
                    store(units, (target + p + j) * LANES, _activation(total, least))
        source, offset = target, offset + fan_in * (last + 1)
    return source
