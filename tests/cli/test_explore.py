import json

import numpy as np
import pandas as pd
import pytest

from goodshape import Regressor
from goodshape.cli.explore_options import split_range


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.uniform(-1, 1, 60), "mix": rng.choice(["hot", "1:2", "x,y"], 60)})
    y = pd.DataFrame({"y": (X.a - 0.3) ** 2 + (X.mix != "1:2"), "z": 2 * X.a})
    Regressor(random_state=0).fit(X, y).save(path := tmp_path_factory.mktemp("explore") / "m.npz")
    return path


@pytest.mark.parametrize(
    ("options", "a", "mix"),
    [
        ("--minimize y", 0.3, "1:2"),
        ("--minimize y --require z=1: --bound mix=x,y", 0.5, "x,y"),
        ("--maximize y --bound a=-0.5:0.5 --bound mix=1:2", -0.5, "1:2"),
        ("--minimize y --bound a=-0.5,0,0.9 --bound mix=hot,1:2", 0, "1:2"),
        ("--target z=-1 --bound mix=hot", -0.5, "hot"),
    ],
)
def test_optimize(run, model, options, a, mix):
    outcome = run("optimize", model, *options.split(), "--json")
    assert outcome.code == 0
    assert json.loads(outcome.out)["x"] == {"a": pytest.approx(a, abs=0.02), "mix": mix}


def test_an_unmet_target_prints_the_nearest_point_and_fails(run, model):
    outcome = run("optimize", model, "--target", "z=9")
    assert outcome.code == 1 and "90% low" in outcome.out and "cannot be met" in outcome.err


def test_sensitivity(run, model):
    assert "independent" in run("sensitivity", model).out
    records = json.loads(run("sensitivity", model, "--bound", "a=0:0.5", "--json").out)
    one = pytest.approx(1, abs=0.01)
    assert records[2] == {"output": "z", "input": "a", "first": one, "total": one}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "name one of y, z"),
        ("--minimize y --maximize z", "only one"),
        ("--target 3", "takes COL=V"),
        ("--target y=high", "must be a number"),
        ("--minimize y --bound a", "takes COL=LO:HI"),
        ("--minimize y --bound b=1", "no input named 'b'"),
        ("--minimize y --bound a=1:0", "crossed"),
        ("--minimize y --bound a=1:2:3", "must be a number"),
        ("--minimize y --require z=2:1", "crossed"),
    ],
)
def test_bad_options(run, model, options, message):
    outcome = run("optimize", model, *options.split())
    assert outcome.code == 1 and message in outcome.err and not outcome.out


def test_ranges_of_dates():
    assert split_range("2024-01-01:2024-02-01", True) == ("2024-01-01", "2024-02-01")
    assert split_range("2024-01-01 08:00", True) is None
    assert split_range("2024-01-01T08:00..", True) == ("2024-01-01T08:00", None)
