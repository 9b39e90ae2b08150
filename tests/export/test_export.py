import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from export.handmade import NASTY, table
from export.runtimes import c_jacobian, run_c, run_onnx
from lazy import torch
from numpy.testing import assert_allclose

from goodshape import Autoencoder, Classifier, Regressor

RNG = np.random.default_rng(0)
X = pd.DataFrame({
    NASTY: RNG.normal(size=80),
    "rate": 10 ** RNG.uniform(-2, 2, 80),
    "kind": RNG.choice(["*/", "a", "b"], 80),
    "fixed": 3.0,
})  # fmt: skip
Y = np.c_[X.rate * 2, X[NASTY] + (X.kind == "a")]
QUICK = {"max_iter": 3, "random_state": 0}
MODELS = {
    "default": lambda: Regressor(random_state=0).fit(X, Y),
    "logarithms": lambda: Regressor(log_inputs=["rate"], log_targets=[0], **QUICK).fit(X, Y),
    "linear": lambda: Regressor((), **QUICK).fit(X, Y[:, 1]),
    "augmented": lambda: Regressor((5, 4), "tanh", augmentation=0.5, **QUICK).fit(X, Y),
    "logistic": lambda: Regressor((5,), "logistic", augmentation=1, **QUICK).fit(X, Y),
    "classes": lambda: Classifier(random_state=0).fit(X, np.digitize(Y[:, 1], [0, 1])),
    "autoencoder": lambda: Autoencoder(**QUICK).fit(X[[NASTY, "rate", "fixed"]]),
}


@pytest.fixture(params=MODELS, scope="module")
def case(request):
    """An estimator, raw rows with empty cells and an unseen category, and their predictions."""
    estimator = MODELS[request.param]()
    rows = X.copy()
    rows.iloc[0, 0], rows.iloc[1, 2], rows.iloc[2, 2], rows.iloc[3, 1] = np.nan, "new", None, -1.0
    return (
        estimator,
        np.array(estimator.model_.table(rows).values, order="C"),
        estimator.model_.predict(rows),
    )


@pytest.mark.parametrize("runtime", [run_c, run_onnx])
@pytest.mark.parametrize(("dtype", "tolerance"), [("double", 1e-9), ("float", 2e-3)])
def test_c_and_onnx_match_predict(case, tmp_path, runtime, dtype, tolerance):
    estimator, rows, expected = case
    outputs = runtime(estimator.model_, rows, dtype, tmp_path)
    assert_allclose(outputs, expected, rtol=tolerance, atol=tolerance)


def test_c_matches_the_jacobian(case, tmp_path):
    estimator, rows, _ = case
    expected = estimator.model_.jacobian(table(estimator.model_, rows))
    assert_allclose(c_jacobian(estimator.model_, rows, "double", tmp_path), expected, 1e-9, 1e-9)


def test_onnx_names_the_columns_and_categories(tmp_path):
    MODELS["linear"]().export(tmp_path / "net.onnx")
    notes = {each.key: each.value for each in onnx.load(tmp_path / "net.onnx").metadata_props}
    assert json.loads(notes["inputs"]) == list(X)
    assert json.loads(notes["categories"]) == {"kind": ["*/", "a", "b"]}


def test_torch_matches_predict_and_the_jacobian(case):
    estimator, rows, expected = case
    module = estimator.to_torch()
    assert_allclose(module(torch.tensor(rows)).detach(), expected, rtol=1e-9, atol=1e-9)
    slopes = torch.autograd.functional.jacobian(module, torch.tensor(rows[5]))
    assert_allclose(slopes, estimator.jacobian(X[5:6])[0], rtol=1e-8, atol=1e-10)


def test_the_command_prints_the_cost_and_names_a_missing_extra(run, monkeypatch):
    (model := MODELS["augmented"]()).save("m.npz")
    printed = json.loads(run("export", "m.npz", "-o", "net.c", "--json").out)
    assert (printed["multiply_adds"], printed["bytes"]) == (
        model.n_weights_,
        Path("net.c").stat().st_size,
    )
    assert ".c or .onnx" in run("export", "m.npz", "-o", "net.txt").err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install ".[onnx]"' in run("export", "m.npz", "-o", "net.onnx").err
