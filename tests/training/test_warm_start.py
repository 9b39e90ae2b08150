from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error as rmse

from goodshape import Classifier, Regressor, load

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
FORMAT_1 = Path(__file__).parents[1] / "model" / "format1"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(
    params=[{}, {"hidden_layer_sizes": (8,), "n_members": 2}], ids=["default", "described"]
)
def options(request):
    return {"warm_start": True, "random_state": 0, "n_jobs": 1, **request.param}


def truth(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] ** 2


def sample(rng, n_rows, low=-1.0, high=1.0):
    X = rng.uniform([low, -1], [high, 1], (n_rows, 2))
    return X, truth(X) + rng.normal(0, 0.1, n_rows)


def test_columns_are_matched_by_name(rng, options):
    X, y = sample(rng, 60)
    frame, Y = pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame({"p": y, "q": 50 - y})
    model = Regressor(**options).fit(frame, Y).fit(frame[["b", "a"]], Y[["q", "p"]])
    assert rmse(Y, model.predict(frame)) < 0.12


def test_a_column_that_was_constant_is_used(rng, options):
    X = np.column_stack([rng.uniform(-1, 1, 140), np.append(np.zeros(60), rng.uniform(-1, 1, 80))])
    y = np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 140)
    model = Regressor(**options).fit(X[:60], y[:60]).fit(X[60:], y[60:])
    assert rmse(y, model.predict(X)) < 0.14


def test_a_target_that_was_constant_is_learnt(rng, options):
    X, y = sample(rng, 120)
    Y = np.column_stack([y, X[:, 0] * (np.arange(120) >= 30)])
    model = Regressor(**options).fit(X[:30], Y[:30]).fit(X[30:], Y[30:])
    assert rmse(X[:, 0], model.predict(X)[:, 1]) < 0.2


@pytest.mark.parametrize("n_rows", [1, 5])
def test_a_few_new_rows_erase_nothing(rng, options, n_rows):
    model, new = Regressor(**options).fit(*sample(rng, 80)), sample(rng, 500)[0]
    before = rmse(truth(new), model.predict(new))
    assert rmse(truth(new), model.fit(*sample(rng, n_rows)).predict(new)) < 1.3 * before
    assert_allclose(model.noise_, 0.1, rtol=0.4)


@pytest.mark.parametrize("n_rows", [40, 100])
def test_a_new_region_is_learnt_and_the_old_one_kept(rng, options, n_rows):
    model = Regressor(**options).fit(*sample(rng, 80)).fit(*sample(rng, n_rows, 1, 3))
    old, new = sample(rng, 500)[0], sample(rng, 500, 1, 3)[0]
    assert rmse(truth(old), model.predict(old)) < 0.1
    assert rmse(truth(new), model.predict(new)) < 0.15
    assert not model.flags([[-0.5, 0.0], [2.5, 0.0]]).any()


def test_the_effect_of_a_category_is_remembered(rng, options):
    def frame(n_rows, low, high):
        X, y = sample(rng, n_rows, low, high)
        kinds = rng.choice(["on", "off"], n_rows)
        return pd.DataFrame(X, columns=["a", "b"]).assign(kind=kinds), y + 2 * (kinds == "on")

    model = Regressor(**options).fit(*frame(80, -1, 1)).fit(*frame(40, 1, 3))
    X, y = frame(300, -1, 1)
    assert rmse(y, model.predict(X)) < 0.2


def test_new_rows_may_lack_some_classes(rng, options):
    codes = np.arange(390) % 3
    X, y = 4 * np.eye(3, 2)[codes] + rng.normal(0, 0.7, (390, 2)), np.array(list("abc"))[codes]
    model, later = Classifier(**options).fit(X[:60], y[:60]), 60 + np.flatnonzero(codes[:30])
    model.fit(X[later], y[later])
    assert_array_equal(model.classes_, list("abc"))
    assert model.score(X[90:], y[90:]) > 0.95
    with pytest.raises(ValueError, match="warm_start cannot change"):
        model.fit(X[:4], list("abcd"))


def test_another_network_is_refused(rng, options):
    X, y = sample(rng, 20)
    with pytest.raises(ValueError, match="warm_start cannot change"):
        Regressor(**options).fit(X, y).set_params(hidden_layer_sizes=(3,)).fit(X, y)


@pytest.mark.parametrize("name", ["default", "logarithms", "augmented", "adam", "classes"])
def test_a_model_of_format_1_goes_on(rng, name, tmp_path):
    X = pd.DataFrame({"x": rng.normal(size=306), "rate": 10 ** rng.uniform(-2, 2, 306)})
    X = X.assign(kind=rng.choice(list("abc"), 306), fixed=3.0)
    y = v = np.sin(X.x) + (X.kind == "a") + rng.normal(0, 0.05, 306)
    if name == "classes":
        y = np.array(["lo", "mid", "hi"])[np.digitize(v, [0, 1])]
    elif name in ("logarithms", "augmented"):
        y = pd.DataFrame({"u": X.rate * rng.lognormal(0, 0.05, 306), "v": v})
    model = load(FORMAT_1 / f"{name}.npz").set_params(warm_start=True, n_jobs=1)
    before = 1 - model.score(X[6:], y[6:])
    model.fit(X[:6], y[:6]).save(tmp_path / "model")
    assert 1 - load(tmp_path / "model").score(X[6:], y[6:]) < 1.5 * before + 0.01
