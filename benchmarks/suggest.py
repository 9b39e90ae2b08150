"""`suggest` beside a Latin hypercube and SMT's EGO. Times are one thread's CPU seconds.

    python benchmarks/suggest.py [accuracy] [minimum] [--tuning] [--seeds 3] [--cache FOLDER]

`suggest` was tuned on the functions that --tuning runs. The others are held out for the report.
"""

import argparse
import time
import warnings

import numpy as np
import problems
from joblib import Memory
from scipy.stats import gmean, qmc
from threadpoolctl import threadpool_limits
from timing import verdict

import goodshape

RUNS_PER_INPUT, N_BATCHES = 10, 4  # for accuracy: the first design, and the steps to three times it
N_ADDED = 24  # runs in search of a minimum, after 5 for each input
FLOOR = 1e-5  # of a function's deviation: minima that are nearer than this count as found


class _Given(np.random.Generator):
    """Makes a function of `problems` take these points of the unit cube for its random ones."""

    def __init__(self, u):
        super().__init__(np.random.PCG64(0))
        self.u = u

    def uniform(self, low, high, size):
        return low + self.u.T * np.subtract(high, low)


def shared(function):
    return function(1)[0].shape[1], lambda u: function(u.shape[1], _Given(u))[1]


def _squares(u, *centre):
    return ((u.T - centre) ** 2).sum(axis=1)


def gramacy(u):
    a, b = 8 * u - 2
    return a * np.exp(-(a**2) - b**2)


def resonance(u):
    ratio, damping = 0.2 + 2.8 * u[0], 0.08 + 0.4 * u[1]
    return 1 / np.hypot(1 - ratio**2, 2 * damping * ratio)


def shekel(u):
    wells = ((0.4, 0.4, 0.01), (0.8, 0.75, 0.02), (0.15, 0.85, 0.04))
    return -sum(1 / (_squares(u, a, b) + c) for a, b, c in wells)


def two_peaks(u):
    return np.exp(-25 * _squares(u, 0.3, 0.3, 0.6)) + np.exp(-15 * _squares(u, 0.75, 0.7, 0.3)) / 2


def michalewicz(u):
    x, i = np.pi * u, np.arange(1, len(u) + 1)[:, None]
    return -(np.sin(x) * np.sin(i * x**2 / np.pi) ** 20).sum(axis=0)


def camel(u):
    a, b = 6 * u[0] - 3, 4 * u[1] - 2
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def goldstein_price(u):
    a, b = 4 * u - 2
    first = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    return first * (
        30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2)
    )


def hartmann_3(u):
    sharpness = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    squares = sharpness * (u.T[:, None] - 1e-4 * np.array(centres)) ** 2
    return -np.exp(-squares.sum(axis=2)) @ [1.0, 1.2, 3.0, 3.2]


def styblinski_tang(u):
    x = 10 * u - 5
    return (x**4 - 16 * x**2 + 5 * x).sum(axis=0) / 2


def ackley(u):
    x = 15 * u - 5
    bowl, ripple = np.sqrt((x**2).mean(axis=0)), np.cos(2 * np.pi * x).mean(axis=0)
    return 20 + np.e - 20 * np.exp(-0.2 * bowl) - np.exp(ripple)


def rastrigin(u):
    x = 3 * u - 1.2
    return (x**2 + 2 - 2 * np.cos(2 * np.pi * x)).sum(axis=0)


# Each has its number of inputs, and takes (inputs, rows) in the unit cube.
FUNCTIONS = {
    **{each.__name__: shared(each) for each in (*problems.EXACT, *problems.MORE_EXACT)},
    "friedman_5": (5, lambda u: shared(problems.friedman)[1](np.vstack([u, u]))),
    "peaks": shared(problems.peaks),
    "gramacy": (2, gramacy),
    "front": (2, lambda u: np.tanh(15 * (u[0] + 0.6 * u[1] - 0.55))),
    "bump": (3, lambda u: np.exp(-20 * _squares(u, 0.3, 0.65, 0.4)) + 0.3 * u[0]),
    "spike": (2, lambda u: np.sin(2 * u[0] + u[1]) + 1 / (1 + 120 * _squares(u, 0.7, 0.3))),
    "resonance": (2, resonance),
    "shekel": (2, shekel),
    "ring": (2, lambda u: np.arctan(25 * (np.sqrt(_squares(u, 0, 0)) - 0.45))),
    "chirp": (2, lambda u: np.sin(30 * (u[0] - 0.9) ** 4) * np.cos(2 * u[0]) + u[1] / 2),
    "corner peak": (3, lambda u: (1 + np.array([2, 1.5, 1]) @ u) ** -4 + 0.02 * u[0] - 0.01),
    "gaussian peak": (4, lambda u: np.exp(-10 * _squares(u, 0.7, 0.35, 0.6, 0.25))),
    "two peaks": (3, two_peaks),
    "michalewicz": (2, michalewicz),
    "camel": (2, camel),
    "goldstein_price": (2, goldstein_price),
    "hartmann_3": (3, hartmann_3),
    "styblinski_tang": (4, styblinski_tang),
    "ackley": (3, ackley),
    "rastrigin": (2, rastrigin),
}
# The tuning set, then the held-out set.
LOCAL = (
    ("peaks", "gramacy", "front", "bump", "spike", "gaussian peak"),
    ("resonance", "shekel", "ring", "chirp", "corner peak", "two peaks"),
)
OTHERS = (
    ("franke", "branin", "ishigami", "friedman_5", "borehole", "hartmann"),
    ("camel", "hartmann_3", "styblinski_tang", "ackley", "otl_circuit", "piston", "wing_weight"),
)
MINIMA = (
    {
        "branin": 0.39788736,
        "peaks": -6.55113333,
        "gramacy": -0.42888194,
        "rastrigin": 0.0,
        "rosenbrock": 0.0,
        "hartmann": -3.32236801,
    },
    {
        "camel": -1.03162845,
        "goldstein_price": 3.0,
        "michalewicz": -1.80130341,
        "hartmann_3": -3.86277979,
        "ackley": 0.0,
        "styblinski_tang": -156.66466282,
    },
)


def evaluate(name, X):
    return FUNCTIONS[name][1](X.T)


def latin(name, runs_per_input, seed):
    width = FUNCTIONS[name][0]
    return qmc.LatinHypercube(width, seed=seed).random(runs_per_input * width)


def fitted(name, X):
    return goodshape.Regressor(random_state=0, n_jobs=1).fit(X, evaluate(name, X))


def grown(name, X, n, n_batches, goal):
    bounds = dict.fromkeys(range(X.shape[1]), (0.0, 1.0))
    for _ in range(n_batches):
        new = goodshape.suggest(fitted(name, X), X, evaluate(name, X), n, goal, bounds)
        X = np.vstack([X, new])
    return X


def rmse(name, X):
    test = np.random.default_rng(0).random((4000, X.shape[1]))
    return np.sqrt(np.mean((fitted(name, X).predict(test) - evaluate(name, test)) ** 2))


def latin_rmse(name, seed):
    return rmse(name, latin(name, 3 * RUNS_PER_INPUT, 100 + seed))


def suggested_rmse(name, seed):
    X = latin(name, RUNS_PER_INPUT, seed)
    return rmse(name, grown(name, X, 2 * len(X) // N_BATCHES, N_BATCHES, "accuracy"))


def accuracy(part, seeds, memory):
    ratios = {}
    for name in LOCAL[part] + OTHERS[part]:
        ours = gmean([suggested_rmse(name, seed) for seed in seeds])
        ratios[name] = ours / gmean([memory.cache(latin_rmse)(name, seed) for seed in seeds])
        print(f"{name:<18} RMSE {ours:<10.3g} over the Latin hypercube's {ratios[name]:.3f}")
    # The median, since one function that is learnt almost exactly would rule a geometric mean.
    local = np.median([ratios[name] for name in LOCAL[part]])
    verdict("RMSE over a Latin hypercube's, with local features", local, most=0.5)
    verdict("The same, on the worst of all functions", max(ratios.values()), most=1.1)


def by_ego(name, seed):
    """The least value and the time, as in the example of SMT's documentation: one run a step."""
    from smt.applications import EGO
    from smt.design_space import DesignSpace
    from smt.surrogate_models import KRG

    X, start = latin(name, 5, seed), time.process_time()
    space = DesignSpace(np.tile([0.0, 1.0], (X.shape[1], 1)), seed=seed)
    surrogate = KRG(design_space=space, print_global=False)
    ego = EGO(n_iter=N_ADDED, criterion="EI", xdoe=X, surrogate=surrogate, seed=seed)
    least = ego.optimize(fun=lambda X: evaluate(name, X)[:, None])[1].item()
    return least, time.process_time() - start


def by_suggest(name, seed, n):
    start = time.process_time()
    X = grown(name, latin(name, 5, seed), n, N_ADDED // n, "minimize")
    return evaluate(name, X).min(), time.process_time() - start


def minimum(part, seeds, memory):
    print(f"{'Gap to the minimum':<18} {'EGO':>18} {'suggest, n=1':>18} {'suggest, n=4':>18}")
    table = []
    for name, least in MINIMA[part].items():
        found = np.array([
            [memory.cache(by_ego)(name, seed), by_suggest(name, seed, 1), by_suggest(name, seed, 4)]
            for seed in seeds
        ])  # fmt: skip
        floor = FLOOR * evaluate(name, latin(name, 500, 0)).std()
        gaps, times = gmean(np.maximum(found[..., 0] - least, floor)), found[..., 1].mean(axis=0)
        table.append((gaps, times))
        cells = (f"{gap:>10.3g} {spent:>5.1f} s" for gap, spent in zip(gaps, times, strict=True))
        print(f"{name:<18}", *cells, flush=True)
    gaps, times = gmean(table)
    for place, n in ((1, 1), (2, 4)):
        verdict(f"Gap over EGO's, {n} at a time", gaps[place] / gaps[0], most=1)
        verdict(f"Time over EGO's, {n} at a time, with refits", times[place] / times[0], most=0.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=["accuracy", "minimum"])
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", help="a folder that keeps the peers' results")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        grown("branin", latin("branin", 20, 0), 1, 1, "minimize")  # loads the compiled kernels
        for section in options.sections:
            run = {"accuracy": accuracy, "minimum": minimum}[section]
            run(int(not options.tuning), range(options.seeds), Memory(options.cache, verbose=0))
