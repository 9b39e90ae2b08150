import time

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge

from goodshape import Regressor
from goodshape.solvers.conjugate_gradient import conjugate_gradient
from goodshape.solvers.lbfgs import lbfgs
from goodshape.solvers.line_search import Point, strong_wolfe
from goodshape.training.settings import SOLVERS

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (200, 2))
Y = np.sin(X[:, 0]) * X[:, 1]
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def plain(widths=(10,), **options):
    return Regressor(widths, "tanh", **{"alpha": 0, "n_members": 1, "random_state": 0} | options)


class Rosenbrock:
    def value_and_gradient(self, weights):
        return float(rosen(weights)), rosen_der(weights)


@pytest.mark.parametrize("seed", range(20))
def test_the_line_search_meets_the_strong_wolfe_conditions(seed):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=4)
    value, gradient = Rosenbrock().value_and_gradient(weights)
    origin = Point(0.0, weights, value, gradient, -gradient @ gradient)
    point = strong_wolfe(Rosenbrock(), origin, -gradient, 10 ** rng.uniform(-8, 2), 0.1)
    assert point.value <= value + 1e-4 * point.length * origin.slope
    assert abs(point.slope) <= 0.1 * abs(origin.slope)


@pytest.mark.parametrize("solver", [conjugate_gradient, lbfgs])
def test_rosenbrock(solver):
    steps = []
    solver(Rosenbrock(), np.array([-1.2, 1.0]), lambda step: steps.append(step))
    assert_allclose(steps[-1].weights, 1, atol=1e-7)
    assert len(steps) < 150


@every_solver
def test_each_solver_learns_and_keeps_a_history(solver):
    model = plain(solver=solver, batch_size=16).fit(X, Y)
    assert model.score(X, Y) > 0.99
    assert len(model.history_) == model.n_iter_
    assert (np.diff(model.history_["seconds"]) >= 0).all()
    assert model.history_["loss"][-1] == pytest.approx((1 - model.score(X, Y)) / 2, rel=0.3)


@pytest.mark.parametrize("solver", ["lm", "cg", "lbfgs"])
def test_without_hidden_layers_the_fit_is_ridge_regression(solver):
    Z, y = (X - X.mean(0)) / X.std(0), Y + X[:, 0]
    model = plain((), solver=solver, alpha=30.0, tol=0).fit(Z, y)
    assert_allclose(model.predict(Z), Ridge(30.0).fit(Z, y).predict(Z), atol=1e-6)


@every_solver
def test_limits_stop_each_solver(solver):
    model = plain(solver=solver, max_iter=3).fit(X, Y)
    assert (model.n_iter_, model.stop_reason_) == (3, "max_iter")
    began = time.monotonic()
    model = plain((20, 20), solver=solver, max_iter=10**9, max_time=0.1, tol=0).fit(X, Y)
    assert model.stop_reason_ == "max_time"
    assert time.monotonic() - began < 30


def test_lm_reaches_many_digits():
    model = plain((12, 8), solver="lm", max_iter=400).fit(X, Y)
    assert np.abs(model.predict(X) - Y).max() < 1e-4


def test_lm_interpolates_with_fewer_rows_than_weights():
    model = plain((40, 40), solver="lm").fit(X[:15], Y[:15])
    assert_allclose(model.predict(X[:15]), Y[:15], atol=1e-8)


def test_one_pattern_a_step():
    assert (
        plain(solver="sgd", batch_size=1, learning_rate_init=0.003, max_iter=40)
        .fit(X, Y)
        .score(X, Y)
        > 0.97
    )


@pytest.mark.parametrize("max_iter", [1, 50])
def test_divergence_is_reported_and_leaves_finite_weights(max_iter):
    with pytest.warns(ConvergenceWarning, match="diverged"):
        model = plain(solver="sgd", learning_rate_init=1e3, max_iter=max_iter).fit(X, Y)
    assert model.stop_reason_ == "diverged"
    assert model.score(X, Y) > -2


def test_lm_refuses_a_network_past_its_memory_limit_and_auto_avoids_it():
    many = RNG.normal(size=(30_000, 2))
    with pytest.raises(ValueError, match=r"would need [\d,.]+ GB"):
        plain((300, 300), solver="lm").fit(many, many[:, 0])
    assert plain((300, 300), max_iter=1).fit(many, many[:, 0]).solver_ == "adam"
