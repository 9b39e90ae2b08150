"""The data that benchmarks share: test functions, and the tables in ../shared/data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy.stats import qmc

from goodshape.papers.arm import simulate_arm

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


class LatinSeed(int):
    """A seed that asks for a Latin hypercube."""


def _box(n, seed, low, high):
    if isinstance(seed, LatinSeed):
        return qmc.scale(qmc.LatinHypercube(len(low), seed=int(seed)).random(n), low, high)
    return np.random.default_rng(seed).uniform(low, high, (n, len(low)))


def peaks(n, seed=0):
    X = _box(n, seed, [-3, -3], [3, 3])
    x, y = X.T
    return X, (
        3 * (1 - x) ** 2 * np.exp(-(x**2) - (y + 1) ** 2)
        - 10 * (x / 5 - x**3 - y**5) * np.exp(-(x**2) - y**2)
        - np.exp(-((x + 1) ** 2) - y**2) / 3
    )


def borehole(n, seed=0):
    low = [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855]
    X = _box(n, seed, low, [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    rw, r, tu, hu, tl, hl, length, kw = X.T
    ln = np.log(r / rw)
    return X, 2 * np.pi * tu * (hu - hl) / (
        ln * (1 + 2 * length * tu / (ln * rw**2 * kw) + tu / tl)
    )


def ishigami(n, seed=0):
    X = _box(n, seed, [-np.pi] * 3, [np.pi] * 3)
    a, b, c = X.T
    return X, np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def friedman(n, seed=0):
    X = _box(n, seed, [0] * 10, [1] * 10)
    a, b, c, d, e = X.T[:5]
    return X, 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def hartmann(n, seed=0):
    X = _box(n, seed, [0] * 6, [1] * 6)
    sharpness = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = 1e-4 * np.array([
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ])  # fmt: skip
    return X, -np.exp(-(sharpness * (X[:, None] - centres) ** 2).sum(2)) @ [1.0, 1.2, 3.0, 3.2]


def wing_weight(n, seed=0):
    low = [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025]
    X = _box(n, seed, low, [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08])
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = X.T
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    structure = 0.036 * area**0.758 * fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return X, structure * shape + area * paint


def arm(n, seed=0):
    return simulate_arm(n, seed)


def table(name):
    """Inputs and targets of a shared table."""
    frame = pd.read_csv(DATA / "tables" / f"{name}.csv")
    if name == "sarcos":
        return frame.iloc[:, :-7].to_numpy(float), frame.iloc[:, -7:].to_numpy(float)
    return frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].to_numpy()


def splits(name, n_rows):
    """The standard (training rows, test rows) of a shared table."""
    for line in (DATA / "tables" / f"{name}.test_rows.txt").read_text().splitlines():
        test = np.array(line.replace(",", " ").split(), int)
        yield np.setdiff1d(np.arange(n_rows), test), test


def standardised(values):
    values = values.reshape(len(values), -1)
    return (values - values.mean(0)) / values.std(0)


def radiographs(part):
    return [
        np.asarray(Image.open(path)) for path in sorted((DATA / "radiographs" / part).iterdir())
    ]


def suite():
    """The index of the suite of real tables: each one's task, targets and its peers' errors."""
    return pd.read_csv(DATA / "suite" / "index.csv", index_col="name")


def suite_table(name):
    """Inputs, targets, and each split's training and test rows."""
    about = suite().loc[name]
    frame = pd.read_csv(DATA / "suite" / f"{name}.csv", keep_default_na=False, na_values=[""])
    X, y = frame.iloc[:, : -about.n_targets], frame.iloc[:, -about.n_targets :]
    splits = json.loads((DATA / "suite" / "splits.json").read_text())[name]
    y = y.iloc[:, 0].to_numpy(str) if about.task == "classification" else y.to_numpy(float)
    return X, y, [(np.array(each["train"]), np.array(each["test"])) for each in splits]


def branin(n, seed=0):
    X = _box(n, seed, [-5, 0], [10, 15])
    a, b = X.T
    valley = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return X, valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def otl_circuit(n, seed=0):
    X = _box(n, seed, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300])
    b1, b2, feedback, c1, c2, beta = X.T
    gain = beta * (c2 + 9)
    base = (12 * b2 / (b1 + b2) + 0.74) * gain + 11.35 * feedback + 0.74 * feedback * gain / c1
    return X, base / (gain + feedback)


def piston(n, seed=0):
    low = [30, 0.005, 0.002, 1000, 90_000, 290, 340]
    X = _box(n, seed, low, [60, 0.02, 0.01, 5000, 110_000, 296, 360])
    mass, area, volume, spring, pressure, ambient, gas = X.T
    force, heat = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * heat * ambient) - force)
    return X, 2 * np.pi * np.sqrt(mass / (spring + area**2 * heat * ambient / swept**2))


def friedman_5(n, seed=0):
    X, y = friedman(n, seed)
    return X[:, :5], y


def rosenbrock(n, seed=0):
    X = _box(n, seed, [-2] * 4, [2] * 4)
    return X, (100 * (X[:, 1:] - X[:, :-1] ** 2) ** 2 + (1 - X[:, :-1]) ** 2).sum(1)


def franke(n, seed=0):
    X = _box(n, seed, [0, 0], [1, 1])
    a, b = 9 * X.T
    return X, (
        0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


# The first eight are those of the targets for small exact designs.
EXACT = (branin, borehole, wing_weight, ishigami, friedman_5, otl_circuit, piston, hartmann)
MORE_EXACT = (rosenbrock, franke)


def latin_design(function, runs_per_input, seed):
    return function(runs_per_input * function(1)[0].shape[1], LatinSeed(seed))
