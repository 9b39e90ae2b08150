import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_friedman1
from sklearn.linear_model import BayesianRidge

from goodshape import Regressor


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def surface(n, seed, noise=0.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + noise * rng.normal(size=n)


def test_noise_free_data_gets_many_digits():
    assert (
        rmse(Regressor(n_members=2, random_state=0).fit(*surface(400, 0)), *surface(500, 1)) < 1e-4
    )


def test_a_small_exact_table_is_not_taken_for_noisy():
    model = Regressor(n_members=2, random_state=0).fit(*make_friedman1(110, random_state=0))
    assert rmse(model, *make_friedman1(500, random_state=1)) < 0.2


def test_noise_is_not_interpolated():
    for seed in range(2):
        model = Regressor(random_state=seed).fit(*make_friedman1(300, noise=1, random_state=seed))
        assert rmse(model, *make_friedman1(1000, random_state=9)) < 1  # the noise


def test_noise_and_relevance_are_found():
    X, y = surface(600, 0, 0.1)
    model = Regressor(random_state=0).fit(X, 50 * y)
    assert model.noise_ == pytest.approx(5, rel=0.15)
    assert 5 < model.n_effective_parameters_ < 150
    assert model.relevance_[2] < 0.1 * model.relevance_[:2].min()
    test, truth = surface(500, 1)
    assert rmse(model, test, 50 * truth) < 2.5


def test_each_output_has_its_own_noise():
    (X, quiet), loud = surface(400, 0, 0.02), surface(400, 0, 0.3)[1]
    loud = np.random.default_rng(1).permutation(loud - quiet) + X[:, 2]
    assert_allclose(
        Regressor(random_state=0).fit(X, np.c_[quiet, loud]).noise_, [0.02, 0.28], rtol=0.25
    )


def test_a_linear_model_agrees_with_bayesian_ridge():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 4))
    y = X @ [1, -1, 1, -1] + rng.normal(size=200)
    (mean, sd), (peer, peer_sd) = (
        model.fit(X, y).predict(X, return_std=True) for model in (Regressor(()), BayesianRidge())
    )
    assert_allclose(mean, peer, atol=0.05)
    assert_allclose(sd, peer_sd, rtol=0.15)


@pytest.mark.parametrize(
    "options", [{}, {"hidden_layer_sizes": (80, 80), "solver": "adam", "n_members": 1}]
)
def test_pure_noise_is_not_fitted(options):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 6)), rng.normal(size=3000)
    n = 1000 if options else 200
    assert rmse(Regressor(random_state=0, **options).fit(X[:n], y[:n]), X[n:], y[n:]) < 1.06


def test_xor_and_a_fast_wave_are_not_taken_for_noise():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert_allclose(
        Regressor(random_state=0).fit(corners, [0, 1, 1, 0]).predict(corners),
        [0, 1, 1, 0],
        atol=1e-4,
    )
    x = np.linspace(0, 1, 200)[:, None]
    assert (
        Regressor(n_members=2, random_state=0).fit(x, np.sin(30 * x)).score(x, np.sin(30 * x))
        > 0.999
    )


def test_decades_get_a_logarithm_and_zero_stays_finite():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"rate": 10 ** rng.uniform(-3, 3, 300), "angle": rng.uniform(0, 1, 300)})
    y = (X.rate**0.7 * (1 + X.angle)).rename("stress")
    model = Regressor(random_state=0).fit(X, y * rng.lognormal(0, 0.02, 300))
    assert "inputs rate." in model.notes_[0]
    assert "targets stress." in model.notes_[1]
    assert_allclose(model.predict(X), y, rtol=0.05)
    low, high = model.predict_interval(X)
    assert (low > 0).all()
    assert np.median(high / low) == pytest.approx(1.07, abs=0.02)
    odd = pd.DataFrame({"rate": [0, -5, 1e300], "angle": 0.5})
    assert np.isfinite(model.predict(odd)).all()
    assert (model.flags(odd) == "outside the data: rate").all()

    chosen = Regressor(log_inputs=["angle"], log_targets=False, max_iter=2).fit(X, y)
    assert chosen.notes_ == ("Used a log-like scale for the inputs angle.",)


@pytest.mark.parametrize("cap", [4, 30, 200, 1000])
def test_max_weights_caps_the_whole_model(cap):
    assert (
        cap / 2
        < Regressor(max_weights=cap, max_iter=3).fit(*surface(200, 0, 0.1)).n_weights_
        <= cap
    )


def test_an_impossible_cap_is_refused():
    with pytest.raises(ValueError, match="max_weights is 20"):
        Regressor((30,), max_weights=20).fit(*surface(50, 0))


def test_whole_weights_equal_repeated_rows():
    X, y = surface(80, 0, 0.1)
    counts = np.random.default_rng(0).integers(0, 4, 80)
    weighted = Regressor(random_state=0).fit(X, y, sample_weight=counts)
    repeated = Regressor(random_state=0).fit(X.repeat(counts, 0), y.repeat(counts))
    assert_array_equal(weighted.predict(X), repeated.predict(X))


@pytest.mark.parametrize("weight", [1 / 200, 1e6])
def test_the_scale_of_weights_is_not_an_amount_of_data(weight):
    X, y = surface(200, 0, 0.2)
    scaled = Regressor(random_state=0).fit(X, y, sample_weight=np.full(200, weight))
    assert_array_equal(scaled.predict(X), Regressor(random_state=0).fit(X, y).predict(X))


def test_text_columns_are_categories():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"alloy": rng.choice(["None", "steel", "zinc"], 150), "x": rng.normal(size=150)}
    )
    y = X.x + X.alloy.map({"None": 0, "steel": 5, "zinc": -2}) + rng.normal(0, 0.05, 150)
    model = Regressor(random_state=0).fit(X, y)
    new = pd.DataFrame({"x": 0.0, "alloy": ["steel", "zinc ", "gold", None]})
    assert_allclose(model.predict(new)[:2], [5, -2], atol=0.1)
    assert list(model.flags(new)) == ["", "", "unseen category: alloy", "imputed: alloy"]


@pytest.mark.parametrize(
    "options", [{}, {"log_inputs": True, "log_targets": True}, {"augmentation": 0.5}]
)
def test_the_jacobian_matches_differences_in_raw_units(options):
    X, y = surface(60, 0)
    X, y = (X + 2) * [1, 1e3, 1e-3], np.c_[np.exp(y), 1e4 * (2 + X[:, 2])]
    model = Regressor((6,), n_members=2, max_iter=5, random_state=0, **options).fit(X, y)
    for column, step in enumerate(np.diag(1e-5 * X.std(0))):
        slope = (model.predict(X + step) - model.predict(X - step)) / (2 * step[column])
        assert_allclose(
            model.jacobian(X)[:, :, column], slope, rtol=1e-4, atol=1e-7 * abs(slope).max()
        )


def test_a_fast_wave_under_noise_is_found():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (500, 1))
    wave = np.sin(40 * x[:, 0])
    assert rmse(Regressor(random_state=0).fit(x, wave + rng.normal(0, 0.2, 500)), x, wave) < 0.1


def test_a_few_rows_that_are_nearly_all_zero_get_no_logarithm():
    from scipy.stats import qmc

    X = 8 * qmc.LatinHypercube(2, seed=1).random(10) - 2
    y = X[:, 0] * np.exp(-(X**2).sum(axis=1))
    model = Regressor(random_state=0).fit((X + 2) / 8, y)
    grid = np.random.default_rng(0).random((500, 2))
    assert np.abs(model.predict(grid)).max() < 10 * np.abs(y).max()
    assert np.isfinite(model.predict_interval(grid)).all()
