"""The 1998 paper's section 4: the plain network N against the augmented M, from equal starts."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binomtest

from goodshape.arrays import Array
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.objectives.least_squares import LeastSquares
from goodshape.papers.arm import simulate_arm
from goodshape.runtime.workers import serial_blas
from goodshape.solvers.basin_hopping import basin_hopping
from goodshape.solvers.conjugate_gradient import conjugate_gradient
from goodshape.solvers.levenberg_marquardt import RELAXING, levenberg_marquardt
from goodshape.solvers.protocol import Step

METHODS = ("N", "M", "default")  # the last is N, trained by our default solver
SOLVED = 1e-10
_STEPS = {"N": 1000, "M": 1000, "default": 100}
_STARTS_AT_ONCE = 10


def _xor(_: np.random.Generator) -> tuple[Array, Array]:
    return np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0.0], [1], [1], [0]])


def _sine(rng: np.random.Generator) -> tuple[Array, Array]:
    x = rng.uniform(0, 2 * np.pi, (11, 1))
    return x, np.sin(x)


@dataclass(frozen=True)
class Task:
    data: Callable[[np.random.Generator], tuple[Array, Array]]
    n_hidden: int
    stuck_above: float
    sums: bool  # whether E is the sum over rows, as in Eq. 2, or the mean


TASKS = {
    "XOR": Task(_xor, 2, 1e-3, True),
    "sin": Task(_sine, 3, 1e-2, True),
    "robot": Task(lambda _: simulate_arm(), 8, np.inf, False),
}


@dataclass(frozen=True)
class Estimate:
    """With its 95% confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Line:
    task: str
    measure: str
    paper: tuple[float, float]  # for N and M
    here: dict[str, Estimate]


class _Done(Exception):
    pass


def paper_network(n_inputs: int, n_hidden: int, n_outputs: int, gain: float) -> Network:
    """Eq. 1 at gain 0 and Eq. 9 at gain 1: tanh units, and no output bias."""
    return Network((n_inputs, n_hidden, n_outputs), ("tanh", "identity"), gain, output_bias=False)


def run_once(name: str, method: str, seed: int) -> tuple[float, int]:
    """E at the end, and the steps taken."""
    task, rng = TASKS[name], np.random.default_rng(seed)
    X, y = task.data(rng)
    network = paper_network(X.shape[1], task.n_hidden, y.shape[1], float(method == "M"))
    objective = LeastSquares(network, Rows.of(X, y), Gaussian(np.ones(y.shape[1])))
    start, scale = rng.uniform(-1, 1, network.n_weights), len(X) if task.sums else 1
    errors = [scale * objective.mean_loss(start)]

    def report(step: Step) -> None:
        errors.append(scale * step.value)
        if errors[-1] < SOLVED or len(errors) > _STEPS[method]:
            raise _Done

    with contextlib.suppress(_Done), np.errstate(all="ignore"):
        if method == "default":
            solver = partial(levenberg_marquardt, schedule=RELAXING)
            basin_hopping(solver, network, rng, objective, start, report)
        else:
            conjugate_gradient(objective, start, report)
    return errors[-1], len(errors) - 1


def _run_some(name: str, seeds: range) -> Array:
    with serial_blas:
        return np.array([[run_once(name, method, seed) for method in METHODS] for seed in seeds])


def _mean(values: Array) -> Estimate:
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else np.nan, np.nan, np.nan)
    mean, half = float(values.mean()), 1.96 * float(values.std(ddof=1) / np.sqrt(len(values)))
    return Estimate(mean, max(0.0, mean - half), mean + half)


def _percentage(marked: Array) -> Estimate:
    interval = binomtest(int(marked.sum()), len(marked)).proportion_ci(method="wilson")
    return Estimate(100 * float(marked.mean()), 100 * interval.low, 100 * interval.high)


def _lines(name: str, results: Array) -> Iterator[Line]:
    errors, steps = results.T
    stuck = errors > TASKS[name].stuck_above

    def line(measure: str, paper: tuple[float, float], estimates: Iterator[Estimate]) -> Line:
        return Line(name, measure, paper, dict(zip(METHODS, estimates, strict=True)))

    if name != "robot":
        yield line("% stuck", (22.4 if name == "XOR" else 42.3, 0.0), map(_percentage, stuck))
    if name == "XOR":
        solved = (_mean(s[e < SOLVED]) for e, s in zip(errors, steps, strict=True))
        yield line("steps to E = 0", (189.1, 65.3), solved)
    else:
        unstuck = (_mean(e[~s]) for e, s in zip(errors, stuck, strict=True))
        yield line("E at the end", (29e-5, 7.3e-5) if name == "sin" else (5.3e-3, 1.8e-3), unstuck)


def table(n_starts: int, n_jobs: int | None, advance: Callable[[float], None]) -> list[Line]:
    """The paper's table. Processes share the work, since Python bounds such tiny networks."""
    lines: list[Line] = []
    with Parallel(n_jobs or -1, return_as="generator") as parallel:
        for name in TASKS:
            firsts, parts = range(0, n_starts, _STARTS_AT_ONCE), []
            seeds = (range(first, min(first + _STARTS_AT_ONCE, n_starts)) for first in firsts)
            for part in parallel(delayed(_run_some)(name, some) for some in seeds):
                parts.append(part)
                advance(len(part) / n_starts / len(TASKS))
            lines += _lines(name, np.concatenate(parts))
    return lines
