from dataclasses import replace

import numpy as np
import oracle
import pytest
from lazy import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal

from goodshape import Regressor
from goodshape.data.rows import Rows
from goodshape.inference.evidence import Evidence, Hyperparameters
from goodshape.inference.posterior import posterior_draws
from goodshape.inference.priors import WEAK, weight_groups
from goodshape.likelihoods.categorical import Categorical
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.objectives.curvature import ResidualSpace, WeightSpace
from goodshape.objectives.least_squares import LeastSquares
from goodshape.training.member import Job


def jacobian(network, weights, X):
    """(rows, outputs, weights)."""
    return torch.func.jacfwd(lambda w: oracle.outputs(network, w, X))(torch.tensor(weights)).numpy()


def prior_and_hessian(network, weights, X, hyper, row_weights=1.0):
    J = jacobian(network, weights, X)
    J = (J * np.sqrt(np.outer(row_weights, 1 / hyper.noise))[..., None]).reshape(-1, len(weights))
    return np.diag(hyper.precision[weight_groups(network)[0]]), J.T @ J


def effective_parameters(prior, hessian):
    return np.trace(np.linalg.solve(prior + hessian, hessian))


def case(network, n_rows):
    weights, X, y, row_weights = oracle.random_case(network, n_rows)
    objective = LeastSquares(network, Rows.of(X, y, row_weights), Gaussian(np.ones(2)))
    precision = np.linspace(0.5, 3, len(weight_groups(network)[1]))
    hyper = Hyperparameters(precision, np.array([0.05, 0.4]))
    return Evidence(objective, WEAK, n_rows), hyper, weights, X, y, row_weights


@pytest.mark.parametrize(
    ("n_rows", "space"), [(8, ResidualSpace), (200, WeightSpace), (6000, WeightSpace)]
)
def test_effective_parameters_count_all_rows(n_rows, space):
    network = Network.uniform((3, 8, 2), "tanh")
    evidence, hyper, weights, X, _, row_weights = case(network, n_rows)
    assert isinstance(evidence.objective.posterior_precision(weights), space)
    expected = effective_parameters(*prior_and_hessian(network, weights, X, hyper, row_weights))
    assert_allclose(evidence.updated(hyper, weights).effective_parameters, expected, rtol=1e-3)


@pytest.mark.parametrize("n_rows", [8, 200])
def test_effective_parameters_of_a_classifier(n_rows):
    network = Network.uniform((3, 6, 3), "tanh")
    weights, X, y, _ = oracle.random_case(network, n_rows)
    objective = LeastSquares(network, Rows.of(X, np.eye(3)[y.argmax(1)]), Categorical(3))
    evidence = Evidence(objective, WEAK, n_rows)
    hyper, J = evidence.first(), jacobian(network, weights, X)
    p = oracle.outputs(network, torch.tensor(weights), X).softmax(1).numpy()
    curvature = p[:, :, None] * (np.eye(3) - p[:, None])
    expected = effective_parameters(
        np.diag(hyper.precision[weight_groups(network)[0]]),
        np.einsum("rav,rab,rbw->vw", J, curvature, J),
    )
    assert_allclose(evidence.updated(hyper, weights).effective_parameters, expected, rtol=1e-3)


@pytest.mark.parametrize("n_rows", [8, 200])
def test_draws_have_the_posterior_covariance(n_rows):
    network = Network.uniform((3, 8, 2), "tanh")
    evidence, hyper, weights, X, _, row_weights = case(network, n_rows)
    objective, rng = evidence.applied(evidence.objective, hyper), np.random.default_rng(0)
    draws = posterior_draws(objective, weights, hyper.temperature, 20_000, rng)
    root = np.linalg.cholesky(sum(prior_and_hessian(network, weights, X, hyper, row_weights)))
    assert_allclose(np.cov((draws @ root).T), np.eye(len(weights)), atol=0.05)


@pytest.mark.parametrize(("n_inputs", "n_rows"), [(20, 6), (4, 60)])
def test_log_evidence_is_exact_for_a_linear_model(n_inputs, n_rows):
    network = Network.uniform((n_inputs, 2), "identity")
    evidence, hyper, weights, X, y, _ = case(network, n_rows)
    evidence = replace(evidence, objective=replace(evidence.objective, rows=Rows.of(X, y)))
    design, exact = np.column_stack([X, np.ones(n_rows)]), 0.0
    for layer, target, noise in zip(network.layers(weights)[0], y.T, hyper.noise, strict=True):
        covariance = design / hyper.precision @ design.T + noise * np.eye(n_rows)
        layer[:] = np.linalg.solve(covariance, target) @ design / hyper.precision
        exact += multivariate_normal(cov=covariance).logpdf(target)
    found = evidence.log_evidence(hyper, weights) - y.size / 2 * np.log(2 * np.pi)
    assert_allclose(found, exact, atol=0.01)


@pytest.fixture
def trained(monkeypatch):
    """Each job that a fit trains, with its member."""
    pairs, train = [], Job.train

    def recording(job, executor):
        pairs.append((job, train(job, executor)))
        return pairs[-1][1]

    monkeypatch.setattr(Job, "train", recording)
    return pairs


def wave(n_rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n_rows, 3))
    return X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, n_rows)


def test_a_fitted_model_reports_the_effective_parameters_of_all_its_rows(trained):
    model = Regressor((12,), "tanh", n_members=1, n_jobs=1, random_state=0).fit(*wave(3000))
    job, member = trained[-1]
    X = job.task.rows.whole().inputs.T
    assert len(X) == 3000
    parts = prior_and_hessian(job.plan.network, member.weights, X, member.hyper)
    assert_allclose(model.n_effective_parameters_, effective_parameters(*parts), rtol=0.03)
    assert_allclose(model.noise_, 0.1, rtol=0.1)


def squared_errors(job, member, rows):
    block = rows.whole()
    outputs = oracle.outputs(job.plan.network, torch.tensor(member.weights), block.inputs.T)
    return ((outputs.numpy() - block.targets.T) ** 2).sum()


def minus_log_evidence(job, member):
    rows, weights, hyper = job.task.rows, member.weights, member.hyper
    prior, hessian = prior_and_hessian(job.plan.network, weights, rows.whole().inputs.T, hyper)
    fit = squared_errors(job, member, rows) / hyper.noise[0] + len(rows) * np.log(hyper.noise[0])
    occam = np.linalg.slogdet(prior + hessian)[1] - np.linalg.slogdet(prior)[1]
    return (fit + weights @ prior @ weights + occam) / 2


def held_out_error(job, member):
    return squared_errors(job, member, job.validation) / len(job.validation) / 2


@pytest.mark.parametrize(
    ("early_stopping", "cost"), [(False, minus_log_evidence), (True, held_out_error)]
)
def test_restarts_are_ranked_by_what_predicts_new_rows(trained, early_stopping, cost):
    options = {"n_members": 1, "n_restarts": 6, "n_jobs": 1, "random_state": 0}
    model = Regressor((8,), "tanh", early_stopping=early_stopping, **options).fit(*wave(60))
    restarts = [pair for pair in trained if pair[0].settings.n_restarts == 6]
    costs = [cost(*pair) for pair in restarts]
    assert len(set(costs)) == 6
    assert_allclose(
        [member.cost for _, member in restarts], costs, rtol=1e-3, atol=1e-2 * np.ptp(costs)
    )
    assert_array_equal(model.model_.leading.members, [restarts[np.argmin(costs)][1].weights])
