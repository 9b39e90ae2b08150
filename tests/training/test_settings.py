"""Explicit settings mean what docs/reference.md says."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error as rmse

from goodshape import Autoencoder, Classifier, Regressor
from goodshape.solvers.protocol import StopReason
from goodshape.training.member import Job

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table(n_rows, noise=0.05):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n_rows, 3))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, noise, n_rows)


X, Y = table(60)


def fit(**options):
    return Regressor(**{"random_state": 0, "n_jobs": 1} | options).fit(X, Y)


@pytest.fixture
def jobs(monkeypatch):
    """All that a fit trains."""
    seen, train = [], Job.train
    monkeypatch.setattr(Job, "train", lambda job, on: seen.append(job) or train(job, on))
    return seen


def test_the_described_network_is_the_whole_model():
    model = fit(hidden_layer_sizes=(5, 4), activation="logistic", augmentation=0.5, n_members=3)
    (bag,) = model.model_.bags
    assert (model.hidden_layer_sizes_, model.n_members_, model.n_weights_) == ((5, 4), 3, 3 * 49)
    assert (bag.network.activations, bag.network.gain) == (
        ("logistic", "logistic", "identity"),
        0.5,
    )


@pytest.mark.parametrize("solver", ["lm", "cg", "lbfgs", "adam", "sgd"])
def test_solver_and_max_iter(solver):
    model = fit(solver=solver, max_iter=7, tol=0, n_members=1)
    assert (model.solver_, model.n_iter_, model.stop_reason_) == (solver, 7, StopReason.MAX_ITER)


def test_a_fixed_alpha_is_the_penalty_of_scikit_learn():
    standard, options = (X - X.mean(axis=0)) / X.std(axis=0), {"alpha": 20.0, "tol": 1e-12}
    model = fit(hidden_layer_sizes=(), **options)
    assert_allclose(model.predict(X), Ridge(20.0).fit(standard, Y).predict(standard), atol=1e-5)
    assert np.isnan(model.n_effective_parameters_)
    classes = np.digitize(Y, [-0.5, 0.5])
    expected = (
        LogisticRegression(C=1 / 20, tol=1e-10).fit(standard, classes).predict_proba(standard)
    )
    assert_allclose(Classifier((), **options).fit(X, classes).predict_proba(X), expected, atol=1e-4)


def test_tol_ends_a_run_early():
    loose, tight = (fit(solver="lbfgs", alpha=1e-3, max_iter=300, tol=tol) for tol in (0.9, 0))
    assert loose.n_iter_ < 150 and tight.n_iter_ == 300


@pytest.mark.parametrize(
    "option", [{"batch_size": 7}, {"learning_rate_init": 0.002}, {"momentum": 0.1}]
)
def test_the_steps_of_sgd_can_be_set(option):
    common = {"solver": "sgd", "alpha": 0.1, "max_iter": 3}
    assert not np.allclose(fit(**common).predict(X), fit(**common, **option).predict(X))


def test_logarithms_that_are_asked_for_hold_in_every_bag():
    model = Regressor(log_inputs=[1], log_targets=True, random_state=0).fit(X + 2, Y + 3).model_
    assert all(bag.encoding.log_columns.tolist() == [1] for bag in model.bags)
    assert all(bag.log_outputs.tolist() == [0] for bag in model.bags)
    model = Regressor(log_inputs=False, log_targets=False, random_state=0)
    assert not model.fit(np.exp(4 * X), np.exp(4 * X.sum(axis=1))).notes_


def test_validation_fraction_is_held_out(jobs):
    model = fit(hidden_layer_sizes=4, alpha=0.1, early_stopping=True, validation_fraction=0.4)
    assert {(len(job.task.rows), len(job.validation)) for job in jobs} == {(36, 24)}
    assert np.isfinite(model.history_["validation"]).all()


@pytest.mark.parametrize("fraction", [0.01, 0.4, 0.97])
@pytest.mark.parametrize("options", [{}, {"solver": "adam", "n_members": 2}], ids=["lm", "adam"])
def test_early_stopping_warns_of_nothing(fraction, options):
    options = {"early_stopping": True, "validation_fraction": fraction, "max_iter": 12, **options}
    assert np.isfinite(fit(**options).predict(X, return_std=True)).all()
    assert np.isfinite(Classifier(random_state=0, **options).fit(X, Y > 0).predict_proba(X)).all()


def test_a_distilled_network_beats_one_of_its_size_that_learns_from_the_rows():
    X, y = table(1050)
    capped = Regressor(max_weights=60, random_state=0, n_jobs=1).fit(X[:50], y[:50])
    assert capped.model_.leading.name == "distilled" and capped.n_weights_ <= 60
    activation = capped.model_.leading.network.activations[0]
    direct = Regressor(
        capped.hidden_layer_sizes_, activation, n_members=1, random_state=0, n_jobs=1
    )
    direct.fit(X[:50], y[:50])
    assert rmse(y[50:], capped.predict(X[50:])) < 0.9 * rmse(y[50:], direct.predict(X[50:]))


def test_a_capped_classifier_gives_probabilities():
    model = Classifier(max_weights=30, random_state=0, n_jobs=1).fit(X, np.abs(X[:, 0]) > 0.5)
    assert model.n_weights_ <= 30 and model.score(X, np.abs(X[:, 0]) > 0.5) > 0.9
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_a_cap_that_is_not_reached_changes_nothing():
    assert_array_equal(fit(max_weights=10**7).predict(X), fit().predict(X))


def test_a_default_fit_has_the_same_bits_on_any_number_of_threads():
    X, y = table(120, noise=0.2)
    Y = np.column_stack([y, np.exp(y)])
    one, two = (Regressor(random_state=0, n_jobs=n).fit(X, Y).predict(X, True) for n in (1, 2))
    assert_array_equal(one, two)
    one, two = (Classifier(random_state=0, n_jobs=n).fit(X, y > 0).predict_proba(X) for n in (1, 2))
    assert_array_equal(one, two)


ENDLESS = {"max_iter": 10**6, "tol": 0}


@pytest.mark.parametrize(
    "model",
    [
        Regressor(),
        Regressor(max_weights=200),
        Regressor((30, 30), solver="lbfgs", **ENDLESS),
        Classifier(),
        Autoencoder(2, (20,), repulsion="auto", **ENDLESS),
        Autoencoder(2, (20,), repulsion=0.1, repulsion_kind="joint", n_restarts=3, **ENDLESS),
    ],
    ids=repr,
)
def test_max_time_ends_any_fit(model):
    """The first fit compiles the kernels. Processor time does not grow with the machine's load."""
    X, y = table(6000, noise=0.0)
    y = y > 0 if isinstance(model, Classifier) else y
    model.set_params(max_time=0.1, n_jobs=1, random_state=0).fit(X[:200], y[:200])
    began = time.process_time()
    model.fit(X, y)
    assert time.process_time() - began < 3
    assert model.stop_reason_ == StopReason.MAX_TIME
    assert np.isfinite(model.score(X, y))
