"""Which columns of a user's table are inputs, targets and groups."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from goodshape.model.table import find_columns, to_table_like
from goodshape.training.dataset import Dataset, make_dataset, numeric_targets


def _named(frame: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(frame.columns[find_columns(wanted, frame.columns)]))


@dataclass(frozen=True)
class Roles:
    inputs: list[str]
    targets: list[str]
    group: str | None

    @classmethod
    def of(cls, frame: pd.DataFrame, targets: Sequence[str], group: str | None) -> "Roles":
        targets, group = _named(frame, targets), group and _named(frame, [group])[0]
        inputs = [name for name in frame.columns if name not in (*targets, group)]
        if not inputs:
            raise ValueError("The table has no column left to use as an input.")
        return cls(inputs, targets, group)

    def dataset(self, frame: pd.DataFrame) -> Dataset:
        return make_dataset(
            frame[self.inputs],
            numeric_targets(frame[self.targets]),
            groups=frame[self.group] if self.group else None,
            flat=len(self.targets) == 1,
        )

    def dataset_like(self, frame: pd.DataFrame, like: Dataset) -> Dataset:
        """Another table's rows, with the columns of `like`."""
        return make_dataset(to_table_like(frame, like.inputs), to_table_like(frame, like.targets))
