"""Which rows a report rests on, and what it says of the fit."""

import copy

import numpy as np
import pandas as pd
import pytest
from lazy import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neural_network import MLPClassifier, MLPRegressor

from goodshape import Regressor, diagnose, load
from goodshape.diagnosis import predictions
from goodshape.diagnosis.provenance import Source

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
ALL = RNG.uniform(-1, 1, (300, 2))
TRUTH = np.sin(3 * ALL[:, 0]) + ALL[:, 1] ** 2 + RNG.normal(0, 0.05, 300)
X, Y, NEW_X, NEW_Y = ALL[:200], TRUTH[:200], ALL[200:], TRUTH[200:]
GLITCHED = Y + 40 * np.isin(np.arange(200), [7, 150])


def fitted(y=Y, **options):
    return Regressor((8,), n_jobs=1, random_state=0, **options).fit(X, y)


def mlp(kind=MLPRegressor, alpha=0.1):
    return kind(
        hidden_layer_sizes=(8,), activation="tanh", solver="lbfgs", alpha=alpha, random_state=0
    )


def kinds(report):
    return [finding.kind for finding in report.findings]


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.fixture(scope="module")
def model():
    return fitted()


def test_training_rows_are_predicted_out_of_fold_in_any_order(model):
    report = diagnose(model, X[::-1], Y[::-1])
    assert report.predictions.description == "200 training rows, predicted out of fold"
    assert_allclose(rmse(report.predictions.errors), model.cv_scores_.network.iloc[0])
    assert 0.85 <= report.predictions.coverage(0) <= 0.95
    assert report.verdict.startswith("Healthy")


@pytest.mark.parametrize("rows", [slice(200, None), slice(None)], ids=["alone", "mixed"])
def test_new_rows_are_scored_by_themselves(model, rows):
    report = diagnose(model, ALL[rows], TRUTH[rows])
    assert report.predictions.description == "100 new rows"
    assert_allclose(report.assessments[0].values("RMSE")["y0"], rmse(NEW_Y - model.predict(NEW_X)))
    assert report.is_healthy


def test_rows_that_may_have_been_seen_are_not_called_new(model):
    assert diagnose(model, X.astype(np.float32), Y).predictions.source == Source.GIVEN
    warm = copy.copy(model).set_params(warm_start=True).fit(X[:50], Y[:50])
    assert diagnose(warm, NEW_X, NEW_Y).predictions.source == Source.GIVEN


def test_a_loaded_model_knows_its_table_by_the_digest(model, tmp_path):
    model.save(tmp_path / "m.npz")
    own, other = (diagnose(load(tmp_path / "m.npz"), *t) for t in ((X, Y), (X[1:], Y[1:])))
    assert (own.predictions.source, other.predictions.source) == (Source.SEEN, Source.GIVEN)
    assert [each.is_held_out for each in own.assessments] == [True]
    assert [each.is_held_out for each in other.assessments] == [False, True]
    assert own.is_healthy


def test_healthy_needs_held_out_rows():
    fixed = fitted(alpha=1e-3, n_members=1)
    for report in (diagnose(fixed, X, Y), diagnose(mlp().fit(X, Y), X, Y)):
        assert report.findings == []
        assert "no held-out rows" in report.verdict
        assert "healthy" not in str(report).lower()
    assert diagnose(fixed, NEW_X, NEW_Y).is_healthy


def test_a_linear_truth_is_no_fault():
    y = X @ [1.0, 2.0] + np.random.default_rng(1).normal(0, 0.3, 200)
    report = diagnose(Regressor(n_jobs=1, random_state=0).fit(X, y), X, y)
    assert report.is_healthy
    assert "does not beat the linear model" in report.remarks[0]


def test_noise_is_no_better_than_the_mean():
    y = np.random.default_rng(1).normal(size=200)
    assert "no better than the baseline" in kinds(diagnose(fitted(y), X, y))


def test_a_constant_torch_model():
    module = torch.nn.Sequential(torch.nn.Linear(2, 1))
    torch.nn.init.zeros_(module[0].weight)
    expected = ["constant model", "no better than the baseline", "worse than linear"]
    assert kinds(diagnose(module, X, Y)) == expected


def test_discounted_rows_and_codes_are_named_even_in_a_sample(monkeypatch):
    y = pd.Series(GLITCHED, 1000 + np.arange(200)).mask(np.arange(200) == 30, -999)
    inputs = pd.DataFrame(X, y.index)
    model = Regressor((8,), n_jobs=1, random_state=0).fit(inputs, y)
    monkeypatch.setattr(predictions, "MAX_ROWS", 50)
    report = diagnose(model, inputs, y)
    assert kinds(report) == ["discounted outliers"]
    assert report.predictions.description.startswith("52 of 199 training rows")
    marked = {each.row: each for each in report.suspects if each.status.startswith("discounted")}
    assert set(marked) == {1007, 1030, 1150}
    assert marked[1030].measured == "-999"
    assert_allclose([float(marked[1000 + r].predicted) for r in (7, 30)], Y[[7, 30]], atol=0.2)
    # By position, these labels now belong to sound rows.
    assert not diagnose(
        model, inputs[::-1].set_axis(y.index), y[::-1]
    ).predictions.is_discounted.any()


@pytest.mark.parametrize(
    "make", [lambda y: fitted(y, outliers="keep"), lambda y: mlp(alpha=10).fit(X, y)]
)
def test_outliers_that_were_kept(make):
    report = diagnose(make(GLITCHED), X, GLITCHED)
    assert kinds(report)[0] in ("outliers", "constant model") and "outliers" in kinds(report)
    assert_array_equal(sorted(each.row for each in report.suspects if each.status), [7, 150])


def test_rows_unlike_the_training_rows(model):
    assert kinds(diagnose(model, NEW_X, NEW_Y + 0.25)) == ["shifted rows"]


def test_an_ignored_class():
    y = np.where(np.arange(200) % 25 == 0, "rare", np.where(X[:, 0] > 0, "a", "b"))
    report = diagnose(mlp(MLPClassifier, 1.0).fit(X, y), X, y)
    assert "'rare'" in report.findings[kinds(report).index("ignored class")].message
    assert report.suspects[0].measured.startswith("rare")
