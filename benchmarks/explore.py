"""`optimize` against differential evolution, and `sensitivity` against the true indices.

    python benchmarks/explore.py [optimize] [sensitivity]

Times are one thread's CPU time. The search's settings were chosen on other functions: Branin,
peaks, Hartmann, Rosenbrock, wing weight and Friedman.
"""

import sys
import time
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import problems
from scipy.optimize import differential_evolution
from scipy.stats import gmean, qmc
from threadpoolctl import threadpool_limits
from timing import verdict

from goodshape import Regressor, optimize, sensitivity


def on_unit_cube(problem):
    """A function of `problems`, as one of points in the unit cube, and its box."""

    def function(points):
        with patch.object(problems, "_box", lambda n, seed, *box: qmc.scale(points, *box)):
            return problem(len(points))

    return function, problem(1)[0].shape[1]


def sobol_g(u):
    a = np.array([0, 1, 4.5, 9, 99, 99, 99, 99])
    return u, ((np.abs(4 * u - 2) + a) / (1 + a)).prod(axis=1)


def styblinski_tang(u):
    x = 10 * u - 5
    return x, (x**4 - 16 * x**2 + 5 * x).sum(axis=1) / 2


def ackley(u):
    x = 6 * u - 2.5
    return x, -20 * np.exp(-0.2 * np.sqrt((x**2).mean(1))) - np.exp(np.cos(2 * np.pi * x).mean(1))


def michalewicz(u):
    x = np.pi * u
    return x, -(np.sin(x) * np.sin(np.arange(1, u.shape[1] + 1) * x**2 / np.pi) ** 4).sum(axis=1)


FUNCTIONS = {
    name: on_unit_cube(getattr(problems, name))
    for name in "ishigami borehole piston otl_circuit wing_weight friedman franke".split()  # noqa: SIM905
} | {
    "sobol_g": (sobol_g, 8),
    "styblinski_tang": (styblinski_tang, 5),
    "ackley": (ackley, 4),
    "michalewicz": (michalewicz, 6),
}


def fitted(name, runs_per_input, noise=0.0, seed=0):
    function, d = FUNCTIONS[name]
    X, y = function(qmc.LatinHypercube(d, seed=seed).random(runs_per_input * d))
    y = y + noise * y.std() * np.random.default_rng(seed).normal(size=len(y))
    return Regressor(random_state=seed, n_jobs=1).fit(X, y), X, y


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def race(model, X, sign):
    """Our value and time, and those of the two peers for each of three seeds."""
    bounds = list(zip(X.min(0), X.max(0), strict=True))
    peers = (
        partial(differential_evolution, lambda x: sign * model.predict(x[None])[0], bounds),
        partial(
            differential_evolution,
            lambda x: sign * model.predict(x.T),
            bounds,
            vectorized=True,
            updating="deferred",
        ),
    )
    runs = [timed(lambda: sign * optimize(model, maximize=sign < 0).y) for _ in range(3)]
    for peer in peers:
        runs += [timed(lambda p=peer, s=seed: p(seed=s).fun) for seed in range(3)]
    return np.median(np.reshape(runs, (3, 3, 2)), axis=1).T


def optima():
    print(
        "Gaps are our value less the peer's, in deviations of y: below 0 is better. Medians of 3."
    )
    print(f"{'':<34}{'ms':>6}{'default':>10}{'gap':>10}{'vectorized':>12}{'gap':>10}")
    ratios, gaps = [], []
    for name in [each for each in FUNCTIONS if each not in ("wing_weight", "friedman")]:
        for runs, noise in ((20, 0.0), (60, 0.1)):
            model, X, y = fitted(name, runs, noise)
            for sign in (1, -1):
                values, times = race(model, X, sign)
                ratios.append(ratio := times[1:] / times[0])
                gaps.append(gap := (values[0] - values[1:]) / y.std())
                label = f"{name}, {'noisy' if noise else 'exact'}, {'min' if sign > 0 else 'max'}"
                print(
                    f"{label:<34}{1e3 * times[0]:>6.0f}{ratio[0]:>9.1f}×{gap[0]:>10.1e}"
                    f"{ratio[1]:>11.1f}×{gap[1]:>10.1e}",
                    flush=True,
                )
    for peer, ratio, gap in zip(
        ("default", "vectorized"), np.transpose(ratios), np.transpose(gaps), strict=True
    ):
        verdict(f"Times sooner than the {peer} peer, geometric mean", gmean(ratio), least=10)
        better = f"{(gap < -1e-3).sum()} of {len(gap)} are better"
        verdict(f"Optima worse by over 0.001 deviations ({better})", (gap > 1e-3).sum(), most=0)


def total_indices(function, d, power):
    """By brute force, with Jansen's formula."""
    a, b = np.hsplit(qmc.Sobol(2 * d, seed=1).random_base2(power), 2)
    y = function(a)
    mixed = np.array([function(np.where(np.arange(d) == i, b, a)) for i in range(d)])
    return ((mixed - y) ** 2).mean(axis=1) / (2 * y.var())


def index_errors(name, seed):
    function, d = FUNCTIONS[name]
    model = fitted(name, 20, seed=seed)[0]
    box = function(np.outer([0, 1], np.ones(d)))[0]
    indices, seconds = timed(lambda: sensitivity(model, dict(enumerate(box.T))))
    truth = total_indices(lambda u: function(u)[1], d, 17)
    of_model = total_indices(lambda u: model.predict(qmc.scale(u, *box)), d, 14)
    pairs = (indices["total"], truth), (of_model, truth), (indices["total"], of_model)
    return *(np.abs(a - b).max() for a, b in pairs), seconds


def indices():
    print("The largest error in a total index, from 20 runs an input. Worst of 3 designs.")
    print(f"{'':<16}{'in all':>10}{'model':>10}{'sampling':>10}{'seconds':>10}")
    results = []
    for name in [*list(FUNCTIONS)[:6], "sobol_g"]:
        results.append(np.max([index_errors(name, seed) for seed in range(3)], axis=0))
        print(f"{name:<16}" + "".join(f"{each:>10.4f}" for each in results[-1]), flush=True)
    error, _, sampling, seconds = np.max(results, axis=0)
    verdict("Error against the truth, at worst", error, most=0.01)
    verdict("Error against the model's own indices, at worst", sampling, most=0.01)
    verdict("Seconds, at worst", seconds, most=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in sys.argv[1:] or ("optimize", "sensitivity"):
            {"optimize": optima, "sensitivity": indices}[part]()
