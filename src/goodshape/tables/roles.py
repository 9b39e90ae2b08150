"""Which columns of a user's table are inputs, targets and groups, and which job that implies."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from goodshape.data.dataset import Dataset, class_targets, make_dataset, numeric_targets
from goodshape.data.dates import date_kind
from goodshape.data.table import (
    Table,
    find_columns,
    holds_text,
    to_table,
    to_table_like,
    why_unusable,
)
from goodshape.tables.read import remarks_on

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|idx|index|serial|row)$|^(id[\W_]|unnamed|(no|nr|n°|#|run|sample|case|record)\.?$))|[a-z]I[Dd]$"
)
MIN_ROWS = 6


def named_columns(frame: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(frame.columns[find_columns(wanted, frame.columns)]))


def with_categories(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    return frame.astype(dict.fromkeys(named_columns(frame, names), "category"))


def _why_not_an_input(cells: pd.Series) -> str | None:
    cells = cells.dropna()
    if cells.empty:
        return "it is empty"
    if what := why_unusable(cells):
        return f"it holds {what}"
    if len(cells) < MIN_ROWS or date_kind(cells):
        return None
    if holds_text(cells):
        return "it is an identifier" if cells.nunique() > 0.9 * len(cells) else None
    if cells.dtype.kind not in "iuf" or (cells % 1 != 0).any():
        return None
    steps = np.diff(cells)
    if (steps > 0).all() and (steps == 1).mean() > 0.8:
        return "it counts the rows"
    return (
        "it is an identifier" if cells.is_unique and _IDENTIFIER.search(str(cells.name)) else None
    )


def _holds_classes(cells: pd.Series) -> bool:
    if why_unusable(cells) or date_kind(cells):
        return False
    return holds_text(cells) or pd.api.types.infer_dtype(cells.dropna()) == "boolean"


def _marked(inputs: Table, place: int) -> str:
    name, known, dates = inputs.names[place], inputs.categories[place], inputs.date_column(place)
    if dates:
        return f"{name} ({dates.kind}s)"
    return f"{name} ({len(known)} categories)" if known else name


@dataclass(frozen=True)
class Roles:
    inputs: list[str]
    targets: list[str]
    group: str | None
    classifies: bool
    left_out: dict[str, str]  # with the reason for each

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        targets: Sequence[str],
        group: str | None = None,
        inputs: Sequence[str] = (),
        ignore: Sequence[str] = (),
        classify: bool = False,
    ) -> "Roles":
        if frame.empty:
            raise ValueError("The table is empty: it has no rows to learn from.")
        targets, group = named_columns(frame, targets), group and named_columns(frame, [group])[0]
        chosen, ignored = named_columns(frame, inputs), named_columns(frame, ignore)
        if both := set(chosen) & set(targets):
            raise ValueError(f"The column {both.pop()!r} cannot be both an input and a target.")
        left_out = {}
        if not chosen:
            chosen = [name for name in frame.columns if name not in (*targets, group, *ignored)]
            left_out = {name: why for name in chosen if (why := _why_not_an_input(frame[name]))}
            if len(left_out) == len(chosen):  # a counter that is the only input is meant as one
                left_out = {name: why for name, why in left_out.items() if "counts" not in why}
        chosen = [name for name in chosen if name not in (*left_out, *ignored)]
        if not chosen:
            raise ValueError(
                "The table has no column left to use as an input; name some with --inputs."
            )
        classify = classify or any(_holds_classes(frame[name]) for name in targets)
        if classify and len(targets) > 1:
            raise ValueError("A target of classes must be the only target; fit one model for each.")
        return cls(chosen, targets, group, classify, left_out)

    def dataset(
        self, frame: pd.DataFrame, like: Dataset | None = None, date_order: str = ""
    ) -> Dataset:
        """With `like`, the rows of another table in that dataset's columns and classes."""
        inputs = (
            to_table_like(frame, like.inputs)
            if like
            else to_table(frame[self.inputs], date_order=date_order)
        )
        groups = frame[self.group] if self.group and not like else None
        targets = frame[named_columns(frame, self.targets)].set_axis(self.targets, axis=1)
        if not self.classifies:
            flat = len(self.targets) == 1
            return make_dataset(
                inputs, numeric_targets(targets), None, groups, flat=flat, allow_gaps=True
            )

        cells = targets.iloc[:, 0].convert_dtypes()
        if cells.dtype.kind == "O":
            cells = cells.astype("string").str.strip().replace("", None)
        labels = np.array(sorted(cells.dropna().unique().tolist())) if like is None else like.labels
        assert labels is not None
        codes = pd.Index(labels).get_indexer(cells)
        if (unknown := (codes < 0) & cells.notna()).any():
            raise ValueError(f"The class {cells[unknown].iloc[0]!r} is not in the training table.")
        if like is None and not 1 < len(labels) <= 0.9 * max(cells.count(), 10):
            raise ValueError(
                f"The target {self.targets[0]!r} has {len(labels):,} different values in "
                f"{cells.count():,} rows, which cannot be learnt as classes."
            )
        return make_dataset(
            inputs, class_targets(codes, labels), None, groups, labels=labels, allow_gaps=True
        )

    def describe(self, frame: pd.DataFrame, dataset: Dataset) -> list[str]:
        targets = ", ".join(self.targets)
        classes = f"classification of {targets} into {len(dataset.targets.names)} classes"
        job = classes if self.classifies else f"regression of {targets}"
        return self.describe_job(frame, dataset.inputs, job)

    def describe_job(self, frame: pd.DataFrame, table: Table, job: str) -> list[str]:
        """What was read, and what will be done with it. `table` holds the inputs."""
        inputs = (_marked(table, place) for place in range(len(self.inputs)))
        lines = [
            f"Read {len(frame):,} rows and {frame.shape[1]} columns.",
            *remarks_on(frame),
            f"Job: {job}.",
            f"Inputs (numbers unless marked): {', '.join(inputs)}.",
        ]
        lines += [
            f"Left out {name}: {why}{'; --inputs overrules this' * ('holds' not in why)}."
            for name, why in self.left_out.items()
        ]
        empty = frame[self.targets].isna().sum()
        return lines + [
            f"Left out {count:,} empty cells of the target {name}."
            for name, count in empty[empty > 0].items()
        ]
