import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from goodshape.selection.stacking import PRIOR_ROWS, beats_the_first, log_mean_square, stack

N_ROWS = 400


def errors_of(*spreads, shared=0.0, n_outputs=1):
    """Independent errors of these sizes, as (candidates, outputs, rows), plus one that all have."""
    rng = np.random.default_rng(0)
    own = rng.normal(size=(len(spreads), n_outputs, N_ROWS)) * np.reshape(spreads, (-1, 1, 1))
    return own + shared * rng.normal(size=(n_outputs, N_ROWS))


def by_slsqp(errors, prior, prior_rows):
    errors = errors.reshape(len(errors), -1)
    strength = prior_rows * (errors**2).mean(axis=1).min() / N_ROWS
    return minimize(
        lambda w: np.mean((w @ errors) ** 2) + strength * np.sum((w - prior) ** 2),
        prior,
        method="SLSQP",
        bounds=[(0, 1)] * len(prior),
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-14,
    ).x


@pytest.mark.parametrize("prior_rows", [0, PRIOR_ROWS, 200])
@pytest.mark.parametrize("prior", [[1, 1, 1], [3, 2, 1]])
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_pooled_weights_match_a_generic_optimiser(prior_rows, prior, n_outputs):
    errors, prior = errors_of(1, 1.3, 1.6, shared=0.5, n_outputs=n_outputs), np.array(prior, float)
    weights = stack(errors, np.ones(3), N_ROWS, True, prior, prior_rows)
    expected = by_slsqp(errors, prior / prior.sum(), prior_rows)
    assert_allclose(weights.T, [expected] * n_outputs, atol=1e-6)


def test_each_output_has_its_own_weights_whatever_its_unit():
    errors = errors_of(1, 1, n_outputs=2) * np.array([[1, 3], [3, 1]])[..., None]
    weights = stack(errors, np.ones(2), N_ROWS, False, prior_rows=0)
    expected = [by_slsqp(errors[:, output], np.full(2, 0.5), 0) for output in range(2)]
    assert_allclose(weights.T, expected, atol=1e-6)
    rescaled = stack(errors * [[1e-6], [1e6]], np.ones(2), N_ROWS, False)
    assert_allclose(rescaled, stack(errors, np.ones(2), N_ROWS, False), atol=1e-8)


def test_no_weight_is_negative():
    errors = errors_of(1)
    assert_array_equal(
        stack(np.vstack([errors, 2 * errors]), np.ones(2), N_ROWS, False), [[1], [0]]
    )


@pytest.mark.parametrize("best", [1e-3, 1e-9, 0.0])
def test_the_prior_never_saves_a_far_worse_candidate(best):
    assert_array_equal(stack(errors_of(1, best, 1), np.ones(3), 12, False), [[0], [1], [0]])


def test_of_two_equals_the_smaller_stays():
    errors = errors_of(1, 1)[[0, 0, 1]]
    for sizes, dropped in (([10, 999, 10], 1), ([999, 10, 10], 0)):
        weights = stack(errors, np.array(sizes), N_ROWS, False)
        assert np.flatnonzero(weights == 0).tolist() == [dropped]


def test_a_slight_weight_stays_only_for_a_clear_gain():
    own, large = errors_of(1, 100)
    assert stack(np.array([own, large]), np.ones(2), N_ROWS, False)[1] == 0
    weights = stack(np.array([0.1 * own - large / 100, large]), np.ones(2), N_ROWS, False)
    assert_allclose(weights[1], 1 / 101, rtol=0.05)


@pytest.mark.parametrize(
    ("capacity", "kept"), [(140, [0, 1, 2]), (139, [1, 2]), (40, [1, 2]), (39, [1])]
)
def test_capacity_drops_the_least_useful_for_its_size(capacity, kept):
    weights = stack(errors_of(1, 1, 1.5), np.array([100, 20, 20]), N_ROWS, False, capacity=capacity)
    assert np.flatnonzero(weights).tolist() == kept
    assert_allclose(weights.sum(), 1)


@pytest.mark.parametrize(
    ("gain", "standard_error", "expected"),
    [(0.011, 0.01, True), (0.009, 0.01, False), (0.06, 0.1, True), (0.04, 0.1, False)],
)
def test_the_first_serves_unless_beaten_by_a_standard_error_or_clearly(
    gain, standard_error, expected
):
    gains = gain + standard_error * np.sqrt(16) * np.resize([-1, 1], 16)
    errors = np.sqrt([[np.ones(16)], [1 - gains]])
    assert beats_the_first(errors, np.array([[0.0], [1.0]]), False).tolist() == [expected]


def test_log_mean_square():
    errors, weights = np.ones((2, 2, 5)) * [[[2], [6]], [[0], [2]]], np.full((2, 2), 0.5)
    assert_allclose(log_mean_square(errors, weights, True), np.log(1 + 16))
    assert_allclose(log_mean_square(errors, weights, False), np.log(16) / 2)
