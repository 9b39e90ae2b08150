"""A model as a C99 file and its header, with no allocation and nothing but math.h."""

import re
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.export.c_body import Body, Unit, literals
from goodshape.export.forward_mode import jvp
from goodshape.export.graph import run_flags, run_model
from goodshape.export.recorder import record_function
from goodshape.export.templates import environment
from goodshape.model.columns import Columns
from goodshape.model.model import Model

_MARK = "/* Written by goodshape, and replaced by the next export."  # starts a header
_TOLERANCES = {"double": 1e-9, "float": 1e-3}  # of the self test


def _string(text: str) -> str:
    """Users' text goes only into string literals, with all but the plainest bytes in octal."""
    plain = re.sub(rb"[^\w .,:;()+=-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{plain.decode()}"'


def _numbers(values: Array, dtype: str) -> str:
    texts = literals(values, dtype)
    step = 96 // (max(map(len, texts)) + 2)
    return ",\n    ".join(", ".join(texts[at : at + step]) for at in range(0, len(texts), step))


def tolerance(outputs: Columns, expected: Array, dtype: str) -> Array:
    """Of a self test, for (outputs, 1) values."""
    scale = np.abs(expected) + outputs.decoding.derivative_at(expected)
    return np.asarray(_TOLERANCES[dtype] * scale)


def _test_vector(model: Model, dtype: str) -> dict[str, Array]:
    example = np.where(model.inputs.is_text, 0.0, [0.4, 0.6] @ model.inputs.ranges)[None]
    if dtype == "float":
        example = example.astype(np.float32)
    expected = model.predict(replace(model.inputs.layout, values=example)).T
    allowed = tolerance(model.outputs, expected, dtype)
    return {"input": example, "output": expected, "tolerance": allowed}


def _bodies(model: Model, unit: Unit) -> dict[str, list[str]]:
    def predict(ops: Any, x: Any) -> Any:
        return run_model(ops, model, x)

    one = {"inputs": len(model.inputs.names)}
    two = one | {"direction": len(model.inputs.names)}
    functions = {
        "predict": record_function(lambda ops, x: {"outputs": predict(ops, x)}, one),
        "jvp": record_function(lambda ops, x, v: {"slopes": jvp(ops, predict, x, v)}, two),
        "flags": record_function(lambda ops, x: {"flags": run_flags(ops, model, x)}, one),
    }
    return {name: Body(steps, unit).lines for name, steps in functions.items()}


def _name_lists(model: Any) -> dict[str, tuple[str, ...]]:
    lists = {"input_names": model.inputs.names, "output_names": model.outputs.names}
    categories = enumerate(model.inputs.categories)
    return lists | {f"categories_of_input_{place}": known for place, known in categories if known}


def _is_foreign(header: Path) -> bool:
    return header.exists() and not (
        header.is_file() and header.read_bytes().startswith(_MARK.encode())
    )


def unit_for(path: Path, dtype: str) -> Unit:
    prefix = re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    return Unit(prefix if prefix[:1].isalpha() else f"net_{prefix}", dtype)


def c_files(model: Model, path: Path, dtype: str) -> dict[Path, bytes]:
    unit = unit_for(path, dtype)
    literals(model.inputs.ranges, dtype)  # refuses inputs that the type cannot hold
    context = {
        "bodies": _bodies(model, unit),
        "test": _test_vector(model, dtype),
        "narrow_slack": round(_TOLERANCES["float"] / _TOLERANCES["double"]),
    }
    return rendered("model", model, path, unit, context)


def rendered(
    kind: str, model: Any, path: Path, unit: Unit, context: dict[str, Any]
) -> dict[Path, bytes]:
    """The source, and its header unless a file that goodshape did not write has that name.

    The source repeats the header's declarations, under the same guard, and so stands alone.
    """
    templates = environment(numbers=partial(_numbers, dtype=unit.real), literal=_string)
    context = context | {
        "p": unit.prefix,
        "P": unit.prefix.upper(),
        "real": unit.real,
        "f": "" if unit.real == "double" else "f",
        "model": model,
        "unit": unit,
        "name_lists": _name_lists(model),
    }
    files = {path: templates.get_template(f"{kind}.c.jinja").render(context)}
    if _is_foreign(header := path.with_suffix(".h")):
        warnings.warn(
            f"{header} was not written by goodshape, so it is left as it is. "
            f"{path.name} works without it; to get its header, move {header.name} away.",
            stacklevel=5,
        )
    else:
        files[header] = f"{_MARK} */\n" + templates.get_template(f"{kind}.h.jinja").render(context)
    return {name: text.encode() for name, text in files.items()}
