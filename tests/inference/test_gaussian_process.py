import math

import numpy as np
import pytest
from lazy import torch
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern

from goodshape.data.rows import Block
from goodshape.inference.covariances import Anova, Radial
from goodshape.inference.gaussian_process import MarginalLikelihood

COVARIANCES = [kind(nu) for kind in (Radial, Anova) for nu in (0.5, 1.5, 2.5, math.inf)]
every_covariance = pytest.mark.parametrize("covariance", COVARIANCES, ids=str)


def profile(nu, squares):
    if nu == math.inf:
        return (-squares / 2).exp()
    t = (2 * nu * squares + 1e-40).sqrt()
    return {0.5: 1, 1.5: 1 + t, 2.5: 1 + t + t**2 / 3}[nu] * (-t).exp()


def formula(covariance, parameters, x):
    x, parameters = torch.as_tensor(x.T), torch.as_tensor(parameters)
    squares = ((x[:, None] - x) * parameters[0].exp()) ** 2
    if isinstance(covariance, Radial):
        return profile(covariance.smoothness, squares.sum(2))
    p = parameters[1].sigmoid()
    return (1 - p + p * profile(covariance.smoothness, squares)).prod(2)


def case(covariance):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 21))
    x[0, :8] = 1.0
    return rng.normal(-0.5, 0.6, (len(covariance.typical(3)), 3)), x, rng


def block_of(n_rows, rng):
    x, y = rng.normal(size=(3, n_rows)), rng.normal(size=(2, n_rows))
    return Block(x, y, rng.uniform(0.5, 2, (1, n_rows)))


def total_covariance(covariance, parameters, linear, noise, block):
    x, weights = torch.tensor(block.inputs), torch.tensor(block.weights[0])
    matrix = formula(covariance, parameters, block.inputs)
    return matrix + 1 + linear * x.T @ x + torch.diag(noise / weights)


@every_covariance
def test_the_matrix_follows_its_formula(covariance):
    parameters, x, _ = case(covariance)
    matrix = covariance.matrix(parameters, x)[0]
    assert_allclose(matrix, formula(covariance, parameters, x), atol=1e-12)
    if isinstance(covariance, Radial):
        expected = Matern(np.exp(-parameters[0]), nu=covariance.smoothness)(x.T)
        assert_allclose(matrix, expected, atol=1e-12)


@every_covariance
@pytest.mark.parametrize("has_twins", [False, True])
def test_the_pullback_matches_autodiff(covariance, has_twins):
    parameters, x, rng = case(covariance)
    x[:, 0] = x[:, int(has_twins)]
    weights, point = rng.normal(size=(21, 21)), torch.tensor(parameters, requires_grad=True)
    weights += weights.T
    (torch.tensor(weights) * formula(covariance, point, x)).sum().backward()
    assert_allclose(covariance.matrix(parameters, x)[1](weights), point.grad, rtol=1e-6, atol=1e-6)


@every_covariance
def test_the_spectrum_reproduces_the_covariance(covariance):
    parameters, x, rng = case(covariance)
    frequencies, variances = covariance.spectrum(parameters, 20_000, rng)
    waves = np.exp(1j * frequencies @ x)
    found = (waves.conj().T * variances @ waves).real
    assert_allclose(found, formula(covariance, parameters, x), atol=0.04)


@every_covariance
def test_the_marginal_likelihood_matches_autodiff(covariance):
    rng, columns, spread = np.random.default_rng(0), np.array([0, 1, 1]), 0.7
    blocks, typical = [block_of(15, rng), block_of(9, rng)], torch.tensor(covariance.typical(2))
    point = torch.tensor(rng.normal(-1, 0.5, 2 * len(typical) + 2), requires_grad=True)
    parameters, (linear, noise) = point[:-2].reshape(-1, 2), point[-2:].exp()
    fits, log_determinants = [], []
    for block in blocks:
        matrix = total_covariance(covariance, parameters[:, columns], linear / 2, noise, block)
        y = torch.tensor(block.targets)
        fits.append((y @ matrix.inverse() * y).sum())
        log_determinants.append(matrix.logdet())
    mean = parameters.mean(1)
    prior = (((parameters - mean[:, None]) / spread) ** 2).sum()
    prior = prior + (((mean - typical) / 1.5) ** 2).sum()
    prior = prior + ((point[-2] + 1) / 3) ** 2 + ((point[-1] + 10) / 10) ** 2
    expected = 24 * sum(fits).log() + sum(log_determinants) + prior / 2
    expected.backward()

    likelihood = MarginalLikelihood(covariance, blocks, columns, 2, spread)
    value, gradient = likelihood.value_and_gradient(point.detach().numpy())
    assert_allclose(value, expected.item(), rtol=1e-10)
    assert_allclose(gradient, point.grad, rtol=1e-6)
    alone = 15 * fits[0].log() + log_determinants[0]
    assert_allclose(likelihood.value(point.detach().numpy(), blocks[0]), alone.item())


def test_leave_one_out_and_leverages_match_brute_force():
    rng, covariance = np.random.default_rng(0), Anova(1.5)
    block, features = block_of(12, rng), rng.normal(size=(4, 12))
    process = MarginalLikelihood(covariance, [block], np.arange(3), 2, 1.0).process(
        rng.normal(size=8)
    )
    parts = covariance, process.parameters, process.linear
    matrix = total_covariance(*parts, process.noise, block).numpy()
    expected = [
        block.targets[:, rest] @ np.linalg.solve(matrix[rest][:, rest], matrix[rest, row])
        for row, rest in enumerate(~np.eye(12, dtype=bool))
    ]
    assert_allclose(process.left_out(block).T, expected)
    inverse = total_covariance(*parts, process.noise / 10, block).inverse().numpy()
    assert_allclose(
        process.leverages(block, features, 120), np.diag(features @ inverse @ features.T)
    )


def test_the_search_finds_the_noise_and_the_input_that_matters():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 150))
    block = Block(x, np.sin(2 * x[:1]) + rng.normal(0, 0.05, 150), np.ones((1, 150)))
    likelihood = MarginalLikelihood(Radial(math.inf), [block], np.arange(3), 1, 1.5)
    process = likelihood.maximise(50, lambda: False)
    assert (process.parameters[0, 0] > process.parameters[0, 1:] + 2).all()
    assert np.median(np.abs(process.left_out(block) - block.targets)) < 0.05
