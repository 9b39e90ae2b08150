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
_NOT_IN_AVR_LIBC = ("asinh", "log1p")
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


class Unit:
    """What the functions of one C file share: tables, each held once, and helper functions."""

    def __init__(self, prefix: str, dtype: str) -> None:
        self.prefix, self.real = prefix, dtype
        self.tables: dict[str, Array] = {}
        self.helpers: set[str] = set()  # those of `support.c.jinja` that are called
        self._names: dict[tuple[str, bytes], str] = {}

    def table(self, kind: str, values: Array) -> str:
        key = (values.dtype.str, values.tobytes())
        if key not in self._names:
            self._names[key] = name = f"{self.prefix}_{kind}_{len(self.tables)}"
            self.tables[name] = values
        return self._names[key]

    def entry(self, kind: str, values: Array, place: str) -> str:
        """A table's entry. On an AVR, flash is a memory of its own, which a call must read."""
        macro = "READ" if values.dtype.kind == "f" else "READ_INT"
        return f"{self.prefix.upper()}_{macro}({self.table(kind, values)}[{place}])"

    def helper(self, name: str) -> str:
        self.helpers.add(name)
        return f"{self.prefix}_{name}"


class Body:
    """`lines` set the outputs of `record_function` from its inputs, as arrays of those names.

    `m` counts members, `i` places and `j` units.
    """

    def __init__(self, steps: list[Step], unit: Unit) -> None:
        self.lines: list[str] = []
        self._unit, self._real, self._suffix = unit, unit.real, "" if unit.real == "double" else "f"
        self._schedule = schedule(steps)
        self._stored = {step: f"a{place}" for step, place in self._schedule.buffers.items()}
        self._stored |= {step: step.data for step in steps if step.operation in ("input", "output")}
        self._variables: dict[Step, str] = {}
        self._numbers, self._indent, self._i = count(), "", "i"
        self._declare([step for step in steps if step.operation == "input"])
        self._write_loops()

    def _declare(self, inputs: list[Step]) -> None:
        if arrays := [f"a{place}[{size}]" for place, size in enumerate(self._schedule.sizes)]:
            self._line(f"{self._real} {', '.join(arrays)};")
        for step in inputs:
            if not self._schedule.users[step]:
                self._line(f"(void){step.data};")

    def _write_loops(self) -> None:
        loops, title = self._schedule.loops, ""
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
        return self._unit.entry("biases", bias, self._place(bias.ndim == 2, step.width))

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
                share = self._unit.entry("shares", step.data, "m")
                self._line(f"{total}[{self._i}] += {share} * {self._value(x, _ATOM)};")
            elif step.operation == "row_sum":
                self._line(f"{total}[0] += {self._value(x)};")
            elif step.operation == "row_max":
                self._line(f"{total}[0] = fmax{self._suffix}({total}[0], {self._value(x)});")
            else:
                matrix = step.data[0].swapaxes(-1, -2)
                place = self._row(matrix) + (" + j" if step.width > 1 else "")
                weight = self._unit.entry("weights", matrix, place)
                if step.width == 1:
                    self._line(f"{total}[0] += {weight} * {self._value(x, _ATOM)};")
                else:
                    value = self._value(x, _ATOM, is_named=True)
                    self._line(f"for (int j = 0; j < {step.width}; j++)")
                    self._line(f"    {total}[j] += {weight} * {value};")

    def _value(self, step: Step, binding: int = _CHOICE, is_named: bool = False) -> str:
        """A step's value at the loop's place, in brackets if it binds less than `binding`."""
        if step in self._stored:
            return f"{self._stored[step]}[{self._i if step.width > 1 else 0}]"
        if step.operation == "constant":
            if step.scalar is None:
                return self._unit.entry("table", step.data, "i")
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
        if operation == "output":
            return self._value(arguments[0]), _ATOM
        if operation == "columns":
            places = self._unit.entry("places", step.data, self._i)
            return f"{self._stored[arguments[0]]}[{places}]", _ATOM
        if operation == "linear":
            (x,), (matrix, bias) = arguments, step.data
            row = f"&{self._unit.table('weights', matrix)}[{self._row(matrix)}]"
            dot = f"{self._unit.helper('dot')}({row}, {self._stored[x]}, {x.width})"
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
        if operation in _NOT_IN_AVR_LIBC:
            return f"{self._unit.helper(operation)}({values[0]})", _ATOM
        name = _FUNCTIONS.get(operation, operation) + ("" if operation == "isnan" else self._suffix)
        return f"{name}({', '.join(values)})", _ATOM
