"""Recorded steps as spreadsheet formulas, each stored with its present value.

A step is a row of the sheet Steps, with one operation in a cell, so no formula grows with the
model. A unit's bias and weights are a row of the sheet Weights. NaN is #N/A.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_range, xl_rowcol_to_cell

from goodshape.arrays import Array
from goodshape.export.recorder import ELEMENTWISE, Step

MAX_WIDTH = 16_384 - 2  # Excel's columns, less a label and a bias
_TINY, _HUGE = 1e-307, 1e307  # Excel reads no number much beyond these

# A comparison with NaN is false. EXP is an error, and not infinity, from 710 on.
_FORMULAS = {
    "add": "{}+{}", "sub": "{}-{}", "mul": "{}*{}", "div": "{}/{}", "neg": "-{}",
    "gt": "IFERROR(IF({}>{},1,0),0)", "lt": "IFERROR(IF({}<{},1,0),0)",
    "eq": "IFERROR(IF({}={},1,0),0)", "isnan": "IF(ISNA({}),1,0)", "where": "IF({},{},{})",
    "max": "MAX({},{})", "min": "MIN({},{})", "abs": "ABS({})", "sqrt": "SQRT({})",
    "exp": "EXP(MIN({},700))", "log1p": "LN(1+{})", "sin": "SIN({})", "tanh": "TANH({})",
    "cos": "COS({})", "cosh": "COSH({})", "sinh": "SINH({})", "asinh": "SIGN({0})*ASINH(ABS({0}))",
}  # fmt: skip
_REDUCTIONS: dict[str, tuple[str, Any]] = {"row_sum": ("SUM", np.sum), "row_max": ("MAX", np.max)}


def number(value: float) -> str:
    """As a term of a formula.

    >>> number(0.1), number(-3.0), number(1e-320), number(np.inf), number(np.nan)
    ('0.1', '(-3)', '0', '1E+307', 'NA()')
    """
    if math.isnan(value):
        return "NA()"
    size = 0.0 if abs(value) < _TINY else min(abs(float(value)), _HUGE)
    text = repr(size).removesuffix(".0").upper()
    return f"(-{text})" if value < 0 else text


def stored(value: float) -> float | str:
    """What a formula's cell shows until it is recalculated."""
    return value if math.isfinite(value) else "#N/A" if math.isnan(value) else "#NUM!"


def write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    """Never as a formula, a link or markup."""
    if text.startswith("<r>"):  # XlsxWriter would copy <r>…</r> into the file as XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)


@dataclass(frozen=True)
class Vector:
    terms: Sequence[str]  # for each place, a number or a cell of the sheet Steps
    values: Array
    row: int | None = None  # of Steps, if it fills one

    def term(self, place: int) -> str:
        return self.terms[place if len(self.terms) > 1 else 0]


class Calculation:
    """Adds the two sheets to a workbook. `run` may be called for any number of functions."""

    def __init__(self, workbook: Any) -> None:
        self._steps, self._weights = map(workbook.add_worksheet, ("Steps", "Weights"))
        self._bold = workbook.add_format({"bold": True})
        self._weights.write_row(0, 0, ("Unit", "Bias", "Weights"), self._bold)
        self._weights.set_column(0, 0, 14)
        self._row, self._weight_row, self._title = 0, 1, ""

    def add_row(self, label: str, formulas: Sequence[str], values: Array) -> Vector:
        row, self._row = self._row, self._row + 1
        self._steps.write_string(row, 0, label)
        values = np.asarray(values, np.float64)
        for column, (formula, value) in enumerate(zip(formulas, values.tolist(), strict=True), 1):
            self._steps.write_formula(row, column, formula, None, stored(value))
        return Vector([xl_rowcol_to_cell(row, 1 + k) for k in range(len(values))], values, row)

    def run(self, steps: list[Step], *inputs: Vector) -> list[Vector]:
        """The results of the `output` steps, or else of the last step."""
        vectors = dict(zip((s for s in steps if s.operation == "input"), inputs, strict=True))
        outputs = [step.arguments[0] for step in steps if step.operation == "output"] or steps[-1:]
        steps = [step for step in steps if step.operation not in ("input", "output")]
        place = member = start = n_members = 0
        with np.errstate(all="ignore"):
            while place < len(steps):
                step, place = steps[place], place + 1
                if step.operation == "members":
                    member, start, n_members = 0, place, step.data
                elif step.operation == "average":
                    total = vectors[step] if member else None
                    each = vectors[step.arguments[0]]
                    vectors[step] = self._added(total, step.data[member], each)
                    member += 1
                    place = start if member < n_members else place
                else:
                    vectors[step] = self._vector(step, [vectors[a] for a in step.arguments], member)
        return [vectors[step] for step in outputs]

    def _vector(self, step: Step, arguments: list[Vector], member: int) -> Vector:
        operation = step.operation
        if operation == "constant":
            return Vector([number(value) for value in step.data.tolist()], step.data)
        x = arguments[0]
        if operation == "columns":
            return Vector([x.terms[place] for place in step.data], x.values[step.data])
        if step.title != self._title:
            write_text(self._steps, self._row + 1, 0, step.title, self._bold)
            self._row, self._title = self._row + 2, step.title
        if operation == "linear":
            matrix, bias = step.data
            bias = np.zeros(matrix.shape[:-1]) if bias is None else bias
            if matrix.ndim == 3:
                matrix, bias = matrix[member], bias[member]
            return self._linear(x, matrix, bias)
        if operation in _REDUCTIONS:
            name, reduce = _REDUCTIONS[operation]
            return self.add_row(operation, [f"{name}({self._range(x)})"], reduce(x.values)[None])
        terms = ([each.term(place) for each in arguments] for place in range(step.width))
        formulas = [_FORMULAS[operation].format(*each) for each in terms]
        values = ELEMENTWISE[operation](*(each.values for each in arguments))
        return self.add_row(operation, formulas, values)

    def _range(self, x: Vector) -> str:
        row = self.add_row("columns", x.terms, x.values).row if x.row is None else x.row
        return str(xl_range(row, 1, row, len(x.terms)))

    def _linear(self, x: Vector, matrix: Array, bias: Array) -> Vector:
        inputs, formulas = self._range(x), []
        units = np.column_stack([bias, matrix])
        for unit, numbers in enumerate(np.where(np.abs(units) < _TINY, 0.0, units).tolist()):
            row, self._weight_row = self._weight_row, self._weight_row + 1
            self._weights.write_string(row, 0, f"Steps {xl_rowcol_to_cell(self._row, 1 + unit)}")
            for column, value in enumerate(numbers, 1):
                self._weights.write_number(row, column, value)
            weights = xl_range(row, 2, row, len(numbers))
            formulas.append(f"Weights!B{row + 1}+SUMPRODUCT(Weights!{weights},{inputs})")
        return self.add_row("linear", formulas, matrix @ x.values + bias)

    def _added(self, total: Vector | None, share: float, x: Vector) -> Vector:
        """The members' average so far."""
        formulas, values = [f"{number(share)}*{term}" for term in x.terms], share * x.values
        if total is not None:
            formulas = [f"{a}+{b}" for a, b in zip(total.terms, formulas, strict=True)]
            values = total.values + values
        return self.add_row("average", formulas, values)
