"""Damaged files of a dynamic model. The model is made by hand, so that it has every part."""

import json
import os
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from model.test_file import rewrite

from goodshape.data.table import to_table
from goodshape.diagnosis.dynamic_report import diagnose_dynamic
from goodshape.dynamics.ensemble import SystemBag
from goodshape.dynamics.error_growth import ErrorGrowth
from goodshape.dynamics.file import load_any_model
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.sampling import Clock
from goodshape.dynamics.system import Lags, System
from goodshape.model.file import save_model
from goodshape.model.record import Record
from goodshape.network.architecture import Network
from goodshape.solvers.driver import HISTORY
from goodshape.solvers.protocol import StopReason
from goodshape.training.scaling import fit_columns

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 3)), columns=["u", "a", "b"]).assign(
    valve=["open", "shut"] * 4, time=np.arange(8.0)
)
ODDITIES = [None, -1, 0, 1, 3, 10**9, 10**30, 1e308, float("nan"), "", "x", [], [[]], {}, [0], True]
DAMAGES = [
    *(lambda a: a[:0], lambda a: a[1:], lambda a: a.T, lambda a: a[None], lambda a: a > 0),
    *(lambda a: -a, lambda a: 0 * a, lambda a: a.astype(float) * 1e300, lambda a: a[..., 1:]),
    lambda a: a.astype(float) * 1e-320,
]


def handmade():
    rng = np.random.default_rng(0)

    def bag(lags, network):
        size, shape = lags.n_regressors, (2, lags.n_states, 2)
        system = System(
            lags,
            np.eye(size),
            rng.normal(0, 0.1, (lags.n_new, size)),
            np.ones(lags.n_new),
            np.outer([-9.0, 9.0], np.ones(lags.n_new)),
            np.zeros(lags.n_states),
            rng.normal(0, 0.1, shape),
            network,
            rng.normal(0, 0.1, lags.n_new * size + (network.n_weights if network else 0)),
        )
        return SystemBag("bag", (system,), rng.normal(0, 0.1, (1, *shape)))

    network = Network((4, 3, 3), ("tanh", "identity"))
    score = {"target": "a", "measure": "RMSE", "network": 1.0, "linear": 2.0, "baseline": 3.0}
    validation = {"scheme": "free runs", "scores": [score], "cautions": ["Mind."]}
    return DynamicModel(
        *(fit_columns(to_table(ROWS[names]), None) for names in (["u", "valve"], ["a", "b"])),
        (bag(Lags(1, 1, (0, 0, 0), 2), None), bag(Lags(2, 2, (3, 0, 1), 2, 1), network)),
        np.full((2, 2), 0.5),
        ErrorGrowth(np.array([1.0, 4.0]), np.array([[0.1, 0.1], [0.2, 0.3]]), 5.0),
        16,
        Record("lm", StopReason.CONVERGED, np.zeros(0, HISTORY), 8, validation=validation),
        clock=Clock(("time",), (), 1.0),
    )


def places(part, path=()):
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else range(len(part)):
            yield (*path, key)
            yield from places(part[key], (*path, key))


def changes(path):
    """Every value of the header with every oddity, and every array with every damage."""
    with np.load(path) as file:
        names, tree = sorted({*file} - {"header"}), json.loads(file["header"].tobytes())

    def put(header, place, value):
        for key in place[:-1]:
            header = header[key]
        header[place[-1]] = value

    return [
        ((place, value), lambda header, _, p=place, v=value: put(header, p, v))
        for place in places(tree)
        for value in ODDITIES
    ], [
        ((name, k), lambda _, arrays, n=name, d=damage: arrays.update({n: d(arrays[n])}))
        for name in names
        for k, damage in enumerate(DAMAGES)
    ]


def use(path):
    model = load_any_model(path)
    signals = model.signals(ROWS, ROWS[["a", "b"]])
    for run in (model.simulate(signals.first_rows_only(0), None, 1), model.simulate(signals, 2, 1)):
        assert np.isfinite([run.outputs, *run.interval(0.9)]).all()
        assert len(run.flags()) == len(ROWS)
    str(diagnose_dynamic(model, signals))


@pytest.mark.parametrize("kind", [0, 1], ids=["header", "arrays"])
def test_a_damaged_file_gives_a_value_error_or_finite_results_in_little_memory(tmp_path, kind):
    """FUZZ=100000 tries every change."""
    save_model(handmade(), path := tmp_path / "model")
    use(path)
    content, every, faults = path.read_bytes(), changes(path)[kind], []
    for k in np.random.default_rng(0).permutation(len(every))[: int(os.environ.get("FUZZ", "150"))]:
        label, change = every[k]
        path.write_bytes(content)
        with np.errstate(all="ignore"):
            rewrite(path, change)
            tracemalloc.start()
            try:
                use(path)
            except ValueError as error:  # ours are sentences, and NumPy's are not
                faults += [(label, error)] * (not str(error).endswith("."))
            except Exception as error:
                faults.append((label, type(error)))
            finally:
                faults += [(label, "memory")] * (tracemalloc.get_traced_memory()[1] > 2e7)
                tracemalloc.stop()
    assert not faults, "\n".join(map(str, faults))
