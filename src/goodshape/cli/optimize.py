"""`goodshape optimize`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from goodshape.cli.common import Json, print_columns, print_json, say
from goodshape.cli.explore_options import (
    Bound,
    ModelFile,
    load_static,
    parse_bounds,
    split_option,
    split_range,
)

if TYPE_CHECKING:
    from goodshape.explore.optimize import Optimum
    from goodshape.model.model import Model


def _constraints(model: "Model", texts: list[str] | None) -> dict[str, Any]:
    constraints: dict[str, Any] = {}
    for text in texts or ():
        name, value = split_option("--require", text, model.outputs.names, "COL=LO:HI")
        if name in constraints:
            raise ValueError(f"Output {name!r} is constrained twice.")
        constraints[name] = split_range(value) or value
    return constraints


def _plain(cell: Any) -> float | str:
    """A number, a category, or a date or time as `--bound` reads it."""
    return cell if isinstance(cell, float | str) else str(cell).removeprefix("0 days ")


def _print(best: "Optimum", x: dict[str, float | str]) -> None:
    cells = [(name, f"{v:.6g}" if isinstance(v, float) else v) for name, v in x.items()]
    print_columns([("input", "value"), *cells])
    print()
    header = ["output", "predicted", *("90% low", "90% high") * bool(best.intervals)]
    rows = [
        [name, *(f"{each:.6g}" for each in (value, *best.intervals.get(name, ())))]
        for name, value in best.outputs.items()
    ]
    print_columns([header, *rows])


def optimize(
    model: ModelFile,
    minimize: Annotated[
        str | None, typer.Option(help="The output to make least.", show_default="the only one")
    ] = None,
    maximize: Annotated[str | None, typer.Option(help="The output to make greatest.")] = None,
    target: Annotated[str | None, typer.Option(help="COL=V: bring an output to a value.")] = None,
    bound: Bound = None,
    require: Annotated[
        list[str] | None,
        typer.Option(help="COL=LO:HI, limits on an output; either may be left out. Repeatable."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the inputs that minimise or maximise an output, or bring it to a target.

    If a target or a requirement cannot be met, it prints the nearest point and exits with 1.
    """
    if len(named := [each for each in (minimize, maximize, target) if each is not None]) > 1:
        raise ValueError("Give only one of --minimize, --maximize and --target.")

    from goodshape.explore.optimize import find_optimum, make_goal

    fitted = load_static(model, "optimize")
    output, value = named[0] if named else None, None
    if target is not None:
        output, value = split_option("--target", target, fitted.outputs.names, "COL=V")
    goal = make_goal(fitted, output, maximize is not None, value, _constraints(fitted, require))
    best, _ = find_optimum(fitted, goal, parse_bounds(fitted, bound))
    x = {name: _plain(cell) for name, cell in best.x.to_dict().items()}
    if as_json:
        print_json(vars(best) | {"x": x})
    else:
        if not named:
            say(f"Minimising {best.output}; --maximize or --target asks otherwise.")
        _print(best, x)
    for note in best.notes:
        say(note)
    if not best.success:
        raise typer.Exit(1)
