"""Telling glitches from a real peak, a step or a heavy tail, by out-of-fold errors.

Each error is measured in its own row's predicted deviation. The sizes of the ordinary ones are
then continued into the tail as a power law, which is generous to any real distribution. A glitch
lies where that law expects no row, and no row near it in the inputs bears it out.
"""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, chunks
from goodshape.data.rows import spread_positions
from goodshape.model.model import Model

AUTO_FRACTION = 0.01
_MIN_ROWS = 20
_FALSE_ALARMS = 0.01  # rows that the power law expects beyond the threshold
_MIN_SIZE = 9.0  # times the median error: 6 deviations of a Gaussian
_MIN_GAP = 2.0  # over the largest hundredth of the rest
_MIN_ERROR = 2e-3  # of the target's interquartile range
_MAX_EXPONENT = 0.25  # while the glitches may have spoilt the rows around them
_NEIGHBOURS, _SEARCHED_ROWS = 4, 20_000
_UNUSUAL = 0.95  # the quantile of the errors that a shoulder must exceed
_MAX_OUTPUTS = 3  # that each have an allowance of their own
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
        max(
            rest[high - 1] * max((high / _FALSE_ALARMS) ** exponent, _MIN_GAP),
            _MIN_SIZE * np.median(sizes),
        )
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


def _errs_far(errors: Array, deviation: Array, most: int, is_untried: Array) -> Array:
    """For one output: which rows' errors are beyond what the tail of the others allows."""
    sizes = np.abs(errors)
    is_far = sizes / deviation > _threshold(sizes / deviation, most, np.inf)
    # One that stands out only where errors are small does no harm.
    is_far &= sizes > _MIN_GAP * np.sort(sizes)[max(0, len(sizes) - 2 * most - 1)]
    # Less will do to try leaving out rows that hold most of the squared error.
    sizes = sizes * is_untried
    is_suspect = sizes > _threshold(sizes, most, _MAX_EXPONENT)
    if is_suspect.sum() <= most and (sizes[is_suspect] ** 2).sum() > (sizes**2).sum() / 2:
        is_far |= is_suspect
    return np.asarray(is_far)


def _lies_far(targets: Array, errors: Array, most: int) -> Array:
    """Where errors have a heavy tail of their own, a target may still be out of all proportion."""
    distances = np.abs(targets - np.median(targets))
    is_far = distances > _threshold(distances, most, np.inf)
    return np.asarray(is_far & (np.abs(errors) > distances / 2))


def _is_borne_out(targets: Array, errors: Array, rows: Array, near: Array) -> Array:
    """For one output: whether the suspects at `rows` agree with their neighbours `near`."""
    tolerance, unusual = _AGREEMENT * np.abs(errors[rows]), np.quantile(np.abs(errors), _UNUSUAL)
    # A peak's shoulders err the same way. It takes two, or glitches side by side would agree.
    shoulder = np.sort(errors[near] * np.sign(errors[rows, None]), axis=1)[:, -2]
    # At a step, a row on the same side has the same target.
    is_matched = np.abs(targets[near] - targets[rows, None]) < tolerance[:, None]
    is_matched &= ~np.isin(near, rows)
    return np.asarray((shoulder > np.maximum(tolerance, unusual)) | is_matched.any(axis=1))


def screen(
    model: Model, dataset: Dataset, predicted: Array, deviation: Array, most: int, is_untried: Array
) -> Screening:
    """From (rows, outputs) predictions and deviations on the error bars' scale.

    A deviation is NaN where a row has not been held out, and the model's own must serve. A row
    is untried until a fit has been made without it.
    """
    values, encoding = dataset.targets.values.T, model.outputs.encoding
    targets = np.where(np.isnan(values), np.nan, encoding.forward(values))
    errors = np.nan_to_num(targets - encoding.forward(predicted.T))
    is_unknown = np.isnan(deviation[:, 0])
    deviation = np.where(
        is_unknown, np.median(deviation[~is_unknown], axis=0)[:, None], deviation.T
    )
    deviation += 1e-100
    largest = np.argsort(-np.abs(errors / deviation).max(axis=0))[: 3 * most]
    if len(largest := largest[is_unknown[largest]]):
        units = model.outputs.decoding.derivative_at(predicted[largest].T) + 1e-300
        deviation[:, largest] = model.deviation(dataset.inputs.take(largest)).T / units + 1e-100

    # An empty input explains an error of as much of the target's range as it has relevance.
    x, relevance = dataset.inputs.values, model.record.relevance
    relevance = np.ones(x.shape[1]) if relevance is None else relevance
    unknown = np.concatenate([np.isnan(x[part]) @ relevance for part in chunks(x)])
    found, n_kept = np.empty(0, np.intp), 0
    for own, error, unit in zip(targets, errors, deviation, strict=True):
        known = np.flatnonzero(~np.isnan(own))
        if len(known) < _MIN_ROWS:
            continue
        sizes = np.abs(error / unit)[known]
        if all(each.max() < _MIN_SIZE * np.median(each) for each in (sizes, np.abs(error[known]))):
            continue
        spread = np.ptp(np.quantile(own[known], [0.25, 0.75]))
        is_large = np.abs(error[known]) > _MIN_ERROR * (spread or 1.0)
        lies_far = _lies_far(own[known], error[known], most)
        errs_far = _errs_far(error[known], unit[known], most, is_untried[known])
        reach = 2 * np.ptp(np.quantile(own[known], [0.05, 0.95]))
        is_unexplained = np.abs(error[known]) > unknown[known] * reach
        is_far = (lies_far | (errs_far & is_unexplained)) & is_large
        if lies_far.sum() <= most:  # until they are left out, they spoil their neighbours' errors
            found = np.union1d(found, known[lies_far & is_untried[known]])
        if 0 < len(rows := known[is_far]) <= most:
            near = _neighbours(model, dataset, rows)
            found = np.union1d(found, rows[~_is_borne_out(own, error, rows, near)])
        else:
            n_kept = max(n_kept, int(((sizes > _MIN_SIZE * np.median(sizes)) & is_large).sum()))
    if len(found) > most * min(len(targets), _MAX_OUTPUTS):
        found, n_kept = found[:0], len(found)
    return Screening(found, n_kept * (n_kept > most))
