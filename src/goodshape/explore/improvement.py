"""Runs in search of a minimum, by expected improvement (Jones, Schonlau and Welch 1998).

A run that is chosen or pending is believed to give its predicted value, so the next goes elsewhere
("kriging believer"; Ginsbourger, Le Riche and Carraro 2010).
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import erfcx

from goodshape.arrays import Array
from goodshape.explore.candidates import Candidates
from goodshape.explore.kriging import Kriging
from goodshape.explore.observations import Observations
from goodshape.inference.covariances import Anova, Radial

_COVARIANCES = (Radial(2.5), Anova(np.inf))
_OFFSETS = (1.0, 0.1)  # c in log(y − min y + c), in units of the median of y − min y
# Runs take these multiples of the deviation in turn: alone, the first is slow to close in.
_EXPLORATION = (1.0, 0.3)
# With no improvement left to expect, a run goes where least is known, and not beside the best.
_DEVIATION_BONUS = 1e-5
_POOL_SIZE = 1024
_N_LEADERS, _N_NEIGHBOURS = 6, 128  # the best points so far, and those tried around them
_RADII = (0.1, 0.04, 0.015, 0.005)  # of the rounds of that search
_MAX_Z = 30.0  # beyond it, an improvement is certain


def log_expected_improvement(gain: Array, deviation: Array) -> Array:
    """log E[max(0, g)] for a normal g, accurate where E itself would underflow.

    With z = gain / deviation, E = deviation φ(z) (1 + z Φ(z) / φ(z)).

    >>> float(np.exp(log_expected_improvement(np.zeros(1), np.ones(1)))[0].round(4))
    0.3989
    """
    deviation = np.maximum(deviation, gain / _MAX_Z)
    z = gain / deviation
    mills = np.sqrt(np.pi / 2) * erfcx(-z / np.sqrt(2))
    factor = np.where(z > -1e3, 1 + z * mills, 1 / np.maximum(z**2, 1.0))
    return np.asarray(np.log(deviation * factor / np.sqrt(2 * np.pi)) - z**2 / 2)


def _likeliest(runs: Observations, columns: Array) -> Kriging:
    """The covariance and the scale with the most evidence. Logarithms tame a valley's walls."""
    above = runs.values - runs.values.min()
    above = above / (np.median(above) or above.max() or 1.0)
    logs = [np.log(above + offset) for offset in _OFFSETS]
    # The least value is left out of the Jacobian, since it has set the logarithm's origin.
    jacobians = [0.0, *(-len(each) * np.sort(each)[1:].mean() for each in logs)]
    fits = [
        (Kriging.fit(runs.features, values, columns, covariance), jacobian)
        for (values, jacobian), covariance in product(
            zip([above, *logs], jacobians, strict=True), _COVARIANCES
        )
    ]
    return max(fits, key=lambda each: each[0].log_evidence + each[1])[0]


@dataclass(frozen=True)
class _Search:
    """For one run."""

    candidates: Candidates
    kriging: Kriging
    pending: Array  # (features, runs)
    least: float  # the least mean at a run
    exploration: float
    rng: np.random.Generator

    def _scores(self, points: Array) -> Array:
        mean, variance = self.kriging.marginal(self.candidates.features(points), self.pending)
        deviation = self.exploration * np.sqrt(variance)
        improvement = log_expected_improvement(self.least - mean, deviation)
        return np.asarray(np.logaddexp(improvement, np.log(_DEVIATION_BONUS * deviation)))

    def _around(self, centres: Array, low: float, high: float) -> Array:
        """New points, at normal steps whose sizes lie between `low` and `high`."""
        starts = centres[self.rng.integers(len(centres), size=_N_NEIGHBOURS)]
        sizes = low * (high / low) ** self.rng.random((len(starts), 1))
        points = starts + sizes * self.rng.standard_normal(starts.shape)
        # A short step would never leave a level's cell.
        jumps = (self.rng.random(starts.shape) < 0.5 / starts.shape[1]) & (
            self.candidates.space.n_levels > 0
        )
        return self.candidates.untaken(np.where(jumps, self.rng.random(starts.shape), points))

    def best(self, pool: Array, leaders: Array) -> Array:
        """(1, axes), from the whole `pool` and the `leaders`' neighbours, refined at random."""
        near = [self._around(leaders, 1e-3, 0.015), self._around(leaders, 0.015, 0.2)]
        points = np.vstack([self.candidates.untaken(pool), *near])
        scores = self._scores(points)
        for radius in _RADII:
            top = np.argsort(-scores, kind="stable")[:_N_LEADERS]
            if len(more := self._around(points[top], radius / 5, radius)):
                points = np.vstack([points[top], more])
                scores = np.append(scores[top], self._scores(more))
        return np.asarray(points[[scores.argmax()]])


def seek_minimum(candidates: Candidates, runs: Observations, n: int) -> Array:
    """(n, axes) in the cube."""
    pool, space = candidates.pool(_POOL_SIZE, n), candidates.space
    kriging, pending = _likeliest(runs, space.inputs.encoding.sources), runs.pending
    rng, none = np.random.default_rng(len(candidates.taken)), pending[:, :0]
    # Means stand for the values, which may be noisy. Runs outside the bounds are no rivals.
    means = kriging.marginal(runs.features, none)[0]
    is_inside = candidates.contains(runs.rows)
    least = means[is_inside].min(initial=means.max())
    order = np.lexsort((means, ~is_inside))
    leaders = np.nan_to_num(space.points(runs.rows[order[:4]]), nan=0.5).clip(0, 1)
    if not is_inside.any():
        least = kriging.marginal(candidates.features(pool), none)[0].min()
    for _ in range(n):
        if pending.size:
            least = min(least, kriging.marginal(pending, none)[0].min())
        exploration = _EXPLORATION[(len(runs.values) + pending.shape[1]) % len(_EXPLORATION)]
        point = _Search(candidates, kriging, pending, least, exploration, rng).best(pool, leaders)
        candidates = candidates.after(point)
        pending = np.hstack([pending, candidates.features(point)])
    return candidates.taken[-n:]
