"""Records of inputs and outputs, and stretches of them laid side by side for simulation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.simulation import FREE, simulate
from goodshape.dynamics.system import Lags, System

NEVER = 1 << 40  # as a count of rows
N_START = 20  # measured rows that set the state of a run, in training and scoring
_MIN_REPEATS = 5
_REACH = 5.0  # of a run beyond the outputs' range, in such ranges

Stretch = tuple[int, int]  # of rows in one record


def correlation_time(series: Array) -> float:
    """Rows for each independent one: Σ ρ_k² (Bartlett), both ways up to ρ's first sign change."""
    size = 1 << (2 * len(series)).bit_length()
    correlations = np.fft.irfft(np.abs(np.fft.rfft(series, size)) ** 2)[: len(series) // 4 + 1]
    if not correlations[0] > 0:
        return 1.0
    correlations = correlations / correlations[0]
    return float(2 * (correlations[: np.argmax(np.append(correlations, -1) < 0)] ** 2).sum() - 1)


@dataclass(frozen=True)
class Records:
    """Standardised, and end to end."""

    inputs: Array  # (rows, inputs)
    outputs: Array  # (rows, outputs); NaN where not measured
    edges: Array  # the first row of each record, and then the count of rows

    @property
    def stretches(self) -> list[Stretch]:
        return list(pairwise(self.edges.tolist()))

    @cached_property
    def filled_outputs(self) -> Array:
        """With straight lines across the gaps."""
        rows = np.arange(len(self.outputs))
        known = ((rows[~np.isnan(each)], each[~np.isnan(each)]) for each in self.outputs.T)
        return np.column_stack([np.interp(rows, *each) for each in known])

    @cached_property
    def time_constant(self) -> float:
        """Rows in which the outputs forget themselves."""
        return float(np.mean([correlation_time(each) for each in self.filled_outputs.T]))

    @cached_property
    def bounds(self) -> Array:
        """(2, outputs) that no run passes.

        An extreme that the output holds for some rows is a limit of the system or its sensor.
        Otherwise they are far out, and only stop an overflow.
        """
        ends = np.array([np.nanmin(self.outputs, axis=0), np.nanmax(self.outputs, axis=0)])
        is_held = (self.outputs[1:] == ends[:, None]) & (self.outputs[:-1] == ends[:, None])
        is_limit = is_held.sum(axis=1) >= _MIN_REPEATS
        return np.asarray(ends + np.outer([-_REACH, _REACH], ends[1] - ends[0] + 1e-9) * ~is_limit)

    def rows_after(self, stretches: Iterable[Stretch], n_skipped: int) -> Array:
        """The measured rows of the stretches, but for the first few of each."""
        rows = np.concatenate([np.arange(min(a + n_skipped, b - 1), b) for a, b in stretches])
        return np.asarray(rows[~np.isnan(self.outputs[rows]).all(axis=1)])

    def _firsts(self, rows: Array) -> Array:
        return np.asarray(self.edges[np.searchsorted(self.edges, rows, "right") - 1])

    def lagged_inputs(self, lags: Lags, rows: Array) -> Array:
        """(*rows.shape, lags × inputs). Before a record, its first inputs had been held."""
        earlier = np.maximum(
            rows[..., None, None] - lags.input_delays, self._firsts(rows)[..., None, None]
        )
        return self.inputs[earlier, np.arange(self.inputs.shape[1])].reshape(*rows.shape, -1)


class Run(NamedTuple):
    """Measurements correct the state from row `start` to `free`, and rows from `scored` count."""

    start: int
    free: int
    scored: int
    stop: int


def free_runs(stretches: Iterable[Stretch], n_start: int, horizon: int) -> Iterator[Run]:
    """Runs of at most `horizon` rows, each after `n_start` rows that set its state."""
    for start, stop in stretches:
        first = start + min(n_start, (stop - start) // 2)
        count = -(-(stop - first) // horizon)
        for a, b in pairwise(first + (stop - first) * k // count for k in range(count + 1)):
            yield Run(max(start, a - n_start), a, a, b)


@dataclass(frozen=True, eq=False)
class Batch:
    """Arrays are (steps, …, runs). A short run repeats its last row."""

    records: Records
    lags: Lags
    runs: Array  # (4, runs), as in `Run`

    @classmethod
    def of(cls, records: Records, lags: Lags, runs: Iterable[Run]) -> "Batch":
        return cls(records, lags, np.array(list(runs)).T)

    @cached_property
    def _unclipped_rows(self) -> Array:
        start, *_, stop = self.runs
        return np.asarray(start + np.arange((stop - start).max())[:, None])

    @cached_property
    def rows(self) -> Array:
        return np.asarray(np.minimum(self._unclipped_rows, self.runs[-1] - 1))

    @cached_property
    def inputs(self) -> Array:
        return np.ascontiguousarray(self.records.lagged_inputs(self.lags, self.rows).swapaxes(1, 2))

    @cached_property
    def measured(self) -> Array:
        return np.ascontiguousarray(self.records.outputs[self.rows].swapaxes(1, 2))

    @cached_property
    def is_scored(self) -> Array:
        """(steps, outputs, runs)."""
        rows, (*_, scored, stop) = self._unclipped_rows, self.runs
        return np.asarray(((scored <= rows) & (rows < stop))[:, None] & ~np.isnan(self.measured))

    @cached_property
    def _counts(self) -> Array:
        is_used = (self._unclipped_rows < self.runs[1]) & ~np.isnan(self.measured).all(axis=1)
        return np.where(is_used, np.cumsum(is_used, axis=0) - 1, FREE)

    def corrections(self, system: System) -> Array:
        return np.minimum(self._counts, len(system.gains) - 1)

    def simulate(
        self,
        system: System,
        weights: Array | None = None,
        regressors: Array | None = None,
        trajectory: Array | None = None,
        states: Array | None = None,
    ) -> Array:
        """(steps, outputs and hidden states, runs). `states` replaces the system's start."""
        n_steps, n_runs = self.rows.shape
        outputs, none = np.empty((n_steps, self.lags.n_new, n_runs)), np.empty((0, 0, 0))
        simulate(
            system.dynamics(weights),
            np.repeat(system.start[:, None], n_runs, axis=1) if states is None else states,
            self.inputs,
            self.measured,
            self.corrections(system),
            outputs,
            none if regressors is None else regressors,
            none if trajectory is None else trajectory,
        )
        return outputs

    def errors(self, outputs: Array) -> Array:
        """Of the scored cells, by run, step and output."""
        errors = outputs[:, : self.lags.n_outputs] - self.measured
        return np.asarray(errors.transpose(2, 0, 1)[self.is_scored.transpose(2, 0, 1)])

    def mean_squares(self, outputs: Array) -> Array:
        errors = np.where(self.is_scored, outputs[:, : self.lags.n_outputs] - self.measured, 0.0)
        return np.asarray(
            ((errors**2).sum(axis=(0, 2)) + 1e-24) / (self.is_scored.sum(axis=(0, 2)) + 1e-24)
        )

    def in_place(self, outputs: Array, table: Array) -> None:
        """Write the scored cells' outputs to their places in (rows, outputs)."""
        steps, columns, runs = np.nonzero(self.is_scored)
        table[self.rows[steps, runs], columns] = outputs[steps, columns, runs]
