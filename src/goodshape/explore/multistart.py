"""A global search of the unit cube, in which every call of the model takes a batch of points.

1. The best of a Sobol sample, kept apart from each other, are the starts.
2. They descend together by spectral projected gradient (Birgin, Martínez and Raydan 2000), which
   a kink does not derail. The worse ones drop out as they go.
3. The leader is moved along each axis in turn, which changes levels and hops between basins, and
   is jittered. The best of those moves descend too, for as long as that gains.
4. SciPy's SLSQP finishes, under the constraints themselves in place of their penalty.
"""

import warnings
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from goodshape.arrays import Array
from goodshape.explore.problem import Goal, Problem
from goodshape.explore.space import Space
from goodshape.model.bag import Pullback
from goodshape.model.model import Model

_SAMPLES, _MAX_SAMPLES = 48, 2048  # for each axis, and in all
_STARTS, _MAX_STARTS = 8, 48  # for each three axes, and in all; kernels like rows by eights
_FIRST_STEP, _MAX_STEP = 0.05, 0.3  # along any axis
_ITERATIONS, _HOP_ITERATIONS = (3, 3, 3), (3,)  # half of the points drop out after each stage
_GRID = 12  # moves along a range
_JITTERS, _JITTER_RADII = 32, (0.01, 0.12)
_HOPS, _MAX_ROUNDS = 8, 20
_MIN_GAIN = 1e-3  # in deviations
_FINALISTS = 3


@dataclass(frozen=True)
class Batch:
    points: Array  # (points, axes)
    values: Array  # (points, outputs)

    def take(self, chosen: Array | list[int]) -> "Batch":
        return Batch(self.points[chosen], self.values[chosen])

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(np.vstack([self.points, other.points]), np.vstack([self.values, other.values]))


def _spaced(problem: Problem, batch: Batch, count: int, radius: float) -> Batch:
    """Up to `count` by merit, each of which differs from the others in a level or by `radius`."""
    n_levels, merit = problem.space.n_levels, problem.merit(batch.values)[0]
    cells = np.minimum(np.floor(batch.points * n_levels), n_levels - 1)
    places = np.where(n_levels > 0, 2 * cells, batch.points / radius)
    chosen: list[int] = []
    left = np.argsort(merit, kind="stable")[: 16 * count]
    while len(left) and len(chosen) < count:
        chosen.append(left[0])
        left = left[np.abs(places[left] - places[left[0]]).max(axis=1) > 1]
    return batch.take(chosen)


def _descend(problem: Problem, batch: Batch, stages: tuple[int, ...]) -> Batch:
    """Where the points end. Each has its own Barzilai-Borwein rate, sᵀs / sᵀy."""

    def measure(points: Array) -> tuple[Array, Array, Array]:
        values, backward = problem.linearise(points)
        merit, slopes = problem.merit(values)
        return values.copy(), merit, backward(slopes)

    if problem.space.n_levels.all():
        return batch
    values, merit, gradient = measure(points := batch.points.copy())
    rates = _FIRST_STEP / (np.abs(gradient).max(axis=1) + 1e-100)
    active = np.arange(len(points))
    for count in stages:
        for _ in range(count):
            moves = (rates[active, None] * gradient[active]).clip(-_MAX_STEP, _MAX_STEP)
            trial = (points[active] - moves).clip(0, 1)
            steps = trial - points[active]
            if np.abs(steps).max() < 1e-4:
                return Batch(points, values)
            at_trial, new_merit, new_gradient = measure(trial)
            curvature = (steps * (new_gradient - gradient[active])).sum(axis=1)
            spectral = (steps**2).sum(axis=1) / np.maximum(curvature, 1e-100)
            gains = new_merit < merit[active]
            rates[active] = np.minimum(spectral, rates[active] * np.where(gains, 10.0, 0.4))
            moved = active[gains]
            points[moved], values[moved] = trial[gains], at_trial[gains]
            merit[moved], gradient[moved] = new_merit[gains], new_gradient[gains]
        active = active[np.argsort(merit[active])[: max(1, len(active) // 16) * 8]]
    return Batch(points, values)


def _moves(problem: Problem, point: Array) -> Batch:
    """The point with one axis changed: to each other level, or across its range."""
    moved = []
    for axis, count in enumerate(problem.space.n_levels):
        grid = (np.arange(count) + 0.5) / count if count else np.linspace(0, 1, _GRID)
        grid = grid[np.abs(grid - point[axis]) > (0.5 / count if count else 1 / _GRID)]
        moved.append(np.tile(point, (len(grid), 1)))
        moved[-1][:, axis] = grid
    points = np.vstack(moved)
    return Batch(points, problem.values(points))


def _jitters(problem: Problem, point: Array, rng: np.random.Generator) -> Batch:
    """Points around it, at distances that are even on a log scale, for a rough model's dimples."""
    radii = np.geomspace(*_JITTER_RADII, _JITTERS)[:, None]
    moves = radii * rng.uniform(-1, 1, (_JITTERS, len(point))) * (problem.space.n_levels == 0)
    points = (point + moves).clip(0, 1)
    return Batch(points, problem.values(points))


def polish(problem: Problem, start: Batch) -> Batch:
    """The best point that SLSQP meets from this one, since at a kink its last may be worse."""
    if not len(axes := np.flatnonzero(problem.space.n_levels == 0)):
        return start
    met, (matrix, offsets) = [start], problem.constraints

    @lru_cache(1)
    def at(key: bytes) -> tuple[Array, Pullback]:
        points = start.points.copy()
        points[0, axes] = np.frombuffer(key).clip(0, 1)
        values, backward = problem.linearise(points)
        met.append(Batch(points, values))
        return values, lambda cotangent: backward(cotangent)[0, axes]

    def gradient(u: Array) -> Array:
        values, backward = at(u.tobytes())
        return backward(problem.objective(values)[1])

    constraint = {
        "type": "ineq",
        "fun": lambda u: at(u.tobytes())[0][0] @ matrix - offsets,
        "jac": lambda u: np.array([at(u.tobytes())[1](each[None]) for each in matrix.T]),
    }
    is_exact = len(offsets) or problem.goal.target is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")
        minimize(
            lambda u: problem.objective(at(u.tobytes())[0])[0][0],
            start.points[0, axes],
            jac=gradient,
            method="SLSQP",
            bounds=[(0, 1)] * len(axes),
            constraints=[constraint] if len(offsets) else [],
            options={"ftol": 1e-14 if is_exact else 1e-7, "maxiter": 40 + 4 * len(axes)},
        )
    batch = Batch(np.vstack([b.points for b in met]), np.vstack([b.values for b in met]))
    return batch.take([problem.best(batch.values)])


def _explore(problem: Problem, sample: Batch) -> Batch:
    """Steps 1 to 3: where each descent ended."""
    n_starts = min(_STARTS * (sample.points.shape[1] // 3 + 1), _MAX_STARTS)
    found, record = _descend(problem, _spaced(problem, sample, n_starts, 0.15), _ITERATIONS), np.inf
    rng = np.random.default_rng(0)
    for _ in range(_MAX_ROUNDS):
        merit = problem.merit(found.values)[0]
        if merit.min() > record - _MIN_GAIN:
            break
        record, leader = merit.min(), found.points[merit.argmin()]
        hops = _spaced(problem, _moves(problem, leader), _HOPS, 0.15)
        hops += _spaced(problem, _jitters(problem, leader, rng), _HOPS, 0.01)
        found += _descend(problem, hops, _HOP_ITERATIONS)
    return found


def _finish(problem: Problem, found: Batch, margin: float) -> Batch:
    """`found`, and the polished leaders whose merit is within `margin` of the first's."""
    leaders = _spaced(problem, found, _FINALISTS, 0.05)
    merit = problem.merit(leaders.values)[0]
    for place in np.flatnonzero(merit <= merit[0] + margin).tolist():
        found += polish(problem, leaders.take([place]))
    return found


def search(model: Model, space: Space, goal: Goal) -> tuple[Problem, Batch]:
    """The problem, and the ends of its local searches, of which `Problem.best` is the answer."""
    n_axes = len(space.free)
    points = space.sobol(min(_SAMPLES * n_axes, _MAX_SAMPLES)) if n_axes else np.empty((1, 0))
    problem, values = Problem.sampled(model, space, goal, points)
    sample = Batch(points, values)
    if not n_axes:
        return problem, sample
    if not len(problem.constraints[1]):
        return problem, _finish(problem, _explore(problem, sample), 0.01)
    # A penalty may prefer points that cannot be made feasible, so a feasible start is added.
    found = _finish(problem, _explore(problem, sample), np.inf)
    if problem.infeasibility(sample.values).min() > 0:
        feasibility = problem.without_objective()
        sample = _finish(feasibility, _explore(feasibility, sample), np.inf)
    sample += found
    start = sample.take([problem.best(sample.values)])
    return problem, found + polish(problem, start)
