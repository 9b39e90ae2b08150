"""The scores that a report rests on: those of the rows given, and those that the fit stored."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.training_set import make_training_set
from goodshape.diagnosis.predictions import Predictions
from goodshape.diagnosis.provenance import MIN_SCORED_ROWS, Source
from goodshape.diagnosis.subject import Subject
from goodshape.selection.scores import score, with_outliers
from goodshape.training.linear import plain_linear


@dataclass(frozen=True)
class Assessment:
    rows: str  # which rows were scored, in words
    is_held_out: bool
    validation: dict[str, Any]  # as `selection.scores.score` returns it
    is_from_fit: bool = False

    def values(self, measure: str) -> dict[str, float]:
        """The model's own, for each target or class."""
        scores = self.validation["scores"]
        return {each["target"]: each["network"] for each in scores if each["measure"] == measure}


def _linear_out_of_fold(dataset: Dataset) -> Array:
    """The linear candidate's (rows, outputs) predictions; NaN for a row that it never held out."""
    data = make_training_set(dataset, np.random.default_rng(0))
    predicted = np.full(dataset.targets.values.shape, np.nan)
    if data.n_folds > 1:
        held = plain_linear(data).out_of_fold
        rows, places = data.sources(held.rows)
        predicted[rows] = held.predicted[:, places].T
    return predicted


def _of_predictions(subject: Subject, predictions: Predictions, gross: Array) -> Assessment | None:
    """As in a fit, outliers count only in the scores `with_outliers`."""
    data, predicted = predictions.data, predictions.predicted
    data = replace(data, targets=replace(data.targets, names=subject.target_names))
    rows = np.setdiff1d(np.flatnonzero(~predictions.is_discounted), gross)
    if len(rows) < MIN_SCORED_ROWS or np.isnan(data.targets.values[rows]).all(axis=0).any():
        return None
    linear, n_outliers = _linear_out_of_fold(data.take(rows)), len(data) - len(rows)
    if not (is_held := ~np.isnan(linear[:, 0])).any():
        return None
    validation = score(data.take(rows[is_held]), predicted[rows[is_held]], linear[is_held])
    description = predictions.description
    if n_outliers:
        description += f", without {n_outliers:,} far outside the rest"
        validation = with_outliers(validation, data, predicted)
    return Assessment(description, predictions.source.is_new, validation)


def _from_fit(validation: dict[str, Any], noun: str) -> Assessment:
    count = f"{validation['n_rows']:,}"
    scheme = validation["scheme"].removeprefix(f"{count} rows held out; ")
    return Assessment(f"{count} {noun} ({scheme})", True, validation, is_from_fit=True)


def assess(
    subject: Subject, predictions: Predictions, gross: Array, scored: dict[str, Any]
) -> list[Assessment]:
    """Those of the rows shown come first. `scored` is what a command has scored since the fit."""
    if subject.rebuilds:
        return []
    source, own = predictions.source, subject.validation
    if scored.get("scores") and source != Source.TEST:
        own = scored
    found = [_from_fit(own, "held-out training rows")] if own.get("scores") else []
    if scored.get("scores") and source == Source.TEST:
        return [_from_fit(scored, source.noun), *found]
    if found and source.is_training:
        return found
    fresh = _of_predictions(subject, predictions, gross)
    return [fresh, *found] if fresh else found
