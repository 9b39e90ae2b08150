"""Rows worth a second look: discounted ones, gross outliers, and the largest other errors."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from goodshape.arrays import Array
from goodshape.diagnosis.predictions import Predictions
from goodshape.diagnosis.subject import Subject
from goodshape.model.held_out import LEVEL
from goodshape.selection.scores import formatted
from goodshape.training.outliers import most_outliers, screen

_WORST_ROWS = 5
_GROSS = 5.0  # times the largest error of the ordinary rows, where there are no error bars


@dataclass(frozen=True)
class Suspect:
    row: int | str
    target: str
    measured: str
    predicted: str
    status: str = ""  # empty for a row that only has one of the largest errors


def _was_screened(subject: Subject, predictions: Predictions) -> bool:
    """Whether the fit has already judged these rows, so that those it kept are no glitches."""
    model = subject.model
    return bool(
        model
        and predictions.source.is_training
        and most_outliers(model.record.settings.get("outliers", "keep"), len(subject.given))
        and model.record.stop_reason not in ("max_time", "interrupted")
    )


def gross_outliers(subject: Subject, predictions: Predictions) -> Array:
    """Positions in `predictions` of rows far outside the rest that were not discounted."""
    model, rows = subject.model, np.flatnonzero(~predictions.is_discounted)
    most = most_outliers("auto", len(rows))
    if not most or subject.classifies or subject.rebuilds or _was_screened(subject, predictions):
        return rows[:0]
    if model and predictions.band is not None:
        low, high = (model.outputs.encoding.forward(end[rows].T).T for end in predictions.band)
        deviation = (high - low) / (2 * ndtri(0.5 + LEVEL / 2))
        data, predicted = predictions.data.take(rows), predictions.predicted[rows]
        return rows[
            screen(model, data, predicted, deviation, most, np.ones(len(data), bool)).outliers
        ]
    sizes = predictions.sizes()[rows].max(axis=1)
    return rows[sizes > _GROSS * max(np.sort(sizes)[-2 * most - 1], 2.0)]


def _coded(subject: Subject) -> list[Suspect]:
    """Rows that the fit counted as glitches because a target holds a code for no reading."""
    coded, model = subject.coded, subject.model
    if not (coded and model):
        return []
    named, labels = subject.validation.get("outlier_rows", ()), np.arange(len(coded))
    rows = np.flatnonzero([each in named for each in coded.inputs.labels_of(labels)])
    if not len(coded := coded.take(rows)):
        return []
    values, predicted = coded.targets.values, subject.predict(coded.inputs)
    outputs = (values[:, None] == model.outputs.codes.astype(values.dtype)).any(axis=1)
    return [
        Suspect(
            coded.inputs.labels_of(np.array([row]))[0],
            model.outputs.names[output],
            f"{values[row, output]:.10g}",
            f"{predicted[row, output]:.5g}",
            "discounted: a code for no reading",
        )
        for row, output in np.argwhere(outputs & (values != 0))
    ]


def _misclassified(predictions: Predictions) -> list[Suspect]:
    """Those whose own class got the least probability."""
    data, chances = predictions.data, predictions.predicted
    actual, chosen = data.targets.values.argmax(axis=1), chances.argmax(axis=1)
    own, wrong = chances[np.arange(len(data)), actual], np.flatnonzero(actual != chosen)
    rows = wrong[np.argsort(own[wrong], kind="stable")[:_WORST_ROWS]]

    def with_chance(row: int, code: int) -> str:
        return f"{data.targets.names[code]} ({formatted('recall', round(chances[row, code], 4))})"

    return [
        Suspect(label, "", with_chance(row, actual[row]), with_chance(row, chosen[row]))
        for row, label in zip(rows, data.inputs.labels_of(rows), strict=True)
    ]


def list_suspects(subject: Subject, predictions: Predictions, gross: Array) -> list[Suspect]:
    """Discounted rows and `gross` ones first, each by its worst target."""
    if subject.classifies:
        return _misclassified(predictions)
    data, sizes = predictions.data, predictions.sizes()
    statuses = np.where(predictions.is_discounted, "discounted", "").astype(object)
    statuses[gross] = "far outside the rest"
    order = np.lexsort((-sizes.max(axis=1), statuses == ""))
    rows = order[: np.count_nonzero(statuses != "") + _WORST_ROWS]
    found = _coded(subject) if predictions.source.is_training else []
    for row, label in zip(rows, data.inputs.labels_of(rows), strict=True):
        output = sizes[row].argmax()
        pair = data.targets.values[row, output], predictions.predicted[row, output]
        if sizes[row, output]:
            # Enough digits to show the difference.
            ratio = max(map(abs, pair)) / abs(pair[0] - pair[1])
            digits = int(np.clip(np.log10(ratio) + 3, 5, 15))
            measured, predicted = (f"{value:.{digits}g}" for value in pair)
            name = subject.target_names[output]
            found.append(Suspect(label, name, measured, predicted, statuses[row]))
    return found
