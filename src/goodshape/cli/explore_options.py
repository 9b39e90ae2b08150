"""What `optimize`, `sensitivity` and `suggest` share: the model's file, and `--bound`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from goodshape.model.model import Model

ModelFile = Annotated[Path, typer.Argument(help="A model saved by fit.")]
Bound = Annotated[
    list[str] | None,
    typer.Option(
        help="COL=LO:HI for a range, COL=V to fix it, or COL=a,b for a choice; repeatable. "
        "Times of day take LO..HI.",
        show_default="the training range",
    ),
]


def load_static(path: Path, task: str) -> "Model":
    """The model in a file, if `task` can use it."""
    from goodshape.dynamics.file import load_any_model
    from goodshape.explore.space import model_of

    return model_of(load_any_model(path), task)


def split_option(flag: str, text: str, names: Sequence[str], form: str) -> tuple[str, str]:
    """A column's name and the rest. Either may hold an equals sign.

    >>> split_option("--bound", "a=b=1:2", ["a=b"], "COL=LO:HI")
    ('a=b', '1:2')
    """
    splits = [(text[: m.start()].strip(), text[m.end() :].strip()) for m in re.finditer("=", text)]
    if not splits or not splits[0][1]:
        raise ValueError(f"{flag} takes {form}, not {text!r}.")
    return next((each for each in reversed(splits) if each[0] in names), splits[0])


def split_range(text: str, has_clock: bool = False) -> tuple[str | None, str | None] | None:
    """Its ends, of which either may be left out, or None if it is no range.

    >>> split_range("1:"), split_range("08:00..17:30", True), split_range("08:00", True)
    (('1', None), ('08:00', '17:30'), None)
    """
    is_clock = has_clock and re.search(r"(^|[ T])\d\d?:\d\d", text)
    ends = text.split(".." if ".." in text or is_clock else ":")
    return (ends[0].strip() or None, ends[1].strip() or None) if len(ends) == 2 else None


def parse_bounds(model: "Model", texts: list[str] | None) -> dict[int, Any]:
    """From each `--bound` to the `bounds` of the library's functions."""
    from goodshape.explore.space import find_input

    bounds: dict[int, Any] = {}
    inputs = model.inputs
    for text in texts or ():
        name, value = split_option("--bound", text, inputs.names, "COL=LO:HI, COL=V or COL=a,b")
        if (place := find_input(model, name)) in bounds:
            raise ValueError(f"Input {inputs.names[place]!r} is bounded twice.")
        known, has_clock = inputs.categories[place], bool(inputs.layout.date_column(place))
        ends = None if known else split_range(value, has_clock)
        bounds[place] = ends or ({value} if value in known else set(value.split(",")))
    return bounds
