"""Scores of held-out predictions, beside a linear model's and the mean's or the majority's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.duplicates import run_starts

MODELS = ("network", "linear", "baseline")
CLASSES = "classes"  # stands for the target's name
_WORST_ROWS = 5
_MAX_SPAN = 100  # of a target's sizes, beyond which an error relative to the smallest means little
# A gain counts if it is the first fraction of the rival's loss and two standard errors, or else
# the second fraction.
_SLIGHT_GAIN, _SURE_GAIN = 0.01, 0.2

Measure = tuple[str, str, Array]  # a target, a measure, and its value for each of the `MODELS`


def formatted(measure: str, value: float) -> str:
    """
    >>> formatted("RMSE", 0.012345), formatted("R²", 0.99999123), formatted("recall", 0.5)
    ('0.01235', '0.999991', '50%')
    >>> formatted("median relative error", 4.04e-14)
    '4.04e-12%'
    """
    if not np.isfinite(value):
        return "–"
    if measure == "R²":  # up to its first digit that is no 9
        return f"{value:.{int(np.clip(1 - np.log10(max(1 - value, 1e-12)), 3, 9))}f}"
    is_fraction = measure == "recall" or "relative" in measure
    if is_fraction and 0 < value < 1e-6:
        return f"{100 * value:.3g}%"
    return (
        f"{np.format_float_positional(100 * value, 3, fractional=False, trim='-')}%"
        if is_fraction
        else f"{value:.4g}"
    )


def area_under_curve(chances: Array, is_positive: Array, weights: Array) -> float:
    """The chance that a positive row outranks a negative one, where a tie counts half.

    >>> area_under_curve(np.array([0.1, 0.4, 0.4, 0.8]), np.array([0, 0, 1, 1]) > 0, np.ones(4))
    0.875
    """
    order = np.argsort(chances)
    starts, parts = run_starts(chances[order]), (weights * is_positive, weights * ~is_positive)
    positive, negative = (np.add.reduceat(each[order], starts) for each in parts)
    return float(
        positive @ (np.cumsum(negative) - negative / 2) / (positive.sum() * negative.sum())
    )


def _beats(losses: Array, weights: Array) -> dict[str, bool]:
    """Whether the first of the `MODELS`' (models, rows) losses are clearly below each other's."""
    gains, rivals = (losses[1:] - losses[0]) @ weights, losses[1:] @ weights
    luck = 2 * np.linalg.norm((losses[1:] - losses[0] - gains[:, None]) * weights, axis=1)
    due = np.clip(luck, _SLIGHT_GAIN * rivals, _SURE_GAIN * rivals)
    found = dict(zip(MODELS[1:], (gains > due).tolist(), strict=True))
    return found | {"is_below_linear": bool(-gains[0] > max(due[0], 1e-20 * rivals[1]))}


def _number_measures(name: str, y: Array, predictions: Array, weights: Array) -> Iterator[Measure]:
    unit = np.abs(y).max() + 1e-300  # squares overflow near 1e154
    errors = np.abs(predictions / unit - y / unit).clip(max=1e100)
    squares = errors**2 @ weights
    yield name, "RMSE", unit * np.sqrt(squares)
    yield name, "R²", 1 - squares / squares[-1] if squares[-1] > 1e-30 else np.full(3, np.nan)
    yield name, "largest error", unit * errors.max(axis=1)
    if y.min() > 0 or y.max() < 0:
        relative = errors * unit / np.abs(y)
        yield name, "median relative error", np.median(relative, axis=1)
        if unit < _MAX_SPAN * np.abs(y).min() or relative[0].max() < 1:
            yield name, "largest relative error", relative.max(axis=1)


def _for_numbers(truth: Dataset, predictions: Array, weights: Array) -> dict[str, Any]:
    measures: list[Measure] = []
    beats, worst = {}, {}
    for output, name in enumerate(truth.targets.names):
        y = np.asarray(truth.targets.values[:, output], np.float64)
        if not len(rows := np.flatnonzero(~np.isnan(y))):
            continue
        y, w = y[rows], weights[rows] / weights[rows].sum()
        each = np.vstack([predictions[:, rows, output], np.full(len(y), w @ y)])
        measures += _number_measures(name, y, each, w)
        unit = np.abs(y).max() + 1e-300
        squares = (each / unit - y / unit).clip(-1e70, 1e70) ** 2
        if np.ptp(y):
            beats[name] = _beats(squares, w)
        worst[name] = truth.inputs.labels_of(rows[np.argsort(-squares[0])[:_WORST_ROWS]])
    return {"scores": measures, "beats": beats, "worst_rows": worst}


def _for_classes(truth: Dataset, predictions: Array, weights: Array) -> dict[str, Any]:
    codes, names, w = (
        truth.targets.values.argmax(axis=1),
        truth.targets.names,
        weights / weights.sum(),
    )
    frequencies = np.bincount(codes, w, len(names))
    each = np.concatenate([predictions, np.broadcast_to(frequencies, predictions[:1].shape)])
    losses, chosen = -np.log(each[:, np.arange(len(codes)), codes].clip(1e-15)), each.argmax(axis=2)
    measures = [(CLASSES, "log loss", losses @ w), (CLASSES, "error rate", (chosen != codes) @ w)]
    present = np.flatnonzero(frequencies)
    if len(present) > 1:  # each class against the rest
        areas = [[area_under_curve(p[:, k], codes == k, w) for k in present] for p in each]
        measures.append((CLASSES, "AUC", np.mean(areas, axis=1)))
    measures += [
        (names[k], "recall", (chosen == k) @ (w * (codes == k)) / frequencies[k]) for k in present
    ]
    counts = (np.bincount(rows, minlength=len(names)).tolist() for rows in (codes, chosen[0]))
    return {
        "scores": measures,
        "beats": {CLASSES: _beats(losses, w)} if len(present) > 1 else {},
        "counts": {name: pair for name, *pair in zip(names, *counts, strict=True)},
    }


def score(truth: Dataset, network: Array, linear: Array) -> dict[str, Any]:
    """From (rows, outputs) predictions, as JSON can hold it:

    - `scores`: a target, a measure and each of the `MODELS`' values;
    - `beats`: for each target, whether the network clearly beats each rival;
    - `worst_rows`: for each numeric target, the labels of the rows with the largest errors;
    - `counts`: for each class, its rows and the rows that were given it.
    """
    weights = np.ones(len(truth)) if truth.weights is None else truth.weights / truth.weights.max()
    found = (_for_numbers if truth.labels is None else _for_classes)(
        truth, np.array([network, linear]), weights
    )
    scores = [
        {"target": target, "measure": measure, **dict(zip(MODELS, values.tolist(), strict=True))}
        for target, measure, values in found["scores"]
    ]
    return found | {"scores": scores, "n_rows": len(truth)}


def with_outliers(validation: dict[str, Any], truth: Dataset, predicted: Array) -> dict[str, Any]:
    """Each score also gets its value on `truth`, which has the discounted rows too."""
    whole = score(truth, predicted, predicted)["scores"]
    values = {(each["target"], each["measure"]): each["network"] for each in whole}
    scores = [
        each | {"with_outliers": values.get((each["target"], each["measure"]), np.nan)}
        for each in validation["scores"]
    ]
    return validation | {"scores": scores}
