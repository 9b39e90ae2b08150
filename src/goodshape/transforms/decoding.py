"""From a network's outputs to users' units: the inverse of a numeric `Encoding`.

    y = centre + scale × u,    or on a log-like scale    y = amplitude × sinh(centre + scale × u).

The exact inverse has the softness as its amplitude, and gives the median. For noise ε that is
symmetric on that scale, the mean is E[cosh ε] times as large, and the amplitude takes that factor.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.runtime.compiler import kernel
from goodshape.transforms.encoding import CENTRE, SCALE, SOFTNESS, Encoding
from goodshape.transforms.transform import require

_LARGEST = float(np.finfo(np.float64).max)


@kernel
def _decode(x: Array, amplitude: Array, centre: Array, scale: Array, values: Array) -> None:
    for output in range(len(x)):
        row = values[output]
        for i in range(len(row)):
            row[i] = centre[output] + scale[output] * x[output, i]
        if amplitude[output]:  # in a loop of its own, or sinh is computed whether needed or not
            for i in range(len(row)):
                row[i] = amplitude[output] * math.sinh(row[i])
        for i in range(len(row)):
            row[i] = min(max(row[i], -_LARGEST), _LARGEST)


@dataclass(frozen=True)
class Decoding:
    amplitude: Array  # 0 for a linear output
    centre: Array
    scale: Array
    n_weights = 0

    def __post_init__(self) -> None:
        require(self.scale.ndim == 1 and self.amplitude.shape == self.centre.shape)
        require(self.centre.shape == self.scale.shape and (self.amplitude >= 0).all())

    @classmethod
    def inverting(cls, encoding: Encoding) -> "Decoding":
        return cls(*encoding.recipe[:, [SOFTNESS, CENTRE, SCALE]].T.copy())

    @property
    def n_inputs(self) -> int:
        return len(self.scale)

    @property
    def n_outputs(self) -> int:
        return len(self.scale)

    def forward(self, x: Array) -> Array:
        values = np.empty(x.shape)
        _decode(np.ascontiguousarray(x), self.amplitude, self.centre, self.scale, values)
        return values

    def derivative_at(self, values: Array) -> Array:
        """dy/du, where the outputs y have these values."""
        amplitude = self.amplitude[:, None]
        return self.scale[:, None] * np.where(amplitude > 0, np.hypot(amplitude, values), 1.0)

    def pullback(self, x: Array, cotangent: Array) -> Array:
        return np.asarray(cotangent * self.derivative_at(self.forward(x)))

    def deviation(self, x: Array, deviation: Array) -> Array:
        return self.pullback(x, deviation)

    def graph(self, ops: Any, x: Any) -> Any:
        y = x * ops.constant(self.scale) + ops.constant(self.centre)
        if not self.amplitude.any():
            return y
        amplitude = ops.constant(self.amplitude)
        is_log = amplitude > 0.0
        return ops.where(is_log, ops.sinh(ops.where(is_log, y, 0.0)) * amplitude, y)
