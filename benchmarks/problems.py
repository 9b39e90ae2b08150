"""The data that benchmarks share: test functions, and the tables in ../shared/data."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from goodshape.papers.arm import simulate_arm

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def _box(n, seed, low, high):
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
