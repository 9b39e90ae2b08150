"""Recorded steps as a MATLAB function of matrices, whose rows are independent samples.

The code relies on implicit expansion, which MATLAB has from R2016b, and on the local function of
`WHERE`. Arrays are fields of a struct `k`, so that a caller can build them once and keep them.
"""

from collections.abc import Iterator

import numpy as np

from goodshape.arrays import Array
from goodshape.export.recorder import Step

WHERE = """\
function y = goodshape_where(condition, a, b)
zero = zeros(size(condition + a + b));
chosen = condition | zero;
a = a + zero;
y = b + zero;
y(chosen) = a(chosen);
end"""

# Any other operation that works place by place has the name of MATLAB's function.
_EXPRESSIONS = {
    "add": "{} + {}", "sub": "{} - {}", "mul": "{} .* {}", "div": "{} ./ {}", "neg": "-{}",
    "gt": "{} > {}", "lt": "{} < {}", "eq": "{} == {}", "where": "goodshape_where({}, {}, {})",
    "row_sum": "sum({}, 2)", "row_max": "max({}, [], 2)",
}  # fmt: skip
_NUMBERS_A_LINE = 16


def number(value: float) -> str:
    """The shortest text that reads back as the same double.

    >>> number(0.1), number(3.0), number(-np.inf), number(np.nan)
    ('0.1', '3', '-Inf', 'NaN')
    """
    return repr(float(value)).removesuffix(".0").replace("inf", "Inf").replace("nan", "NaN")


def literal(values: Array) -> str:
    """A vector as a row, a matrix, or an array of more axes."""
    if np.ndim(values) > 2:
        return f"reshape({literal(values.ravel('F'))}, {list(values.shape)})"

    def lines(row: list[float]) -> Iterator[str]:
        for at in range(0, len(row), _NUMBERS_A_LINE):
            yield ", ".join(map(number, row[at : at + _NUMBERS_A_LINE]))

    rows = (", ...\n    ".join(lines(row)) for row in np.atleast_2d(values).tolist())
    return "[" + ";\n    ".join(rows) + "]"


class Body:
    """`code` defines [y1, …] = `name`(x1, …, k), and `constants` defines k = `name`_constants().

    The results are the `output` steps, or else the last step. Outside a loop over members, a layer
    with a matrix for each member takes a row for each.
    """

    def __init__(self, steps: list[Step], name: str) -> None:
        self._fields: list[str] = []
        inputs = [step for step in steps if step.operation == "input"]
        outputs = [step.arguments[0] for step in steps if step.operation == "output"] or steps[-1:]
        self._names = {step: f"x{place}" for place, step in enumerate(inputs, 1)}
        results = {f"y{place}": step for place, step in enumerate(outputs, 1)}
        lines = [f"function [{', '.join(results)}] = {name}({', '.join(self._names.values())}, k)"]
        lines += self._statements(steps)
        lines += [f"{result} = {self._name(step)};" for result, step in results.items()]
        self.code = "\n".join([*lines, "end"])
        self.constants = "\n".join(
            [f"function k = {name}_constants()", "k = struct();", *self._fields, "end"]
        )

    def _field(self, prefix: str, values: Array, by_member: bool = False) -> str:
        field = f"k.{prefix}{len(self._fields) + 1}"
        if not by_member:
            self._fields.append(f"{field} = {literal(values)};")
            return field
        for member, own in enumerate(values, 1):
            self._fields.append(f"{field}{{{member}}} = {literal(own)};")
        return f"{field}{{m}}"

    def _name(self, step: Step) -> str:
        if step not in self._names:
            self._names[step] = self._field("c", step.data)
        return self._names[step]

    def _operands(self, step: Step) -> list[str]:
        """A constant that is the same in every place is a number, if another gives the width."""
        has_width = any(x.scalar is None and x.width == step.width for x in step.arguments)
        return [
            number(x.scalar) if has_width and x.scalar is not None else self._name(x)
            for x in step.arguments
        ]

    def _expression(self, step: Step, is_in_loop: bool) -> str:
        operands = self._operands(step)
        if step.operation == "columns":
            return f"{operands[0]}(:, {self._field('places', np.asarray(step.data) + 1)})"
        if step.operation == "linear":
            matrix, bias = step.data
            if matrix.ndim == 3 and not is_in_loop:
                terms = f"{self._field('W', matrix)} .* permute({operands[0]}, [1, 3, 2])"
                return f"sum({terms}, 3) + {self._field('b', bias)}"
            product = f"{operands[0]} * {self._field('W', matrix, matrix.ndim == 3)}.'"
            if bias is None:
                return product
            return f"{product} + {self._field('b', bias, bias.ndim == 2)}"
        if step.operation in _EXPRESSIONS:
            return _EXPRESSIONS[step.operation].format(*operands)
        return f"{step.operation}({', '.join(operands)})"

    def _statements(self, steps: list[Step]) -> Iterator[str]:
        title, indent = "", ""
        for step in steps:
            if step.operation in ("input", "output", "constant"):
                continue
            if step.title != title:
                title = step.title
                yield f"\n{indent}% {repr(title)[1:-1]}"
            if step.operation == "members":
                yield from ("total = 0;", f"for m = 1:{step.data}")
                indent = "    "
                continue
            name = f"v{len(self._names)}"
            if step.operation == "average":
                shares, each = self._field("shares", step.data), self._name(step.arguments[0])
                yield from (f"    total = total + {shares}(m) * {each};", "end", f"{name} = total;")
                indent = ""
            else:
                yield f"{indent}{name} = {self._expression(step, bool(indent))};"
            self._names[step] = name
