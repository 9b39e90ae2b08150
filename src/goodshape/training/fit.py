"""From a dataset to a fitted model: read codes as empty, fit, and fit again without glitches."""

from dataclasses import replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.codes import describe_codes, find_codes, with_codes_emptied
from goodshape.data.dataset import Dataset
from goodshape.data.duplicates import row_keys
from goodshape.data.table import listed
from goodshape.model.held_out import LEVEL, HeldOut
from goodshape.model.model import Model
from goodshape.runtime.executor import Executor, executing
from goodshape.runtime.monitor import Monitor
from goodshape.selection.scores import score, with_outliers
from goodshape.selection.verdict import remarks
from goodshape.training.memory import describe_memory
from goodshape.training.outliers import Screening, most_outliers, screen
from goodshape.training.settings import Settings
from goodshape.training.single_fit import Fit, fit_once
from goodshape.training.warm_start import check_targets

_MAX_REFITS = 3


def _codes(dataset: Dataset, settings: Settings, previous: Model | None) -> tuple[Array, Array]:
    """Of the inputs and of the targets. A warm start keeps those that were found before."""
    inputs, targets = (np.empty((0, len(t.names))) for t in (dataset.inputs, dataset.targets))
    if settings.outliers != "keep":
        inputs = find_codes(dataset.inputs)
        if dataset.labels is None:
            targets = find_codes(dataset.targets, dataset.inputs)
    if previous:
        return np.vstack([previous.inputs.codes, inputs]), np.vstack(
            [previous.outputs.codes, targets]
        )
    return inputs, targets


def _screened(fit: Fit, dataset: Dataset, kept: Array, most: int, is_untried: Array) -> Screening:
    """`fit` has learnt from the rows `kept` of the dataset."""
    predicted, deviation = np.full((2, *dataset.targets.values.shape), np.nan)
    predicted[kept[fit.rows]], deviation[kept[fit.rows]] = fit.predicted, fit.deviation
    if len(others := np.flatnonzero(np.isnan(deviation[:, 0]))):
        is_all = 2 * len(others) > len(dataset)  # then a copy of those rows would be large
        inputs = dataset.inputs if is_all else dataset.inputs.take(others)
        predicted[others] = fit.model.predict(inputs)[others if is_all else slice(None)]
    return screen(fit.model, dataset, predicted, deviation, most, is_untried)


def _without_glitches(
    dataset: Dataset, settings: Settings, executor: Executor, previous: Model | None
) -> tuple[Fit, Array, list[str]]:
    """A fit, the rows that it has learnt from, and notes on rows far out that it has kept.

    Suspects are left out, and judged again by the fit that has not seen them.
    """
    first = fit = fit_once(dataset, settings, executor, previous)
    everything = kept = np.arange(len(dataset))
    most = most_outliers(settings.outliers, len(dataset))
    if not most or fit.deviation is None or not len(fit.rows):
        return fit, kept, []
    is_untried = np.ones(len(dataset), bool)
    for left in reversed(range(_MAX_REFITS)):
        # The last fit cannot be judged, so it takes no mere suspects.
        found = _screened(fit, dataset, kept, most, is_untried & (left > 0))
        is_untried[found.outliers] = False
        if not len(found.outliers):
            note = (
                f"Kept {found.n_kept:,} rows that stand far outside the others' errors: so many "
                "are the data's own tail, and no glitches."
            )
            return first, everything, [note] * bool(found.n_kept and fit is first)
        if np.array_equal(rest := np.delete(everything, found.outliers), kept):
            break
        if executor.must_stop:
            rows = listed(dataset.inputs.labels_of(found.outliers))
            return fit, kept, [f"Time ran out before a fit without the suspect rows {rows}."]
        kept, quiet = rest, executor.part(1.0, 0.0)
        fit = fit_once(dataset.take(kept), settings, quiet, previous)
    return fit, kept, []


def _validation(fit: Fit, dataset: Dataset, kept: Array, discounted: Array) -> dict[str, Any]:
    """Scores without the discounted rows, each with its value `with_outliers` if there are any."""
    if fit.linear is None:
        return {}
    validation = {
        "scheme": fit.scheme,
        **score(dataset.take(kept[fit.rows]), fit.predicted, fit.linear),
    }
    if len(discounted):
        # If the rest were sampled, these stand for as small a part of theirs.
        rows, theirs = (
            np.append(kept[fit.rows], discounted),
            fit.model.predict(dataset.inputs.take(discounted)),
        )
        truth = dataset.take(rows)
        weights = np.where(np.arange(len(rows)) < len(fit.rows), 1.0, len(fit.rows) / len(kept))
        truth = replace(truth, weights=weights * (1.0 if truth.weights is None else truth.weights))
        predicted = np.vstack([fit.predicted, theirs])
        validation = with_outliers(validation, truth, predicted)
    return validation


def _held_out(fit: Fit, keys: Array, kept: Array) -> HeldOut:
    model, training = fit.model, np.sort(keys)
    if fit.linear is None:  # its predictions are only estimates
        return HeldOut(training, keys[:0], fit.predicted[:0])
    if fit.deviation is None or model.error_bars is None:
        return HeldOut(training, keys[kept[fit.rows]], fit.predicted)
    centre, floors = model.outputs.encoding.forward(fit.predicted.T), model.floors
    low, high = (
        np.maximum(
            model.outputs.decoding.forward(centre + each[:, None] * fit.deviation.T).T, floors
        )
        for each in model.error_bars.quantiles(LEVEL)
    )
    return HeldOut(training, keys[kept[fit.rows]], fit.predicted, low, high)


def fit_model(
    given: Dataset,
    settings: Settings,
    monitor: Monitor | None = None,
    previous: Model | None = None,
) -> Model:
    """Train a model, going on from `previous` if one is given."""
    with executing(settings.n_jobs, settings.max_time, monitor or Monitor()) as executor:
        if previous:
            check_targets(previous, given)
        input_codes, target_codes = _codes(given, settings, previous)
        dataset, coded = with_codes_emptied(given, input_codes, target_codes), np.empty(0, np.intp)
        if target_codes.size:
            is_empty = np.isnan(dataset.targets.values)
            coded = np.flatnonzero((is_empty & ~np.isnan(given.targets.values)).any(axis=1))
            if (gone := is_empty.all(axis=0)).any():
                raise ValueError(
                    f"The target {given.targets.names[gone.argmax()]!r} has no reading in any row."
                )
            dataset = dataset.take(np.flatnonzero(~is_empty.all(axis=1)))
        fit, kept, kept_notes = _without_glitches(dataset, settings, executor, previous)
        discounted = np.delete(np.arange(len(dataset)), kept)
        validation = _validation(fit, dataset, kept, discounted)

    model, keys = fit.model, row_keys(dataset)
    notes = [
        *describe_codes(given.inputs, input_codes),
        *describe_codes(given.targets, target_codes),
    ]
    positions = dataset.positions_of(discounted)
    if len(coded) <= most_outliers(settings.outliers, len(given)):  # a few are glitches too
        positions = np.union1d(positions, given.positions_of(coded))
    labels = given.inputs.labels_of(
        np.searchsorted(given.positions_of(np.arange(len(given))), positions)
    )
    if labels:
        count = "1 row" if len(labels) == 1 else f"{len(labels):,} rows"
        notes.append(f"Discounted {count} far outside the errors of the rest: {listed(labels)}.")
    notes += [*model.record.notes, *kept_notes]
    notes += describe_memory(dataset, kept[fit.rows], fit.predicted)
    notes += [each.message for each in remarks(validation, model.is_linear)]
    validation |= {
        "outliers": positions.tolist(),
        "outlier_rows": labels,
        "digest": f"{keys.sum():x}",
    }
    validation["is_warm"] = previous is not None  # then it has seen rows besides these
    return replace(
        model,
        inputs=replace(model.inputs, codes=input_codes),
        outputs=replace(model.outputs, codes=target_codes),
        record=replace(model.record, notes=tuple(notes), validation=validation),
        held_out=_held_out(fit, keys, kept),
    )
