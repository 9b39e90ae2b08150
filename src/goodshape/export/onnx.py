"""A model as an ONNX graph, with a free batch size.

onnxruntime's optimiser does some of its work in single precision, so the graph avoids:

- x × Sigmoid(x), which some versions fuse into QuickGelu, a kernel that they lack in double;
- MatMul, into which some fold a neighbouring factor as a float;
- a lone factor that is 1 as a float, or term that is 0, which they all drop.
"""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.export.graph import run_model, unrolled_average
from goodshape.extras import require
from goodshape.model.model import Model

_OPSET, _IR_VERSION = 20, 9
_NEUTRAL = {"Add": 0.0, "Sub": 0.0, "Mul": 1.0, "Div": 1.0}


def _operator(kind: str) -> Callable[["_Tensor", Any], "_Tensor"]:
    return lambda tensor, other: tensor.graph.binary(kind, tensor, other)


def _function(kind: str, **attributes: Any) -> Callable[..., "_Tensor"]:
    return lambda graph, *inputs: graph.node(kind, *inputs, **attributes)


def _rounds_to(values: Array, number: float) -> bool:
    """Whether this is one value that differs from `number` in double, but not in float."""
    with np.errstate(over="ignore"):
        return values.size == 1 and values.item() != number == values.astype(np.float32).item()


class _Tensor:
    def __init__(self, graph: "_Graph", name: str, values: Array | None = None) -> None:
        self.graph, self.name, self.values = graph, name, values  # a constant has values

    __add__, __sub__, __mul__ = _operator("Add"), _operator("Sub"), _operator("Mul")
    __truediv__, __gt__, __lt__ = _operator("Div"), _operator("Greater"), _operator("Less")


class _Graph:
    """The `ops` that add nodes. What runtimes lack in double precision is spelt out."""

    def __init__(self, dtype: np.dtype) -> None:
        self.onnx, self.dtype = require("onnx", "onnx"), dtype
        self.nodes: list[Any] = []
        self.constants: dict[str, Any] = {}

    def constant(self, values: Array) -> _Tensor:
        name = f"constant_{len(self.constants)}"
        typed = values.astype(self.dtype if values.dtype.kind == "f" else np.int64)
        self.constants[name] = self.onnx.numpy_helper.from_array(typed, name)
        return _Tensor(self, name, typed)

    def node(self, kind: str, *inputs: Any, name: str = "", **attributes: Any) -> _Tensor:
        names = [(x if isinstance(x, _Tensor) else self.constant(np.array(x))).name for x in inputs]
        name = name or f"{kind}_{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(kind, names, [name], **attributes))
        return _Tensor(self, name)

    def binary(self, kind: str, x: _Tensor, other: Any) -> _Tensor:
        values = other.values if isinstance(other, _Tensor) else np.array(other, self.dtype)
        if kind not in _NEUTRAL or values is None or not _rounds_to(values, _NEUTRAL[kind]):
            return self.node(kind, x, other)
        if kind in ("Mul", "Div"):
            return self.node(kind, self.node(kind, x, values * 2), 0.5)
        return self.node("Sum", x, values if kind == "Add" else -values)

    tanh, relu, abs, exp, log = map(_function, ("Tanh", "Relu", "Abs", "Exp", "Log"))
    isnan, where, reciprocal = map(_function, ("IsNaN", "Where", "Reciprocal"))
    sin, sqrt, eq, matmul = map(_function, ("Sin", "Sqrt", "Equal", "Gemm"))
    softmax, columns = _function("Softmax", axis=1), _function("Gather", axis=1)
    average = staticmethod(unrolled_average)

    def section(self, title: str) -> None:
        pass

    def parameter(self, name: str, values: Array) -> Array:
        return values

    def linear(self, x: _Tensor, matrix: Array, bias: Array) -> _Tensor:
        return self.node("Gemm", x, matrix, bias, transB=1)

    def clip(self, x: _Tensor, low: _Tensor, high: _Tensor) -> _Tensor:
        """ONNX's Clip takes only scalar bounds."""
        return self.node("Min", self.node("Max", x, low), high)

    def row_sum(self, x: _Tensor) -> _Tensor:
        return self.node("ReduceSum", x, [1])

    def sigmoid(self, x: _Tensor) -> _Tensor:
        return self.reciprocal(self.exp(x * -1.0) + 1.0)

    def softplus(self, x: _Tensor) -> _Tensor:
        return self.relu(x) + self.log(self.exp(self.abs(x) * -1.0) + 1.0)

    def asinh(self, x: _Tensor) -> _Tensor:
        """log(|x| + √(x² + 1)), with max(|x|, 1) factored out so that x² cannot overflow."""
        scale = self.node("Max", self.abs(x), 1.0)
        a, b = self.abs(x) / scale, self.reciprocal(scale)
        return self.node("Sign", x) * (self.log(scale) + self.log(a + self.sqrt(a * a + b * b)))

    def sinh(self, x: _Tensor) -> _Tensor:
        return (self.exp(x) - self.exp(x * -1.0)) * 0.5


def onnx_bytes(model: Model, dtype: str) -> bytes:
    graph = _Graph(np.dtype(np.float64 if dtype == "double" else np.float32))
    graph.node("Identity", run_model(graph, model, _Tensor(graph, "inputs")), name="outputs")

    helper, used = graph.onnx.helper, {name for node in graph.nodes for name in node.input}
    element = helper.np_dtype_to_tensor_dtype(graph.dtype)
    sides = {"inputs": model.inputs, "outputs": model.outputs}
    ends = (
        [helper.make_tensor_value_info(name, element, ["rows", len(c.names)])]
        for name, c in sides.items()
    )
    body = helper.make_graph(
        graph.nodes, "goodshape", *ends, [v for name, v in graph.constants.items() if name in used]
    )
    result = helper.make_model(
        body,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="goodshape",
    )
    pairs = zip(model.inputs.names, model.inputs.categories, strict=True)
    categories = {name: known for name, known in pairs if known}
    notes = {name: json.dumps(columns.names) for name, columns in sides.items()}
    helper.set_model_props(result, notes | {"categories": json.dumps(categories)})
    return bytes(result.SerializeToString())
