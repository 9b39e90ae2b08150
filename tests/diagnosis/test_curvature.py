import numpy as np
import oracle
import pytest
from lazy import torch
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from goodshape import diagnose
from goodshape.data.rows import Rows
from goodshape.diagnosis import curvature
from goodshape.diagnosis.hessian import hessian
from goodshape.likelihoods.categorical import Categorical
from goodshape.likelihoods.gaussian import Gaussian


@pytest.mark.parametrize("network", oracle.NETWORKS, ids=oracle.name)
@pytest.mark.parametrize("classifies", [False, True])
def test_the_exact_hessian_matches_autodiff(network, classifies):
    weights, X, y, row_weights = oracle.random_case(network, 40)
    y = torch.tensor(y).softmax(1) if classifies else torch.tensor(y)

    def loss(w):
        outputs = oracle.outputs(network, w, X)
        each = -y * outputs.log_softmax(1) if classifies else (outputs - y) ** 2 / 2
        return torch.tensor(row_weights) @ each.sum(1) / 40

    ours = Categorical(y.shape[1]) if classifies else Gaussian(np.ones(y.shape[1]))
    matrix = hessian(network, weights, Rows.of(X, y.numpy(), row_weights), ours)
    assert_allclose(matrix, torch.func.hessian(loss)(torch.tensor(weights)), rtol=1e-9, atol=1e-11)


@pytest.fixture
def small():
    torch.manual_seed(0)
    module = torch.nn.Sequential(
        torch.nn.Linear(3, 6), torch.nn.Tanh(), torch.nn.Linear(6, 1, bias=False)
    )
    X = torch.randn(300, 3, dtype=torch.float64) + 1
    return module.double(), X, X[:, :1].sin()


def test_a_torch_networks_spectra(small):
    module, X, y = small
    flat = torch.nn.utils.parameters_to_vector(module.parameters()).detach()

    def outputs(w):
        return torch.tanh(X @ w[:18].reshape(6, 3).T + w[18:24]) @ w[24:]

    found = diagnose(module, X, y).curvature
    singular = torch.linalg.svdvals(torch.func.jacfwd(outputs)(flat) / 300**0.5)
    exact = torch.func.hessian(lambda w: ((outputs(w) - y[:, 0]) ** 2).mean() / 2)(flat)
    assert_allclose(found.spectrum, singular**2, rtol=1e-7)
    assert_allclose(found.hessian_spectrum[::-1], torch.linalg.eigvalsh(exact), atol=1e-10)
    assert (found.rank, found.is_bound) == (30, False)
    assert_allclose(found.condition_number, (singular[0] / singular[-1]) ** 2, rtol=1e-7)
    assert_allclose(found.inputs.off_centre_eigenvalue, torch.linalg.eigvalsh(X.T @ X / 300)[-1])


def test_a_large_network_gets_lanczos_and_a_stated_bound(small, monkeypatch):
    exact = diagnose(*small).curvature.hessian_spectrum
    monkeypatch.setattr(curvature, "MAX_DENSE", 10)
    monkeypatch.setattr(curvature, "MAX_JACOBIAN_VALUES", 200)
    report = diagnose(*small)
    assert_allclose(report.curvature.hessian_spectrum, exact[[0, -1]], rtol=0.05)
    assert "at least" in report.facts["Gauss-Newton condition number"]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_scikit_learn_classifier_is_read_exactly(n_classes):
    X = np.random.default_rng(0).normal(size=(100, 3))
    y = np.array(["a", "b", "c"])[X[:, :n_classes].argmax(1)]
    mlp = MLPClassifier(hidden_layer_sizes=(4,), max_iter=20, random_state=0).fit(X, y)
    report = diagnose(mlp, X, y)
    assert_allclose(log_loss(y, report.subject.outputs().T), log_loss(y, mlp.predict_proba(X)))
    assert report.curvature.n_weights == sum(each.size for each in mlp.coefs_ + mlp.intercepts_)
