"""Choosing and stacking systems by simulating held-out stretches.

Linear candidates choose the lags and dead times, and networks are tried at those. On a long record
this uses some rows and folds, and the best few are then fitted on all. Each horizon of a finalist's
training is a candidate for the stack.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from goodshape.arrays import Array
from goodshape.dynamics.candidates import LOW_ORDER, MAX_NETWORK_ORDER, Candidate, networks_for
from goodshape.dynamics.ensemble import SystemBag, trimmed_mean
from goodshape.dynamics.member import fit_stages, horizons
from goodshape.dynamics.observer import following, with_best_gains
from goodshape.dynamics.runs import (
    N_START,
    NEVER,
    Batch,
    Records,
    Stretch,
    correlation_time,
    free_runs,
)
from goodshape.dynamics.structure import linear_candidates
from goodshape.dynamics.system import Lags, System
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import Workers
from goodshape.selection.stacking import stack

# These were chosen on the records and plants of `benchmarks/dynamics.py`.
_FINALISTS, MAX_BAGS = 3, 6
MIN_CELLS_PER_WEIGHT, MAX_WEIGHTS = 3, 600
_FOLDS, _FOLDS_OF_FEW, _FEW_ROWS = 4, 8, 2500
# Training rows for a fold: to rank linear candidates, to rank networks, and for the final members.
_LINEAR_ROWS, _NETWORK_ROWS, _FINAL_ROWS = 5000, 8000, 24000
_HELD_ROWS = 20000
_TIME_CONSTANTS = 20  # that the rows must span in any case, within the last limit


@dataclass(frozen=True)
class Fold:
    training: list[Stretch]
    held: list[Stretch]  # the first rows of each only set its state


def _within(stretches: list[Stretch], start: int, stop: int) -> list[Stretch]:
    pieces = ((max(a, start), min(b, stop)) for a, b in stretches)
    return [(a, b) for a, b in pieces if b - a > 1]


def _limited(stretches: list[Stretch], n_rows: int) -> list[Stretch]:
    """About `n_rows` in all, in a few long pieces that are spread over the stretches."""
    if (total := sum(b - a for a, b in stretches)) <= 1.25 * n_rows:
        return stretches
    ends = np.cumsum([0] + [b - a for a, b in stretches])
    pieces, size = [], n_rows // 3
    for first in (total * (2 * k + 1) // 6 - size // 2 for k in range(3)):
        for (a, b), end in zip(stretches, ends.tolist(), strict=False):
            pieces += _within([(a, b)], a + first - end, a + first + size - end)
    return pieces


def make_folds(records: Records) -> list[Fold]:
    """Stretches with equal counts of measured rows, whose ends move to a record's if it is near."""
    n_rows, measured = len(records.inputs), np.flatnonzero(~np.isnan(records.outputs).all(axis=1))
    count = _FOLDS_OF_FEW if 8 * 3 * N_START <= len(measured) < _FEW_ROWS else _FOLDS
    cuts = measured[len(measured) * np.arange(1, count) // count]
    nearest = records.edges[np.abs(cuts[:, None] - records.edges).argmin(axis=1)]
    cuts = np.where(np.abs(nearest - cuts) < 0.4 * np.diff([0, *cuts, n_rows]).min(), nearest, cuts)
    every = records.stretches
    return [
        Fold(
            _within(every, 0, start) + _within(every, stop, n_rows),
            _limited(
                _within(every, start - N_START * (start not in records.edges), stop), _HELD_ROWS
            ),
        )
        for start, stop in pairwise([0, *cuts.tolist(), n_rows])
    ]


@dataclass(frozen=True)
class Trial:
    """A candidate after one horizon of training, on some folds."""

    candidate: Candidate
    members: list[System]
    errors: Array  # (rows, outputs) of held-out free runs; NaN elsewhere
    drift: Array  # for each output, the factor by which a run through whole records is worse

    @property
    def loss(self) -> float:
        return float(np.log(np.nanmean((self.drift * self.errors) ** 2, axis=0) + 1e-26).mean())


@dataclass(frozen=True)
class Selection:
    bags: tuple[SystemBag, ...]
    weights: Array  # (bags, outputs)
    errors: Array  # (rows, outputs) of held-out free runs
    linear_errors: Array
    folds: list[Fold]


@dataclass(frozen=True)
class Selector:
    records: Records
    seed: int
    pool: Workers
    monitor: Monitor

    def _trials(
        self, candidates: list[Candidate], folds: list[Fold], n_rows: int, share: float
    ) -> list[list[Trial]]:
        """For each candidate, a trial for each horizon."""
        records = self.records
        n_rows = min(max(n_rows, int(_TIME_CONSTANTS * records.time_constant)), _FINAL_ROWS)
        training = [_limited(fold.training, n_rows) for fold in folds]
        pieces = [b - a for each in training for a, b in each]
        lengths = horizons(min(max(pieces), 3 * sum(pieces) // len(pieces)))

        every = _limited(records.stretches, _HELD_ROWS)
        longest = 3 * sum(b - a for a, b in every) // len(every)

        def run(job: tuple[Candidate, int]) -> list[tuple[System, Batch, Array]]:
            candidate, k = job
            rng = np.random.default_rng([self.seed, folds[k].held[0][0]])
            held = Batch.of(records, candidate.lags, free_runs(folds[k].held, N_START, NEVER))
            systems = list(fit_stages(records, training[k], candidate, lengths, rng, self.monitor))
            self.monitor.advance(share / (len(candidates) * len(folds)))
            return [(system, held, held.simulate(system)) for system in systems]

        def trial(candidate: Candidate, stage: tuple[tuple[System, Batch, Array], ...]) -> Trial:
            predicted = np.full(records.outputs.shape, np.nan)
            for _, held, outputs in stage:
                held.in_place(outputs, predicted)
            members, errors = [system for system, *_ in stage], predicted - records.outputs
            # Short stretches can hide that a system is unstable.
            whole = Batch.of(records, candidate.lags, free_runs(every, N_START, longest))
            squares = whole.mean_squares(trimmed_mean(np.array([*map(whole.simulate, members)])))
            ratios = squares / (np.nanmean(errors**2, axis=0) + 1e-26)
            return Trial(candidate, members, errors, np.sqrt(np.maximum(ratios, 1.0)))

        done = self.pool.map(run, [(each, k) for each in candidates for k in range(len(folds))])
        return [
            [
                trial(each, stage)
                for stage in zip(*done[i * len(folds) :][: len(folds)], strict=True)
            ]
            for i, each in enumerate(candidates)
        ]

    def _affordable(self, candidates: list[Candidate]) -> list[Candidate]:
        n_cells = min(np.isfinite(self.records.outputs).sum(), MIN_CELLS_PER_WEIGHT * MAX_WEIGHTS)
        return [each for each in candidates if MIN_CELLS_PER_WEIGHT * each.n_weights <= n_cells]

    def _ranked(self, trials: list[list[Trial]]) -> list[list[Trial]]:
        """By held-out loss, plus a charge for weights if the independent errors are few."""
        bests = [min(each, key=lambda trial: trial.loss) for each in trials]
        n = independent_rows(min(bests, key=lambda trial: trial.loss).errors)
        scores = [t.loss + np.log1p(t.candidate.n_weights / n) for t in bests]
        return [trials[k] for k in np.argsort(scores, kind="stable")]

    def select(self, lags: tuple[int, int] | None, is_linear: bool = False) -> Selection:
        records, folds = self.records, make_folds(self.records)
        is_small = len(records.inputs) <= _LINEAR_ROWS
        some = folds if is_small else folds[1::2]
        linear = linear_candidates(records, lags)
        lines = self._ranked(
            self._trials(self._affordable(linear) or linear[:1], some, _LINEAR_ROWS, 0.2)
        )
        order = [each[0].candidate for each in lines]
        low = next((each for each in order if each.lags.outputs == LOW_ORDER), order[0])
        best = next((each for each in order if each.lags.outputs <= MAX_NETWORK_ORDER), order[0])
        none = (0,) * records.inputs.shape[1]
        plain = Candidate(Lags(*lags or (LOW_ORDER, LOW_ORDER), none, records.outputs.shape[1]))
        wanted = [] if is_linear else self._affordable(networks_for(low, best, plain))
        networks = self._trials(wanted, some, _NETWORK_ROWS, 0.4)
        finalists = self._ranked(lines[:2] + networks)[: None if is_small else _FINALISTS]
        finalists = [lines[0], *(each for each in finalists if each is not lines[0])]
        if not is_small:
            finalists = self._trials(
                [each[0].candidate for each in finalists], folds, _FINAL_ROWS, 0.4
            )
        return self._stacked(finalists, folds)

    def _stacked(self, finalists: list[list[Trial]], folds: list[Fold]) -> Selection:
        trials = [trial for each in finalists for trial in each]
        errors = np.array([trial.errors for trial in trials])
        scored = np.nan_to_num(errors[:, np.isfinite(errors[0]).any(axis=1)]).swapaxes(1, 2)
        scored *= np.array([trial.drift for trial in trials])[:, :, None]
        n_rows = independent_rows(min(trials, key=lambda trial: trial.loss).errors)
        weights = stack(scored, np.ones(len(trials)), n_rows, False, capacity=MAX_BAGS)
        kept = np.flatnonzero(weights.any(axis=1))

        def bag(trial: Trial) -> SystemBag:
            stretches = _limited(self.records.stretches, _LINEAR_ROWS)
            followed = following(self.records, trial.candidate.lags, stretches)
            gains = [with_best_gains(each, followed, followed).gains for each in trial.members]
            return SystemBag(trial.candidate.name, tuple(trial.members), np.array(gains))

        return Selection(
            tuple(self.pool.map(bag, [trials[k] for k in kept])),
            weights[kept],
            np.einsum("co,cro->ro", weights[kept], errors[kept]),
            min(finalists[0], key=lambda trial: trial.loss).errors,
            folds,
        )


def independent_rows(errors: Array) -> float:
    known = [each[np.isfinite(each)] for each in errors.T]
    return float(np.mean([len(each) / correlation_time(each) for each in known]))
