"""`goodshape reproduce`."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from goodshape.cli.common import Jobs, Json, print_columns, print_json, say
from goodshape.cli.streams import progress
from goodshape.files import atomic_write, check_output, make_output_folder

reproduce = typer.Typer(help="Rerun a paper's experiments.", no_args_is_help=True)
Folder = Annotated[Path, Option("--output", "-o", help="The folder for figures and files.")]


def _save(figure: Any, path: Path) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format="png")
    say(f"Wrote {path}")


def _number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1e}" if 0 < value < 0.05 else f"{value:.1f}"


@reproduce.command()
def conditioning(
    starts: Annotated[int, Option(min=1, help="Runs from different weights.")] = 1000,
    output: Folder = Path("reproduction"),
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Van der Smagt and Hirzinger (1998): the plain network N against the augmented M."""
    from goodshape.papers.blocks import CASES, figure_1, measure_blocks
    from goodshape.papers.conditioning import table
    from goodshape.runtime.monitor import Monitor

    make_output_folder(output)
    check_output(picture := output / "conditioning.png")
    with progress(monitor := Monitor(), "Training"):
        lines = table(starts, jobs, monitor.advance)
    blocks = {name: measure_blocks(case) for name, case in CASES.items()}
    _save(figure_1(blocks), picture)
    if as_json:
        summary = {
            name: {"ratio": b.ratio, "log_condition": b.log_condition} for name, b in blocks.items()
        }
        print_json({"starts": starts, "table": [asdict(line) for line in lines], "blocks": summary})
        return
    print(f"{starts:,} starts each, with 95% confidence intervals. N and M take 1,000 steps of")
    print("conjugate gradient. The last column is N with 100 iterations of the default solver.\n")
    rows = [["", "paper N", "paper M", "N", "M", "default solver"]]
    for line in lines:
        here = (
            "{} ({} to {})".format(*map(_number, asdict(e).values())) for e in line.here.values()
        )
        rows.append([f"{line.task}, {line.measure}", *map(_number, line.paper), *here])
    print_columns(rows)
    print("\nFig. 1: the Hessian's blocks at random weights\n")
    rows = [[name, f"{b.ratio:.2f}", f"{b.log_condition:.1f}"] for name, b in blocks.items()]
    print_columns([["", "diagonal of H11 / H00", "log10 condition"], *rows])


@reproduce.command()
def saturation(
    images: Annotated[
        list[Path] | None, typer.Argument(help="8-bit grey images; by default, two photographs.")
    ] = None,
    output: Folder = Path("reproduction"),
    steps: Annotated[int, Option(min=1, help="Training steps for each network.")] = 64_000,
    seed: Annotated[int, Option(min=0)] = 0,
    as_json: Json = False,
) -> None:
    """Garrido, Gómez, Gaitán and Serra-Ricart (1996): image compression with repulsion."""
    import numpy as np
    from sklearn.datasets import load_sample_images

    from goodshape.codec.images import read_image
    from goodshape.papers import saturation as paper
    from goodshape.runtime.monitor import Monitor

    pixels = [read_image(path).pixels for path in images or ()]
    for path, image in zip(images or (), pixels, strict=True):
        if image.ndim != 2 or image.dtype != np.uint8:
            raise ValueError(f"{path} is not one 8-bit grey image, which the paper's scheme needs.")
    pixels = pixels or [
        photo.mean(axis=2).astype(np.uint8) for photo in load_sample_images().images
    ]
    make_output_folder(output)
    for name in ("saturation.png", *paper.FILES):
        check_output(output / name, images or ())
    with progress(monitor := Monitor(), "Training", paper.N_TRAININGS):
        lines, figure = paper.reproduce(pixels, output, steps, seed, monitor)
    _save(figure, output / "saturation.png")
    if as_json:
        print_json([asdict(line) for line in lines])
        return
    print("Table 1. Errors are mean squares in grey levels; JPEG is matched to the row above it.\n")
    rows = [
        [
            "",
            "images",
            "ratio",
            "with weights",
            "error",
            "no neighbours",
            "code bits",
            "paper ratio",
            "paper error",
        ]
    ]
    for line in lines:
        method, which, *numbers = asdict(line).values()
        printed = map(str, paper.PAPER.get(method, "--"))
        rows.append([method, which, *map(_number, numbers), *printed])
    print_columns(rows)
