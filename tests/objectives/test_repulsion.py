import numpy as np
import oracle
import pytest
from lazy import torch
from numpy.testing import assert_allclose
from scipy.stats import qmc

from goodshape import Autoencoder, Classifier, Regressor, repulsion
from goodshape.data.rows import Rows
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.network.architecture import Network
from goodshape.objectives.objective import Objective
from goodshape.objectives.repulsion import KINDS, Repulsion, joint_vectors, least_value
from goodshape.training.settings import SOLVERS

FIVE = np.array([[0.05], [0.1], [0.3], [0.35], [0.8]])


def brute_force(codes, kind):
    """Eq. 5 as printed. Autodiff gives ties and antipodes no gradient, as wanted."""
    if kind == "joint":
        return brute_force(codes @ torch.tensor(joint_vectors(codes.shape[1]).T), "uniform")
    d = (codes[:, None] % 1 - codes % 1).abs()
    return -0.5 * (torch.minimum(d, 1 - d) if kind == "pairwise" else d * (1 - d)).sum()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rows", [0, 1, 2, 3, 50])
@pytest.mark.parametrize("levels", [4, 16, 2**40])
def test_value_and_gradient_equal_the_sum_over_pairs(kind, n_rows, levels):
    codes = np.random.default_rng(n_rows).integers(0, levels + 1, (n_rows, 6)) / levels
    tensor = torch.tensor(codes, requires_grad=True)
    expected = brute_force(tensor, kind)
    value, gradient = repulsion(codes, kind)
    assert_allclose(value, expected.item(), atol=1e-10)
    assert_allclose(gradient, torch.autograd.grad(expected, tensor)[0], atol=1e-10)


def test_ajnes_and_watsons_statistics():
    assert 5 / 4 + 2 * repulsion(FIVE)[0] / 5 == pytest.approx(0.21, abs=1e-12)
    watson = 5 / 2 * qmc.discrepancy(FIVE, method="WD")
    assert 5 / 12 + repulsion(FIVE, "uniform")[0] / 5 == pytest.approx(watson, abs=1e-12)


def test_each_kind_sees_what_the_one_before_misses():
    flat, clumps = np.arange(64)[:, None] / 64, np.repeat([[0.2], [0.7]], 32, 0)
    assert repulsion(clumps)[0] == pytest.approx(least_value(64, "pairwise"))
    assert (
        repulsion(clumps, "uniform")[0]
        > repulsion(flat, "uniform")[0]
        == least_value(64, "uniform")
    )
    line, lattice = np.c_[flat, flat], np.c_[flat, flat * 19 % 1]
    assert repulsion(line, "uniform")[0] == repulsion(lattice, "uniform")[0]
    assert repulsion(line, "joint")[0] > repulsion(lattice, "joint")[0] + 100


@pytest.mark.parametrize("codes", [[[1.5]], [[np.nan]], [0.5]])
def test_bad_codes_are_refused(codes):
    with pytest.raises(ValueError, match="codes must"):
        repulsion(codes)


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_through_a_network_matches_autodiff(kind):
    network = Network((3, 5, 3, 2), ("tanh", "logistic", "identity"), 0.5)
    weights, X, y, _ = oracle.random_case(network, 700)
    objective = Objective(network, Rows.of(X, y), Gaussian(np.ones(2))).retuned(
        repulsion=Repulsion.on(network, {0: [1, 4], -1: None}, kind), _block_rows=256
    )
    w = torch.tensor(weights, requires_grad=True)
    first, second, outputs = oracle.layer_values(network, w, X)
    total = ((outputs - torch.tensor(y)) ** 2).sum() / 1400
    for codes in ((first[:, [1, 4]] + 1) / 2, second):
        count = len(joint_vectors(codes.shape[1])) if kind == "joint" else codes.shape[1]
        total = total + (brute_force(codes, kind) / count - least_value(700, kind)) / (
            700 * 699 / 2
        )
    value, gradient = objective.value_and_gradient(weights)
    assert_allclose(value, total.item())
    assert_allclose(gradient, torch.autograd.grad(total, w)[0], atol=1e-12)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("estimator", [Regressor, Classifier, Autoencoder])
def test_it_flattens_the_narrowest_layer_of_each_estimator(estimator, solver):
    from goodshape import diagnose

    X = np.random.default_rng(0).normal(size=(300, 4))
    y = None if estimator is Autoencoder else X[:, 0] > 0
    shape = (
        {"hidden_layer_sizes": (6,)}
        if y is None
        else {"hidden_layer_sizes": (6, 2), "n_members": 1}
    )

    def term(strength):
        options = {
            "repulsion": strength,
            "repulsion_kind": "uniform",
            "alpha": 0.01,
            "max_iter": 60,
        }
        model = estimator(activation="tanh", solver=solver, random_state=0, **shape, **options).fit(
            X, y
        )
        codes = diagnose(model, X, y).saturation.layers[1].codes.T
        return repulsion(codes, "uniform")[0] - 2 * least_value(300, "uniform")

    assert term(10.0) < 0.7 * term(0.0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"activation": "relu"}, "bounded"), ({"repulsion_layers": [5]}, "not among")],
)
def test_unbounded_units_and_absent_layers_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        Regressor((3,), repulsion=1, alpha=0, **options).fit(FIVE, FIVE)
