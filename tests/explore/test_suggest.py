from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.integrate import quad
from scipy.spatial.distance import pdist
from scipy.stats import norm, qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern

from goodshape import Classifier, Regressor
from goodshape.explore.improvement import log_expected_improvement
from goodshape.explore.kriging import Kriging
from goodshape.explore.suggest import GOALS, suggest
from goodshape.inference.covariances import Radial

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
UNIT = {0: (0.0, 1.0), 1: (0.0, 1.0)}


def fit(X, y):
    return Regressor(random_state=0, n_jobs=1).fit(X, y)


def bowl(X):
    return (X[:, 0] - 0.3) ** 2 + 2 * (X[:, 1] - 0.6) ** 2


def front(X):
    return np.tanh(20 * (X[:, 0] + X[:, 1] - 0.5))


@pytest.fixture(scope="module")
def design():
    X = qmc.LatinHypercube(2, seed=0).random(20)
    return fit(X, bowl(X)), X, bowl(X)


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({
        "heat": rng.uniform(20, 80, 28).astype(np.float32),
        "blades": rng.choice([2, 3, 8], 28),
        "rpm": rng.integers(500, 9000, 28),
        "alloy": pd.Categorical(rng.choice([10, 20], 28)),
        "oil": rng.choice(["a", "b"], 28),
        "lid": rng.random(28) < 0.5,
        "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 60, 28), "D"),
    })  # fmt: skip
    y = X.heat / 20 + X.blades + 2 * (X.oil == "a")
    return fit(X, y), X, y


def test_the_posterior_is_scikit_learns():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(15, 2)), rng.normal(size=(6, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 15)
    kriging = Kriging.fit(X.T, y, np.arange(2), Radial(2.5))
    process, standard = kriging.process, (y - y.mean()) / y.std()
    kernel = Matern(np.exp(-process.parameters[0]), nu=2.5)
    kernel += process.linear * DotProduct(process.linear**-0.5)

    def oracle(X, y, noise):
        return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(X, y)

    mean, covariance = oracle(X, standard, process.noise).predict(new, return_cov=True)
    ours = kriging.joint(new.T)
    np.testing.assert_allclose(ours[0], mean, atol=1e-6)
    np.testing.assert_allclose(ours[1] / kriging.amplitude, covariance, atol=1e-6)
    noise = np.append(np.full(15, process.noise), [0.0, 0.0])
    believer = oracle(np.vstack([X, new[:2]]), np.append(standard, mean[:2]), noise)
    variance = kriging.marginal(new[2:].T, new[:2].T)[1] / kriging.amplitude
    np.testing.assert_allclose(variance, believer.predict(new[2:], True)[1] ** 2, atol=1e-6)


@pytest.mark.parametrize("gain", [-12.0, -1.0, 0.5, 100.0])
def test_expected_improvement_is_its_integral(gain):
    ends = max(0.0, gain - 20), max(0.0, gain) + 20
    expected = quad(lambda g: g * norm.pdf(g, gain, 2.0), *ends, epsabs=0)[0]
    ours = log_expected_improvement(np.array([gain]), np.array([2.0]))
    np.testing.assert_allclose(np.exp(ours), expected, rtol=1e-6)


def test_a_hopeless_improvement_is_still_ranked():
    scores = log_expected_improvement(-np.logspace(0, 12, 50), np.ones(50))
    assert np.isfinite(scores).all() and (np.diff(scores) < 0).all()


def test_runs_gather_at_a_front_and_beat_a_latin_hypercube():
    X, test = qmc.LatinHypercube(2, seed=0).random(20), np.random.default_rng(0).random((999, 2))
    model = fit(X, front(X))
    for _ in range(4):
        X = np.vstack([X, suggest(model, X, front(X), 10, bounds=UNIT)])
    assert (np.abs(X[20:].sum(axis=1) - 0.5) < 0.15).mean() > 0.22  # it is 0.15 of the square
    ours, theirs = (
        np.std(fit(each, front(each)).predict(test) - front(test))
        for each in (X, qmc.LatinHypercube(2, seed=1).random(60))
    )
    assert ours < 0.6 * theirs


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1)])
def test_it_finds_an_optimum(design, goal, sign):
    _, X, y = design
    new = suggest(fit(X, sign * y), X, sign * y, 2, goal)
    np.testing.assert_allclose(new[0], [0.3, 0.6], atol=0.02)


@pytest.mark.parametrize("goal", GOALS)
def test_runs_are_new_bounded_and_deterministic(design, goal):
    model, X, y = design
    bounds = {0: (0.5, 1.5)}
    new = suggest(model, X, y, 6, goal, bounds)
    assert new.shape == (6, 2) and pdist(np.vstack([X, new])).min() > 9e-5
    assert (new >= [0.5, X[:, 1].min()]).all() and (new <= [1.5, X[:, 1].max()]).all()
    np.testing.assert_array_equal(new, suggest(model, X, y, 6, goal, bounds))
    assert (suggest(model, X, y, 2, goal, {1: 0.25})[:, 1] == 0.25).all()


def test_pending_runs_are_allowed_for(design):
    model, X, y = design
    first = suggest(model, X, y, 3)
    second = suggest(model, np.vstack([X, first]), np.append(y, [np.nan] * 3), 3)
    assert pdist(np.vstack([first, second])).min() > 0.1


def test_each_output_can_guide(design):
    X = design[1]
    y = pd.DataFrame({"cost": bowl(X), "gain": X[:, 0] - X[:, 1]})
    model, turned = fit(X, y), y[["gain", "cost"]]
    assert suggest(model, X, turned).shape == (4, 2)
    assert suggest(model, X, turned, 1, "maximize", UNIT, "gain").tolist() == [[1.0, 0.0]]
    with pytest.raises(ValueError, match="name one of cost, gain"):
        suggest(model, X, y, goal="minimize")


@pytest.mark.parametrize("goal", ["accuracy", "minimize"])
def test_a_frame_gets_its_own_kinds_of_value(mixed, goal):
    model, X, y = mixed
    given = X.iloc[:, ::-1].assign(note="old")
    new = suggest(model, given, y, 5, goal)
    assert list(new) == list(given) and new.note.isna().all()
    assert new[list(X)].dtypes.equals(X.dtypes) and new[list(X)].notna().all(axis=None)
    assert set(new.blades) <= {2, 3, 8} and (new.day == new.day.dt.normalize()).all()


def test_bounds_open_a_column_of_whole_numbers(mixed):
    assert set(suggest(*mixed, 8, bounds={"blades": (4, 7)}).blades) <= {4, 5, 6, 7}
    assert (suggest(*mixed, 8, bounds={"blades": (3.5, 3.9)}).blades % 1 > 0).all()


def test_other_forms_of_table_come_back_as_they_were(mixed):
    model, X, y = mixed
    expected = suggest(model, X, y)
    new = suggest(model, pl.from_pandas(X.astype({"alloy": int})), y)
    assert isinstance(new, pl.DataFrame) and new["rpm"].to_list() == expected.rpm.tolist()
    assert suggest(model, X.to_numpy(), y)[:, 4].tolist() == expected.oil.tolist()
    texts = suggest(model, X.assign(day=X.day.dt.strftime("%Y/%m/%d")), y).day
    assert texts.tolist() == expected.day.dt.strftime("%Y/%m/%d").tolist()


@pytest.mark.parametrize("goal", GOALS)
def test_a_small_space_is_used_up(goal):
    grid = pd.DataFrame(product([1, 2, 4], "abc", [0, 1]), columns=["k", "c", "on"])
    X, rest = grid.drop([1, 8, 9, 16]), grid.loc[[8, 9, 16]]
    y = X.k + 2.0 * (X.c == "b") + X.on
    model, X, y = fit(X, y), pd.concat([X, grid.loc[[1]]]), np.append(y, np.nan)
    assert sorted(suggest(model, X, y, 3, goal).to_numpy().tolist()) == rest.to_numpy().tolist()
    with pytest.raises(ValueError, match=r"Only 3 new runs are left, and 4 .* k \(3 values\)"):
        suggest(model, X, y, 4, goal)
    with pytest.raises(ValueError, match="No new run is left"):
        suggest(model, X, y, 1, goal, {"k": 1})


@pytest.mark.parametrize("goal", ["accuracy", "minimize"])
def test_odd_tables_get_runs(design, goal):
    model, X, y = design
    many = np.random.default_rng(0).random((2000, 2))
    holed = np.where(np.eye(20, 2), np.nan, X)
    for inputs, values in (X, 0 * y), (holed, y), (X[:3], y[:3]), (many, bowl(many)):
        new = suggest(model, inputs, values, 2, goal)
        assert np.isfinite(new).all() and pdist(new) > 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"goal": "minimise"}, "goal must be"),
        ({"n": 0}, "n must be"),
        ({"n": 2.0}, "n must be"),
        ({"y": np.ones(5)}, "X has 20 rows and y has 5"),
        ({"y": np.ones((20, 2))}, "y has 2 columns"),
        ({"y": np.full(20, np.nan)}, "at least 3 runs"),
        ({"y": np.full(20, np.inf)}, "infinity in column"),
        ({"bounds": {0: 0.5, 1: 0.5}}, "Every input is fixed"),
    ],
)
def test_bad_arguments_are_named(design, change, message):
    model, X, y = design
    with pytest.raises(ValueError, match=message):
        suggest(**{"model": model, "X": X, "y": y} | change)


def test_a_classifier_is_refused(design):
    _, X, y = design
    with pytest.raises(ValueError, match="has classes"):
        suggest(Classifier(hidden_layer_sizes=()).fit(X, y > 0.3), X, y > 0.3)


def test_once_the_optimum_is_certain_runs_go_elsewhere(design):
    X = design[1]
    new = suggest(fit(X, X.sum(axis=1)), X, X.sum(axis=1), 4, "minimize", UNIT)
    assert new[0].tolist() == [0, 0] and pdist(new).min() > 0.05


def test_on_a_log_scale_runs_go_where_the_values_are_large():
    X = qmc.LatinHypercube(2, seed=0).random(20)
    y = np.exp(-12 * X[:, 0] + np.sin(5 * X[:, 1]))
    model = Regressor(log_targets=True, random_state=0, n_jobs=1).fit(X, y)
    assert suggest(model, X, y, 6)[:, 0].mean() < 0.3
