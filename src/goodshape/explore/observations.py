"""What a table says of one output: the runs that measured it, and those that are pending."""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import spread_positions
from goodshape.data.table import Table
from goodshape.model.model import Model

MIN_RUNS = 3
_MAX_RUNS = 600  # that a process is conditioned on, since its time is cubic in them
_MAX_PENDING = 300


@dataclass(frozen=True)
class Observations:
    rows: Array  # (runs, columns), as in a `Table`
    features: Array  # (features, runs)
    values: Array
    pending: Array  # (features, pending runs)

    @classmethod
    def of(
        cls, model: Model, runs: Table, values: Array, name: str, keeps_least: bool = False
    ) -> "Observations":
        """An empty value is pending. Very many runs are sampled, with the least if asked."""
        known, pending = np.flatnonzero(~np.isnan(values)), np.flatnonzero(np.isnan(values))
        if len(known) < MIN_RUNS:
            raise ValueError(
                f"suggest needs at least {MIN_RUNS} runs with a value of {name!r}, and there "
                f"{'is' if len(known) == 1 else 'are'} {len(known)}."
            )
        if len(known) > _MAX_RUNS:
            least = known[np.argsort(values[known])[: keeps_least * _MAX_RUNS // 3]]
            known = np.union1d(least, known[spread_positions(len(known), _MAX_RUNS - len(least))])
        encode = model.inputs.encoding.forward
        rows, waiting = runs.values[known], runs.values[pending[-_MAX_PENDING:]]
        return cls(rows, encode(rows.T), values[known], encode(waiting.T))
