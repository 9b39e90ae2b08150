import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def runs(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({
        "heat": rng.uniform(20, 80, 24).round(1),
        "yield": 0.0,
        "blades": rng.choice([2, 3, 8], 24),
        "oil": rng.choice(["a", "b"], 24),
        "day": [f"{day:02}/03/2024" for day in rng.integers(1, 29, 24)],
        "note": "done",
    })  # fmt: skip
    table["yield"] = table.blades + (table.oil == "a") - (table.heat / 20 - 3) ** 2
    table.to_csv("runs.csv", index=False)
    assert run("fit", "runs.csv", "-t", "yield", "--ignore", "note", "-o", "m.npz").code == 0
    return table


def test_the_table_can_be_appended_and_is_then_pending(run, runs):
    assert run("suggest", "m.npz", "runs.csv", "-n", 3, "-o", "next.csv").code == 0
    new = pd.read_csv("next.csv")
    assert (
        list(new) == list(runs) and len(new) == 3 and new[["yield", "note"]].isna().all(axis=None)
    )
    assert new.blades.dtype.kind == "i" and new.day.str.fullmatch(r"\d\d/03/2024").all()
    with Path("runs.csv").open("a") as file:
        file.writelines(Path("next.csv").read_text().splitlines(keepends=True)[1:])
    again = run("suggest", "m.npz", "runs.csv", "-n", 3, "--json")
    assert "3 rows with no target" in again.err
    assert not pd.concat([new, pd.DataFrame(json.loads(again.out))]).duplicated().any()


def test_it_seeks_an_optimum_within_bounds(run, runs):
    options = "--maximize", "yield", "--bound", "oil=b", "--bound", "heat=30:70"
    best = json.loads(run("suggest", "m.npz", "runs.csv", *options, "--json").out)[0]
    assert (best["oil"], best["blades"], best["yield"]) == ("b", 8, None)
    assert best["heat"] == pytest.approx(60, abs=5)
    assert run("suggest", "m.npz", "runs.csv", *options).out.startswith("heat,yield,blades")


def test_mistakes_are_named(run, runs):
    for options, message in [
        (("--minimize", "yield", "--maximize", "yield"), "not both"),
        (("--minimize", "heat"), "no output named 'heat'"),
        (("-o", "runs.csv"), "runs.csv"),
    ]:
        outcome = run("suggest", "m.npz", "runs.csv", *options)
        assert outcome.code and message in outcome.err
    assert len(pd.read_csv("runs.csv")) == len(runs)
