"""Telling glitches from a real peak, a step or a heavy tail, by out-of-fold errors.

Each error is measured in its own row's predicted deviation. The sizes of the ordinary ones are
then continued into the tail as a power law, which is generous to any real distribution. A glitch
lies where that law expects no row, and no row near it in the inputs bears it out.
"""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.rows import spread_positions
from goodshape.model.model import Model

AUTO_FRACTION = 0.01
_MIN_ROWS = 20
_FALSE_ALARMS = 0.01  # rows that the power law expects beyond the threshold
_MIN_SIZE = 9.0  # times the median error: 6 deviations of a Gaussian
_MIN_ERROR = 2e-3  # of the target's interquartile range
_MAX_EXPONENT = 0.25  # at a first look, when the glitches may have spoilt the rows around them
_NEIGHBOURS, _SEARCHED_ROWS = 4, 20_000
_AGREEMENT = 0.1  # of a suspect's error: how much of it a neighbour must share, or may differ by


def most_outliers(setting: str | float, n_rows: int) -> int:
    if isinstance(setting, str):
        return int(AUTO_FRACTION * n_rows) + 1 if setting == "auto" and n_rows >= _MIN_ROWS else 0
    return int(setting * n_rows)


@dataclass(frozen=True)
class Screening:
    outliers: Array  # positions
    n_kept: int = 0  # rows that stand far out, but are too many to be glitches


def _threshold(sizes: Array, most: int, max_exponent: float) -> float:
    """Pareto's law through two quantiles of all but the `most` largest: size ∝ rank^−exponent."""
    rest = np.sort(sizes)[::-1][most:] + 1e-300
    high = max(2, len(rest) // 100)
    low = max(high + 1, min(10 * high, len(rest) // 2))
    if low > len(rest):
        return np.inf
    exponent = min(np.log(rest[high - 1] / rest[low - 1]) / np.log(low / high), max_exponent)
    return float(
        max(rest[high - 1] * (high / _FALSE_ALARMS) ** exponent, _MIN_SIZE * np.median(sizes))
    )


def _neighbours(model: Model, dataset: Dataset, rows: Array) -> Array:
    """Each row's nearest others, with the inputs weighted by their relevance."""
    encoding, pool = (
        model.inputs.encoding,
        np.union1d(spread_positions(len(dataset), _SEARCHED_ROWS), rows),
    )
    x = encoding.forward(dataset.inputs.values[pool].T).clip(-1e6, 1e6)
    if model.record.relevance is not None:
        x *= (model.record.relevance + 0.1 / len(x))[encoding.sources, None]
    squares, found = (x**2).sum(axis=0), []
    for place in np.searchsorted(pool, rows):
        distances = squares - 2 * x[:, place] @ x
        distances[place] = np.inf
        found.append(pool[np.argpartition(distances, _NEIGHBOURS)[:_NEIGHBOURS]])
    return np.array(found)


def screen(
    model: Model, dataset: Dataset, predicted: Array, deviation: Array, most: int, is_first: bool
) -> Screening:
    """From (rows, outputs) predictions and deviations on the error bars' scale.

    A deviation is NaN where a row has not been held out, and the model's own must serve.
    """
    values, encoding = dataset.targets.values, model.outputs.encoding
    targets = np.where(np.isnan(values), np.nan, encoding.forward(values.T).T)
    errors = np.nan_to_num(targets - encoding.forward(predicted.T).T)
    is_unknown = np.isnan(deviation[:, 0])
    deviation = np.where(is_unknown[:, None], np.nanmedian(deviation, axis=0), deviation) + 1e-100
    largest = np.argsort(-np.abs(errors / deviation).max(axis=1))[: 3 * most]
    if len(largest := largest[is_unknown[largest]]):
        units = model.outputs.decoding.derivative_at(predicted[largest].T).T + 1e-300
        deviation[largest] = model.deviation(dataset.inputs.take(largest)) / units + 1e-100

    ratios = np.abs(errors / deviation)
    sizes, outputs = ratios.max(axis=1), ratios.argmax(axis=1)
    own = np.take_along_axis(errors, outputs[:, None], axis=1)[:, 0]
    spread = np.ptp(np.nanquantile(targets, [0.25, 0.75], axis=0), axis=0)[outputs]
    is_large = np.abs(own) > _MIN_ERROR * np.where(spread > 0, spread, 1.0)
    threshold = _threshold(sizes, most, np.inf)
    if is_first:  # the laxer threshold counts if those beyond it hold most of the squared error
        laxer = _threshold(sizes, most, _MAX_EXPONENT)
        is_beyond = sizes > laxer
        if is_beyond.sum() <= most and (own[is_beyond] ** 2).sum() > (own**2).sum() / 2:
            threshold = laxer
    rows = np.flatnonzero((sizes > threshold) & is_large)
    if not 0 < len(rows) <= most:
        n_far = int(((sizes > _MIN_SIZE * np.median(sizes)) & is_large).sum())
        return Screening(rows[:0], n_far if n_far > most else 0)

    near, output = _neighbours(model, dataset, rows), outputs[rows, None]
    # A peak's shoulders err the same way. It takes two, or glitches side by side would agree.
    shoulder = np.sort(errors[near, output] * np.sign(own[rows, None]), axis=1)[:, -2]
    has_shoulders = shoulder > np.maximum(
        _AGREEMENT * np.abs(own[rows]), 3 * np.median(np.abs(own))
    )
    # At a step, a row on the same side has the same target.
    gaps = np.abs(targets[near, output] - targets[rows[:, None], output])
    is_matched = ((gaps < _AGREEMENT * np.abs(own[rows, None])) & ~np.isin(near, rows)).any(axis=1)
    return Screening(rows[~(has_shoulders | is_matched)])
