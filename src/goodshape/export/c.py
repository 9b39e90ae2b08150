"""A model as one C99 file, with no allocation and nothing but math.h."""

import re
import textwrap
from collections.abc import Iterable

import numpy as np
from jinja2 import Environment, PackageLoader

from goodshape.arrays import Array
from goodshape.export.graph import constants_of
from goodshape.model.model import Model


def _string(text: str) -> str:
    """Users' text goes only into string literals, with all but the plainest bytes in octal."""
    plain = re.sub(rb"[^\w .,:;()+=-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{plain.decode()}"'


def _strings(texts: Iterable[str]) -> str:
    return ",\n    ".join(map(_string, texts))


def c_source(model: Model, name: str, dtype: str) -> str:
    real, suffix = (np.float64, "") if dtype == "double" else (np.float32, "f")

    def numbers(values: Array) -> str:
        with np.errstate(over="ignore"):
            rounded = np.ravel(values).astype(real)
        if not np.isfinite(rounded).all():
            raise ValueError("This model's numbers do not fit in a float; export it as double.")
        return "\n    ".join(
            textwrap.wrap(", ".join(f"{x!s}{suffix}" for x in rounded), 92, break_on_hyphens=False)
        )

    prefix = re.sub(r"\W", "_", name, flags=re.ASCII)
    example = np.array(
        [[0.0 if c.categories else 0.4 * c.low + 0.6 * c.high for c in model.inputs.columns]]
    )
    example = example.astype(real).astype(np.float64)
    expected = model.outputs.decode(model.average(model.inputs.encode(example)))
    tolerance = (1e-9 if dtype == "double" else 1e-3) * (
        np.abs(expected) + model.outputs.stretch(expected)
    )
    tables = {
        key: values
        for key, values in constants_of(model).items()
        if not key.startswith(("weight", "bias"))
    }
    templates = Environment(
        loader=PackageLoader("goodshape.export", "."),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"numbers": numbers, "strings": _strings}
    return templates.get_template("model.c.jinja").render(
        p=prefix if prefix[:1].isalpha() else f"net_{prefix}",
        real=dtype,
        f=suffix,
        model=model,
        network=model.network,
        sources=", ".join(map(str, tables.pop("source"))),
        tables=tables,
        test={"input": example, "output": expected, "tolerance": tolerance},
    )
