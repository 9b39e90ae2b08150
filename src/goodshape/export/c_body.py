"""Recorded steps as the statements of a C function, and the tables that they read."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

from goodshape.arrays import Array
from goodshape.export.fusion import schedule
from goodshape.export.recorder import Step

# How tightly an expression binds.
_CHOICE, _COMPARISON, _SUM, _PRODUCT, _ATOM = range(5)
_OPERATORS = {
    "add": ("+", _SUM), "sub": ("-", _SUM), "mul": ("*", _PRODUCT), "div": ("/", _PRODUCT),
    "gt": (">", _COMPARISON), "lt": ("<", _COMPARISON), "eq": ("==", _COMPARISON),
}  # fmt: skip
_FUNCTIONS = {"abs": "fabs", "max": "fmax", "min": "fmin"}  # the rest have their names in math.h
_TRUTHS = ("gt", "lt", "eq", "isnan")


def literals(values: Array, dtype: str) -> list[str]:
    """The shortest text that gives each value back."""
    if values.dtype.kind != "f":
        return list(map(str, values.astype(int).ravel().tolist()))
    with np.errstate(over="ignore"):
        rounded = values.ravel().astype(np.float64 if dtype == "double" else np.float32)
    if not np.isfinite(rounded).all():
        raise ValueError("This model's numbers do not fit in a float; export it as double.")
    return list(map(repr, rounded.tolist())) if dtype == "double" else [f"{x!s}f" for x in rounded]


class Body:
    """`lines` set `outputs` from `inputs`. `m` counts members, `i` places and `j` units."""

    def __init__(self, steps: list[Step], prefix: str, dtype: str) -> None:
        self.lines: list[str] = []
        self.tables: dict[str, Array] = {}
        self.uses_dot = False
        self._prefix, self._real, self._suffix = prefix, dtype, "" if dtype == "double" else "f"
        self._schedule = schedule(steps)
        self._stored = {step: f"a{place}" for step, place in self._schedule.buffers.items()}
        self._stored[steps[0]] = "inputs"
        self._table_names: dict[tuple[str, bytes], str] = {}
        self._variables: dict[Step, str] = {}
        self._numbers, self._indent, self._i = count(), "", "i"
        self._write_all(steps[-1])

    def _write_all(self, result: Step) -> None:
        loops, title = self._schedule.loops, ""
        arrays = (f"a{place}[{size}]" for place, size in enumerate(self._schedule.sizes))
        self._line(f"{self._real} {', '.join(arrays)};")
        averages = {loop.block: loop for loop in loops if loop.operation == "average"}
        for loop in loops:
            if loop.title != title:
                title = loop.title
                self.lines += ["", "/* " + re.sub(r"[^\w :()]", "_", title, flags=re.ASCII) + " */"]
            if loop.operation == "members":
                with self._over(averages[loop.block].width):
                    self._line(f"{self._stored[averages[loop.block]]}[{self._i}] = 0;")
                self._open(f"for (int m = 0; m < {loop.data}; m++)")
            elif loop in self._schedule.accumulating:
                self._accumulate(loop)
            else:
                with self._over(loop.width):
                    self._line(f"{self._stored[loop]}[{self._i}] = {self._formula(loop)[0]};")
            if loop.operation == "average":
                self._close()
        self.lines.append("")
        with self._over(result.width):
            self._line(f"outputs[{self._i}] = {self._value(result)};")

    def _line(self, text: str) -> None:
        self.lines.append(self._indent + text)

    def _open(self, header: str) -> None:
        self._line(header + " {")
        self._indent += "    "

    def _close(self) -> None:
        self._indent = self._indent[4:]
        self._line("}")

    @contextmanager
    def _over(self, width: int) -> Iterator[None]:
        """A loop over places, unless there is only one."""
        self._i = "i" if width > 1 else "0"
        if width > 1:
            self._open(f"for (int i = 0; i < {width}; i++)")
        yield
        if width > 1:
            self._close()

    def _table(self, kind: str, values: Array) -> str:
        key = (values.dtype.str, values.tobytes())
        if key not in self._table_names:
            self._table_names[key] = name = f"{self._prefix}_{kind}_{len(self.tables)}"
            self.tables[name] = values
        return self._table_names[key]

    def _place(self, per_member: bool, width: int) -> str:
        """The loop's place in a table that has `width` entries, or that many for each member."""
        if not per_member:
            return self._i
        return "m" if width == 1 else f"m * {width} + i"

    def _row(self, matrix: Array) -> str:
        """Where the loop's row of a matrix starts in its table."""
        place, length = self._place(matrix.ndim == 3, matrix.shape[-2]), matrix.shape[-1]
        if length == 1 or place == "0":
            return place
        return f"({place}) * {length}" if "+" in place else f"{place} * {length}"

    def _bias(self, step: Step) -> str:
        bias = step.data[1]
        return f"{self._table('biases', bias)}[{self._place(bias.ndim == 2, step.width)}]"

    def _accumulate(self, step: Step) -> None:
        (x,), total = step.arguments, self._stored[step]
        if step.operation == "linear":
            with self._over(step.width):
                start = "0" if step.data[1] is None else self._bias(step)
                self._line(f"{total}[{self._i}] = {start};")
        elif step.operation != "average":
            start = "0" if step.operation == "row_sum" else f"-({self._real})INFINITY"
            self._line(f"{total}[0] = {start};")
        with self._over(x.width):
            if step.operation == "average":
                share = f"{self._table('shares', step.data)}[m]"
                self._line(f"{total}[{self._i}] += {share} * {self._value(x, _ATOM)};")
            elif step.operation == "row_sum":
                self._line(f"{total}[0] += {self._value(x)};")
            elif step.operation == "row_max":
                self._line(f"{total}[0] = fmax{self._suffix}({total}[0], {self._value(x)});")
            else:
                matrix = step.data[0].swapaxes(-1, -2)
                weight = f"{self._table('weights', matrix)}[{self._row(matrix)}"
                if step.width == 1:
                    self._line(f"{total}[0] += {weight}] * {self._value(x, _ATOM)};")
                else:
                    value = self._value(x, _ATOM, is_named=True)
                    self._line(f"for (int j = 0; j < {step.width}; j++)")
                    self._line(f"    {total}[j] += {weight} + j] * {value};")

    def _value(self, step: Step, binding: int = _CHOICE, is_named: bool = False) -> str:
        """A step's value at the loop's place, in brackets if it binds less than `binding`."""
        if step in self._stored:
            return f"{self._stored[step]}[{self._i if step.width > 1 else 0}]"
        if step.operation == "constant":
            if step.scalar is None:
                return f"{self._table('table', step.data)}[i]"
            if np.isnan(step.scalar):
                return f"({self._real})NAN"
            return literals(step.data[:1], self._real)[0]
        if step not in self._variables:
            text, own = self._formula(step)
            if not (is_named or own == _CHOICE or len(self._schedule.users[step]) > 1):
                return text if own >= binding else f"({text})"
            self._variables[step] = name = f"t{next(self._numbers)}"
            self._line(
                f"const {'int' if step.operation in _TRUTHS else self._real} {name} = {text};"
            )
        return self._variables[step]

    def _formula(self, step: Step) -> tuple[str, int]:
        """The expression for a step, and how tightly it binds."""
        operation, arguments = step.operation, step.arguments
        if operation == "columns":
            places = f"{self._table('places', step.data)}[{self._i}]"
            return f"{self._stored[arguments[0]]}[{places}]", _ATOM
        if operation == "linear":
            self.uses_dot, (x,), (matrix, bias) = True, arguments, step.data
            row = f"&{self._table('weights', matrix)}[{self._row(matrix)}]"
            dot = f"{self._prefix}_dot({row}, {self._stored[x]}, {x.width})"
            return (dot, _ATOM) if bias is None else (f"{dot} + {self._bias(step)}", _SUM)
        if operation in _OPERATORS:
            sign, binding = _OPERATORS[operation]
            left, right = self._value(arguments[0], binding), self._value(arguments[1], binding + 1)
            return f"{left} {sign} {right}", binding
        if operation == "neg":
            return f"-{self._value(arguments[0], _ATOM)}", _PRODUCT
        values = [self._value(each) for each in arguments]
        if operation == "where":
            return "{} ? {} : {}".format(*values), _CHOICE
        name = _FUNCTIONS.get(operation, operation) + ("" if operation == "isnan" else self._suffix)
        return f"{name}({', '.join(values)})", _ATOM
