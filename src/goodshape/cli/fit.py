"""`goodshape fit`."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from goodshape.cli.common import (
    Jobs,
    Json,
    Missing,
    Page,
    Scheduler,
    Sheet,
    TableNumber,
    on_cluster,
    print_json,
    refuse_if_given,
    say,
)
from goodshape.cli.fit_dynamic import DynamicFit, parse_lags, refuse_other_options
from goodshape.cli.streams import progress
from goodshape.cli.summary import MAIN_MEASURES, print_model, print_scores
from goodshape.files import MODEL, PAGE, check_output

_LOG_HELP = "Columns to put on a log-like scale; or auto, all or none."


def _number_or_word(text: str) -> float | str:
    return text if text.isalpha() else float(text)


def _widths(text: str) -> tuple[int, ...] | str:
    parts = text.replace(":", ",").split(",")
    return tuple(map(int, parts)) if all(part.strip().isdigit() for part in parts) else text


def _numbered(name: str, known: Collection[str]) -> list[str]:
    """The columns of a matrix, unless the name is a column's own."""
    from goodshape.data.table import plain_name

    columns = [each for each in known if re.fullmatch(rf"{re.escape(name)}_\d+", each)]
    return columns if columns and plain_name(name) not in map(plain_name, known) else [name]


def _names(options: list[str] | None, known: Collection[str]) -> list[str]:
    """Each option is a column's name, or several joined by commas. x stands for x_1, x_2, …"""
    lists = ([option] if option in known else option.split(",") for option in options or [])
    return [each for names in lists for name in names for each in _numbered(name, known)]


def _logarithms(options: list[str] | None, known: Collection[str]) -> list[str] | bool | str:
    words: dict[str, bool | str] = {"auto": "auto", "all": True, "none": False}
    names = _names(options, known) or ["auto"]
    return words.get(names[0], names) if len(names) == 1 and names[0] not in known else names


def fit(
    context: typer.Context,
    table: Annotated[Path, typer.Argument(help="The table to learn from.")],
    target: Annotated[list[str], Option("--target", "-t", help="A column to predict; repeatable.")],
    output: Annotated[Path, Option("--output", "-o", help="Where to save the model, as .npz.")],
    test: Annotated[Path | None, Option(help="Score on this table's rows instead.")] = None,
    group: Annotated[str | None, Option(help="Rows that share this column stay together.")] = None,
    dynamic: Annotated[
        bool, Option("--dynamic", help="The rows record a system over time: learn to simulate it.")
    ] = False,
    lags: Annotated[
        str | None,
        Option(help="With --dynamic: N lags, or N,M of outputs and inputs.", show_default="auto"),
    ] = None,
    report: Page = None,
    score: Annotated[bool, Option(help="Print scores on held-out rows.")] = True,
    classify: Annotated[
        bool, Option("--classify", help="The target's numbers are classes.")
    ] = False,
    inputs: Annotated[list[str] | None, Option(help="Use just these columns: a,b,c.")] = None,
    ignore: Annotated[list[str] | None, Option(help="Leave out these columns.")] = None,
    categorical: Annotated[list[str] | None, Option(help="These columns are categories.")] = None,
    date_order: Annotated[str, Option(help="dmy, mdy or ymd, for dates like 10/03/04.")] = "",
    missing: Missing = None,
    sheet: Sheet = None,
    table_number: TableNumber = None,
    log_inputs: Annotated[list[str] | None, Option(help=_LOG_HELP)] = None,
    log_targets: Annotated[list[str] | None, Option(help=_LOG_HELP)] = None,
    outliers: Annotated[
        str, Option(help="auto, keep, or the largest fraction of rows to discount.")
    ] = "auto",
    hidden: Annotated[str, Option(help="Hidden layers' sizes, such as 16,12.")] = "auto",
    activation: Annotated[str, Option(help="tanh, logistic, silu, relu or identity.")] = "auto",
    augmentation: Annotated[str, Option(help="The gain of the augmented term.")] = "auto",
    solver: Annotated[str, Option(help="lm, cg, lbfgs, adam or sgd.")] = "auto",
    alpha: Annotated[str, Option(help="bayes, or a fixed weight decay.")] = "bayes",
    repulsion: Annotated[str, Option(help="The repulsive term's λ, or auto.")] = "0",
    members: Annotated[int | None, Option(help="Networks to average.", show_default="auto")] = None,
    restarts: Annotated[int, Option(help="Starts to try for each network.")] = 1,
    max_weights: Annotated[int | None, Option(help="The most weights in the whole model.")] = None,
    max_iter: Annotated[int | None, Option(help="Iterations for each network.")] = None,
    max_time: Annotated[float | None, Option(help="Seconds of training, scoring included.")] = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same model.")] = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Learn to predict columns of a table, score the result, and save the model."""
    check_output(output, [table, test], MODEL)
    if report:
        check_output(report, [table, test, output], PAGE)
    if dynamic:
        refuse_other_options(context)
    else:
        refuse_if_given({"--lags": lags})

    from goodshape.model.file import save_model
    from goodshape.runtime.monitor import Monitor
    from goodshape.selection.verdict import remarks
    from goodshape.tables.read import read_table, remarks_on
    from goodshape.tables.roles import Roles, with_categories
    from goodshape.training.fit import fit_model
    from goodshape.training.scoring import score_by_refitting, score_on
    from goodshape.training.settings import Settings

    text = [*(categorical or ()), *_names(categorical, ())]
    frame, cross = read_table(table, missing or (), text, sheet, table_number), score and not test
    known = frame.columns
    frame = with_categories(frame, _names(categorical, known))
    roles = Roles.of(
        frame, _names(target, known), group, _names(inputs, known), _names(ignore, known), classify
    )

    def read_test(path: Path, text_names: Collection[str]) -> Any:
        test_frame = read_table(path, missing or (), text_names, sheet, table_number)
        for each in remarks_on(test_frame):
            say(f"{path}: {each}")
        return test_frame

    if dynamic:
        job = DynamicFit(output, report, test, parse_lags(lags), date_order, seed, jobs, as_json)
        job.run(frame, roles, _names(ignore, known), bool(inputs), read_test)
        return
    settings = Settings(
        hidden_layer_sizes=_widths(hidden),
        activation=activation,
        augmentation=_number_or_word(augmentation),
        solver=solver,
        alpha=_number_or_word(alpha),
        n_members="auto" if members is None else members,
        n_restarts=restarts,
        repulsion=_number_or_word(repulsion),
        max_weights=max_weights,
        log_inputs=_logarithms(log_inputs, known),
        log_targets=_logarithms(log_targets, known),
        outliers=_number_or_word(outliers),
        max_iter=max_iter,
        max_time=max_time,
        n_jobs=jobs,
        random_state=seed,
    )
    dataset, test_set = roles.dataset(frame, date_order=date_order), None
    if max_time and cross and settings.describes_network:  # scoring may take further fits
        settings = replace(settings, max_time=max_time / 2)
    if test:
        test_set = roles.dataset(read_test(test, dataset.inputs.text_names), dataset)
    description = roles.describe(frame, dataset)
    if not as_json:
        print(*description, sep="\n", flush=True)

    monitor = Monitor()
    with (
        on_cluster(scheduler),
        monitor.catching_signals(),
        progress(monitor, "Training"),
    ):
        say(f"Training on {len(dataset):,} rows.")
        # The model that is kept comes first, so that an interrupt costs only the scores.
        model = replace(fit_model(dataset, settings, monitor), label_name=roles.targets[0])
        save_model(model, output)
        validation: dict[str, Any] = {}
        if test_set and not monitor.interrupted:
            validation = {"scheme": f"the rows of {test}", **score_on(test_set, model, dataset)}
        elif cross and not monitor.interrupted:
            validation = model.record.validation
            if "scores" not in validation:
                validation = score_by_refitting(model, dataset, settings, monitor)
    validation = validation or {"scheme": "not scored", "scores": []}

    if as_json:
        print_json({
            "model": str(output),
            "job": "classification" if roles.classifies else "regression",
            "rows": len(dataset),
            "inputs": roles.inputs,
            "left_out": roles.left_out,
            "network": model.leading.network.sizes,
            "members": model.n_members,
            "stop_reason": model.record.stop_reason,
            "notes": [*description, *model.record.notes],
            "scheme": validation["scheme"],
            "outliers": model.record.validation["outlier_rows"],
            "validation": validation,
            "verdict": [each.message for each in remarks(validation, model.is_linear)],
            "scores": [s for s in validation["scores"] if s["measure"] in MAIN_MEASURES],
        })  # fmt: skip
    else:
        print_model(model)
        print_scores(validation, model)
        print(f"Saved {output}")
    if report and not monitor.interrupted:
        from goodshape.diagnosis.readers import our_subject
        from goodshape.diagnosis.report import examine

        subject = our_subject(model, test_set or dataset)
        examine(subject, validation, is_test=bool(test_set)).to_html(report)
        say(f"Wrote {report}")
    if monitor.interrupted:
        say(f"Interrupted: saved the best model so far to {output}, without scores.")
        raise typer.Exit(130)
