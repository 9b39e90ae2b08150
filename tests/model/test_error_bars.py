import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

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
