"""What the page's plots hold, and what it says of them."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lazy import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

from goodshape import Regressor, diagnose
from goodshape.diagnosis.class_plots import calibration, confusion, precision_recall
from goodshape.diagnosis.effects import effect_of
from goodshape.diagnosis.picture import Picture

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(Picture, "encoded", lambda self: "")


def tags(name, page):
    return re.findall(f"<{name}>(.*?)</{name}>", page)


def test_class_curves_match_scikit_learn():
    rng = np.random.default_rng(0)
    chances = rng.random(5000).round(2)
    actual = rng.random(5000) < chances**2
    precision, recall, _ = metrics.precision_recall_curve(actual, chances)
    assert_allclose(precision_recall(chances, actual), [precision[-2::-1], recall[-2::-1]])
    counts = confusion(actual.astype(int), np.column_stack([1 - chances, chances]))
    assert_array_equal(counts, metrics.confusion_matrix(actual, chances > 0.5))
    said, seen = calibration(chances, actual)
    assert len(said) == 11
    assert_allclose(seen, said**2, atol=0.04)


def test_effects_of_a_number_and_a_category(frame):
    inputs = frame[["a"]].assign(kind=np.resize(["p", "q", "r"], 120), fixed=1.0)
    y = 2 * frame.a + inputs.kind.map({"p": 0, "q": 5, "r": -1}) + 0.01 * frame.c
    model = Regressor((4,), n_members=1, alpha=1e-6, random_state=0).fit(inputs, y)
    number, category, fixed = (effect_of(diagnose(model, inputs, y).subject, c) for c in range(3))
    assert_allclose(np.polyfit(number.grid, number.curves[0].mean(axis=0), 1)[0], 2, atol=0.02)
    assert category.categories == ("p", "q", "r")
    assert_allclose(np.diff(category.curves[0].mean(axis=0)), [5, -6], atol=0.03)
    assert fixed is None


def test_test_rows_are_what_the_page_shows(run, frame, undrawn):
    frame[:90].to_csv("t.csv", index=False)
    frame[90:].to_csv("new.csv", index=False)
    fit = "fit", "t.csv", "-t", "y", "-o", "m.npz", "--hidden", "8", "--report", "r.html"
    scores = json.loads(run(*fit, "--test", "new.csv", "--json").out)["scores"]
    page = Path("r.html").read_text()
    assert all(each.startswith("30 test rows") for each in tags("figcaption", page)[:2])
    assert f">{scores[0]['network']:.4g}<" in page
    order = "Healthy", "Held-out scores", "residuals", "Suspect rows", "y by a", "<details>"
    assert (places := [page.index(each) for each in order]) == sorted(places)

    found = json.loads(run("diagnose", "m.npz", "t.csv", "--json", "--report", "r.html").out)
    assert found["healthy"] and found["scores"][0]["held_out"]
    caption = tags("figcaption", Path("r.html").read_text())[0]
    assert caption == "90 training rows, which the model has seen."


def linear(n_inputs, n_outputs):
    """A torch model whose last inputs matter most, and rows that it fits."""
    module = torch.nn.Sequential(torch.nn.Linear(n_inputs, n_outputs)).double()
    module[0].weight.data[:] = 1.3 ** torch.arange(n_inputs)
    values = np.random.default_rng(0).normal(size=(200, n_inputs))
    return module, pd.DataFrame(values).add_prefix("in"), module(torch.tensor(values)).detach()


def test_a_wide_model_shows_what_matters_and_counts_the_rest(undrawn):
    page = diagnose(*linear(30, 25)).to_html()
    assert page.count("<img") == 6 + 6 + 18 + 1
    assert next(each for each in tags("h3", page) if " by " in each).endswith("in29")
    assert "30 inputs; 24 are left out" in page and "25 targets; 19 are left out" in page


def test_plots_that_say_nothing_are_left_out():
    titles = tags("h3", diagnose(*linear(1, 1)).to_html())
    assert titles == ["y0", "y0", "y0 by in0"]
