"""Ordinary tables on which a default fit must not collapse, or lose to a linear model."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from goodshape import Classifier, Regressor
from goodshape.data.table import to_table
from goodshape.network.architecture import Network
from goodshape.training.relevance import relevance

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def new_error(model, X, y, n_seen):
    return root_mean_squared_error(
        y[n_seen:], model.fit(X[:n_seen], y[:n_seen]).predict(X[n_seen:])
    )


def regressor():
    return Regressor(random_state=0, n_jobs=1)


def classifier():
    return Classifier(random_state=0, n_jobs=1)


def test_a_wave_of_many_periods(rng):
    x = rng.uniform(0, 12, (800, 1))
    y = np.cos(2 * np.pi * x[:, 0]) + rng.normal(0, 0.2, 800)
    assert new_error(regressor(), x, y, 250) < 0.25


def test_a_bowl_with_no_linear_trend_from_few_rows(rng):
    X = rng.uniform(-2, 2, (500, 3))
    y = X**2 @ [1.0, 2.0, 1.5]
    assert new_error(regressor(), X, y, 16) < 0.5 * y.std()


def many_outputs(rng):
    X = rng.normal(size=(500, 10))
    return X, X @ rng.normal(size=(10, 20)) + rng.normal(0, 1.5, (500, 20)), 60


def many_inputs(rng):
    X = rng.normal(size=(800, 70))
    return X, X @ rng.normal(size=70) + rng.normal(0, 2, 800), 150


def spectra(rng):
    amounts, places = rng.uniform(size=(240, 4)), np.linspace(0, 10, 3000)
    X = amounts @ (1 / (1 + (places - np.array([[2], [3], [5], [8]])) ** 2))
    return X + rng.normal(0, 0.01, X.shape), amounts[:, 1] + rng.normal(0, 0.02, 240), 40


def heavy_tails(rng):
    X = rng.standard_cauchy((700, 3))
    return X, X @ [1.0, -0.5, 2.0] + rng.normal(size=700), 150


@pytest.mark.parametrize("table", [many_outputs, many_inputs, spectra, heavy_tails])
def test_a_linear_truth_is_fitted_as_well_as_by_ridge_regression(rng, table):
    case = table(rng)
    assert new_error(regressor(), *case) < 1.1 * new_error(RidgeCV(np.logspace(-5, 3, 17)), *case)


def test_a_curve_of_many_outputs_gets_many_digits(rng):
    X, t = rng.uniform(1, 2, (300, 2)), np.linspace(0, 2, 60)
    Y = np.exp(-X[:, :1] * t) * np.cos(X[:, 1:] * t)
    assert new_error(regressor(), X, Y, 50) < 2e-3 * Y.std(axis=0).mean()


def test_the_order_of_the_classes_changes_nothing(rng):
    y = np.arange(6).repeat(15)
    X, order = rng.normal(0, 3, (6, 3))[y] + rng.normal(size=(90, 3)), rng.permutation(90)
    in_order, shuffled = classifier().fit(X, y), classifier().fit(X[order], y[order])
    assert_allclose(in_order.predict_proba(X), shuffled.predict_proba(X), atol=1e-9)
    assert in_order.score(X, y) > 0.85


def test_a_rare_class_is_ranked(rng):
    X = rng.normal(size=(4000, 5))
    chances = 1 / (1 + np.exp(4.5 - X[:, 0] ** 2 / 2 - X[:, 1]))
    y = rng.random(4000) < chances
    found = classifier().fit(X[:700], y[:700]).predict_proba(X[700:])[:, 1]
    assert roc_auc_score(y[700:], found) > roc_auc_score(y[700:], chances[700:]) - 0.1
    assert_allclose(found.mean(), y[:700].mean(), rtol=0.3)


def test_many_classes_of_few_rows(rng):
    y = np.arange(1200) % 20
    X = rng.normal(size=(20, 6))[y] + rng.normal(0, 0.6, (1200, 6))
    ours, linear = (
        log_loss(y[80:], model.fit(X[:80], y[:80]).predict_proba(X[80:]))
        for model in (classifier(), LogisticRegression(max_iter=300))
    )
    assert ours < 1.05 * linear


@pytest.mark.parametrize(
    "options", [{}, {"log_targets": True}, {"log_targets": True, "hidden_layer_sizes": 3}]
)
def test_predictions_on_a_log_like_scale_are_means(rng, options):
    """The median is 0.61 of the mean."""
    X = rng.uniform(-1, 1, (800, 2))
    mean = np.exp(2 * X[:, 0] + 0.5)
    model = regressor().set_params(**options).fit(X, rng.lognormal(2 * X[:, 0], 1.0))
    assert_allclose(model.predict(X).sum(), mean.sum(), rtol=0.15)
    assert_allclose(np.median(model.predict(X) / mean), 1, rtol=0.15)


def test_rare_large_values_count_in_the_mean(rng):
    X = rng.uniform(size=(600, 2))
    y = 1 + X[:, 1] + 40 * rng.exponential(size=600) * (rng.random(600) < 0.1 * X[:, 0])
    assert_allclose(regressor().fit(X, y).predict(X).sum(), y.sum(), rtol=0.15)


def test_relevance_of_many_classes_and_columns_needs_little_memory(rng):
    """The Jacobian of these rows would take 400 MB."""
    X, y = rng.normal(size=(300, 1100)), np.arange(300) % 150
    model = Classifier((), alpha=1.0, solver="adam", max_iter=1, random_state=0).fit(X, y).model_
    members = model.leading.members * 0
    layer = Network.uniform((1100, 150), "identity").layers(members[0])[0]
    layer[:, [3, 700]] = rng.normal(0, 0.01, (150, 1)) * [1, 3]
    model = replace(model, bags=(replace(model.leading, members=members),))
    tracemalloc.start()
    try:
        fractions, peak = relevance(model, to_table(X)), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50e6
    assert_allclose(fractions[[3, 700]], [0.25, 0.75], atol=0.03)


def test_no_training_row_is_in_the_file(rng, tmp_path):
    """Ranges and the edges of bins are single cells, so whole rows and columns are looked for."""
    X = rng.uniform(-1, 1, (150, 5))
    y = np.sin(3 * X[:, 0]) * X[:, 1] + (X[:, 2] > 0) + rng.normal(0, 0.2, 150)
    model, table = regressor().fit(X, y), np.column_stack([X, y])
    assert len(model.model_.bags) > 1
    model.save(tmp_path / "model")
    with np.load(tmp_path / "model") as file:
        arrays = list(file.values())
    text = b"".join(each.tobytes().replace(b"\0", b"") for each in arrays if each.dtype.kind != "f")
    numbers = np.concatenate(
        [np.float32(each.ravel()) for each in arrays if each.dtype.kind == "f"]
    )
    for values in (table, (table - table.mean(axis=0)) / table.std(axis=0)):
        is_kept = np.isin(np.float32(values), numbers)
        is_kept |= np.vectorize(lambda value: f"{value:.12f}"[:10].encode() in text)(values)
        assert is_kept.sum(axis=1).max() <= 3 and is_kept.mean(axis=0).max() < 0.2
