"""Levenberg-Marquardt, in two regimes. An iteration is one new curvature matrix A ≈ JᵀJ.

**While residuals are large**, A is a poor model anyway: it omits the term in Eq. 6 of the 1998
paper that the residuals multiply. So a cheap A from a sample of rows is enough. The damping is
tied to the loss, μ = c f (Yamashita and Fukushima 2001), and the step −(A + μI)⁻¹ g is followed
by quasi-Newton steps that start from the same factorisation and learn what A omits. Noise
keeps f from falling, so c may shrink after each iteration that gains little.

**Once residuals are small**, the minimum lies along a narrow, curved valley, and A must be exact.
The step v = −(A + μI)⁻¹ g is bent to follow the valley by its geodesic acceleration
a = −(A + μI)⁻¹ Jᵀ r″ (Transtrum and Sethna 2012), giving v + a/2. μ follows the ratio ρ of the
actual fall of the loss to the predicted one (Nielsen 1999). Weights in which the residuals are
linear can be solved for at the step's end, before it is judged: that is variable projection (Golub
and Pereyra 1973), and it lets longer steps succeed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.solvers.line_search import Point, strong_wolfe
from goodshape.solvers.protocol import Curvature, LeastSquaresProblem, Report, Step, StopReason

_SLOW_FALL, _RELAXATION = 0.02, 0.7  # a smaller relative fall multiplies c by this
_QUASI_NEWTON_STEPS = 10
MAX_ACCELERATION = 1.5  # ‖a‖ / ‖v‖

# From the problem, some weights and a damping, to those weights with the linear ones solved for.
Projection = Callable[[Any, Array, float], Array]


@dataclass(frozen=True)
class Schedule:
    small_residuals: float  # as a share of the loss before any learning
    first_damping: float  # c
    min_damping: float
    output_damping: float  # in a sketch for one output, over the hidden layers'


# Where a prior is tuned along the way, or the run may stop early, the path decides how well the
# result generalises, and a steady damping does better. `benchmarks/suite.py` measures it.
STEADY = Schedule(2e-3, 0.005, 0.005, 1.0)
# Where only the minimum of a fixed objective matters. Chosen on `benchmarks/race.py`.
RELAXING = Schedule(2e-4, 0.02, 7e-5, 10.0)


def _solve(curvature: Curvature, damping: float, rhs: Array) -> tuple[float, Array]:
    """The damping, raised as far as a singular matrix needs, and the solution with it."""
    damping = max(damping, 1e-3 * curvature.rounding, 1e-300)
    while damping < np.inf:
        try:
            return damping, curvature.solve(damping, rhs)
        except np.linalg.LinAlgError:
            damping = 4 * max(damping, curvature.rounding / 16)
    return damping, np.zeros_like(rhs)


def _quasi_newton(
    problem: LeastSquaresProblem, point: Point, curvature: Curvature, damping: float
) -> Point:
    """A few steps of L-BFGS whose first matrix is H = (A + μI)⁻¹."""
    damping, z = _solve(curvature, damping, point.gradient)  # z = H g
    memory: list[tuple[Array, Array, Array, float]] = []  # s, y, H y, 1 / s·y
    scale = 1.0
    for _ in range(_QUASI_NEWTON_STEPS):
        q, h, alphas = point.gradient, z, []
        for s, y, hy, inverse in reversed(memory):
            alphas.append(inverse * s.dot(q))
            q, h = q - alphas[-1] * y, h - alphas[-1] * hy
        h = scale * h
        for (s, y, _hy, inverse), alpha in zip(memory, reversed(alphas), strict=True):
            h += (alpha - inverse * y.dot(h)) * s

        origin = Point(0.0, point.weights, point.value, point.gradient, -float(point.gradient @ h))
        if not origin.slope < 0 or (found := strong_wolfe(problem, origin, -h, 1.0, 0.9)) is origin:
            break
        point, previous = found, z
        z = curvature.solve(damping, point.gradient)
        s, y, hy = point.weights - origin.weights, point.gradient - origin.gradient, z - previous
        if (sy := float(s @ y)) > 0 and (yhy := float(y @ hy)) > 0:
            memory.append((s, y, hy, 1 / sy))
            scale = sy / yhy
    return point


def _geodesic_step(
    problem: LeastSquaresProblem,
    point: Point,
    curvature: Curvature,
    damping: float,
    project: Projection | None,
) -> tuple[Point, float]:
    """A lower point, or the same one if there is none, and the next damping."""
    growth = 2.0
    while True:
        damping, velocity = _solve(curvature, damping, -point.gradient)
        predicted = 0.5 * float(velocity @ (damping * velocity - point.gradient))
        if not predicted > 1e-15 * point.value:
            return point, damping
        acceleration = -curvature.solve(damping, problem.second_derivative(point.weights, velocity))
        if acceleration @ acceleration <= MAX_ACCELERATION**2 * (velocity @ velocity):
            weights = point.weights + velocity + 0.5 * acceleration
            weights = project(problem, weights, damping) if project else weights
            value, gradient = problem.value_and_gradient(weights)
            if (ratio := (point.value - value) / predicted) > 0:
                change = max(1 / 3, 1 - (2 * min(ratio, 1.0) - 1) ** 3)
                return Point(1.0, weights, value, gradient, 0.0), damping * change
        damping, growth = damping * growth, 2 * growth


def levenberg_marquardt(
    problem: LeastSquaresProblem,
    start: Array,
    report: Report,
    schedule: Schedule = STEADY,
    project: Projection | None = None,
) -> StopReason:
    point = Point(0.0, start, *problem.value_and_gradient(start), 0.0)
    per_loss = schedule.first_damping
    damping, exact, curvature = per_loss * point.value, False, None
    while True:
        before = point
        exact = exact or point.value < schedule.small_residuals * problem.typical_value
        if exact:
            curvature = problem.linearise(point.weights, damping, curvature)
            point, damping = _geodesic_step(problem, point, curvature, damping, project)
            if point is before:
                return StopReason.NO_PROGRESS
        else:
            damping = per_loss * point.value
            curvature = problem.sketch(point.weights, damping, curvature, schedule.output_damping)
            point = _quasi_newton(problem, point, curvature, damping)
            exact = point is before
            if point.value > (1 - _SLOW_FALL) * before.value:
                per_loss = max(_RELAXATION * per_loss, schedule.min_damping)
        if changed := report(Step(point.weights, point.value)):
            problem = changed
            value, gradient = problem.value_and_gradient(point.weights)
            point = Point(0.0, point.weights, value, gradient, 0.0)
