import numpy as np
import oracle
import pytest
from lazy import torch
from numpy.testing import assert_allclose, assert_array_equal

from goodshape.data import rows
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.network.gauss_newton import JacobianSum, PairSum
from goodshape.objectives.curvature import ResidualSpace, WeightSpace
from goodshape.objectives.least_squares import SINGLE, LeastSquares
from goodshape.runtime.workers import workers

every_network = pytest.mark.parametrize("network", oracle.NETWORKS, ids=oracle.name)


def build(network, n_rows, **options):
    """An objective, some weights, and its scaled residuals as a PyTorch function."""
    weights, X, y, row_weights = oracle.random_case(network, n_rows)
    precision = np.linspace(0.5, 2, y.shape[1])
    scale = torch.tensor(np.sqrt(np.outer(row_weights, precision) / n_rows))

    def residuals(w):
        return (scale * (oracle.outputs(network, w, X) - torch.tensor(y))).ravel()

    decay = np.linspace(0, 0.1, len(weights))
    objective = LeastSquares(
        network, Rows.of(X, y, row_weights), Gaussian(precision), decay, **options
    )
    return objective, weights, residuals


@every_network
def test_value_and_gradient_match_autodiff(network):
    objective, weights, residuals = build(network, 1301)
    w = torch.tensor(weights, requires_grad=True)
    expected = (residuals(w) ** 2).sum() / 2 + (torch.tensor(objective.decay) * w**2).sum() / 2
    expected.backward()
    value, gradient = objective.value_and_gradient(weights)
    assert_allclose(value, expected.item(), rtol=1e-12)
    assert_allclose(objective.mean_loss(weights) + objective.penalty(weights), value)
    assert_allclose(gradient, w.grad, rtol=1e-10, atol=1e-12)


@every_network
@pytest.mark.parametrize("method", [JacobianSum, PairSum])
def test_gauss_newton_matches_autodiff(network, method):
    objective, weights, residuals = build(network, 75)
    objective = objective.retuned(_sum=method(network, network.sizes[-1]))
    jacobian = torch.func.jacfwd(residuals)(torch.tensor(weights)).numpy()
    expected = jacobian.T @ jacobian
    assert_allclose(objective.jacobian(weights, objective.rows), jacobian, atol=1e-12)
    double = objective.gauss_newton(weights, objective.rows)
    assert_allclose(oracle.symmetric(double), expected, rtol=1e-10, atol=1e-12)
    single = objective.gauss_newton(weights, objective.rows, SINGLE)
    assert_allclose(oracle.symmetric(single), expected, atol=1e-5 * expected.max())


def test_the_augmented_gradient_is_equation_8():
    network = Network((3, 4, 2), ("tanh", "identity"), gain=1.0, output_bias=False)
    weights, X, y, _ = oracle.random_case(network, 20)
    w_ih, w_ho = network.layers(weights)
    x = np.column_stack([X, np.ones(20)])
    a = np.tanh(x @ w_ih.T)
    delta_o = y - a @ w_ho.T - np.log(np.cosh(x @ w_ih.T)).sum(1, keepdims=True)
    change = np.einsum("po,poh,pi->hi", delta_o, w_ho * (1 - a[:, None] ** 2) + a[:, None], x)
    objective = LeastSquares(network, Rows.of(X, y), Gaussian(np.ones(2)))
    assert_allclose(-20 * network.layers(objective.value_and_gradient(weights)[1])[0], change)


@pytest.mark.parametrize(("n_rows", "space"), [(4, ResidualSpace), (200, WeightSpace)])
def test_both_spaces_solve_the_damped_system(n_rows, space):
    objective, weights, residuals = build(Network.uniform((3, 8, 2), "tanh"), n_rows)
    jacobian = torch.func.jacfwd(residuals)(torch.tensor(weights)).numpy()
    curvature = objective.linearise(weights)
    assert isinstance(curvature, space)
    for damping in (1e-4, 3.0):
        matrix = jacobian.T @ jacobian + np.diag(objective.decay + damping)
        assert_allclose(matrix @ curvature.solve(damping, weights), weights, atol=1e-9)


def test_bend_is_the_second_directional_derivative():
    objective, weights, residuals = build(Network.uniform((3, 5, 2), "tanh"), 50)
    w, direction = torch.tensor(weights), 0.01 * weights[::-1]
    along = torch.func.jacfwd(
        torch.func.jacfwd(lambda t: residuals(w + t * torch.tensor(direction)))
    )
    expected = torch.func.jacfwd(residuals)(w).T @ along(torch.tensor(0.0, dtype=torch.float64))
    assert_allclose(objective.second_derivative(weights, direction), expected, rtol=1e-3, atol=1e-9)


def test_batches_cover_every_row_once():
    objective, weights, _ = build(Network.uniform((3, 5, 2), "tanh"), 103)
    batches = list(objective.batches(10, np.random.default_rng(0)))
    mean = sum(len(batch) * objective.on_batch(weights, batch)[1] for batch in batches) / 103
    assert_allclose(mean, objective.value_and_gradient(weights)[1])


def test_threads_and_streaming_change_no_bit(monkeypatch):
    def results(count):
        with workers(count) as pool:
            objective, weights, _ = build(Network.uniform((5, 20, 1), "tanh"), 60_000, workers=pool)
            matrix = objective.gauss_newton(weights, objective.rows)
            return np.concatenate(
                [objective.value_and_gradient(weights)[1], np.triu(matrix).ravel()]
            )

    expected = results(1)
    monkeypatch.setattr(rows, "RESIDENT_BYTES", 0)
    assert_array_equal(results(3), expected)


@every_network
def test_solved_outputs_leave_no_gradient_in_their_layer(network):
    if network.activations[-1] != "identity":
        pytest.skip("only linear outputs are solved for")
    objective, weights, residuals = build(network, 1301)
    w = torch.tensor(objective.with_outputs_solved(weights, 0.3), requires_grad=True)
    damped = torch.tensor(objective.decay) * w**2 + 0.3 * (w - torch.tensor(weights)) ** 2
    ((residuals(w) ** 2).sum() + damped.sum()).backward()
    first = len(weights) - network.layers(weights)[-1].size
    assert_allclose(w.grad[first:], 0, atol=1e-11)
    assert_array_equal(w.detach()[:first], weights[:first])
