"""What a model asks of a transform.

Arrays are feature-major, (features, rows), as the kernels want them. An export's graph is
row-major, and is written with `ops`, whose functions are named as in PyTorch and whose tensors
have Python's arithmetic. `ops.constant` turns an array into a tensor.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from goodshape.arrays import Array


class Transform(Protocol):
    """A frozen dataclass whose fields are whole numbers and arrays, which are checked on entry."""

    @property
    def n_inputs(self) -> int: ...

    @property
    def n_outputs(self) -> int: ...

    @property
    def n_weights(self) -> int:
        """Its multiply-adds that count as weights: those that mix features."""

    def forward(self, x: Array) -> Array: ...

    def pullback(self, x: Array, cotangent: Array) -> Array:
        """From derivatives by the outputs, as (count, outputs, rows), to those by the inputs."""

    def graph(self, ops: Any, x: Any) -> Any: ...


class OutputTransform(Transform, Protocol):
    def deviation(self, x: Array, deviation: Array) -> Array:
        """The outputs' standard deviations, to first order, given independent ones of `x`."""


# These keep a transposed block transposed, so that no step copies it.
_NUMPY = SimpleNamespace(
    constant=lambda values: values,
    columns=lambda x, places: x.T[places].T,
    clip=lambda x, low, high: np.minimum(np.maximum(x, low), high),
    sqrt=np.sqrt,
    sin=np.sin,
    isnan=np.isnan,
    where=np.where,
    matmul=lambda x, matrix: (matrix.T @ x.T).T,
)


def run_graph(transform: Transform, x: Array) -> Array:
    """`forward` for a transform that needs no kernel, so that its formula is written once."""
    return np.ascontiguousarray(transform.graph(_NUMPY, x.T).T)


def stages(transforms: Sequence[Transform], x: Array) -> list[Array]:
    """`x`, and its value after each transform."""
    values = [x]
    for transform in transforms:
        values.append(transform.forward(values[-1]))
    return values


def forward(transforms: Sequence[Transform], x: Array) -> Array:
    for transform in transforms:
        x = transform.forward(x)
    return x


def pullback(transforms: Sequence[Transform], values: Sequence[Array], cotangent: Array) -> Array:
    """The chain rule, given `stages`."""
    for transform, x in reversed(list(zip(transforms, values, strict=False))):
        cotangent = transform.pullback(x, cotangent)
    return cotangent


def require(condition: Any) -> None:
    """Kernels do not check their bounds, so every part of a model checks its own shapes."""
    if not condition:
        raise ValueError("its parts do not fit together")
