"""Finding codes for "no reading", such as −999 or 65535, among a column's numbers.

A code is the least or the greatest value of its column, is not 0, and lies far from all the rest.
A value that is spelt like a code needs to be less far than one that might be a real level.
"""

import re
from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, chunks
from goodshape.data.rows import spread_positions
from goodshape.data.table import Table, listed, without_codes

_SAMPLE_ROWS = 20_000
_MAX_CODES = 3  # in one column
_FAR = 3.0  # times the range of the rest
_BEYOND_TAIL = 2.0  # times the reach of the nearest tenth of the rest
_MIN_LEVELS = 12  # with fewer among the rest, a far one may be a design's
_LIMITS = {2.0**bits - less for bits in (8, 12, 15, 16, 31, 32) for less in (0, 1)}
_NEIGHBOUR_ROWS = 1000


def _is_round(value: float) -> bool:
    """Such as −1 or −200. Positive ones, and tens below zero, are too often real."""
    return bool(re.fullmatch(r"-(1|9|[1-9]00+)", f"{value:.7g}"))


def _is_spelt_like_a_code(value: float) -> bool:
    """
    >>> [_is_spelt_like_a_code(each) for each in (-999, 99.9, -32768, 1e30, -200, 500, -2.5)]
    [True, True, True, True, True, False, False]
    """
    digits = f"{abs(value):.7g}".replace(".", "")
    is_nines = abs(value) > 9 and re.fullmatch(r"9{2,}(25|8)?", digits)
    return bool(is_nines or _is_round(value) or abs(value) in _LIMITS or abs(value) >= 1e20)


def _is_code(value: float, count: int, rest: Array) -> bool:
    """`rest` are the other values, in order from the nearest."""
    gap, span = abs(value / 2 - rest[0] / 2), abs(rest[-1] / 2 - rest[0] / 2)
    if not value or not span:
        return False
    is_far = gap / _FAR > span
    if np.sign(value) == np.sign(rest[0]) == np.sign(rest[-1]):  # the next of values over decades
        logs = np.log(np.abs([value, rest[0], rest[-1]]))
        if abs(logs[0] - logs[1]) < abs(logs[1] - logs[2]) / 3 and not _is_spelt_like_a_code(value):
            return False
    if not _is_spelt_like_a_code(value):
        return count > 1 and is_far and len(np.unique(rest)) >= _MIN_LEVELS
    steps = np.abs(np.diff(rest[: 2 + len(rest) // 2] / 2))
    tail = max(abs(rest[len(rest) // 10] / 2 - rest[0] / 2), 2 * steps.max())
    is_negative = value < 0 <= rest[0]
    if count == 1:
        return is_far and not _is_round(value) and gap / _BEYOND_TAIL > tail
    return gap / _BEYOND_TAIL > tail and (is_negative or gap > span / 2)


def _column_codes(values: Array) -> list[float]:
    ordered, found = np.sort(values[~np.isnan(values)]), []
    for side in (1, -1):
        ordered = ordered[::side]
        # Several codes, such as −9999 and −999, hide each other, so the innermost is judged first.
        ends = np.flatnonzero(ordered[1:] != ordered[:-1])[:_MAX_CODES] + 1
        counts = np.diff(ends, prepend=0)
        for last in reversed(range(len(ends))):
            rest = ordered[ends[last] :]
            if len(rest) > 2 and all(
                _is_code(float(ordered[end - 1]), count, rest)
                for end, count in zip(ends[: last + 1], counts, strict=False)
            ):
                found += ordered[ends[: last + 1] - 1].tolist()
                ordered = rest
                break
    return found


def _worth_a_look(table: Table) -> Array:
    """The columns of numbers whose least or greatest value repeats, or is spelt like a code."""
    sample = np.array(table.values[spread_positions(len(table), _SAMPLE_ROWS)].T, np.float64)
    ends = np.full((2, len(sample)), np.nan)
    for part in chunks(table.values):
        block = np.array(table.values[part].T, np.float64, order="C")
        ends = np.fmin(ends, [np.fmin.reduce(block, axis=1), -np.fmax.reduce(block, axis=1)])
    ends *= [[1], [-1]]
    repeats = (sample == ends[:, :, None]).sum(axis=2)
    is_spelt = np.vectorize(_is_spelt_like_a_code, otypes=[bool])(np.nan_to_num(ends))
    is_exempt = np.array([bool(known) for known in table.categories])
    is_exempt[[each.place for each in table.dates]] = True
    return np.flatnonzero((((repeats != 1) | is_spelt) & (ends != 0)).any(axis=0) & ~is_exempt)


def _follows_inputs(is_marked: Array, inputs: Table) -> bool:
    """Whether marked rows are each other's nearest neighbours, as those of a regime are."""
    parts = (np.flatnonzero(side) for side in (is_marked, ~is_marked))
    marked, others = (rows[spread_positions(len(rows), _NEIGHBOUR_ROWS)] for rows in parts)
    x = np.array(inputs.values[np.append(marked, others)], np.float64)
    ranks = np.sort(x, axis=0)
    x = np.array([np.searchsorted(r, c) for r, c in zip(ranks.T, x.T, strict=True)]).T / len(x)
    # Inputs count by how much they differ between the two kinds of row.
    x *= np.abs(x[: len(marked)].mean(0) - 0.5) + np.abs(x[: len(marked)].std(0) - x.std(0)) + 0.02
    distances = (x**2).sum(axis=1) - 2 * x[: len(marked)] @ x.T
    np.fill_diagonal(distances, np.inf)
    share, chance = (distances.argmin(axis=1) < len(marked)).mean(), len(marked) / len(x)
    return bool(share > max((1 + 2 * chance) / 3, chance + 4 * np.sqrt(chance / len(marked))))


def find_codes(table: Table, inputs: Table | None = None) -> Array:
    """(any number, columns), with 0 in the gaps. Give the `inputs` if the table holds targets."""
    found = {}
    for column in _worth_a_look(table):
        values = np.asarray(table.values[:, column], np.float64)
        found[column] = [
            code
            for code in _column_codes(values)
            if inputs is None
            or _is_spelt_like_a_code(code)
            or not _follows_inputs(values == code, inputs)
        ]
    codes = np.zeros((max(map(len, found.values()), default=0), len(table.names)))
    for column, own in found.items():
        codes[: len(own), column] = own
    return codes


def describe_codes(table: Table, codes: Array) -> list[str]:
    """A sentence for each value."""
    sentences = []
    for value in np.unique(codes[codes != 0]):
        columns = np.flatnonzero((codes == value).any(axis=0))
        count = np.count_nonzero(table.values[:, columns] == table.values.dtype.type(value))
        names = listed([table.names[column] for column in columns])
        sentences.append(f"Read {value:.10g} as no reading, in {count:,} cells of {names}.")
    return sentences


def with_codes_emptied(dataset: Dataset, inputs: Array, targets: Array) -> Dataset:
    """The same rows, though some may now have no target."""

    def emptied(table: Table, codes: Array) -> Table:
        return replace(table, values=without_codes(table.values, codes)) if codes.size else table

    return replace(
        dataset, inputs=emptied(dataset.inputs, inputs), targets=emptied(dataset.targets, targets)
    )
