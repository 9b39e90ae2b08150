"""An optimisation problem on the unit cube: minimise f(u) subject to c(u) ≥ 0.

Outputs are taken on the model's own scale, in units of their deviation over the space, so that
one tolerance suits all of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.explore.space import Space, on_scale
from goodshape.model.bag import Pullback
from goodshape.model.model import Model

TOLERANCE = 1e-6  # of a target or an equality, in deviations
_MARGIN = 1e-8  # inside an inequality, so that rounding leaves it met
_PENALTY = 30.0


@dataclass(frozen=True)
class Goal:
    """In the user's units."""

    output: int
    sign: float  # 1 to minimise, −1 to maximise, 0 for neither
    target: float | None
    limits: Array  # (2, outputs), infinite where there is none


@dataclass(frozen=True)
class Problem:
    """Its methods take `values`, as (points, outputs), from `values`."""

    model: Model
    space: Space
    goal: Goal
    deviations: Array  # of each output on its scale

    @classmethod
    def sampled(
        cls, model: Model, space: Space, goal: Goal, points: Array
    ) -> tuple["Problem", Array]:
        """The problem that these points give its units, and their values."""
        raw = cls(model, space, goal, np.ones(len(model.outputs.names)))
        values = raw.values(points)
        deviations = np.maximum(values.std(axis=0), 1e-6 * np.abs(values).max(axis=0))
        deviations[deviations == 0] = 1.0
        return replace(raw, deviations=deviations), values / deviations

    def without_objective(self) -> "Problem":
        return replace(self, goal=replace(self.goal, sign=0.0, target=None))

    @cached_property
    def _softness(self) -> Array:
        return self.model.outputs.decoding.amplitude

    def standardised(self, outputs: Array) -> Array:
        return np.asarray(on_scale(outputs, self._softness) / self.deviations)

    def values(self, points: Array) -> Array:
        return self.standardised(self.model.predict(self.space.table(self.space.rows(points)), 1))

    def linearise(self, points: Array) -> tuple[Array, Pullback]:
        """`values`, and a function from derivatives by them to those by the points."""
        space, softness = self.space, self._softness
        mean, backward = self.model.linearised((rows := space.rows(points)).T)
        units = np.where(softness > 0, np.hypot(softness, mean.T), 1.0) * self.deviations
        slopes = space.slopes(rows)

        def by_points(cotangent: Array) -> Array:
            return np.asarray(backward((cotangent / units).T[None])[0].T[:, space.free] * slopes)

        return self.standardised(mean.T), by_points

    @cached_property
    def _target(self) -> float:
        target = np.full(len(self.deviations), self.goal.target)
        return float(self.standardised(target)[self.goal.output])

    def objective(self, values: Array) -> tuple[Array, Array]:
        """f, and its derivatives by the values."""
        value, slopes = values[:, self.goal.output], np.zeros_like(values)
        if self.goal.target is None:
            slopes[:, self.goal.output] = self.goal.sign
            return self.goal.sign * value, slopes
        slopes[:, self.goal.output] = 2 * (value - self._target)
        return (value - self._target) ** 2, slopes

    @cached_property
    def _limits(self) -> Array:
        """An equality is a thin band."""
        limits = self.standardised(self.goal.limits)
        return np.asarray(limits + np.outer([-1, 1], limits[0] == limits[1]) * TOLERANCE)

    @cached_property
    def constraints(self) -> tuple[Array, Array]:
        """A and b of c = values A − b."""
        sides, outputs = np.nonzero(np.isfinite(self._limits))
        signs, room = 1.0 - 2 * sides, np.ptp(self._limits[:, outputs], axis=0)
        matrix = np.eye(len(self.deviations))[:, outputs] * signs
        return matrix, signs * self._limits[sides, outputs] + np.minimum(_MARGIN, room / 4)

    def violations(self, values: Array) -> Array:
        """How far each value is above its limits, or if negative, below."""
        return np.asarray(values - values.clip(*self._limits))

    def infeasibility(self, values: Array) -> Array:
        return np.asarray(np.linalg.norm(self.violations(values), axis=1))

    def merit(self, values: Array) -> tuple[Array, Array]:
        """f plus a quadratic penalty, and its derivatives by the values."""
        if not len(self.constraints[1]):
            return self.objective(values)
        (objective, slopes), violations = self.objective(values), self.violations(values)
        penalty = _PENALTY * (violations**2).sum(axis=1)
        return objective + penalty, slopes + 2 * _PENALTY * violations

    def best(self, values: Array) -> int:
        """The feasible point with the least f, or else the one that is nearest to feasible."""
        return int(np.lexsort([self.objective(values)[0], self.infeasibility(values)])[0])
