"""A model as one function file for MATLAB and GNU Octave, with no toolbox.

Users' text goes only into comments, through `repr`, which escapes whatever could end a line.
"""

import re
from pathlib import Path
from typing import Any

from goodshape.export.matlab_body import WHERE, Body, literal
from goodshape.export.recorder import record
from goodshape.export.templates import environment
from goodshape.model.model import Model

_BLOCK_VALUES = 500_000  # in the widest layer
_KEYWORDS = re.compile(  # of either language
    "break|case|catch|classdef|continue|do|else|elseif|for|function|global|if|otherwise|parfor"
    "|persistent|return|spmd|switch|try|until|unwind_protect(_cleanup)?|while"
    "|end(_try_catch|_unwind_protect|arguments|classdef|enumeration|events|for|function|if"
    "|methods|parfor|properties|spmd|switch|while)?"
)


def function_name(path: Path) -> str:
    """The name by which MATLAB calls the file."""
    if path.suffix != ".m" or not re.fullmatch(r"[A-Za-z]\w{0,62}", path.stem, re.ASCII):
        raise ValueError(
            f"MATLAB cannot call a file named {path.name!r}. Use a letter, then at most 62 "
            "letters, digits or underscores, then .m, as in net_2.m."
        )
    if _KEYWORDS.fullmatch(path.stem):
        raise ValueError(f"{path.stem!r} is a keyword in MATLAB or Octave; choose another name.")
    return path.stem


def check_hides_nothing(name: str, source: str) -> None:
    """A file named tanh.m would call itself in place of MATLAB's function."""
    code = re.sub(r"(?m)^ *%.*", "", source.partition("\n")[2])
    if re.search(rf"(?<![\w.]){name}\(", code) or name in ("Inf", "NaN", "nargin", "true", "false"):
        raise ValueError(f"The exported code itself uses the name {name!r}; choose another name.")


def rendered(kind: str, model: Any, path: Path, context: dict[str, Any]) -> str:
    name, template = (
        function_name(path),
        environment(literal=literal).get_template(f"{kind}.m.jinja"),
    )
    source = template.render(context, name=name, model=model, where=WHERE)
    check_hides_nothing(name, source)
    return source


def matlab_source(model: Model, path: Path) -> str:
    steps = record(model)
    block = max(1, _BLOCK_VALUES // max(step.width for step in steps))
    return rendered(
        "model", model, path, {"body": Body(steps, "goodshape_forward"), "block": block}
    )
