"""`goodshape export`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from goodshape.cli.common import Json, print_json, say
from goodshape.files import check_output


def export(
    model: Annotated[Path, typer.Argument(help="A saved model.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file ending in .m, .xlsx, .c or .onnx.")
    ],
    single: Annotated[
        bool, typer.Option("--float", help="Use float in C or ONNX, and not double.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a model for MATLAB, Excel, C99 or ONNX, taking and giving raw values."""
    check_output(output, [model])

    from goodshape.dynamics.file import load_any_model
    from goodshape.export import count_weights, export_model

    fitted = load_any_model(model)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        size = export_model(fitted, output, "float" if single else "double")
    for each in caught:
        say(str(each.message))
    n_stored, count = count_weights(fitted)
    weight_bytes = n_stored * (4 if single else 8)
    if as_json:
        print_json(
            {
                "output": str(output),
                "bytes": size,
                "weight_bytes": weight_bytes,
                "multiply_adds": count,
            }
        )
    else:
        print(
            f"Wrote {output}: {size:,} bytes, with {weight_bytes:,} bytes of weights "
            f"and {count:,} multiply-adds a row."
        )
