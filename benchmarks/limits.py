"""Time and peak memory of a default fit at the limits of size, each in a process of its own."""

import resource
import subprocess
import sys
import time

import numpy as np
import problems
from timing import seconds, verdict

from goodshape import Classifier, Regressor

RNG = np.random.default_rng(0)


def rows():
    X, y = problems.friedman(1_000_000)
    return Regressor, X, y + RNG.normal(size=len(y))


def columns():
    X = RNG.normal(size=(1000, 20_000))
    return Regressor, X, np.sin(X[:, 0]) + X[:, 1:50].sum(axis=1) / 7


def outputs():
    X = RNG.normal(size=(5000, 20))
    hidden = np.tanh(X @ RNG.normal(size=(20, 30)) / 4)
    return Regressor, X, hidden @ RNG.normal(size=(30, 300)) + RNG.normal(size=(5000, 300))


def classes():
    y = np.arange(10_000) % 200
    return Classifier, RNG.normal(size=(200, 20))[y] + RNG.normal(0, 0.8, (len(y), 20)), y


def columns_and_classes():
    y = np.arange(1000) % 300
    return Classifier, RNG.normal(size=(300, 4000))[y] + RNG.normal(0, 3, (len(y), 4000)), y


CASES = {each.__name__: each for each in (rows, columns, outputs, classes, columns_and_classes)}


def measure(name):
    estimator, X, y = CASES[name]()
    start = time.perf_counter()
    model = estimator(random_state=0).fit(X, y)
    took, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{name}, {X.shape}: {took:.0f} s, {peak / 1024:.0f} MB, {model.n_weights_:,} weights")
    verdict("  one row's predict, ms", 1000 * seconds(lambda: model.predict(X[:1]), 20), most=1)


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        for name in CASES:
            subprocess.run([sys.executable, __file__, name], check=True)
