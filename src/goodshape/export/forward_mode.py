"""Forward-mode differentiation of any function of the recorder's `ops`, by dual numbers.

Each operation has its rule here, so a transform's `graph` gives its derivative too. A kink has the
slope that `Model.jacobian` gives it: 0 for relu, and that from the right for clip.

A dual number holds its value twice. Later values are made from `value`, and tangents from `copy`.
A wide layer is thus recomputed in the loop of its tangent, where one value that both loops shared
would have to be stored (rematerialisation). The recorder drops the copies that nothing reads.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.export.graph import Layers, unrolled_average
from goodshape.export.recorder import Step

# The tangent of y = f(x), from (ops, x, y, dx).
_UNARY: dict[str, Callable[[Any, Step, Step, Step], Step]] = {
    "abs": lambda ops, x, y, dx: ops.where(x < 0.0, dx * -1.0, dx),
    "asinh": lambda ops, x, y, dx: dx / ops.sqrt(x * x + 1.0),
    "relu": lambda ops, x, y, dx: ops.where(x > 0.0, dx, 0.0),
    "sigmoid": lambda ops, x, y, dx: dx * (y - y * y),
    "sin": lambda ops, x, y, dx: dx * ops.add("cos", x.width, x),
    "sinh": lambda ops, x, y, dx: dx * ops.add("cosh", x.width, x),
    "softmax": lambda ops, x, y, dx: y * (dx - ops.row_sum(y * dx)),
    "softplus": lambda ops, x, y, dx: dx * ops.sigmoid(x),
    "sqrt": lambda ops, x, y, dx: dx / y * 0.5,
    "tanh": lambda ops, x, y, dx: dx - dx * y * y,
}
# The terms of the tangent of f(a, b): from (a, b, da), and from (a, b, db).
_BINARY: dict[str, tuple[Callable[..., Step], Callable[..., Step]]] = {
    "add": (lambda a, b, da: da, lambda a, b, db: db),
    "sub": (lambda a, b, da: da, lambda a, b, db: db * -1.0),
    "mul": (lambda a, b, da: da * b, lambda a, b, db: db * a),
    "truediv": (lambda a, b, da: da / b, lambda a, b, db: db / b * (a / b) * -1.0),
}


def _arithmetic(name: str) -> Callable[["_Dual", Any], "_Dual"]:
    def apply(a: "_Dual", other: Any) -> "_Dual":
        b, function = _lift(other), getattr(operator, name)
        pairs = zip(_BINARY[name], (a.tangent, b.tangent), strict=True)
        terms = [rule(a.copy, b.copy, tangent) for rule, tangent in pairs if tangent is not None]
        tangent = sum(terms[1:], terms[0]) if terms else None
        return _Dual(function(a.value, b.value), function(a.copy, b.copy), tangent)

    return apply


def _constantly(function: Callable[..., Any], *arguments: Any) -> "_Dual":
    """`function` of the arguments, with no tangent."""
    duals = list(map(_lift, arguments))
    return _Dual(function(*(x.value for x in duals)), function(*(x.copy for x in duals)))


@dataclass(frozen=True)
class _Dual:
    value: Any
    copy: Any
    tangent: Step | None = None  # None stands for 0

    __add__, __sub__, __mul__, __truediv__ = map(_arithmetic, _BINARY)

    def __gt__(self, other: Any) -> "_Dual":
        return _constantly(operator.gt, self, other)

    def __lt__(self, other: Any) -> "_Dual":
        return _constantly(operator.lt, self, other)


def _lift(x: Any) -> _Dual:
    return x if isinstance(x, _Dual) else _Dual(x, x)


def _unary(name: str) -> Callable[["_DualOps", _Dual], _Dual]:
    def apply(self: "_DualOps", x: _Dual) -> _Dual:
        y = _constantly(getattr(self.ops, name), x)
        if x.tangent is None:
            return y
        return _Dual(y.value, y.copy, _UNARY[name](self.ops, x.copy, y.copy, x.tangent))

    return apply


class _DualOps:
    def __init__(self, ops: Any) -> None:
        self.ops, self.section, self.parameter = ops, ops.section, ops.parameter

    abs, asinh, relu, sigmoid, sin = map(_unary, ("abs", "asinh", "relu", "sigmoid", "sin"))
    sinh, softmax, softplus = map(_unary, ("sinh", "softmax", "softplus"))
    sqrt, tanh = map(_unary, ("sqrt", "tanh"))

    def tangent(self, x: _Dual) -> Step:
        """With a value in every place, also where it is 0 or was broadcast."""
        width = x.value.width
        if x.tangent is None:
            return self.ops.constant(np.zeros(width))
        is_narrow = x.tangent.width < width
        return self.ops.columns(x.tangent, np.zeros(width, int)) if is_narrow else x.tangent

    def constant(self, values: Array) -> _Dual:
        return _lift(self.ops.constant(values))

    def eq(self, a: _Dual, b: _Dual) -> _Dual:
        return _constantly(self.ops.eq, a, b)

    def isnan(self, x: _Dual) -> _Dual:
        return _constantly(self.ops.isnan, x)

    def where(self, condition: _Dual, a: Any, b: Any) -> _Dual:
        y, tangents = _constantly(self.ops.where, condition, a, b), [_lift(a), _lift(b)]
        if all(each.tangent is None for each in tangents):
            return y
        branches = (0.0 if each.tangent is None else each.tangent for each in tangents)
        return _Dual(y.value, y.copy, self.ops.where(condition.copy, *branches))

    def clip(self, x: _Dual, low: _Dual, high: _Dual) -> _Dual:
        y = _constantly(self.ops.clip, x, low, high)
        return _Dual(
            y.value, y.copy, self.where(x < low, low, self.where(x < high, x, high)).tangent
        )

    def _linear_map(self, x: _Dual, forward: Callable[[Step], Step], derivative: Any) -> _Dual:
        value = forward(x.value)
        copy = forward(x.value) if value.width > x.value.width else value
        return _Dual(value, copy, None if x.tangent is None else derivative(self.tangent(x)))

    def linear(self, x: _Dual, matrix: Array, bias: Array | None) -> _Dual:
        linear = self.ops.linear
        return self._linear_map(
            x, lambda u: linear(u, matrix, bias), lambda du: linear(du, matrix, None)
        )

    def matmul(self, x: _Dual, matrix: _Dual) -> _Dual:
        return self.linear(x, matrix.value.data.T, None)

    def columns(self, x: _Dual, places: Array) -> _Dual:
        select = partial(self.ops.columns, places=places)
        return self._linear_map(x, select, select)

    def row_sum(self, x: _Dual) -> _Dual:
        return self._linear_map(x, self.ops.row_sum, self.ops.row_sum)

    def average(self, member: Callable[[Layers], _Dual], layers: Layers, shares: Array) -> Any:
        """A loop over members has one result, so the value and the tangent take one each."""
        if len(shares) == 1:
            return unrolled_average(member, layers, shares)
        value = self.ops.average(lambda own: member(own).value, layers, shares)
        tangent = self.ops.average(lambda own: self.tangent(member(own)), layers, shares)
        return _Dual(value, value, tangent)


def jvp(ops: Any, function: Callable[[Any, Any], Any], x: Step, direction: Step) -> Step:
    """The Jacobian of `function(ops, x)` times `direction`."""
    duals = _DualOps(ops)
    return duals.tangent(function(duals, _Dual(x, x, direction)))
