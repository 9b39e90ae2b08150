"""From tables of inputs and outputs to a `DynamicModel`."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.codes import describe_codes, find_codes
from goodshape.data.table import Table, listed, without_codes
from goodshape.dynamics.error_growth import ErrorGrowth
from goodshape.dynamics.model import MAX_SETTLING_STEPS, DynamicModel
from goodshape.dynamics.prediction import at_rest
from goodshape.dynamics.runs import N_START, NEVER, Batch, Records, free_runs
from goodshape.dynamics.sampling import Clock, clock_columns, take_columns
from goodshape.dynamics.scoring import Comparison, useless_targets
from goodshape.dynamics.selection import Selection, Selector, independent_rows
from goodshape.dynamics.signals import Signals, order_by_record
from goodshape.dynamics.spikes import find_spikes
from goodshape.dynamics.system import System
from goodshape.model.columns import Columns
from goodshape.model.record import Record
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import count_threads, workers
from goodshape.solvers.driver import HISTORY
from goodshape.solvers.protocol import StopReason
from goodshape.training.scaling import fit_columns
from goodshape.transforms.encoding import SCALE

MIN_ROWS = 60
MAX_LAGS, MAX_INPUTS, MAX_OUTPUTS = 100, 100, 20
_SHORT_HORIZON = 32  # of the many held-out runs that show the first errors
_AT_REST = 1e-4  # of an output's deviation


def _checked_lags(lags: Any) -> tuple[int, int] | None:
    if isinstance(lags, str) and lags == "auto":
        return None
    pair = tuple(lags) if isinstance(lags, tuple | list) else (lags, lags)
    if len(pair) != 2 or not all(isinstance(n, Integral) and 0 < int(n) <= MAX_LAGS for n in pair):
        raise ValueError(
            f'lags must be "auto", a number from 1 to {MAX_LAGS}, or two such for the outputs and '
            f"the inputs, not {lags!r}."
        )
    return int(pair[0]), int(pair[1])


def _columns(table: Table, notes: list[str], inputs: Table | None = None) -> Columns:
    table.refuse(np.isinf(table.values), "infinity")
    codes = find_codes(table, inputs)
    notes += describe_codes(table, codes)
    return replace(
        fit_columns(replace(table, values=without_codes(table.values, codes)), None), codes=codes
    )


def _check(signals: Signals, inputs: Columns, outputs: Columns) -> list[str]:
    """Raise if there is nothing to learn from, and return any lesser cautions."""
    records = signals.records
    if records.inputs.shape[1] > MAX_INPUTS or len(outputs.names) > MAX_OUTPUTS:
        raise ValueError(
            f"A dynamic model takes at most {MAX_INPUTS} inputs, with each category counted, and "
            f"{MAX_OUTPUTS} outputs, not {records.inputs.shape[1]:,} and {len(outputs.names):,}."
        )
    counts = (~np.isnan(records.outputs)).sum(axis=0)
    if counts.min() < MIN_ROWS:
        raise ValueError(
            f"{outputs.names[counts.argmin()]!r} is measured in {counts.min()} rows, which is too "
            f"few to learn dynamics from; it takes at least {MIN_ROWS}."
        )
    if np.diff(records.edges).max() < 4:
        raise ValueError("No record has more than 3 rows, which is too few to learn dynamics from.")
    if (is_flat := outputs.encoding.recipe[:, SCALE] == 0).any():
        raise ValueError(f"The output {outputs.names[is_flat.argmax()]!r} never changes.")
    constant = [
        name
        for name, span in zip(inputs.names, np.ptp(inputs.ranges, axis=0), strict=True)
        if not span
    ]
    if len(constant) == len(inputs.names):
        raise ValueError(
            f"No input ever changes ({listed(constant)}), so there is no response to learn."
        )
    cautions = [
        f"The input {name!r} never changes, so its effect is unknown, and taken as none."
        for name in constant
    ]
    if count := int(np.isnan(signals.inputs.values).sum()):
        cautions.append(f"Held {count:,} empty input cells from the row before.")
    return cautions


def _error_growth(records: Records, selection: Selection) -> ErrorGrowth:
    ages, errors = [], []
    for k, fold in enumerate(selection.folds):
        for horizon in (_SHORT_HORIZON, NEVER):
            runs, total = list(free_runs(fold.held, N_START, horizon)), 0.0
            for bag, weights in zip(selection.bags, selection.weights, strict=True):
                batch = Batch.of(records, bag.members[k].lags, runs)
                total += weights[:, None] * batch.simulate(bag.members[k])[:, : len(weights)]
            steps, lanes = np.nonzero(batch.is_scored.any(axis=1))
            ages.append(batch.rows[steps, lanes] - batch.runs[1, lanes] + 1)
            errors.append((total - batch.measured)[steps, :, lanes])
    n_independent = min(independent_rows(selection.errors), 30.0)
    return ErrorGrowth.of(np.concatenate(ages), np.concatenate(errors), n_independent / 2 + 1)


def _settling_steps(records: Records, selection: Selection) -> int:
    """After which the typical member of each bag has stopped moving, under low and high inputs."""
    # The nearest real rows, as the quartiles of a category's indicators belong to no category.
    quartiles, n_steps = np.quantile(records.inputs, [0.25, 0.75], axis=0), 16
    held = [records.inputs[np.abs(records.inputs - q).sum(axis=1).argmin()] for q in quartiles]
    low, high = np.nanmin(records.outputs, axis=0), np.nanmax(records.outputs, axis=0)

    def move(member: System, u: Array, n_steps: int) -> float:
        early, late = (at_rest(member, u, n)[: len(low), 0] for n in (n_steps, 2 * n_steps + 1))
        # A run that has stopped at a bound far outside the data has only been caught there.
        is_far = np.abs(late - (low + high) / 2) > high - low
        is_caught = is_far & np.isclose(late, member.bounds[:, : len(low)]).any(axis=0)
        return np.inf if is_caught.any() else float(np.abs(late - early).max())

    while n_steps <= MAX_SETTLING_STEPS:
        moves = [
            np.median([move(member, u, n_steps) for member in bag.members])
            for bag in selection.bags
            for u in held
        ]
        if max(moves) < _AT_REST:
            return n_steps
        n_steps *= 4
    return 0


def _describe(model: DynamicModel) -> list[str]:
    lags, names = model.leading.members[0].lags, model.inputs.names
    notes = [f"The leading model has {lags.outputs} output lags and {lags.inputs} input lags."]
    dead = {
        names[k]: n
        for k, n in zip(model.inputs.encoding.sources, lags.dead_times, strict=True)
        if n
    }
    if dead:
        notes.append(f"Dead times, in rows: {listed([f'{k} {n}' for k, n in dead.items()])}.")
    return notes


def fit_dynamic(
    u: Table,
    y: Table,
    groups: Any = None,
    lags: Any = "auto",
    seed: int = 0,
    n_jobs: int | None = None,
    monitor: Monitor | None = None,
    is_linear: bool = False,
) -> DynamicModel:
    """The record's `validation["cautions"]` are sentences that the user must see."""
    chosen, monitor, notes, clock = _checked_lags(lags), monitor or Monitor(), [], None
    if len(u) != len(y):
        raise ValueError(f"The inputs have {len(u):,} rows, but the outputs have {len(y):,}.")
    if len(u) < MIN_ROWS:
        raise ValueError(
            f"{len(u)} rows are too few to learn dynamics from; it takes at least {MIN_ROWS}."
        )
    (order, is_start), times = order_by_record(groups, len(u)), None
    if u.named and (places := clock_columns(u, order, is_start)):
        times, u = (
            take_columns(u, places),
            take_columns(u, sorted({*range(len(u.names))} - {*places})),
        )
        clock = Clock.of(times, order, is_start)
        is_start = is_start | (gaps := clock.gaps(times, order, is_start))
        notes.append(
            f"{listed(clock.names)} tells the time: a row every {clock.period:.6g}{clock.unit}."
        )
        if gaps.any():
            rows = listed(u.labels_of(order[gaps]), 5)
            notes.append(f"A new record starts after each gap in time, at rows {rows}.")
    if not u.names:
        raise ValueError("There is no input, apart from any column of times.")
    inputs, outputs = _columns(u, notes), _columns(y, notes, u)
    signals = Signals.of((inputs, outputs), u, y.values, order, is_start)
    cautions = _check(signals, inputs, outputs)
    if (is_spike := signals.in_given_order(find_spikes(signals.records))).any():
        rows = listed(u.labels_of(np.flatnonzero(is_spike.any(axis=1))))
        cautions.append(f"Left out spikes of the outputs that no input explains, in rows {rows}.")
        y = replace(y, values=np.where(is_spike, np.nan, signals.outputs))
        outputs = replace(fit_columns(y, None), codes=outputs.codes)
        signals = Signals.of((inputs, outputs), u, y.values, order, is_start)
    records = signals.records

    with workers(count_threads(n_jobs)) as pool:
        selection = Selector(records, seed, pool, monitor).select(chosen, is_linear)
    simulated, linear = (
        signals.outputs + signals.in_given_order(errors) * outputs.decoding.scale
        for errors in (selection.errors, selection.linear_errors)
    )
    scores = Comparison(signals, simulated, linear).scores(outputs.names)
    settling_steps = _settling_steps(records, selection)
    if useless := useless_targets(scores):
        cautions.append(
            f"The simulation of {listed(useless)} is no better than its mean on held-out rows: the "
            "fit is unstable, or the inputs do not drive it."
        )
    elif not settling_steps:
        cautions.append(
            "The model does not come to rest under a steady input: it integrates, oscillates or is "
            "unstable, so long runs drift, and a run needs measured outputs to start from."
        )
    scheme = f"free runs of {len(selection.folds)} held-out stretches"
    record = Record(
        "lm",
        StopReason.INTERRUPTED if monitor.interrupted else StopReason.CONVERGED,
        np.zeros(0, HISTORY),
        len(u),
        settings={"lags": chosen or "auto", "random_state": seed},
        validation={"scheme": scheme, "scores": scores, "cautions": cautions},
    )

    model = DynamicModel(
        inputs,
        outputs,
        selection.bags,
        selection.weights,
        _error_growth(records, selection),
        settling_steps,
        record,
        clock=clock,
        held_out=(replace(signals, times=times), simulated, linear),
    )
    return replace(model, record=replace(record, notes=(*notes, *_describe(model), *cautions)))
