"""Default fits beside their peers: error, time and intervals. Name sections to run only those."""

import sys
import time
import warnings

import numpy as np
import problems
from lightgbm import LGBMRegressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import verdict

from goodshape import Classifier, Regressor

SMALL = {"concrete": 4.15, "energy": 0.36, "wine-red": 0.62, "yacht": 0.40}
LARGE = {"kin8nm": 0.064, "naval": 0.0001, "power": 3.70}
SIMULATORS = ("borehole", "ishigami", "friedman", "hartmann", "wing_weight", "arm")
CLASSES = ("banknote", "ionosphere", "glass", "proben1-diabetes1", "proben1-thyroid1")
GP_SPLITS = 2  # a Gaussian process takes up to a minute to fit


def mlp():
    peer = MLPRegressor(
        hidden_layer_sizes=(50,), activation="tanh", solver="lbfgs", max_iter=1000, random_state=0
    )
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), peer), transformer=StandardScaler()
    )


def gaussian_process(n_inputs, noisy):
    kernel = ConstantKernel(1.0, (1e-3, 1e8)) * Matern(np.ones(n_inputs), (1e-2, 1e5), nu=2.5)
    peer = GaussianProcessRegressor(
        kernel + WhiteKernel(0.1) if noisy else kernel, normalize_y=True
    )
    return make_pipeline(StandardScaler(), peer)


def timed_fit(model, X, y):
    start = time.perf_counter()
    return model.fit(X, y), time.perf_counter() - start


def peer_fit(model, X, y):
    """On one thread, since scikit-learn's MLP is several times slower when BLAS has two."""
    with threadpool_limits(1):
        return timed_fit(model, X, y)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def coverage(model, X, y):
    low, high = model.predict_interval(X)
    return 100 * np.mean((low <= y) & (y <= high))


def interval_score(low, high, y):
    return np.mean(high - low + 20 * (np.maximum(low - y, 0) + np.maximum(y - high, 0)))


def tables(targets):
    for name, target in targets.items():
        X, y = problems.table(name)
        rows, peers, scores = [], [], []
        for seed, (train, test) in enumerate(problems.splits(name, len(X))):
            learn, check = (X[train], y[train]), (X[test], y[test])
            ours, took = timed_fit(Regressor(random_state=seed), *learn)
            trees = LGBMRegressor(
                n_estimators=500, learning_rate=0.05, min_child_samples=5, verbose=-1
            )
            rows.append(
                (rmse(ours, *check), took, coverage(ours, *check), rmse(trees.fit(*learn), *check))
            )
            if name in SMALL or seed < 2:
                peer, took = peer_fit(mlp(), *learn)
                peers.append((rmse(peer, *check), took))
            if name in SMALL and seed < GP_SPLITS:
                mean, sd = (
                    gaussian_process(X.shape[1], True).fit(*learn).predict(X[test], return_std=True)
                )
                theirs = interval_score(mean - 1.645 * sd, mean + 1.645 * sd, y[test])
                scores.append((interval_score(*ours.predict_interval(X[test]), y[test]), theirs))
        (error, took, covered, trees), (peer, peer_took) = np.mean(rows, 0), np.mean(peers, 0)
        verdict(f"{name}: RMSE (MLP {peer:.3g}, LightGBM {trees:.3g})", error, most=target)
        verdict(
            f"{name}: time over the MLP's ({took:.2f} s, {peer_took:.2f} s)",
            took / peer_took,
            most=3,
        )
        verdict(f"{name}: rows in the 90% interval, %", covered, least=87, most=93)
        if scores:
            verdict(
                f"{name}: interval score over the Gaussian process's",
                np.divide(*np.mean(scores, 0)),
                most=1,
            )


def simulators():
    gains = []
    for name in SIMULATORS:
        learn, check = getattr(problems, name)(1000, 0), getattr(problems, name)(2000, 1)
        ours, took = timed_fit(Regressor(random_state=0), *learn)
        peers = peer_fit(mlp(), *learn)[0], gaussian_process(learn[0].shape[1], False).fit(*learn)
        gains.append([rmse(peer, *check) / rmse(ours, *check) for peer in peers])
        print(
            f"{name}: RMSE {rmse(ours, *check):.2e}; "
            f"below the MLP {gains[-1][0]:.0f}×, the GP {gains[-1][1]:.1f}×"
        )
        verdict(f"{name}: seconds", took, most=10)
        verdict(f"{name}: rows in the 90% interval, %", coverage(ours, *check), least=85, most=97)
    for peer, gain, least in zip(
        ("MLP", "GP"), np.exp(np.log(gains).mean(0)), (100, 10), strict=True
    ):
        verdict(f"Simulators: times below the {peer}", gain, least=least)


def noisy_friedman(n, seed, noise=1.0):
    X, y = problems.friedman(n, seed)
    return X, y + np.random.default_rng(seed + 99).normal(0, noise, n)


def scale():
    check = problems.friedman(20_000, 1)
    for n in (50_000, 500_000):
        learn = noisy_friedman(n, 0)
        (ours, took), (peer, peer_took) = (
            timed_fit(Regressor(random_state=0), *learn),
            peer_fit(mlp(), *learn),
        )
        verdict(
            f"{n} rows: error from the truth, over the MLP's",
            rmse(ours, *check) / rmse(peer, *check),
            most=1,
        )
        verdict(f"{n} rows: time over the MLP's ({took:.1f} s)", took / peer_took, most=1)


def dependence():
    X, y = problems.table("sarcos")
    covered = []
    for test in np.array_split(np.arange(len(X)), 5):
        model = Regressor(random_state=0).fit(np.delete(X, test, 0), np.delete(y, test, 0))
        covered.append(coverage(model, X[test], y[test]))
    verdict("Blocks of sarcos: rows in the 90% interval, %", np.mean(covered), least=85, most=97)

    def conditions(rng, n, repeats):
        X = rng.uniform(-1, 1, (n, 3))
        y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.15, n)
        return X.repeat(repeats, 0), y.repeat(repeats) + rng.normal(0, 0.03, n * repeats)

    rngs = map(np.random.default_rng, range(20))
    covered = [
        coverage(Regressor(random_state=0).fit(*conditions(r, 30, 3)), *conditions(r, 500, 1))
        for r in rngs
    ]
    verdict(
        "New conditions after 30 triplicates: in the 90% interval, %",
        np.mean(covered),
        least=85,
        most=97,
    )


def hard_cases():
    rng = np.random.default_rng(0)
    X, mixing = rng.uniform(-1, 1, (2400, 4)), rng.normal(size=(4, 12))
    logs = np.tanh(0.5 * X @ mixing) + 0.3 * np.sin(2 * X[:, :1] + np.arange(12))
    logs *= 4 * np.log(10) / np.ptp(logs, axis=0)
    y = np.exp(logs + rng.normal(0, 0.02, logs.shape))
    together = np.log(Regressor(random_state=0).fit(X[:400], y[:400]).predict(X[400:]))
    alone = np.transpose(
        [
            Regressor(random_state=0).fit(X[:400], each).predict(X[400:])
            for each in np.log(y[:400].T)
        ]
    )
    ratios = np.linalg.norm(together - np.log(y[400:]), axis=0) / np.linalg.norm(
        alone - np.log(y[400:]), axis=0
    )
    verdict(
        "12 outputs over four decades: worst relative error over its own fit's",
        ratios.max(),
        most=1.5,
    )

    errors, grid = [], np.linspace(0, 2 * np.pi, 300)[:, None]
    for seed in range(20):
        x = rng.uniform(0, 2 * np.pi, (30, 1))
        y = np.sin(x[:, 0]) + rng.normal(0, 0.2, 30)
        models = (
            Regressor((20,), alpha=a, random_state=seed) for a in ("bayes", *np.logspace(-3, 1, 9))
        )
        errors.append([rmse(model.fit(x, y), grid, np.sin(grid[:, 0])) for model in models])
    bayes, *fixed = np.mean(errors, axis=0)
    verdict(
        "30 noisy points of a sine: error over the best fixed alpha's", bayes / min(fixed), most=1.1
    )

    for n in (100, 1000):
        ratios = []
        for seed in range(8):
            X, y = rng.normal(size=(n + 5000, 8)), rng.normal(size=n + 5000)
            model = Regressor(random_state=seed).fit(X[:n], y[:n])
            ratios.append(rmse(model, X[n:], y[n:]) / np.sqrt(np.mean((y[n:] - y[:n].mean()) ** 2)))
        verdict(f"Pure noise, {n} rows: error over the mean's", np.mean(ratios), most=1.03)


def classes():
    for name in CLASSES:
        X, y = problems.table(name)
        losses = []
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
            peers = MLPClassifier(random_state=0), LogisticRegression(max_iter=1000)
            models = (
                Classifier(random_state=0),
                *(make_pipeline(StandardScaler(), peer) for peer in peers),
            )
            losses.append(
                [
                    log_loss(
                        y[test], m.fit(X[train], y[train]).predict_proba(X[test]), labels=m.classes_
                    )
                    for m in models
                ]
            )
        ours, peer, logistic = np.mean(losses, axis=0)
        verdict(
            f"{name}: log loss (MLP {peer:.4f}, logistic {logistic:.4f})",
            ours,
            most=min(peer, logistic),
        )


def augmentation():
    """Test RMSE of tanh networks with a gain, over that without one."""
    cases = {
        name: [(getattr(problems, name)(500, 0), getattr(problems, name)(2000, 1))]
        for name in ("borehole", "arm")
    }
    for name in SMALL:
        X, y = problems.table(name)
        cases[name] = [
            ((X[a], y[a]), (X[b], y[b])) for a, b in list(problems.splits(name, len(X)))[:4]
        ]
    for name, pairs in cases.items():
        models = [
            Regressor((16, 12), "tanh", augmentation=gain, random_state=0)
            for gain in (0, 1 / 12, 1)
        ]
        plain, small, full = (
            np.mean([rmse(m.fit(*learn), *check) for learn, check in pairs]) for m in models
        )
        print(f"{name}: gain 1/H {small / plain:.2f}, gain 1 {full / plain:.2f}", flush=True)


SECTIONS = {"small": lambda: tables(SMALL), "large": lambda: tables(LARGE)} | {
    each.__name__: each
    for each in (simulators, scale, dependence, hard_cases, classes, augmentation)
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section in sys.argv[1:] or SECTIONS:
        SECTIONS[section]()
