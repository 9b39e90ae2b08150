"""Each finding fires on a network built to have that fault, and its remedy clears it."""

import json
from pathlib import Path

import numpy as np
import pytest
from lazy import torch
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from goodshape import Autoencoder, Classifier, Regressor, diagnose

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
Y = np.sin(X[:, 0]) + 0.5 * X[:, 1] * X[:, 2] + RNG.normal(0, 0.1, 300)


def kinds(model, X=X, y=Y):
    return [finding.kind for finding in diagnose(model, X, y).findings]


def mlp(**options):
    defaults = {"hidden_layer_sizes": (8,), "activation": "tanh", "solver": "lbfgs", "alpha": 0.1}
    return MLPRegressor(max_iter=500, random_state=0, **defaults | options)


def ours(**options):
    return Regressor(
        **{"hidden_layer_sizes": (8,), "n_members": 1, "alpha": 0, "random_state": 0} | options
    )


def test_healthy_models_get_none():
    assert kinds(mlp().fit(X, Y)) == []
    assert diagnose(Regressor(random_state=0).fit(X, Y), X, Y).is_healthy
    assert diagnose(Classifier(random_state=0).fit(X, Y > 0), X, Y > 0).is_healthy


def test_the_mean_of_skewed_targets_is_not_worse_than_linear():
    y = np.exp(X[:, 0] + 1.2 * np.random.default_rng(1).normal(size=300))
    assert kinds(Regressor(log_targets=True, random_state=0).fit(X, y), X, y) == []


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [
        ("uncentred inputs", X + 30),
        ("unequal scales", X * [1, 1, 1000]),
        ("saturated units", X * 1000),
    ],
)
def test_raw_inputs_and_a_scaler(kind, inputs):
    assert kind in kinds(mlp().fit(inputs, Y), inputs)
    assert kinds(make_pipeline(StandardScaler(), mlp()).fit(inputs, Y), inputs) == []


def test_dead_units_and_tanh():
    options = {"hidden_layer_sizes": (20, 20), "solver": "adam", "learning_rate_init": 1.0}
    assert "dead units" in kinds(mlp(activation="relu", **options).fit(X, Y))
    assert "dead units" not in kinds(
        mlp(activation="relu", **options | {"learning_rate_init": 0.003}).fit(X, Y)
    )


def test_duplicate_units_and_a_new_start():
    model = mlp().fit(X, Y)
    model.coefs_[0][:, 1], model.intercepts_[0][1] = (
        -model.coefs_[0][:, 0],
        -model.intercepts_[0][0],
    )
    assert "duplicate units" in kinds(model)
    assert kinds(model.set_params(random_state=1).fit(X, Y)) == []


def test_paralysed_units_uneven_layers_and_augmentation():
    def with_tiny_outgoing_weights(gain):
        model = ours(solver="cg", augmentation=gain, max_iter=1).fit(X, Y)
        bag = model.model_.leading
        bag.network.layers(bag.members[0])[-1][:] *= 1e-6
        return set(kinds(model))

    assert {"paralysed units", "uneven layers"} <= with_tiny_outgoing_weights(0)
    assert not {"paralysed units", "uneven layers"} & with_tiny_outgoing_weights(0.1)


@pytest.mark.parametrize(
    ("kind", "fault", "remedy"),
    [
        ("diverged", {"solver": "sgd", "learning_rate_init": 1e3}, {"solver": "lm"}),
        ("unfinished", {"solver": "cg", "max_iter": 8}, {"solver": "lm", "max_iter": 100}),
        (
            "worse than linear",
            {"solver": "sgd", "learning_rate_init": 1e-6, "max_iter": 5},
            {"solver": "lm", "alpha": "bayes"},
        ),
    ],
)
def test_faults_of_training(kind, fault, remedy):
    y = Y + X[:, 1]
    assert kind in kinds(ours(**fault).fit(X, y), X, y)
    assert kind not in kinds(ours(**fault | remedy).fit(X, y), X, y)


def test_overfitting_shows_on_new_rows():
    assert "overfitted" in kinds(
        ours(hidden_layer_sizes=(30,)).fit(X[:100], Y[:100]), X[100:], Y[100:]
    )
    assert (
        kinds(ours(hidden_layer_sizes=(30,), alpha="bayes").fit(X[:100], Y[:100]), X[100:], Y[100:])
        == []
    )


def test_a_collapsed_bottleneck_and_joint_repulsion():
    model = Autoencoder(max_iter=10, random_state=0).fit(X)
    bag = model.model_.leading
    neck = bag.network.layers(bag.members[0])[1]
    neck[1] = 0.5 * neck[0]
    assert "unused bottleneck" in kinds(model, X, None)
    assert (
        kinds(
            model.set_params(repulsion="auto", repulsion_kind="joint", max_iter=None).fit(X),
            X,
            None,
        )
        == []
    )


def test_unknown_models_are_refused():
    with pytest.raises(ValueError, match="not GELU"):
        diagnose(torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.GELU()), X, Y)
    with pytest.raises(ValueError, match="not fitted"):
        diagnose(Regressor(), X, Y)


@pytest.mark.parametrize("classes", [False, True])
def test_the_page_is_self_contained_and_keeps_names_as_text(run, frame, classes):
    name = "<script>$\\x{$"
    frame.assign(y=frame.y > 0.3 if classes else frame.y).rename(
        columns={"y": name, "a": f"a{name}"}
    ).to_csv("t.csv", index=False)
    assert (
        run("fit", "t.csv", "-t", name, "-o", "m.npz", "--no-score", "--report", "r.html").code == 0
    )
    page = Path("r.html").read_text()
    # A linear bag may lead, and has no learning curve and no hidden units to show.
    assert page.count('src="data:image/png') == page.count("src=") >= 4
    assert "<script" not in page
    assert json.loads(run("diagnose", "m.npz", "t.csv", "--json").out)["findings"] == []
    assert "overwrite" in run("diagnose", "m.npz", "t.csv", "--report", "t.csv").err
