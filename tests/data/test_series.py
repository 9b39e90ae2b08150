from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import qmc

from goodshape.data.dataset import class_targets, make_dataset, numeric_targets
from goodshape.data.series import is_series

every_seed = pytest.mark.parametrize("seed", range(3))


def judged(X, y=None):
    y = np.sin(np.nan_to_num(X).sum(axis=1)) if y is None else y
    return is_series(make_dataset(X, numeric_targets(y)))


def autoregressive(rng, shape):
    return lfilter([1], [1, -0.95], rng.normal(size=shape), axis=0)


@every_seed
@pytest.mark.parametrize("shape", [(300, 1), (300, 4), (2000, 10)])
def test_autoregressive_inputs_are_a_series(seed, shape):
    rng = np.random.default_rng(seed)
    X = autoregressive(rng, shape)
    assert judged(X)
    assert not judged(rng.permutation(X))


@pytest.mark.parametrize("kind", ["clock", "gaps", "rounded", "tiny", "copies"])
def test_an_untidy_series_is_still_one(kind):
    rng = np.random.default_rng(0)
    X = autoregressive(rng, (600, 3))
    untidy = {
        "clock": np.column_stack([np.arange(600), X, rng.normal(size=(600, 2))]),
        "gaps": np.where(rng.random(X.shape) < 0.1, np.nan, X),
        "rounded": X.round(1),
        "tiny": X * 1e-200,
        "copies": X.repeat(3, axis=0),
    }
    assert judged(untidy[kind], rng.normal(size=len(untidy[kind])))


@every_seed
@pytest.mark.parametrize(("n_classes", "size"), [(3, 50), (10, 20), (40, 5)])
@pytest.mark.parametrize("separation", [2, 10])
def test_a_table_sorted_by_class_is_no_series(seed, n_classes, size, separation):
    rng, y = np.random.default_rng(seed), np.arange(n_classes).repeat(size)
    X = rng.normal(0, separation, (n_classes, 4))[y] + rng.normal(size=(len(y), 4))
    labels = np.arange(n_classes)
    assert not is_series(make_dataset(X, class_targets(y, labels), labels=labels))


@every_seed
@pytest.mark.parametrize("n_inputs", [1, 2, 6])
@pytest.mark.parametrize("key", ["target", "falling target", "input"])
def test_a_sorted_table_is_no_series(seed, n_inputs, key):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, n_inputs))
    y = X[:, 0] + 0.02 * X.sum(axis=1) + rng.normal(0, 0.01, 200)
    order = np.argsort({"target": y, "falling target": -y, "input": X[:, 0]}[key])
    assert not judged(X[order], y[order])


def test_a_sorted_input_and_functions_of_it_are_no_series():
    x = np.sort(np.random.default_rng(0).uniform(-1, 1, 200))
    assert not judged(np.column_stack([x, x**2, x**3]))


@pytest.mark.parametrize(
    "shape", [(100,), (30, 30), (4, 50), (50, 4), (2, 60), (8, 8, 8), (3,) * 5]
)
@pytest.mark.parametrize("spacing", [np.linspace, np.geomspace])
@pytest.mark.parametrize("is_snake", [False, True])
def test_a_grid_is_no_series(shape, spacing, is_snake):
    X = np.array(list(product(*(spacing(1, 1000, count) for count in shape))))
    if is_snake:
        sweeps = X.reshape(-1, shape[-1], len(shape))
        sweeps[1::2] = sweeps[1::2, ::-1].copy()
    assert not judged(X)


@pytest.mark.parametrize("design", [qmc.Sobol, qmc.Halton, qmc.LatinHypercube])
def test_a_space_filling_design_is_no_series(design):
    assert not judged(design(4, seed=0).random(256))
