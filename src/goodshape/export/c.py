"""A model as one C99 file, with no allocation and nothing but math.h."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from jinja2 import Environment, PackageLoader

from goodshape.arrays import Array
from goodshape.export.c_body import Body, literals
from goodshape.export.recorder import record
from goodshape.model.model import Model


def _string(text: str) -> str:
    """Users' text goes only into string literals, with all but the plainest bytes in octal."""
    plain = re.sub(rb"[^\w .,:;()+=-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return f'"{plain.decode()}"'


def _strings(texts: Iterable[str]) -> str:
    return ",\n    ".join(map(_string, texts))


def _numbers(values: Array, dtype: str) -> str:
    texts = literals(values, dtype)
    step = 96 // (max(map(len, texts)) + 2)
    return ",\n    ".join(", ".join(texts[at : at + step]) for at in range(0, len(texts), step))


def _test_vector(model: Model, dtype: str) -> dict[str, Array]:
    example = np.where(model.inputs.is_text, 0.0, [0.4, 0.6] @ model.inputs.ranges)[None]
    if dtype == "float":
        example = example.astype(np.float32)
    expected = model.predict(replace(model.inputs.layout, values=example)).T
    scale = np.abs(expected) + model.outputs.decoding.derivative_at(expected)
    tolerance = (1e-9 if dtype == "double" else 1e-3) * scale
    return {"input": example, "output": expected, "tolerance": tolerance}


def c_source(model: Model, name: str, dtype: str) -> str:
    prefix = re.sub(r"\W", "_", name, flags=re.ASCII)
    prefix = prefix if prefix[:1].isalpha() else f"net_{prefix}"
    templates = Environment(
        loader=PackageLoader("goodshape.export", "."),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"numbers": partial(_numbers, dtype=dtype), "strings": _strings}
    literals(model.inputs.ranges, dtype)  # refuses inputs that the type cannot hold
    return templates.get_template("model.c.jinja").render(
        p=prefix,
        real=dtype,
        f="" if dtype == "double" else "f",
        model=model,
        body=Body(record(model), prefix, dtype),
        test=_test_vector(model, dtype),
    )
