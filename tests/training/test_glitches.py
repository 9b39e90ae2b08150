import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from goodshape import Classifier, Regressor, load
from goodshape.data.codes import find_codes
from goodshape.data.table import to_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def surface(n, seed, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.uniform(1, 3, (n, 2))
    return X, 10 + np.sin(2 * X[:, 0]) * X[:, 1] + noise * rng.normal(size=n)


def error(model):
    X, truth = surface(1000, 9, 0)
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


def codes_of(*parts, inputs=None):
    table = to_table(np.concatenate(parts).astype(float)[:, None])
    return sorted(find_codes(table, inputs and to_table(inputs)).ravel())


RNG = np.random.default_rng(0)
WARM, COUNTS = RNG.normal(20, 5, 400).round(2), RNG.integers(200, 4000, 400)


@pytest.mark.parametrize(
    ("rest", "codes", "counts"),
    [
        (WARM, [-999], 3),
        (WARM, [-999], 1),
        (WARM, [-200], 600),
        (WARM, [-9999, -999, 9999], 4),
        (WARM, [850], 5),
        (WARM - 20, [-99.9], 5),
        (COUNTS, [65535], 7),
        (RNG.normal(1100, 200, 400).round(), [-200], 20),
        (RNG.integers(1, 6, 400), [99], 10),
    ],
)
def test_a_code_is_found_however_many_rows_have_it(rest, codes, counts):
    assert codes_of(rest, np.repeat(codes, counts)) == codes


@pytest.mark.parametrize(
    "column",
    [
        np.append(WARM + 1000, np.zeros(50)),
        np.append(WARM, 850),
        np.append(WARM, RNG.normal(850, 1, 20)),
        np.tile([1, 2, 5, 10, 1000], 20),
        np.tile(10.0 ** np.arange(-6, 9), 10),
        np.tile([-1, 0, 1], 40),
        np.tile([-100, -50, 0, 50, 100], 40),
        np.tile([-1, 1], 40),
        np.tile([-10, 20, 25, 30], 40),
        RNG.integers(0, 256, 3000),
        RNG.integers(0, 100, 3000),
        RNG.integers(-1, 40, 3000),
        RNG.lognormal(0, 2, 3000).round(),
        np.minimum(RNG.normal(90, 10, 500), 99.9),
    ],
)
def test_a_zero_a_regime_a_design_level_or_a_tail_is_no_code(column):
    assert codes_of(column) == []


def test_a_plateau_that_the_inputs_explain_is_no_code_in_a_target():
    X, y = surface(400, 0)
    for rows, expected in ((X[:, 0] > 2.7, []), (RNG.random(400) < 0.15, [500])):
        table = to_table(np.where(rows, 500.0, y)[:, None])
        assert find_codes(table, to_table(X)).ravel().tolist() == expected


def test_an_input_code_is_empty_in_training_prediction_flags_and_the_file(tmp_path):
    X, y = surface(200, 0)
    coded, empty = X.copy(), X.copy()
    coded[::9, 1], empty[::9, 1] = -999, np.nan
    model = Regressor((6,), random_state=0).fit(coded, y)
    assert "Read -999 as no reading, in 23 cells of x1." in model.notes_
    expected = Regressor((6,), random_state=0).fit(empty, y).predict(empty)
    model.save(tmp_path / "m.npz")
    for each in (model, load(tmp_path / "m.npz")):
        assert_array_equal(each.predict(coded), expected)
        assert list(each.flags([[2, -999], [2, -50]])) == ["imputed: x1", "outside the data: x1"]
    assert Regressor((6,), outliers="keep").fit(coded, y).flags([[2, -50]]) == ""
    assert Classifier((6,)).fit(coded, y > 10).flags([[2, -999]]) == "imputed: x1"


@pytest.mark.parametrize("options", [{}, {"hidden_layer_sizes": (8,), "alpha": 0.01}], ids=str)
def test_a_few_glitches_are_discounted_and_named(options):
    X, y = surface(300, 0)
    glitched, weights = pd.Series(y, index=range(1000, 1300)), np.ones(300)
    glitched.iloc[[40, 250]], weights[:5] = y[[40, 250]] * [10, 0.8], 0
    X = pd.DataFrame(X, index=glitched.index)
    model = Regressor(random_state=0, **options).fit(X, glitched, sample_weight=weights)
    assert model.outliers_.tolist() == [40, 250]
    assert any("2 rows" in note and "1040, 1250" in note for note in model.notes_)
    assert error(model) < 0.03
    kept = Regressor(outliers="keep", random_state=0, **options).fit(X, glitched)
    assert not len(kept.outliers_)
    assert error(kept) > 0.1


def test_scores_are_given_with_and_without_the_discounted_rows(run):
    X, y = surface(200, 0)
    y[[7, 8]] = 110, -999
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv("t.csv", index=False)
    command = ("fit", "t.csv", "-t", "y", "-o", "m.npz", "--hidden", "8")
    result = json.loads(run(*command, "--json").out)
    assert result["outliers"] == [9, 10]  # as a spreadsheet numbers them, below the header
    assert result["scores"][0]["network"] < 0.08
    assert result["scores"][0]["with_outliers"] == pytest.approx(100 / np.sqrt(199), rel=0.05)
    assert load("m.npz").outliers_.tolist() == [7, 8]
    assert "with outliers" in run(*command).out
    assert json.loads(run(*command, "--outliers", "keep", "--json").out)["outliers"] == []


def test_more_than_a_few_are_kept_unless_more_are_allowed():
    X, y = surface(400, 0)
    y[::25] += RNG.uniform(20, 40, 16)
    model = Regressor((8,), random_state=0).fit(X, y)
    assert not len(model.outliers_)
    assert any("data's own tail" in note for note in model.notes_)
    model = Regressor((8,), outliers=0.05, random_state=0).fit(X, y)
    assert model.outliers_.tolist() == list(range(0, 400, 25))


@pytest.mark.parametrize(
    "truth",
    [
        lambda x, rng: 1 / np.hypot(1 - 4 * x**2, 0.04 * x) + rng.normal(0, 0.02, len(x)),
        lambda x, rng: 5.0 * (x > 0.6) + rng.normal(0, 0.02, len(x)),
        lambda x, rng: x + 0.1 * rng.standard_t(2, len(x)),
        lambda x, rng: np.where(x > 0.985, 30 + 5 * x, x) + rng.normal(0, 0.02, len(x)),
    ],
    ids=["peak", "step", "heavy tail", "second regime"],
)
def test_real_features_are_no_glitches(truth):
    rng = np.random.default_rng(1)
    x = rng.uniform(size=300)
    assert not len(Regressor(random_state=0).fit(x[:, None], truth(x, rng)).outliers_)


def test_a_bad_setting_is_named():
    with pytest.raises(ValueError, match="outliers must be 'auto' or 'keep' or a fraction"):
        Regressor(outliers=5).fit(*surface(30, 0))


def test_a_code_in_one_of_two_targets_leaves_the_other_its_rows():
    X, y = surface(200, 0)
    Y = np.c_[y, np.where(np.arange(200) % 4, X[:, 0] + 0.01 * RNG.normal(size=200), -200)]
    model = Regressor(random_state=0).fit(X, Y)
    assert not len(model.outliers_)
    assert_allclose(model.predict(X)[:, 1], X[:, 0], atol=0.02)


def test_only_an_empty_input_that_matters_excuses_an_error():
    X, y = surface(200, 0, 0.002)
    X = np.c_[X, np.where(np.arange(200) % 2, np.nan, RNG.normal(size=200))]
    X[20, 0], y[21] = np.nan, y[21] + 2
    assert Regressor((8,), random_state=0).fit(X, y).outliers_.tolist() == [21]
