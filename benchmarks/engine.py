"""The engine's speed and memory, each as a ratio to something measured in the same run."""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import peers
import problems
import torch
from scipy.linalg.blas import dsyrk, ssyrk
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits
from timing import paired, seconds, verdict

from goodshape import Regressor
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.objectives.objective import Objective

RNG = np.random.default_rng(0)
PLAIN = {"alpha": 0, "n_members": 1, "tol": 0, "random_state": 0}
ARM = Path(__file__).parents[1] / "examples" / "robot_arm.csv"


def gradient(sizes, n_rows):
    network = Network.uniform(sizes, "tanh")
    weights = network.initial_weights(RNG)
    X, y = RNG.normal(size=(n_rows, sizes[0])), RNG.normal(size=(n_rows, sizes[-1]))
    objective = Objective(network, Rows.of(X, y), Gaussian(np.ones(sizes[-1])))
    module = peers.torch_network(network.layers(weights), torch.float64)
    X, y = torch.tensor(X), torch.tensor(y)

    def theirs():
        module.zero_grad()
        torch.nn.functional.mse_loss(module(X), y).backward()

    ours, peer = paired(lambda: objective.value_and_gradient(weights), theirs, 30)
    verdict(f"Loss and gradient, {sizes}, {n_rows} rows: times PyTorch", peer / ours, least=3)


def lm_iteration():
    X, y = problems.borehole(8000)
    jacobian = np.asfortranarray(RNG.normal(size=(8000, 501)))
    single = jacobian.astype(np.float32)
    for name, noise, bare in (
        ("noisy data, float32", 10.0, lambda: ssyrk(1.0, single, trans=1)),
        ("exact data, float64", 0.0, lambda: dsyrk(1.0, jacobian, trans=1)),
    ):
        model = Regressor((50,), "tanh", solver="lm", max_iter=60, n_jobs=1, **PLAIN)
        times = model.fit(X, y + noise * RNG.normal(size=len(y))).history_["seconds"]
        ratio = np.median(np.diff(times)[-20:]) / seconds(bare)
        verdict(f"An LM iteration over a bare syrk, {name}", ratio, most=1.5)


def two_cores(n_rows, noise):
    X, y = problems.borehole(n_rows)
    y = y + noise * RNG.normal(size=n_rows)

    def fit(n_jobs):
        return lambda: Regressor((50,), "tanh", max_iter=40, n_jobs=n_jobs, **PLAIN).fit(X, y)

    one, two = paired(fit(1), fit(2), 3)
    verdict(f"Two cores against one, {n_rows} rows, noise {noise}", one / two, least=1.7)


def run(*command, **environment):
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - start, done.stdout


def many_rows():
    script = """if True:
        import sys, time, numpy as np
        from goodshape import Regressor
        X = np.random.default_rng(0).random((int(sys.argv[1]), 10))
        y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] + np.random.default_rng(1).normal(0, .1, len(X))
        model = Regressor((20,), alpha=0, n_members=1, tol=0, max_iter=20, random_state=0)
        model.fit(X[:5000], y[:5000])
        start = time.perf_counter()
        model.fit(X, y)
        print(time.perf_counter() - start)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    (small, _), (large, peak) = (
        map(float, run(sys.executable, "-c", script, str(n))[1].split()) for n in (250_000, 10**6)
    )
    verdict("1,000,000 rows: time for each row, over that at 250,000", large / small / 4, most=1.15)
    verdict("1,000,000 rows: peak memory, MB", peak * 1024 / 1e6, most=3 * 88 + 400)


def predict(activation):
    X, y = problems.borehole(100_000)
    ours = Regressor((16, 12), activation, max_iter=2, **PLAIN).fit(X[:500], y[:500])
    with warnings.catch_warnings(action="ignore"):
        peer = MLPRegressor(hidden_layer_sizes=(16, 12), activation=activation, max_iter=2).fit(
            X[:500], y[:500]
        )
    for rows, least in ((X, 2), (X[:1], 5)):
        a, b = paired(lambda: ours.predict(rows), lambda: peer.predict(rows), 50)
        verdict(f"predict, {activation}, {len(rows)} rows: times MLPRegressor", b / a, least=least)


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        program, model = (sys.executable, "-m", "goodshape"), f"{folder}/m.npz"
        fit = (
            *program,
            "fit",
            ARM,
            "-t",
            "move_base",
            "-o",
            model,
            "--no-score",
            "--max-iter",
            "30",
        )
        first, again = (run(*fit, NUMBA_CACHE_DIR=folder)[0] for _ in range(2))
        verdict("Compiling, s", first - again, most=15)
        ours, peer = paired(
            lambda: run(*program, "predict", model, ARM),
            lambda: run(sys.executable, "-c", "import sklearn.neural_network"),
        )
        verdict("goodshape predict, over importing sklearn.neural_network", ours / peer, most=1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for shape in (
            ((2, 15, 15, 1), 2000),
            ((8, 50, 1), 8192),
            ((21, 30, 7), 4449),
            ((10, 100, 100, 1), 5000),
        ):
            gradient(*shape)
        lm_iteration()
    for case in ((10_000, 0), (10_000, 10), (100_000, 10)):
        two_cores(*case)
    many_rows()
    predict("tanh")
    predict("relu")
    start_up()
