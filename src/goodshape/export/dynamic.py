"""A dynamic model as C or MATLAB source: a state, a way to start it, and a step."""

from pathlib import Path
from typing import Any

from goodshape.dynamics.model import DynamicModel
from goodshape.export import c, c_body, matlab, matlab_body
from goodshape.export.dynamic_graph import conversions, delta_bags
from goodshape.export.dynamic_trial import check_single_precision, trials

_TEST_ROWS, _TEST_START = 16, 8


def _context(model: DynamicModel) -> dict[str, Any]:
    bags = delta_bags(model)
    increments = {f"increment_{place}": bag.increment() for place, bag in enumerate(bags)}
    return {
        "bags": bags,
        "functions": conversions(model) | increments,
        "memory": max(bag.lags.memory for bag in bags),
        "n_gains": bags[0].gains.shape[1],
    }


def _c_files(model: DynamicModel, path: Path, dtype: str) -> dict[Path, bytes]:
    unit, context = c.unit_for(path, dtype), _context(model)
    bodies = {name: c_body.Body(steps, unit).lines for name, steps in context["functions"].items()}
    for bag in context["bags"]:  # the file declares its tables before the code that reads them
        for kind in ("start", "places", "low", "high", "gains", "shares"):
            unit.table(kind, getattr(bag, kind))
    if dtype == "float":
        check_single_precision(model)
    _, trial = trials(model, _TEST_ROWS, _TEST_START)
    test = {
        "inputs": trial.inputs,
        "measured": trial.measured[:_TEST_START],
        "output": trial.outputs[-1],
        "tolerance": c.tolerance(model.outputs, trial.outputs[-1:].T, dtype),
    }
    n_bytes = 4 * sum(each.size for each in (*unit.tables.values(), *test.values()))
    context |= {"bodies": bodies, "test": test, "avr_bytes": n_bytes}
    return c.rendered("dynamic", model, path, unit, context)


def _matlab_source(model: DynamicModel, path: Path) -> str:
    context = _context(model)
    bodies = {
        name: matlab_body.Body(steps, f"goodshape_{name}")
        for name, steps in context["functions"].items()
    }
    return matlab.rendered("dynamic", model, path, context | {"bodies": bodies})


def dynamic_files(model: DynamicModel, path: Path, dtype: str) -> dict[Path, bytes]:
    if path.suffix.lower() == ".c":
        return _c_files(model, path, dtype)
    if path.suffix.lower() == ".m":
        return {path: _matlab_source(model, path).encode()}
    raise ValueError(
        "A dynamic model keeps a state from row to row, so it exports only as C (.c) or as a "
        f"MATLAB function (.m), and not as {path.name}."
    )
