import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

from goodshape import Classifier, Regressor, load
from goodshape.data.dataset import class_targets, make_dataset, numeric_targets
from goodshape.selection.scores import score

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 2))
WEIGHTS = RNG.uniform(0.5, 2, 300)


def figures(validation, model="network"):
    return {(each["target"], each["measure"]): each[model] for each in validation["scores"]}


def test_the_scores_of_numbers_are_scikit_learns():
    y = 5 + X[:, 0]
    ours = y + RNG.normal(0, 0.1, 300)
    found = score(make_dataset(X, numeric_targets(y), WEIGHTS), ours[:, None], 1.1 * y[:, None])
    assert figures(found) == pytest.approx({
        ("y0", "RMSE"): metrics.root_mean_squared_error(y, ours, sample_weight=WEIGHTS),
        ("y0", "R²"): metrics.r2_score(y, ours, sample_weight=WEIGHTS),
        ("y0", "largest error"): metrics.max_error(y, ours),
        ("y0", "median relative error"): np.median(np.abs(ours / y - 1)),
        ("y0", "largest relative error"): np.abs(ours / y - 1).max(),
    })  # fmt: skip
    assert figures(found, "linear")["y0", "largest relative error"] == pytest.approx(0.1)
    assert figures(found, "baseline")["y0", "R²"] == 0
    assert found["worst_rows"]["y0"] == np.argsort(-np.abs(ours - y))[:5].tolist()
    signed = score(make_dataset(X, numeric_targets(y - 5)), ours[:, None], ours[:, None])
    assert not any("relative" in measure for _, measure in figures(signed))


def test_the_scores_of_classes_are_scikit_learns():
    labels, codes = np.array(["a", "b", "c"]), RNG.integers(3, size=300)
    chances = (RNG.integers(1, 6, (300, 3)) + 2.1 * np.eye(3)[codes]).astype(float)
    chances /= chances.sum(axis=1, keepdims=True)
    truth = make_dataset(X, class_targets(codes, labels), WEIGHTS, labels=labels)
    found, weighted = score(truth, chances, chances), {"sample_weight": WEIGHTS}
    recalls = metrics.recall_score(codes, chances.argmax(1), average=None, **weighted)
    assert figures(found) == pytest.approx({
        ("classes", "log loss"): metrics.log_loss(codes, chances, **weighted),
        ("classes", "error rate"): metrics.zero_one_loss(codes, chances.argmax(1), **weighted),
        ("classes", "AUC"): metrics.roc_auc_score(codes, chances, multi_class="ovr", **weighted),
        **{(name, "recall"): recall for name, recall in zip(labels, recalls, strict=True)},
    })  # fmt: skip
    assert [found["counts"][name][0] for name in labels] == np.bincount(codes).tolist()


def test_cv_scores_foretell_the_error_on_new_rows_and_survive_a_file(tmp_path):
    def rows(n):
        x = RNG.uniform(-1, 1, (n, 2))
        return x, np.sin(3 * x[:, 0]) * x[:, 1] + RNG.normal(0, 0.1, n)

    with warnings.catch_warnings(action="error"):
        model = Regressor(random_state=0).fit(*rows(400))
    new, y = rows(5000)
    expected = [metrics.root_mean_squared_error(y, model.predict(new)), y.std(), y.std()]
    assert_allclose(model.cv_scores_.loc["y0", "RMSE"], expected, rtol=0.12)
    model.save(tmp_path / "m.npz")
    assert load(tmp_path / "m.npz").cv_scores_.equals(model.cv_scores_)
    assert Regressor((4,), alpha=0.1, max_iter=5).fit(new, y).cv_scores_ is None


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (Regressor, RNG.normal(size=300), "no better than the mean"),
        (Regressor, X[:, 0] + RNG.normal(0, 0.1, 300), "does not beat the linear model"),
        (Classifier, RNG.random(300) < 0.5, "no better than the classes' frequencies"),
        (Classifier, RNG.random(300) < 0.3 * X[:, 0] ** 4, "never picks the class 'True'"),
    ],
)
def test_a_model_that_has_gained_nothing_says_so(estimator, y, message):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = estimator(random_state=0).fit(X, y)
    assert any(message in str(each.message) for each in caught)
    assert any(message in note for note in model.notes_)
