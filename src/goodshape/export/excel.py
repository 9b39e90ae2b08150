"""A model as a workbook with input cells and live formulas, for Excel 2010 and LibreOffice."""

import io
from typing import Any

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_range_abs

from goodshape.arrays import Array
from goodshape.data.date_text import DAY
from goodshape.data.dates import DATE, TIME, DateColumn
from goodshape.export.excel_steps import MAX_WIDTH, Calculation, Vector, number, stored, write_text
from goodshape.export.graph import run_flags
from goodshape.export.recorder import Step, record, record_function
from goodshape.model.columns import Columns
from goodshape.model.model import Model

MAX_WEIGHTS = 2_000_000  # a file of 26 MB, and under 1 GB of memory to write
_IN_RANGE = "in range"
_FLAGS = (_IN_RANGE, "missing", "unseen category", "outside the data")
_DAY_OF_1970, _FIRST_DAY = 25_569, 61  # before 1 March 1900, Excel's calendar is wrong
_FIRST_INPUT = 4  # rows count from 0 here, and from 1 in formulas
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 14},
    "heading": {"bold": True, "bottom": 1},
    "right heading": {"bold": True, "bottom": 1, "align": "right"},
    "check": {"align": "right"},
    "number": {"bg_color": "#FFF2CC", "border": 1, "border_color": "#BFBFBF"},
    "result": {"bold": True, "align": "right"},
    "warning": {"font_color": "#9C0006", "bg_color": "#FFC7CE"},
}
# In a cell formatted as text, a chosen category such as 007 or =1 stays as it is.
_STYLES["category"] = _STYLES["number"] | {"num_format": "@", "align": "right"}
for _kind, _format in ((DATE, "yyyy-mm-dd hh:mm:ss"), (TIME, "[h]:mm:ss")):
    _STYLES[f"{_kind} range"] = {"num_format": _format}
    _STYLES[_kind] = _STYLES["number"] | {"num_format": _format}


def _check_size(model: Model, steps: list[Step]) -> None:
    width = max(step.width for step in steps)
    if model.n_weights > MAX_WEIGHTS:
        cause = f"{model.n_weights:,} weights, and a workbook takes {MAX_WEIGHTS:,}"
    elif width > MAX_WIDTH:
        cause = f"a layer of {width:,} values, and a workbook's row takes {MAX_WIDTH:,}"
    else:
        return
    raise ValueError(
        f"The model has {cause}. Fit a smaller one with max_weights (--max-weights on the "
        "command line) or with smaller layers, or export it as .m, .c or .onnx."
    )


class _Front:
    """The sheet Model: inputs and outputs have their names in column A and their values in B."""

    def __init__(self, workbook: Any, inputs: Columns) -> None:
        self._inputs, self._sheet = inputs, workbook.add_worksheet("Model")
        self._styles = {name: workbook.add_format(style) for name, style in _STYLES.items()}
        self._lists = workbook.add_worksheet("Categories") if inputs.is_text.any() else None
        self._end = _FIRST_INPUT + len(inputs.names)
        self._sheet.hide_gridlines(2)
        self._sheet.set_column(0, 0, 32)
        self._sheet.set_column(1, 4, 20)
        self._sheet.write_string(0, 0, "A goodshape model", self._styles["title"])
        self._sheet.write_string(1, 0, "Change the yellow cells. An empty one is a missing value.")
        self._headings(_FIRST_INPUT - 1, "Input", "Value", "Trained from", "Trained to", "Check")

    def _headings(self, row: int, first: str, *others: str) -> None:
        self._sheet.write_string(row, 0, first, self._styles["heading"])
        self._sheet.write_row(row, 1, others, self._styles["right heading"])

    def add_input(self, place: int, value: float) -> str:
        """Returns a formula that reads it as a number."""
        row, name = _FIRST_INPUT + place, self._inputs.names[place]
        cell, categories = f"Model!B{row + 1}", self._inputs.categories[place]
        write_text(self._sheet, row, 0, name)
        if categories:
            column = int(self._inputs.is_text[:place].sum())
            write_text(self._lists, 0, column, name, self._styles["heading"])
            for code, category in enumerate(categories):
                write_text(self._lists, 1 + code, column, category)
            known = f"Categories!{xl_range_abs(1, column, len(categories), column)}"
            write_text(self._sheet, row, 1, categories[int(value)], self._styles["category"])
            choice = {"validate": "list", "source": f"={known}", "error_type": "warning"}
            self._sheet.data_validation(row, 1, row, 1, choice)
            # MATCH would ignore case, and read * and ? as wildcards.
            reading = f"SUMPRODUCT(EXACT({known},{cell})*(ROW({known})-1))-1"
        else:
            reading = f"IF(ISNUMBER({cell}),{cell},VALUE({cell}))"
            if dates := self._inputs.layout.date_column(place):
                reading = self._add_date(row, dates, value, reading)
            else:
                self._sheet.write_number(row, 1, value, self._styles["number"])
                self._sheet.write_row(row, 2, self._inputs.ranges[:, place].tolist())
        return f'IF(TRIM({cell})="",NA(),{reading})'

    def _add_date(self, row: int, column: DateColumn, seconds: float, reading: str) -> str:
        """Returns `reading` in seconds. Excel counts days, and shows none before its first."""
        origin, first = (_DAY_OF_1970, _FIRST_DAY) if column.kind == DATE else (0, 0)
        numbers = np.array([seconds, *self._inputs.ranges[:, column.place]])
        days = numbers / DAY + origin
        if days.min() < first:
            kind, note = "number", f"In {column.unit}: {self._inputs.span(column)}"
        else:
            kind, note = column.kind, "In UTC" if column.zone else ""
            numbers, reading = days, f"({reading}-{origin})*{number(DAY)}"
        self._sheet.write_number(row, 1, numbers[0], self._styles[kind])
        self._sheet.write_row(row, 2, numbers[1:].tolist(), self._styles.get(f"{kind} range"))
        self._sheet.write(row, 5, note)
        return reading

    def add_checks(self, x: Vector, flags: Vector) -> None:
        """`flags` are those of `run_flags`, for inputs that start inside the training range."""
        words = ",".join(f'"{each}"' for each in _FLAGS)
        for place, (cell, flag) in enumerate(zip(x.terms, flags.terms, strict=True)):
            check = f'IF(ISERR(Steps!{cell}),"not a number",CHOOSE(1+Steps!{flag},{words}))'
            self._sheet.write_formula(
                _FIRST_INPUT + place, 4, check, self._styles["check"], _IN_RANGE
            )
        checks = f"E{_FIRST_INPUT + 1}:E{self._end}"
        self._highlight(checks, _IN_RANGE)
        all_inside = f'IF(COUNTIF({checks},"{_IN_RANGE}")=ROWS({checks}),"yes","no")'
        self._add_result(self._end + 1, "All inputs in range", all_inside, "yes")
        self._highlight(f"B{self._end + 2}", "yes")

    def _highlight(self, cells: str, unless: str) -> None:
        rule = {"type": "cell", "criteria": "!=", "value": f'"{unless}"'}
        self._sheet.conditional_format(cells, rule | {"format": self._styles["warning"]})

    def _add_result(self, row: int, name: str, formula: str, value: float | str) -> None:
        write_text(self._sheet, row, 0, name)
        self._sheet.write_formula(row, 1, formula, self._styles["result"], value)

    def add_outputs(self, names: tuple[str, ...], y: Vector, are_classes: bool) -> None:
        first, end = self._end + 4, self._end + 4 + len(names)
        self._headings(
            first - 1, *(("Class", "Probability") if are_classes else ("Output", "Value"))
        )
        for row, name, term, value in zip(
            range(first, end), names, y.terms, y.values.tolist(), strict=True
        ):
            self._add_result(row, name, f"Steps!{term}", stored(value))
        if are_classes:
            labels, values = (f"{column}{first + 1}:{column}{end}" for column in "AB")
            best = f"INDEX({labels},MATCH(MAX({values}),{values},0))"
            self._add_result(end + 1, "Most probable class", best, names[y.values.argmax()])


def _start(inputs: Columns) -> Array:
    """The first category, the last date or time, and the middle of each other range."""
    start = np.where(inputs.is_text, 0.0, inputs.ranges.mean(axis=0))
    places = [each.place for each in inputs.dates]
    start[places] = inputs.ranges[1, places]
    return start


def workbook_bytes(model: Model) -> bytes:
    steps, start, file = record(model), _start(model.inputs), io.BytesIO()
    _check_size(model, steps)
    checks = record_function(lambda ops, x: {"flags": run_flags(ops, model, x)}, {"x": len(start)})
    with Workbook(file, {"in_memory": True}) as workbook:
        front, calculation = _Front(workbook, model.inputs), Calculation(workbook)
        formulas = [front.add_input(place, value) for place, value in enumerate(start.tolist())]
        x = calculation.add_row("input", formulas, start)
        front.add_checks(x, *calculation.run(checks, x))
        (y,) = calculation.run(steps, x)
        front.add_outputs(model.outputs.names, y, model.labels is not None)
    return file.getvalue()
