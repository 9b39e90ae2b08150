import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from goodshape import Regressor

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (150, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] ** 2


def quick(**options):
    return Regressor(
        **{"hidden_layer_sizes": (8,), "n_members": 1, "max_iter": 40, "random_state": 0} | options
    )


@parametrize_with_checks([Regressor()])
@pytest.mark.filterwarnings("ignore:Imputed")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "extra",
    [np.ones(150), 0.1 * np.arange(1, 151) / np.arange(1, 151), X[:, 0], X.sum(1)],
    ids=["constant", "constant up to rounding", "equal", "collinear"],
)
def test_redundant_columns_do_no_harm(extra):
    inputs = np.column_stack([X, extra])
    model = quick().fit(inputs, Y)
    assert model.score(inputs * (1 + 1e-12), Y) > 0.999


@pytest.mark.parametrize("scale", [1e150, 1e-150, 1e300])
def test_extreme_units(scale):
    model = quick().fit(X * scale, Y * scale)
    assert_allclose(model.predict(X * scale) / scale, Y, atol=0.02)


def test_a_small_spread_on_a_large_offset_is_still_an_input():
    assert quick().fit(1e9 + 1e-2 * X, Y).score(1e9 + 1e-2 * X, Y) > 0.999


@pytest.mark.parametrize("n_rows", [1, 2, 150])
def test_a_constant_target_is_predicted_exactly(n_rows):
    assert_array_equal(Regressor().fit(X[:n_rows], np.full(n_rows, 0.3)).predict(X), 0.3)


def test_many_targets_keep_their_shape_and_units():
    targets = np.column_stack([Y, 1e6 * X[:, 0]])
    assert_allclose(quick().fit(X, targets).predict(X) / [1, 1e6], targets / [1, 1e6], atol=0.05)
    assert quick().fit(X, Y[:, None]).predict(X).shape == (150, 1)


def test_empty_inputs_are_imputed_and_counted():
    holed = X.copy()
    holed[[3, 5, 8], [0, 1, 1]] = np.nan
    with pytest.warns(UserWarning, match="Imputed 3 "):
        model = quick().fit(holed, Y)
    assert_allclose(model.predict([[np.nan, 0.5]]), model.predict([[np.nanmean(holed[:, 0]), 0.5]]))


def test_bad_cells_are_named(frame):
    inputs, y = frame[["a", "b"]], frame.y
    with pytest.raises(ValueError, match="infinity in column 'b', row 7"):
        quick().fit(inputs.assign(b=inputs.b.mask(inputs.index == 7, np.inf)), y)
    with pytest.raises(ValueError, match=r"NaN\) in column 'y', row 9"):
        quick().fit(inputs, y.mask(y.index == 9))
    with pytest.raises(ValueError, match="infinity in column 'x1', row 0"):
        quick().fit(X, Y).predict(np.array([[0.0, -np.inf]]))
    with pytest.raises(ValueError, match="empty"):
        quick().fit(X[:0], Y[:0])


@pytest.mark.parametrize(
    "bad",
    [
        {"solver": "newton"},
        {"alpha": -1},
        {"hidden_layer_sizes": (4, 0)},
        {"n_members": 1.5},
        {"max_time": 0},
        {"augmentation": 1, "activation": "relu"},
    ],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        quick(**bad).fit(X, Y)


def test_columns_are_matched_by_name(frame):
    model = quick().fit(frame[["a", "b"]], frame.y)
    expected = model.predict(frame[["a", "b"]].to_numpy())
    assert_array_equal(model.predict(frame[["y", "b", "c", "a"]]), expected)
    assert_array_equal(model.predict(frame.rename(columns={"a": " A "})), expected)
    with pytest.raises(ValueError, match="no column named 'b'"):
        model.predict(frame[["a", "c"]])


def test_predictions_do_not_depend_on_batch_layout_or_threads():
    model = quick().fit(X, Y)
    many = np.tile(X, (4000, 1))
    assert_allclose(
        model.predict(np.asfortranarray(many)), np.tile(model.predict(X), 4000), atol=1e-12
    )


def test_a_seed_gives_the_same_bits_at_any_n_jobs():
    inputs = RNG.normal(size=(20_000, 4))
    for n_members in (1, 3):
        one, two = (
            quick(n_members=n_members, max_iter=4, n_jobs=n_jobs).fit(inputs, np.sin(inputs[:, 0]))
            for n_jobs in (1, 2)
        )
        assert_array_equal(one.predict(inputs), two.predict(inputs))


def test_weights_decide_between_conflicting_rows():
    twice, y = np.vstack([X, X]), np.concatenate([Y, Y + 1])
    model = quick(alpha=0).fit(twice, y, sample_weight=np.repeat([0.003, 0.001], 150))
    assert_allclose(model.predict(X), Y + 0.25, atol=0.03)


def test_restarts_keep_the_best_start():
    errors = [
        1
        - quick(hidden_layer_sizes=(2,), alpha=0, max_iter=1, n_restarts=count)
        .fit(X, Y)
        .score(X, Y)
        for count in (1, 12)
    ]
    assert errors[1] < errors[0]


def test_a_warm_start_goes_on_from_where_it_stopped():
    model = quick(solver="cg", alpha=0, max_iter=20, warm_start=True).fit(X, Y)
    before = model.history_["loss"][-1]
    assert model.fit(X, Y).history_["loss"][0] < before
    with pytest.raises(ValueError, match="warm_start"):
        model.set_params(hidden_layer_sizes=(3,)).fit(X, Y)


def test_early_stopping_keeps_the_best_validated_weights():
    noisy = Y + RNG.normal(0, 0.5, 150)
    options = {"hidden_layer_sizes": (30,), "alpha": 0, "max_iter": 200}
    stopped = quick(early_stopping=True, **options).fit(X, noisy)
    assert stopped.stop_reason_ == "early_stopping"
    assert stopped.score(X, Y) > quick(**options).fit(X, noisy).score(X, Y) + 0.1


def test_verbose_draws_a_bar_on_standard_error(capsys):
    quick(verbose=True).fit(X, Y)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err
