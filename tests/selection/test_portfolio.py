"""Each candidate has a table on which it gets the largest weight of the default stack."""

import numpy as np
import pytest

from goodshape import Regressor
from goodshape.selection.portfolio import PORTFOLIO
from goodshape.training import single_fit


def uniform(rng, *shape):
    return rng.uniform(-1, 1, shape)


def plane(rng):
    X = uniform(rng, 60, 4)
    return X, X.sum(axis=1), 0.3


def sum_of_kinks(rng):
    X = uniform(rng, 400, 50)
    return X, np.abs(X).sum(axis=1), 0.1


def oblique_kink(rng):
    X = uniform(rng, 300, 10)
    return X, np.abs(X.sum(axis=1)), 0.3


def thresholds(rng):
    X = rng.integers(0, 12, (400, 4))
    return X, (X[:, 0] > 5) * (X[:, 1] > 5) + 2 * (X[:, 2] % 2), 0.01


def noisy_interacting_thresholds(rng):
    X = rng.integers(0, 12, (400, 4))
    return X, 2 * (X[:, 0] % 2) * (X[:, 1] % 2), 0.3


def two_of_many_inputs(rng):
    X = uniform(rng, 150, 60)
    return X, np.sin(3 * X[:, 0] + 2 * X[:, 1]), 0.05


def rough_interaction(rng):
    X = uniform(rng, 400, 10)
    return X, 2 * (X[:, 0] > 0) * (X[:, 1] > 0) + (X[:, 2] > 0.3), 0.4


def small_exact_design(rng):
    X = uniform(rng, 50, 2)
    return X, np.sin(3 * X[:, 0]) * np.cos(2 * X[:, 1]), 0.0


def large_exact_design(rng):
    X = uniform(rng, 320, 2)
    return X, np.sin(6 * X[:, 0]) * np.cos(5 * X[:, 1]), 0.0


def positive_but_additive(rng):
    X = uniform(rng, 200, 12)
    return X, np.abs(X).sum(axis=1), 0.1


def noisy_ridge(rng):
    X = uniform(rng, 150, 8)
    return X, np.tanh(2 * X.sum(axis=1)), 0.15


def faint_component(rng):
    factors = rng.normal(size=(200, 4))
    X = factors * [3, 2, 1, 0.2] @ rng.normal(size=(4, 40))
    return X, np.logaddexp(0, 2 * factors[:, 3] + factors[:, 0]), 0.1


def soft_hinges(rng):
    X = uniform(rng, 120, 4)
    return X, np.logaddexp(0, 3 * X.sum(axis=1)) + np.logaddexp(0, 3 * X[:, 0] - 3 * X[:, 1]), 0.0


def exact_ridges(rng):
    X = uniform(rng, 150, 5)
    return X, np.log(np.cosh(2 * X.sum(axis=1))) + np.tanh(3 * (X[:, 0] - X[:, 1])), 0.0


def many_ridges(rng):
    X = uniform(rng, 5000, 8)
    return X, np.tanh(X @ rng.normal(size=(8, 24))) @ rng.normal(size=24), 0.05


TABLES = [
    ("linear", plane),
    ("additive", sum_of_kinks),
    ("wide", oblique_kink),
    ("wide on bins", noisy_interacting_thresholds),
    ("radial", two_of_many_inputs),
    ("interactions", rough_interaction),
    ("smooth", small_exact_design),
    ("smooth as given", positive_but_additive),
    ("small", noisy_ridge),
    ("small on components", faint_component),
    ("smooth", large_exact_design),
    ("sharp", thresholds),
    ("medium", many_ridges),
    ("deep", soft_hinges),
    ("augmented", exact_ridges),
]


# On the larger tables the whole portfolio would take a minute, so only these compete.
RIVALS = {
    many_ridges: ("linear", "small"),
    soft_hinges: ("linear", "small", "radial"),
    exact_ridges: ("linear", "small", "deep"),
    large_exact_design: ("linear", "interactions"),
    faint_component: ("linear", "small", "radial", "wide"),
}


def test_every_candidate_has_a_table():
    assert sorted(name for name, _ in TABLES) == sorted(each.name for each in PORTFOLIO)


@pytest.mark.parametrize(("name", "table"), TABLES)
def test_the_candidate_carries_the_stack(name, table, monkeypatch):
    if table in RIVALS:
        entrants = [each for each in PORTFOLIO if each.name in (name, *RIVALS[table])]
        monkeypatch.setattr(single_fit, "PORTFOLIO", entrants)
    rng = np.random.default_rng(0)
    X, truth, noise = table(rng)
    model = Regressor(random_state=0, n_jobs=1).fit(X, truth + rng.normal(0, noise, len(X))).model_
    assert model.leading.name == name
