"""`goodshape fit`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from goodshape.cli.common import Jobs, Json, print_columns, print_json, say
from goodshape.files import check_output


def _number_or_word(text: str) -> float | str:
    return text if text.isalpha() else float(text)


def _widths(text: str) -> tuple[int, ...] | str:
    parts = text.replace(":", ",").split(",")
    return tuple(map(int, parts)) if all(part.strip().isdigit() for part in parts) else text


def fit(
    table: Annotated[Path, typer.Argument(help="The table to learn from.")],
    target: Annotated[list[str], Option("--target", "-t", help="A column to predict; repeatable.")],
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model.")],
    test: Annotated[Path | None, Option(help="Score on this table's rows instead.")] = None,
    group: Annotated[str | None, Option(help="Rows that share this column stay together.")] = None,
    score: Annotated[bool, Option(help="Score on held-out rows, which takes more fits.")] = True,
    hidden: Annotated[str, Option(help="Hidden layers' sizes, such as 16,12.")] = "auto",
    activation: Annotated[str, Option(help="tanh, logistic, silu, relu or identity.")] = "auto",
    augmentation: Annotated[str, Option(help="The gain of the augmented term.")] = "auto",
    solver: Annotated[str, Option(help="lm, cg, lbfgs, adam or sgd.")] = "auto",
    alpha: Annotated[str, Option(help="bayes, or a fixed weight decay.")] = "bayes",
    members: Annotated[int | None, Option(help="Networks to average.", show_default="auto")] = None,
    restarts: Annotated[int, Option(help="Starts to try for each network.")] = 1,
    max_iter: Annotated[int | None, Option(help="Iterations for each network.")] = None,
    max_time: Annotated[float | None, Option(help="Seconds of training, scoring included.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.")] = 0,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Learn to predict columns of a table, score the result, and save the model."""
    check_output(output, [table, test])

    from goodshape.model.file import save_model
    from goodshape.tables.read import read_table
    from goodshape.tables.roles import Roles
    from goodshape.training.fit import fit_model
    from goodshape.training.scoring import Scheme, choose_scheme, cross_score, score_on
    from goodshape.training.settings import Settings
    from goodshape.training.watch import Watch

    cross = score and not test
    settings = Settings(
        hidden_layer_sizes=_widths(hidden),
        activation=activation,
        augmentation=_number_or_word(augmentation),
        solver=solver,
        alpha=_number_or_word(alpha),
        n_members="auto" if members is None else members,
        n_restarts=restarts,
        max_iter=max_iter,
        max_time=max_time / 2 if max_time and cross else max_time,
        n_jobs=jobs,
        random_state=seed,
    )
    frame = read_table(table)
    roles = Roles.of(frame, target, group)
    dataset = roles.dataset(frame)
    test_set = roles.dataset_like(read_table(test), dataset) if test else None
    scheme = (
        choose_scheme(dataset)
        if cross
        else Scheme(f"the rows of {test}" if test else "not scored", [])
    )

    watch = Watch()
    with (
        watch.catching_signals(),
        watch.showing("Training", sys.stderr.isatty(), 1 + len(scheme.held_out)),
    ):
        say(f"Training on {len(dataset):,} rows.")
        # The model that is kept comes first, so that an interrupt costs only the scores.
        model = fit_model(dataset, settings, watch)
        save_model(model, output)
        if watch.interrupted:
            scores = []
        elif test_set:
            scores = score_on(test_set, model, dataset, settings)
        else:
            scores = cross_score(dataset, scheme, settings, watch)

    record = model.record
    shape = ":".join(map(str, model.network.sizes))
    if as_json:
        print_json({
            "model": str(output),
            "rows": len(dataset),
            "inputs": model.inputs.names,
            "network": model.network.sizes,
            "members": len(model.members),
            "stop_reason": record.stop_reason,
            "notes": record.notes,
            "scheme": scheme.description,
            "scores": [asdict(each) for each in scores],
        })  # fmt: skip
    else:
        print(f"Inputs: {', '.join(model.inputs.names)}")
        print(*record.notes, sep="\n", end="\n" if record.notes else "")
        print(
            f"Network: {len(model.members)} × {shape}, {model.network.activations[0]}, by {record.solver}"
        )
        print(f"Stopped after {len(record.history)} iterations: {record.stop_reason.message}.")
        if not watch.interrupted:
            print(f"Score: {scheme.description}.")
        if scores:
            lines = [(s.target, s.measure, f"{s.network:.4g}", f"{s.linear:.4g}") for s in scores]
            print_columns([("target", "error", "network", "linear"), *lines])
        print(f"Saved {output}")
    if watch.interrupted:
        say(f"Interrupted: saved the best model so far to {output}, without scores.")
        raise typer.Exit(130)
