import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from goodshape.inference.ridge import RidgePath, RidgePosterior, RidgeProblem

both_spaces = pytest.mark.parametrize("n_features", [5, 30], ids=["tall", "wide"])
N_ROWS, PENALTIES = 16, np.array([0.3, 4.0])


def case(n_features):
    rng = np.random.default_rng(0)
    x, new = rng.normal(1, 1, (2, n_features, N_ROWS))
    return x, rng.normal(2, 1, (2, N_ROWS)), rng.uniform(0.3, 2, N_ROWS), new


def covariance(x, w, penalty, has_intercept=False):
    """Of the coefficients, for a noise of 1."""
    x = with_ones(x) if has_intercept else x
    prior = np.full(len(x), penalty)
    prior[-1] *= not has_intercept
    return np.linalg.inv(x * w @ x.T + np.diag(prior))


def with_ones(x):
    return np.vstack([x, np.ones(x.shape[1])])


def quadratic(matrix, x):
    return np.einsum("ar,ab,br->r", x, matrix, x)


def assert_covariance(draws, expected):
    whitened = draws @ np.linalg.cholesky(np.linalg.inv(expected))
    assert_allclose(whitened.T @ whitened / len(draws), np.eye(len(expected)), atol=0.05)


@both_spaces
def test_posterior_predictions(n_features):
    x, y, w, new = case(n_features)
    posterior = RidgePosterior(RidgeProblem(x, y, w), 0.3)
    means, variances = posterior.predict(new)
    assert_allclose(means.T, Ridge(0.3, fit_intercept=False).fit(x.T, y.T, w).predict(new.T))
    assert_allclose(variances, 0.3 * quadratic(covariance(x, w, 0.3), new))
    assert_allclose(posterior.effective_parameters(), w @ quadratic(covariance(x, w, 0.3), x))
    marginal = x.T @ x + np.diag(0.3 / w)
    assert_allclose(posterior.amplitude, quadratic(np.linalg.inv(marginal), y.T) / N_ROWS)


@both_spaces
def test_posterior_leave_one_out(n_features):
    x, y, w, _ = case(n_features)
    means, variances = RidgePosterior(RidgeProblem(x, y, w), 0.3).left_out(np.arange(N_ROWS))
    for row, rest in enumerate(~np.eye(N_ROWS, dtype=bool)):
        ridge = Ridge(0.3, fit_intercept=False).fit(x.T[rest], y.T[rest], w[rest])
        assert_allclose(means[:, row], ridge.predict(x.T)[row])
        expected = 0.3 * quadratic(covariance(x[:, rest], w[rest], 0.3), x)
        assert_allclose(variances[row], expected[row])


@both_spaces
def test_posterior_draws(n_features):
    x, y, w, _ = case(n_features)
    draws = RidgePosterior(RidgeProblem(x, y, w), 0.3).draw(20_000, np.random.default_rng(0))
    assert_covariance(draws, 0.3 * covariance(x, w, 0.3))


@pytest.mark.parametrize("n_rows", [60, 150])
def test_the_penalty_grows_to_near_its_best(n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, n_rows))
    y = rng.normal(0, 0.1, (1, 100)) @ x + rng.normal(0, 0.7, n_rows)
    problem = RidgeProblem(x, y, np.ones(n_rows))

    def error(posterior):
        return np.std(posterior.left_out(np.arange(n_rows))[0] - y)

    least = min(error(RidgePosterior(problem, each)) for each in np.logspace(-6, 3, 30))
    assert error(RidgePosterior(problem, 1e-6)) > 1.1 * least
    assert error(problem.best_posterior(1e-6)) < 1.03 * least


def test_a_right_penalty_is_kept():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 60))
    y = rng.normal(size=(1, 30)) @ x + rng.normal(0, 0.5, 60)
    assert_allclose(RidgeProblem(x, y, np.ones(60)).best_posterior(0.25).penalty, 0.25)


@both_spaces
def test_path_coefficients(n_features):
    x, y, w, new = case(n_features)
    path, ridge = RidgePath(x, y, w), Ridge(PENALTIES).fit(x.T, y.T, w)
    assert_allclose(path.layer(PENALTIES), np.column_stack([ridge.coef_, ridge.intercept_]))
    assert_allclose(path.predict(path.scores(new), PENALTIES)[0].T, ridge.predict(new.T))
    variances = [quadratic(covariance(x, w, each, True), with_ones(x)) for each in PENALTIES]
    assert_allclose(path.predict(path.own_scores, PENALTIES)[1], variances)
    assert_allclose(path.effective_parameters(PENALTIES), variances @ w)


@both_spaces
def test_path_leave_one_out(n_features):
    x, y, w, _ = case(n_features)
    means, variances = RidgePath(x, y, w).left_out(10, PENALTIES)
    for row, rest in enumerate(~np.eye(10, N_ROWS, dtype=bool)):
        ridge = Ridge(PENALTIES).fit(x.T[rest], y.T[rest], w[rest])
        assert_allclose(means[:, row], ridge.predict(x.T)[row])
        matrices = [covariance(x[:, rest], w[rest], each, True) for each in PENALTIES]
        assert_allclose(variances[:, row], [quadratic(m, with_ones(x))[row] for m in matrices])


def test_path_draws():
    x, y, w, _ = case(5)
    draws = RidgePath(x, y, w).draw(PENALTIES, 20_000, np.random.default_rng(0))
    for output, penalty in enumerate(PENALTIES):
        assert_covariance(draws[:, output], covariance(x, w, penalty, True))


@both_spaces
def test_path_draws_give_the_variance_at_new_rows(n_features):
    """With more features than rows, most of it lies outside the span of the rows."""
    x, y, w, new = case(n_features)
    draws = RidgePath(x, y, w).draw(PENALTIES, 20_000, np.random.default_rng(0))
    expected = [quadratic(covariance(x, w, each, True), with_ones(new)) for each in PENALTIES]
    assert_allclose((draws @ with_ones(new)).var(axis=0), expected, rtol=0.05)
