"""The runs that could be made next: those of a space that repeat none made so far."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from goodshape.arrays import Array
from goodshape.data.date_text import DAY
from goodshape.data.table import Table, listed
from goodshape.explore.space import Space

MAX_LEVELS = 12  # of a column of whole numbers that keeps to the values that it held
_MAX_STEPS = 200  # in a range that is taken as levels; a longer one is rounded
_MARGIN = 0.03  # beyond the cube, from which a pool's points land on its faces
_MIN_GAP = 1e-4  # of a range: runs that are nearer than this in every input are one run


def _step(table: Table, place: int, held: Array, is_integer: bool) -> float:
    """1 for a column of whole numbers; for dates a day, a minute or a second; otherwise 0.

    Floats that never repeat, such as 0.0, 7.0 and 25.0, are taken for round values of a range.
    """
    if table.categories[place] or not len(held):
        return 0.0
    if table.date_column(place):
        return float(next((step for step in (DAY, 60, 1) if not (held % step).any()), 0))
    return float(not (held % 1).any() and (is_integer or len(np.unique(held)) < len(held)))


def _spaced_like(space: Space, runs: Table) -> Space:
    """A range stays on a log-like scale only if the runs cover it more evenly on that scale."""
    softness = space.softness.copy()
    for place in np.flatnonzero(softness):
        held = np.unique(runs.values[~np.isnan(runs.values[:, place]), place])
        if _unevenness(held) <= _unevenness(np.arcsinh(held / softness[place])):
            softness[place] = 0.0
    return replace(space, softness=softness)


def _unevenness(ordered: Array) -> float:
    """The Kolmogorov–Smirnov distance from even steps between the ends."""
    if len(ordered) < 3:
        return 0.0
    even = np.linspace(ordered[0], ordered[-1], len(ordered))
    return float(np.abs(ordered - even).max() / np.ptp(ordered))


@dataclass(frozen=True)
class Candidates:
    """Points are (points, axes) in the space's cube, and rows are as in a `Table`."""

    space: Space
    steps: Array  # for each column: what its values are multiples of, or 0
    taken: Array  # the points of the runs so far

    @classmethod
    def of(cls, space: Space, runs: Table, bounded: set[int], is_integer: Array) -> "Candidates":
        """Narrow `space` to values like those of `runs`. The user has set the `bounded` columns."""
        low, high, levels = space.low.copy(), space.high.copy(), list(space.levels)
        steps = np.zeros(len(low))
        for place in space.free[space.n_levels == 0]:
            held = runs.values[~np.isnan(runs.values[:, place]), place]
            step, seen = _step(runs, place, held, is_integer[place]), np.unique(held)
            if not step or low[place] % step or high[place] % step:
                continue
            steps[place], inside = step, seen[(low[place] <= seen) & (seen <= high[place])]
            is_few = 2 <= len(inside) <= min(MAX_LEVELS, len(held) / 2)
            if is_few and place not in bounded and not runs.date_column(place):
                levels[place], low[place], high[place] = tuple(inside), inside[0], inside[-1]
            elif high[place] - low[place] <= _MAX_STEPS * step:
                levels[place] = tuple(np.arange(low[place], high[place] + step / 2, step))
        space = _spaced_like(replace(space, low=low, high=high, levels=tuple(levels)), runs)
        is_fixed = low == high
        points = space.points(runs.values[(runs.values == low)[:, is_fixed].all(axis=1)])
        return cls(space, steps, points[~np.isnan(points).any(axis=1)])

    def rows(self, points: Array) -> Array:
        rows, places = self.space.rows(points), np.flatnonzero(self.steps)
        rows[:, places] = (rows[:, places] / self.steps[places]).round() * self.steps[places]
        return rows

    def features(self, points: Array) -> Array:
        return self.space.inputs.encoding.forward(self.rows(points).T)

    def contains(self, rows: Array) -> Array:
        is_within = ((self.space.low <= rows) & (rows <= self.space.high)).all(axis=1)
        return np.asarray(is_within & ~np.isnan(self.space.points(rows)).any(axis=1))

    def snapped(self, points: Array) -> Array:
        """Inside the cube, and at the very points of their rows."""
        return self.space.points(self.rows(points))

    def after(self, points: Array) -> "Candidates":
        return replace(self, taken=np.vstack([self.taken, points]))

    def untaken(self, points: Array) -> Array:
        """Those of `points` that would be new runs, snapped, and each only once."""
        points = np.unique(self.snapped(points), axis=0)
        return np.asarray(points[~are_repeats(points, self.taken)])

    def pool(self, count: int, n_needed: int) -> Array:
        """About `count` new points from all over, or all that are left. Raise if too few are."""
        n_levels, seed = self.space.n_levels.tolist(), len(self.taken)
        count = max(count, 3 * n_needed)
        if all(n_levels) and math.prod(n_levels) <= 4 * (count + len(self.taken)):
            points = (np.array(list(product(*map(range, n_levels)))) + 0.5) / n_levels
        else:
            margins = _MARGIN * (self.space.n_levels == 0)
            points = self.space.sobol(count, seed) * (1 + 2 * margins) - margins
        points = np.random.default_rng(seed).permutation(self.untaken(points))[:count]
        twins = KDTree(points).query_pairs(_MIN_GAP, p=np.inf, output_type="ndarray")
        points = np.delete(points, twins[:, 1], axis=0)
        if len(points) < n_needed:
            left = f"Only {len(points):,} new run{' is' if len(points) == 1 else 's are'}"
            raise ValueError(
                f"{left if len(points) else 'No new run is'} left, and {n_needed:,} "
                f"{'was' if n_needed == 1 else 'were'} asked for: the table has every other "
                f"combination of {self._described()}. Ask for fewer, or allow more values with "
                "bounds; a column of whole numbers takes fractions if one of its bounds is one."
            )
        return np.asarray(points)

    def _described(self) -> str:
        space = self.space
        counts = (f"{count} values" if count else "a range" for count in space.n_levels)
        pairs = zip(space.free, counts, strict=True)
        return listed([f"{space.inputs.names[place]} ({count})" for place, count in pairs])


def are_repeats(points: Array, others: Array) -> Array:
    distances = KDTree(others).query(points, p=np.inf, distance_upper_bound=_MIN_GAP)[0]
    return np.asarray(distances < _MIN_GAP)
