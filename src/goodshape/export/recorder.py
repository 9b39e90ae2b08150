"""The `ops` that record a model as a list of steps on one row, for exports that are source code.

A step gives a vector, and a vector of one value stands for that value in every place.

| Operation          | Arguments | `data`                                                        |
|--------------------|-----------|---------------------------------------------------------------|
| input              |           | its name                                                      |
| output             | x         | its name; only `record_function` gives these                  |
| constant           |           | its values                                                    |
| in `ELEMENTWISE`   | 1 to 3    |                                                               |
| cos, cosh          | x         | (only `forward_mode` gives these)                             |
| columns            | x         | the places                                                    |
| linear             | x         | a (units, inputs) matrix, and a bias or None                  |
| row_sum, row_max   | x         |                                                               |
| members            |           | their number; the steps up to `average` run once for each     |
| average            | x         | the members' shares                                           |

Between `members` and `average`, a linear step's arrays have the members as their first axis.
They may also have it elsewhere, in a function whose caller picks the member.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.export.graph import Layers, run_model, unrolled_average
from goodshape.model.model import Model

# The operations that work place by place, each with the function that folds constants.
ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
    "gt": np.greater, "lt": np.less, "eq": np.equal, "isnan": np.isnan, "where": np.where,
    "max": np.maximum, "min": np.minimum, "neg": np.negative, "abs": np.abs, "sqrt": np.sqrt,
    "exp": np.exp, "log1p": np.log1p, "sin": np.sin, "tanh": np.tanh, "sinh": np.sinh,
    "asinh": np.arcsinh,
}  # fmt: skip
_NEUTRAL = {"add": 0.0, "sub": 0.0, "mul": 1.0, "div": 1.0}


def _operator(operation: str) -> Callable[["Step", Any], "Step"]:
    return lambda step, other: step.recorder.plain(operation, step, other)


def _function(operation: str) -> Callable[..., "Step"]:
    return lambda recorder, *arguments: recorder.plain(operation, *arguments)


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    recorder: "_Recorder"
    operation: str
    arguments: tuple["Step", ...]
    width: int
    data: Any
    title: str  # of its section; it may hold any text
    block: int  # shared by the steps of a stretch in which no section or loop starts or ends

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("add", "sub", "mul", "div"))
    __gt__, __lt__ = _operator("gt"), _operator("lt")

    @property
    def scalar(self) -> Any:
        """The value of a constant that is the same in every place, or else None."""
        if self.operation != "constant" or (self.data[1:] != self.data[0]).any():
            return None
        return self.data[0]


class _Recorder:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._title, self._block = "", 0

    def add(self, operation: str, width: int, *arguments: Step, data: Any = None) -> Step:
        self.steps.append(Step(self, operation, arguments, width, data, self._title, self._block))
        return self.steps[-1]

    def plain(self, operation: str, *values: Any) -> Step:
        """Leaves out what constants alone decide."""
        steps = [x if isinstance(x, Step) else self.constant(np.array([x])) for x in values]
        width = max(step.width for step in steps)
        if all(step.operation == "constant" for step in steps):
            return self.constant(ELEMENTWISE[operation](*(step.data for step in steps)))
        same = None
        if operation == "where" and steps[0].scalar is not None:
            same = steps[1 if steps[0].scalar else 2]
        elif operation in _NEUTRAL and steps[1].scalar == _NEUTRAL[operation]:
            same = steps[0]
        return same if same and same.width == width else self.add(operation, width, *steps)

    abs, asinh, eq, isnan, sin = map(_function, ("abs", "asinh", "eq", "isnan", "sin"))
    sinh, sqrt, tanh, where = map(_function, ("sinh", "sqrt", "tanh", "where"))

    def section(self, title: str) -> None:
        self._title, self._block = title, self._block + 1

    def constant(self, values: Array) -> Step:
        return self.add("constant", len(values), data=values)

    def parameter(self, name: str, values: Array) -> Array:
        return values

    def columns(self, x: Step, places: Array) -> Step:
        if np.array_equal(places, np.arange(x.width)):
            return x
        return self.add("columns", len(places), x, data=places)

    def linear(self, x: Step, matrix: Array, bias: Array | None) -> Step:
        return self.add("linear", matrix.shape[-2], x, data=(matrix, bias))

    def matmul(self, x: Step, matrix: Step) -> Step:
        return self.linear(x, matrix.data.T, None)

    def row_sum(self, x: Step) -> Step:
        return self.add("row_sum", 1, x)

    def clip(self, x: Step, low: Step, high: Step) -> Step:
        return self.plain("min", self.plain("max", x, low), high)

    def relu(self, x: Step) -> Step:
        return self.plain("max", x, 0.0)

    def sigmoid(self, x: Step) -> Step:
        return self.plain("div", 1.0, self.plain("exp", self.plain("neg", x)) + 1.0)

    def softplus(self, x: Step) -> Step:
        return self.relu(x) + self.plain("log1p", self.plain("exp", self.plain("neg", self.abs(x))))

    def softmax(self, x: Step) -> Step:
        powers = self.plain("exp", x - self.add("row_max", 1, x))
        return powers / self.row_sum(powers)

    def average(self, member: Callable[[Layers], Step], layers: Layers, shares: Array) -> Any:
        if len(shares) == 1:
            return unrolled_average(member, layers, shares)
        self._block += 1
        self.add("members", 0, data=len(shares))
        each = member(layers)
        total = self.add("average", each.width, each, data=shares)
        self._block += 1
        return total


def record_function(
    function: Callable[..., Mapping[str, Step]], inputs: Mapping[str, int]
) -> list[Step]:
    """The steps that `function(ops, *vectors)` needs, in order, between its inputs and outputs.

    `inputs` has the vectors' names and widths, and `function` returns its results by name.
    """
    recorder = _Recorder()
    vectors = [recorder.add("input", width, data=name) for name, width in inputs.items()]
    results = function(recorder, *vectors).items()
    needed = {*vectors, *(recorder.add("output", x.width, x, data=name) for name, x in results)}
    loops = set()
    for step in reversed(recorder.steps):
        if step in needed:
            needed.update(step.arguments)
            if step.operation == "average":
                loops.add(step.block)
        elif step.operation == "members" and step.block in loops:
            needed.add(step)
    return [step for step in recorder.steps if step in needed]


def record(model: Model) -> list[Step]:
    """The steps that the outputs need, in order. The input is first, and the result last."""
    inputs = {"inputs": len(model.inputs.names)}
    return record_function(lambda ops, x: {"outputs": run_model(ops, model, x)}, inputs)[:-1]
