"""One fit to all of a dataset's rows: choose scales, train, stack and calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, count_empty
from goodshape.data.table import listed
from goodshape.data.training_set import make_training_set
from goodshape.model.columns import Columns
from goodshape.model.model import Model
from goodshape.model.record import Record
from goodshape.runtime.executor import Executor
from goodshape.selection.portfolio import DESCRIBED, MIN_ROWS, PLAIN, PORTFOLIO
from goodshape.selection.trial import Ensemble, relative_error
from goodshape.solvers.protocol import StopReason
from goodshape.training import warm_start
from goodshape.training.cycles import describe_dates, fit_dates
from goodshape.training.described import fit_described
from goodshape.training.design import Preprocessor
from goodshape.training.distillation import within_size
from goodshape.training.error_bars import calibrate, error_scale
from goodshape.training.relevance import relevance
from goodshape.training.scales import choose_scales
from goodshape.training.settings import Settings
from goodshape.training.stack import stack_trials, try_portfolio

_SOME_SIGNAL = 0.9  # of the mean's error


@dataclass(frozen=True)
class Fit:
    """A model, with what it predicts out of fold for some of the dataset's rows."""

    model: Model
    rows: Array
    predicted: Array  # (rows, outputs), like the next two
    deviation: Array | None  # on the error bars' scale; None without error bars of its own
    linear: Array | None  # a linear model's predictions; None where `predicted` is only an estimate
    scheme: str


def _default_ensemble(
    preprocessor: Preprocessor, settings: Settings, executor: Executor, previous: Model | None
) -> Ensemble | None:
    """None if rows are too few to show anything held out, and must be taken at their word."""
    data, has_cap = preprocessor.data, settings.max_weights is not None
    if data.n_folds < 3 and len(data) < MIN_ROWS and not previous:
        return None
    teaching = executor.part(*[0.6 if has_cap else 1.0] * 2)
    trials = try_portfolio(PORTFOLIO, preprocessor, settings.random_state or 0, teaching)
    if (
        len(data) < MIN_ROWS
        and data.replicates == 1
        and relative_error(data, trials) > _SOME_SIGNAL
    ):
        return None
    if previous and len(data.held) < previous.record.n_rows:
        ensemble = warm_start.stack_with(previous, trials, preprocessor, teaching)
    else:
        ensemble = stack_trials(trials, preprocessor, teaching)
    return within_size(ensemble, trials, preprocessor, settings, executor.part(1.0, 0.4))


def _notes(dataset: Dataset, ensemble: Ensemble) -> tuple[str, ...]:
    bags = [trial.bag for trial in ensemble.trials]
    notes = describe_dates(dataset.inputs, bags[0].dates)
    if empty := count_empty(dataset.inputs):
        notes.append(f"Imputed {empty:,} empty input cells with their columns' typical values.")
    logs = {
        "inputs": (dataset.inputs, [bag.encoding.log_columns for bag in bags]),
        "targets": (dataset.targets, [bag.log_outputs for bag in bags]),
    }
    for role, (table, places) in logs.items():
        if names := [table.names[place] for place in np.unique(np.concatenate(places))]:
            notes.append(f"Used a log-like scale for the {role} {listed(names)}.")
    return tuple(notes)


def assemble(
    dataset: Dataset,
    ensemble: Ensemble,
    sides: tuple[Columns, Columns],
    settings: Settings,
    executor: Executor,
    n_rows: int,
) -> Model:
    """The model, so far without error bars. `sides` are its inputs and its outputs."""
    weights = ensemble.weights.mean(axis=1)
    training = ensemble.trials[weights.argmax()].training
    reason = training.stop_reason
    if executor.must_stop or executor.cut_short or reason == StopReason.MAX_TIME:
        reason = StopReason.INTERRUPTED if executor.monitor.interrupted else StopReason.MAX_TIME
    gammas = np.array([trial.training.effective_parameters for trial in ensemble.trials])
    known = np.isfinite(gammas)
    record = Record(
        training.solver,
        reason,
        training.history,
        n_rows,
        _notes(dataset, ensemble),
        settings.to_plain(),
        float(np.average(gammas[known], weights=weights[known])) if known.any() else np.nan,
    )
    bags = tuple(trial.bag for trial in ensemble.trials)
    return Model(*sides, bags, ensemble.weights, record, dataset.flat, dataset.labels)


def _widened(columns: Columns, earlier: Columns) -> Columns:
    ends = np.vstack([columns.ranges, earlier.ranges])
    return replace(columns, ranges=np.array([ends.min(axis=0), ends.max(axis=0)]))


def fit_once(
    dataset: Dataset, settings: Settings, executor: Executor, previous: Model | None
) -> Fit:
    rng = np.random.default_rng(settings.random_state)
    data = make_training_set(dataset, rng)
    n_rows, dates = len(data), fit_dates(data.inputs, previous)
    if previous:
        data = warm_start.with_rehearsal(data, previous, rng)
        n_rows += round(data.weights_of(np.arange(n_rows, len(data)))[0].sum())
    scales = (
        warm_start.scales_of(previous, settings)
        if previous
        else choose_scales(data, settings, executor)
    )
    preprocessor, ensemble = Preprocessor(data, scales, dates), None
    inputs, outputs = preprocessor.inputs(), preprocessor.targets()
    if previous and warm_start.continues_weights(previous, settings):
        ensemble, outputs = warm_start.continue_network(previous, preprocessor, settings, executor)
    elif previous or not settings.describes_network:
        ensemble = _default_ensemble(preprocessor, settings, executor, previous)
        if not (ensemble or previous or scales.fixes_targets):
            # No held-out row bears a logarithm out, and its inverse would magnify any overshoot.
            preprocessor = Preprocessor(data, replace(scales, targets=0 * scales.targets), dates)
            outputs = preprocessor.targets()
    ensemble = ensemble or fit_described(
        preprocessor, preprocessor.design(PLAIN), settings, executor
    )
    if previous:
        inputs, outputs = _widened(inputs, previous.inputs), _widened(outputs, previous.outputs)
    model = assemble(dataset, ensemble, (inputs, outputs), settings, executor, n_rows)

    model = replace(model, record=replace(model.record, relevance=relevance(model, data.inputs)))
    (rows, places), mean, deviation = data.sources(ensemble.rows), ensemble.predicted, None
    linear = None if ensemble.linear is None else ensemble.linear[:, places].T

    if model.likelihood.has_noise:
        model = replace(model, nonnegative=tuple(np.flatnonzero(outputs.ranges[0] >= 0).tolist()))
        mean = np.maximum(mean, model.floors[:, None])
        if previous and 2 * len(data.held) < previous.record.n_rows:  # its rows knew better
            bars, noise = previous.error_bars, previous.record.noise
            outputs = replace(outputs, encoding=previous.outputs.encoding)
        else:
            if model.leading.name != DESCRIBED:
                outputs = replace(
                    outputs, encoding=error_scale(outputs, data, ensemble.rows, mean).encoding
                )
            # A fixed decay asks for one quick fit, and gets nothing that takes further ones.
            follows_noise = settings.alpha == "bayes" and not executor.monitor.interrupted
            found = calibrate(ensemble, mean, dataset, data, outputs, follows_noise)
            bars = replace(found.error_bars, reach=model.record.relevance)
            noise, deviation = found.noise, found.deviation[:, places].T
        model = replace(
            model, outputs=outputs, error_bars=bars, record=replace(model.record, noise=noise)
        )
    return Fit(model, rows, mean[:, places].T, deviation, linear, data.scheme(ensemble.rows))
