import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import qmc

from goodshape import Regressor, load
from goodshape.objectives.curvature import ResidualSpace, WeightSpace
from goodshape.training.settings import SOLVERS


def coverage(model, X, y, level=0.9):
    low, high = model.predict_interval(X, level)
    return np.mean((low <= y) & (y <= high))


def wave(x, rng):
    return x, np.sin(2 * x[:, 0]) + rng.normal(0, 0.1, len(x))


def test_both_spaces_give_the_posterior_of_a_linear_model():
    rng = np.random.default_rng(0)
    jacobian, decay = rng.normal(size=(3, 6)), rng.uniform(0.5, 2, 6)
    covariance = np.linalg.inv(jacobian.T @ jacobian + np.diag(decay))
    for space in (WeightSpace(jacobian.T @ jacobian, decay), ResidualSpace(jacobian, decay)):
        assert_allclose(space.effective_parameters(), 1 - decay * covariance.diagonal(), atol=1e-10)
        assert_allclose(np.cov(space.draw(100_000, rng)[0].T), covariance, atol=0.02)


def test_intervals_cover_their_level_and_survive_a_small_file(tmp_path):
    rng = np.random.default_rng(0)
    model = Regressor(random_state=0).fit(*wave(rng.uniform(-2, 2, (800, 2)), rng))
    X, y = wave(rng.uniform(-2, 2, (5000, 2)), rng)
    for level in (0.5, 0.9, 0.99):
        assert coverage(model, X, y, level) == pytest.approx(level, abs=0.04)
    model.save(tmp_path / "m.npz")
    assert (tmp_path / "m.npz").stat().st_size < 20 * model.n_weights_ + 600_000  # and the draws
    assert_array_equal(load(tmp_path / "m.npz").predict_interval(X), model.predict_interval(X))
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_interval(X, 90)


@pytest.mark.parametrize(
    "options",
    [
        {},
        *({"solver": solver, "n_members": 1, "hidden_layer_sizes": (20,)} for solver in SOLVERS),
        {"hidden_layer_sizes": (60, 60), "solver": "adam", "alpha": 0.01},
        {"hidden_layer_sizes": (20,), "alpha": 0.01, "early_stopping": True},
    ],
    ids=str,
)
def test_error_bars_widen_in_a_gap_and_outside(options):
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], (200, 1)) * rng.uniform(1.5, 3, (200, 1))
    model = Regressor(random_state=0, **options).fit(*wave(x, rng))
    inside, gap, outside = model.predict([[2.2], [0.0], [6.0]], return_std=True)[1]
    assert 0.06 < inside < 0.3
    assert gap > 1.1 * inside
    assert outside > 2 * inside


def test_an_oversampled_log_is_not_overconfident():
    def log(seed, n):
        noise = np.random.default_rng(seed).normal(size=(n, 4))
        slow = lfilter([1], [1, -0.97], lfilter([1], [1, -0.9], noise, axis=0), axis=0) / 35
        return slow[:, :3], np.tanh(slow[:, 0]) + 0.2 * slow[:, 3]

    model = Regressor(random_state=0).fit(*log(0, 2400))
    assert coverage(model, *log(1, 20_000)) > 0.78
    assert model.score(*log(1, 20_000)) > 0.75


def test_intervals_follow_noise_that_varies_with_an_input_that_sets_no_mean():
    def rows(n):
        X = rng.uniform(size=(n, 2))
        return X, np.sin(4 * X[:, 0]) + rng.normal(size=n) * (0.02 + 0.4 * X[:, 1] ** 2)

    rng = np.random.default_rng(0)
    model, (X, y) = Regressor(random_state=0).fit(*rows(800)), rows(8000)
    for quarter in range(4):
        part = (4 * X[:, 1]).astype(int) == quarter
        assert coverage(model, X[part], y[part]) == pytest.approx(0.9, abs=0.05)
    quiet, loud = model.predict([[0.5, 0.1], [0.5, 0.9]], return_std=True)[1]
    assert (quiet, loud) == pytest.approx((0.028, 0.344), rel=0.3)


def test_skewed_noise_gets_a_skewed_interval():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(9000, 1))
    y = np.sin(4 * X[:, 0]) + 0.2 * (rng.exponential(size=9000) - 1)
    low, high = Regressor(random_state=0).fit(X[:800], y[:800]).predict_interval(X[800:])
    assert (np.mean(y[800:] < low), np.mean(y[800:] > high)) == pytest.approx(
        (0.05, 0.05), abs=0.03
    )


def test_on_exact_data_intervals_shrink_at_the_runs_and_hold_between_them():
    def branin(U):
        a, b = 15 * U[:, 0] - 5, 15 * U[:, 1]
        return (b - 0.129 * a**2 + 1.59 * a - 6) ** 2 + 9.6 * np.cos(a) + 10

    new, covered = np.random.default_rng(0).uniform(size=(1000, 2)), []
    for seed in range(3):
        runs = qmc.LatinHypercube(2, seed=seed).random(30)
        model = Regressor(random_state=0).fit(runs, branin(runs))
        at, between = (np.median(np.ptp(model.predict_interval(X), axis=0)) for X in (runs, new))
        assert at < 0.5 * between
        covered.append(coverage(model, new, branin(new)))
    assert 0.8 < np.mean(covered) < 0.99


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_rows", [2, 3, 5, 8])
def test_a_handful_of_rows_gives_wide_intervals(n_rows):
    rng, covered = np.random.default_rng(0), []
    for _ in range(6):
        X = rng.uniform(-1, 1, (n_rows + 300, 2))
        y = np.sin(3 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.2, len(X))
        model = Regressor(random_state=0).fit(X[:n_rows], y[:n_rows])
        covered.append(coverage(model, X[n_rows:], y[n_rows:]))
    assert np.mean(covered) > 0.85


def test_a_target_that_was_never_negative_stays_so_inside_the_training_range():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (300, 2))
    model = Regressor(random_state=0).fit(X, np.maximum(X[:, 0] + rng.normal(0, 0.1, 300), 0))
    assert min(model.predict(X).min(), model.predict_interval(X, 0.99)[0].min()) == 0
    line = Regressor((), log_targets=False).fit(X, 2 + X[:, 0])
    assert line.predict([[-5, 0]]) == pytest.approx(-3, abs=0.01)


def test_far_outside_the_data_only_inputs_that_matter_widen_and_no_bound_explodes():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(300, 2))
    y = np.exp(5 * X[:, 0] + rng.normal(0, 0.1, 300))
    model = Regressor((4,), random_state=0).fit(X, y)
    low, high = model.predict_interval([[0.5, 0.5], [0.5, 3.0], [20.0, 0.5]])
    ratios = high / low
    assert ratios[0] < ratios[1] < ratios[2] < 1e6
    columns, reach = model.model_.inputs, model.model_.error_bars.reach
    assert (
        columns.overshoot(np.array([[0.5], [3.0]]), reach)
        < 0.5
        < columns.overshoot(np.array([[3.0], [0.5]]), reach)
    )
