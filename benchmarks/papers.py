"""Repulsion, autoencoders, Hessians and findings. Name sections to run only those."""

import sys
import warnings

import numpy as np
import peers
import problems
import torch
from joblib import Parallel, delayed
from scipy.optimize import minimize
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits
from timing import paired, seconds, verdict

from goodshape import Autoencoder, Classifier, Regressor, diagnose, repulsion
from goodshape.data.rows import Rows
from goodshape.diagnosis.hessian import hessian
from goodshape.diagnosis.saturation import entropy, grid_counts
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.papers import conditioning
from goodshape.papers.cells import to_cells

RNG = np.random.default_rng(0)


def sorting():
    for shape in ((4096, 16), (10**6, 2)):
        codes = RNG.random(shape)
        for kind in ("pairwise", "uniform"):
            ours, peer = paired(lambda: repulsion(codes, kind), lambda: np.argsort(codes, axis=0))
            verdict(f"{kind} at {shape}: time over argsort's", ours / peer, most=3)


def cells(part, count):
    every = np.vstack([to_cells(image) for image in problems.radiographs(part)[:16]])
    return every[np.random.default_rng(0).choice(len(every), count, replace=False)].astype(float)


def error(model, X):
    return np.mean((model.inverse_transform(model.transform(X)) - X) ** 2)


def autoencoders(n_seeds=10):
    digits = np.random.default_rng(0).permutation(load_digits().data)
    cases = {
        "cells": (cells("train", 60_000), cells("test", 200_000), 3),
        "digits": (digits[:1350], digits[1350:], 25),
    }
    for name, (train, test, least) in cases.items():
        for k in (2, 4, 8):
            fits = Parallel(2)(
                delayed(Autoencoder(k, random_state=seed).fit)(train) for seed in range(n_seeds)
            )
            worst = max(error(model, test) for model in fits) / error(PCA(k).fit(train), test)
            verdict(
                f"{name}, k = {k}: % below PCA, worst of {n_seeds} seeds",
                100 - 100 * worst,
                least=least,
            )
    train, test, _ = cases["cells"]
    model = Autoencoder(2, repulsion="auto", repulsion_kind="joint", random_state=0).fit(train)
    verdict("joint repulsion: bits of 8", entropy(grid_counts(*model.transform(test).T)), least=7.5)
    verdict(
        "joint repulsion: error over PCA's",
        error(model, test) / error(PCA(2).fit(train), test),
        most=1.2,
    )


def _is_stuck(name, seed):
    task = conditioning.TASKS[name]
    X, y = task.data(np.random.default_rng(seed))
    return (
        np.sum((Regressor(random_state=seed).fit(X, y).predict(X) - y) ** 2) / 2 > task.stuck_above
    )


def default_settings():
    for name in ("XOR", "sin"):
        stuck = sum(Parallel(2)(delayed(_is_stuck)(name, seed) for seed in range(1000)))
        verdict(f"{name}: default fits stuck, of 1,000", stuck, most=0)


def speed():
    X, y = problems.arm(1107)
    X = np.column_stack([X, np.ones(len(X))])

    def objective(w):
        first, second = w[:48].reshape(8, 6), w[48:].reshape(3, 8)
        a = np.tanh(X @ first.T)
        r = (a @ second.T - y) / len(X)
        return len(X) * np.vdot(r, r) / 2, np.concatenate(
            [((r @ second * (1 - a * a)).T @ X).ravel(), (r.T @ a).ravel()]
        )

    def theirs():
        return minimize(
            objective,
            np.random.default_rng(0).uniform(-1, 1, 72),
            jac=True,
            method="CG",
            options={"maxiter": 1000, "gtol": 0},
        )

    def ours():
        return conditioning.run_once("robot", "N", 0)

    a, b = paired(ours, theirs)
    verdict("A CG iteration on the arm: times SciPy", b / theirs().nit / (a / ours()[1]), least=4)


def hessians():
    for sizes in ((8, 50, 1), (10, 18, 15, 1)):
        network = Network.uniform(sizes, "tanh")
        weights, X, y = (
            network.initial_weights(RNG),
            RNG.normal(size=(5000, sizes[0])),
            RNG.normal(size=(5000, 1)),
        )
        module = peers.torch_network(network.layers(weights), torch.float64)

        def loss(parameters):
            return (
                (torch.func.functional_call(module, parameters, torch.tensor(X)) - torch.tensor(y))
                ** 2
            ).mean()

        a = seconds(lambda: hessian(network, weights, Rows.of(X, y), Gaussian(np.ones(1))))
        b = seconds(
            lambda: torch.func.hessian(loss)({n: p.detach() for n, p in module.named_parameters()}),
            1,
        )
        verdict(f"Exact Hessian of {sizes}: times torch.func.hessian", b / a, least=20)


def findings():
    count = 0
    for path in sorted((problems.DATA / "tables").glob("*.csv")):
        X, y = problems.table(path.stem)
        classifies = path.stem.startswith(("banknote", "ionosphere", "glass", "proben"))
        found = diagnose(
            (Classifier if classifies else Regressor)(random_state=0).fit(X, y), X, y
        ).findings
        count += len(found)
        for finding in found:
            print(f"{path.stem}: {finding}")
    verdict("Findings on default fits of all the shared tables", count, most=2)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for section in sys.argv[1:] or (
        "sorting",
        "speed",
        "hessians",
        "autoencoders",
        "default_settings",
        "findings",
    ):
        with threadpool_limits(1 if section in ("sorting", "speed", "hessians") else None):
            globals()[section]()
