import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from goodshape import Classifier, Regressor
from goodshape.data import training_set
from goodshape.data.dataset import class_targets, make_dataset, numeric_targets
from goodshape.data.folds import N_FOLDS, hold_out


def prepared(X, y, weights=None, groups=None, labels=None):
    targets = numeric_targets(y) if labels is None else class_targets(y, labels)
    dataset = make_dataset(X, targets, weights, groups, labels=labels)
    return training_set.make_training_set(dataset, np.random.default_rng(0))


def folds_of(data):
    """Of the rows as they were given."""
    return data.folds if data.places is None else data.folds[data.places]


def assert_together(data, keys):
    assert (pd.Series(folds_of(data)).groupby(keys).nunique() == 1).all()
    assert data.n_folds == N_FOLDS


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["merged", "read in place"])
def either_size(request, monkeypatch):
    if request.param != "merged":
        monkeypatch.setattr(training_set, "MAX_MERGED_CELLS", 0)


@pytest.mark.usefixtures("either_size")
class TestRowsThatStayTogether:
    def test_groups(self, rng):
        groups = rng.integers(20, size=200)
        data = prepared(rng.normal(size=(200, 3)), rng.normal(size=200), groups=groups.astype(str))
        assert_together(data, groups)
        assert data.kind == "groups" and np.ptp(np.bincount(data.folds)) < 15

    @pytest.mark.parametrize("noise", [0.0, 1.0], ids=["copies", "replicates"])
    def test_equal_inputs(self, rng, noise):
        keys, X = rng.permutation(np.arange(150) % 50), rng.normal(size=(50, 3))
        assert_together(prepared(X[keys], X[keys, 0] + rng.normal(0, noise, 150)), keys)

    def test_groups_that_share_a_row(self, rng):
        X, groups = rng.normal(size=(100, 2)), np.arange(100) // 5
        X[5::10] = X[::10]
        assert_together(prepared(X, rng.normal(size=100), groups=groups), groups // 2)

    def test_groups_that_repeat_one_design(self, rng):
        X, groups = np.tile(rng.normal(size=(8, 2)), (10, 1)), np.arange(80) // 8
        assert_together(prepared(X, rng.normal(size=80), groups=groups), groups)

    def test_stretches_of_time(self, rng):
        data = prepared(rng.normal(size=(300, 3)).cumsum(axis=0), rng.normal(size=300))
        assert_together(data, np.arange(300) // 30)
        assert data.kind == "series"


def test_every_fold_gets_its_part_of_a_rare_class(rng):
    y = (np.arange(200) < 10) * 1
    data = prepared(rng.normal(size=(200, 3)), y, labels=np.arange(2))
    assert_array_equal(np.bincount(folds_of(data), y), 2)


def test_no_stretch_of_time_takes_a_whole_class(rng):
    y = np.arange(300) // 30
    data = prepared(rng.normal(size=(300, 3)).cumsum(axis=0), y, labels=np.arange(10))
    assert data.kind == "series"
    assert (pd.crosstab(y, folds_of(data)) > 0).all(axis=None)


def test_replicates_become_their_weighted_mean(rng):
    keys, y, weights = np.arange(90) % 30, rng.normal(size=90), rng.uniform(0.1, 1, 90)
    data, totals = prepared(keys[:, None] * 1.0, y, weights), np.bincount(keys, weights)
    order = data.inputs.values[:, 0].astype(int)
    assert_allclose(data.targets.values[:, 0], (np.bincount(keys, weights * y) / totals)[order])
    assert_allclose(data.weights[:, 0], (totals / totals.mean())[order])


def settings_table(rng, n_rows):
    keys = rng.integers(6, size=n_rows)
    X = pd.DataFrame(
        {"line": np.array(list("abc"))[keys % 3], "shift": np.array(list("DN"))[keys // 3]}
    )
    return X, keys, np.array([0.0, 3.0, 1.0, 4.0, -2.0, 1.0])[keys]


def test_recurring_settings_are_spread_over_the_folds(rng):
    X, keys, truth = settings_table(rng, 120)
    data = prepared(X, truth + rng.normal(size=120))
    assert data.kind == "settings" and len(data) == 6 * N_FOLDS
    assert (pd.crosstab(keys, folds_of(data)) > 0).all(axis=None)


@pytest.mark.parametrize(("n_rows", "noise"), [(24, 0.1), (120, 0.1), (120, 0.0)])
def test_recurring_settings_are_each_learnt(rng, n_rows, noise):
    X, _, truth = settings_table(rng, n_rows)
    model = Regressor(random_state=0, n_jobs=1).fit(X, truth + rng.normal(0, noise, n_rows))
    assert_allclose(model.predict(X), truth, atol=0.3)


@pytest.mark.parametrize("weight", [0.5, 1e-3, 1 / 3])
def test_the_unit_of_the_weights_changes_nothing(rng, weight):
    X, y, counts = (
        rng.integers(2, size=(200, 2)),
        rng.integers(2, size=200),
        rng.integers(2, 5, 200),
    )
    counts[0] = 1
    whole, scaled = (prepared(X, y, w, labels=np.arange(2)) for w in (counts, weight * counts))
    assert_allclose(scaled.weights, whole.weights)
    assert scaled.sample_size_per_row == whole.sample_size_per_row


@pytest.mark.parametrize("ends", [(0.25, 0.25), (1e-4, 9e-4)], ids=["equal", "unequal"])
def test_fractional_weights_do_not_flatten_a_classifier(rng, ends):
    x, chances = rng.integers(3, size=1500), np.array([0.15, 0.85, 0.4])
    y, weights = rng.random(1500) < chances[x], rng.uniform(*ends, 1500)
    model = Classifier(random_state=0, n_jobs=1).fit(x[:, None], y, sample_weight=weights)
    expected = np.bincount(x, weights * y) / np.bincount(x, weights)
    assert_allclose(model.predict_proba([[0], [1], [2]])[:, 1], expected, atol=0.03)


@pytest.mark.parametrize("fraction", [0.1, 0.4, 0.75])
def test_the_fraction_that_is_held_out(rng, fraction):
    assert hold_out(np.arange(200), fraction, 0, rng).sum() == round(200 * fraction)
    clusters = rng.integers(50, size=1000)
    mask = hold_out(clusters, fraction, 0, rng)
    assert_allclose(mask.mean(), fraction, atol=0.02)
    assert not set(clusters[mask]) & set(clusters[~mask])


def test_turns_hold_out_other_rows():
    masks = [hold_out(np.arange(100), 0.25, turn, np.random.default_rng(0)) for turn in range(4)]
    assert_array_equal(np.sum(masks, axis=0), 1)


@pytest.mark.parametrize("fraction", [0.001, 0.999])
def test_neither_side_is_left_empty(rng, fraction):
    assert 0 < hold_out(np.arange(5), fraction, 0, rng).sum() < 5
