import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from goodshape import Autoencoder, load


def error(model, X):
    return np.mean((model.inverse_transform(model.transform(X)) - X) ** 2)


def sheet(n, seed):
    """A bent sheet whose one side is fifty times the other, like image cells."""
    u, v = np.random.default_rng(seed).uniform(-1, 1, (2, n))
    return np.column_stack([50 * u, 50 * u + v, v**2, np.sin(2 * u) * v]) + 100


@parametrize_with_checks([Autoencoder()])
@pytest.mark.filterwarnings("ignore:Imputed")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_weak_dimension_and_beats_pca(seed):
    train, test = sheet(500, seed), sheet(500, 9)
    assert error(Autoencoder(random_state=seed).fit(train), test) < 0.2 * error(
        PCA(2).fit(train), test
    )


def test_codes_score_file_and_warm_start(tmp_path):
    X = sheet(200, 0)
    model = Autoencoder(3, (8, 6), max_iter=10, warm_start=True, random_state=0).fit(X)
    assert model.hidden_layer_sizes_ == (8, 6, 3, 6, 8)
    assert 0 <= model.transform(100 * X).min() <= model.transform(100 * X).max() <= 1
    assert_allclose(model.score(X), 1 - error(model, X) / X.var(axis=0).mean())
    model.save(tmp_path / "m.npz")
    assert_array_equal(load(tmp_path / "m.npz").transform(X), model.transform(X))
    before = error(model, X)
    assert error(model.set_params(max_iter=2).fit(X), X) < 1.2 * before
    with pytest.raises(ValueError, match="the model has 3"):
        model.inverse_transform([[0.5]])


def test_the_score_counts_a_row_as_often_as_its_weight():
    X, weights = sheet(60, 0), np.arange(60) % 4
    model = Autoencoder(1, (3,), max_iter=3, random_state=0).fit(X)
    rebuilt = model.inverse_transform(model.transform(X))
    expected = r2_score(X, rebuilt, sample_weight=weights, multioutput="variance_weighted")
    assert_allclose(model.score(X, sample_weight=weights), expected)
    X[::7, 0] = X[:, 2] = np.nan
    assert_allclose(model.score(X, sample_weight=weights), model.score(X.repeat(weights, 0)))
    with pytest.raises(ValueError, match="sample_weight"):
        model.score(X, sample_weight=weights[1:])
