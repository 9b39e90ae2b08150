"""Tables that are odd but legitimate get sensible fits, without numerical warnings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from goodshape import Classifier, Regressor

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:Imputed")


def fit(X, y, **options):
    return Regressor(random_state=0, n_jobs=1).fit(X, y, **options)


def classify(X, y, **options):
    return Classifier(random_state=0, n_jobs=1).fit(X, y, **options)


def plane(n_rows, noise=0.01):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n_rows, 2))
    return X, X @ [2.0, -1.0] + rng.normal(0, noise, n_rows)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 4, 5, 8, 11, 12, 15])
def test_a_few_rows_of_a_line(n_rows):
    x = np.arange(n_rows, dtype=float)[:, None]
    model = fit(x, 3 * x[:, 0] - 2)
    mean, deviation = model.predict(x, return_std=True)
    assert_allclose(mean, 3 * x[:, 0] - 2, atol=0.3)
    assert np.isfinite(deviation).all()


@pytest.mark.parametrize("n_rows", [2, 3, 4, 6, 11, 12, 15])
def test_a_few_rows_of_two_classes(n_rows):
    x = np.arange(n_rows, dtype=float)[:, None]
    y = x[:, 0] >= n_rows // 2
    assert classify(x, y).score(x, y) == 1


def test_a_class_with_one_row():
    X, y = plane(29)
    labels = np.where(y > 0, "high", "low")
    labels[0] = "lone"
    model = classify(X, labels)
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, labels) > 0.9


def test_one_class():
    assert_allclose(classify(plane(20)[0], ["a"] * 20).predict_proba([[0.0, 0.0]]), 1)


@pytest.mark.parametrize("filling", [np.nan, 7.0])
def test_a_column_that_says_nothing(filling):
    X, y = plane(25)
    X = np.column_stack([X, np.full(25, filling)])
    model = fit(X, y)
    assert_allclose(model.predict(X), y, atol=0.05)
    assert model.relevance_[2] == 0


def test_inputs_that_all_say_nothing():
    y = plane(25)[1]
    assert_allclose(fit(np.ones((25, 2)), y).predict([[1.0, 1.0]]), y.mean(), atol=0.05)


def test_a_text_column_with_a_new_name_in_every_row():
    X, y = plane(25)
    frame = pd.DataFrame(
        {"a": X[:, 0], "b": X[:, 1], "name": [f"row {c}" for c in "abcdefghijklmnopqrstuvwxy"]}
    )
    assert_allclose(fit(frame, y).predict(frame.assign(name="new")), y, atol=0.2)


@pytest.mark.parametrize("constant", [0.0, 5.0])
def test_a_constant_target_among_others(constant):
    X = plane(29)[0]
    Y = np.column_stack([np.sin(3 * X[:, 0]), np.full(29, constant)])
    predicted = fit(X, Y).predict(0.8 * X)
    assert_allclose(predicted[:, 0], np.sin(2.4 * X[:, 0]), atol=0.02)
    assert_allclose(predicted[:, 1], constant, atol=1e-12)


@pytest.mark.parametrize("n_groups", [2, 3])
@pytest.mark.parametrize("n_rows", [6, 36])
def test_very_few_groups(n_groups, n_rows):
    (X, y), groups = plane(n_rows), np.arange(n_rows) % n_groups
    assert_allclose(fit(X, y, groups=groups).predict(X), y, atol=0.15)


def test_groups_that_are_the_classes():
    X, y = plane(40)
    assert classify(X, y > 0, groups=y > 0).score(X, y > 0) > 0.9


def test_single_precision():
    X, y = plane(25)
    assert_allclose(fit(np.float32(X), np.float32(y)).predict(np.float32(X)), y, atol=0.05)


@pytest.mark.parametrize(("unit", "offset"), [(1e-150, 0), (1e150, 0), (1.0, 1e9)])
def test_extreme_units(unit, offset):
    X, y = plane(25)
    model = fit(X / unit + offset, y * unit + offset)
    mean, deviation = model.predict(X / unit + offset, return_std=True)
    assert_allclose((mean - offset) / unit, y, atol=0.05)
    assert (deviation / unit > 0.002).all() and (deviation / unit < 0.1).all()


@pytest.mark.parametrize("ratio", [1e-12, 1e6, 1e12])
def test_one_row_of_a_very_different_weight(ratio):
    X, y = plane(25)
    model = fit(X, y, sample_weight=np.append(ratio, np.ones(24)))
    assert_allclose(model.predict(X), y, atol=0.1)


def test_a_classifier_with_one_very_heavy_row():
    X, y = plane(25)
    assert classify(X, y > 0, sample_weight=np.append(1e6, np.ones(24))).score(X, y > 0) > 0.8


def test_copies_of_noise_are_not_taken_for_signal():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    assert fit(np.tile(X, (4, 1)), np.tile(y, 4)).predict(X).std() < 0.5 * y.std()
