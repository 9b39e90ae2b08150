import numpy as np
import oracle
import pytest
from lazy import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from goodshape import Classifier, load
from goodshape.data.rows import Rows
from goodshape.likelihoods.categorical import Categorical
from goodshape.network.architecture import Network
from goodshape.objectives.least_squares import LeastSquares
from goodshape.training.settings import SOLVERS


@parametrize_with_checks([Classifier()])
@pytest.mark.filterwarnings("ignore:Imputed")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_gradient_and_generalised_gauss_newton_match_autodiff(n_classes):
    network = Network.uniform((3, 4, n_classes), "tanh")
    weights, X, y, row_weights = oracle.random_case(network, 30)
    targets, w = torch.tensor(y).softmax(1), torch.tensor(weights)

    def loss(logits):
        return -(torch.tensor(row_weights) @ (targets * logits.log_softmax(1)).sum(1)) / 30

    objective = LeastSquares(
        network, Rows.of(X, targets.numpy(), row_weights), Categorical(n_classes)
    )
    gradient, value = torch.func.grad_and_value(lambda w: loss(oracle.outputs(network, w, X)))(w)
    assert_allclose(
        np.hstack(objective.value_and_gradient(weights)), np.hstack([value, gradient]), atol=1e-12
    )
    jacobian = torch.func.jacfwd(lambda w: oracle.outputs(network, w, X).ravel())(w)
    middle = torch.func.hessian(loss)(oracle.outputs(network, w, X)).reshape(len(jacobian), -1)
    matrix = oracle.symmetric(objective.gauss_newton(weights, objective.rows))
    assert_allclose(matrix, jacobian.T @ middle @ jacobian, atol=1e-12)


def test_without_hidden_layers_it_is_logistic_regression():
    X, y = make_moons(200, noise=0.3, random_state=0)
    peer = LogisticRegression(C=1e12, tol=1e-12).fit(X, y)
    assert_allclose(
        Classifier((), alpha=0, tol=0).fit(X, y).predict_proba(X), peer.predict_proba(X), atol=1e-5
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_each_solver_separates_the_moons(solver):
    model = Classifier(solver=solver, n_members=1, random_state=0).fit(
        *make_moons(300, noise=0.1, random_state=0)
    )
    assert model.score(*make_moons(500, noise=0.1, random_state=1)) > 0.96


@pytest.mark.parametrize("labels", [["no", "yes"], [-3, 7], [False, True]])
def test_labels_keep_their_type_through_a_file(labels, tmp_path):
    corners, y = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array(labels)[[0, 1, 1, 0]]
    Classifier(random_state=0).fit(corners, y).save(tmp_path / "m.npz")
    assert_array_equal(load(tmp_path / "m.npz").predict(corners), y, strict=True)


def test_repeated_inputs_with_mixed_classes_count_as_observations():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (8000, 2))
    y = rng.random(8000) < np.where(X[:, 0] == X[:, 1], 0.8, 0.3)
    assert_allclose(
        Classifier(random_state=0).fit(X, y).predict_proba([[0, 0], [0, 1]])[:, 1],
        [0.8, 0.3],
        atol=0.03,
    )
