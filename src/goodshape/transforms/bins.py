"""Piecewise-linear bins (Gorishniy, Rubachev and Babenko 2022).

Each output is a ramp in one input: (clip(x, low, high) − centre) × gain. The ramps between an
input's quantiles let a network bend its response sharply, and a wide ramp passes an input on.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.transforms.transform import require, run_graph

UNBOUNDED = 1e30  # fits in single precision


@dataclass(frozen=True)
class Bins:
    n_inputs: int
    sources: Array  # whole numbers; this and the rest have one entry for each output
    low: Array
    high: Array
    centre: Array
    gain: Array
    n_weights = 0

    def __post_init__(self) -> None:
        sources = self.sources
        require(sources.dtype.kind == "i" and sources.ndim == 1 and len(sources))
        require(sources.min() >= 0 and sources.max() < self.n_inputs)
        require(
            all(a.shape == sources.shape for a in (self.low, self.high, self.centre, self.gain))
        )

    @property
    def n_outputs(self) -> int:
        return len(self.sources)

    def forward(self, x: Array) -> Array:
        return run_graph(self, x)

    def pullback(self, x: Array, cotangent: Array) -> Array:
        """At a knot, the derivative from the right."""
        values = x[self.sources]
        rises = (values >= self.low[:, None]) & (values < self.high[:, None])
        parts = cotangent * (rises * self.gain[:, None])
        order = np.argsort(self.sources, kind="stable")
        used, starts = np.unique(self.sources[order], return_index=True)
        result = np.zeros((len(cotangent), *x.shape))
        result[:, used] = np.add.reduceat(parts[:, order], starts, axis=1)
        return result

    def deviation(self, x: Array, deviation: Array) -> Array:
        """As if no value were clipped."""
        return np.asarray(deviation[self.sources] * self.gain[:, None])

    def graph(self, ops: Any, x: Any) -> Any:
        x = ops.clip(ops.columns(x, self.sources), ops.constant(self.low), ops.constant(self.high))
        return (x - ops.constant(self.centre)) * ops.constant(self.gain)
