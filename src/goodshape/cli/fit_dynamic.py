"""`goodshape fit --dynamic`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from goodshape.cli.common import print_json, say
from goodshape.cli.streams import progress
from goodshape.cli.summary import MAIN_MEASURES, print_score_table

if TYPE_CHECKING:
    import pandas as pd

    from goodshape.dynamics.model import DynamicModel
    from goodshape.tables.roles import Roles

# Those of `fit` that --dynamic takes. Any other, such as one added later, is refused.
_OPTIONS = {
    *("table", "target", "output", "dynamic", "lags", "test", "group", "report", "inputs"),
    *("ignore", "categorical", "date_order", "missing", "sheet", "table_number", "seed", "jobs"),
    "as_json",
}


def refuse_other_options(context: typer.Context) -> None:
    for option in context.command.params:
        name = str(option.name)
        if name not in _OPTIONS and context.params[name] not in (option.default, (), []):
            flag = (option.secondary_opts or option.opts)[0]
            raise ValueError(f"{flag} does not apply to a fit with --dynamic; leave it out.")


def parse_lags(text: str | None) -> Any:
    if text in (None, "auto"):
        return "auto"
    parts = str(text).split(",")
    if len(parts) > 2 or not all(part.strip().isdecimal() for part in parts):
        raise ValueError(f"--lags takes auto, a number, or two such as 3,2, not {text!r}.")
    return int(text or 0) if len(parts) == 1 else tuple(map(int, parts))


def _print_model(model: "DynamicModel", validations: list[dict[str, Any]], ends: list[str]) -> None:
    for note in model.record.notes:
        if note not in ends:
            print(note)
    print(f"Model: {model.n_weights:,} weights.")
    for bag, weights in zip(model.bags, model.ensemble_weights, strict=True):
        print(f"  {weights.mean():4.0%}  {len(bag.members)} × {bag.name}")
    for validation in validations:
        print_score_table(validation)
    for sentence in ends:
        print(sentence)


@dataclass(frozen=True)
class DynamicFit:
    output: Path
    report: Path | None
    test: Path | None
    lags: Any
    date_order: str
    seed: int
    jobs: int | None
    as_json: bool

    def run(
        self,
        frame: "pd.DataFrame",
        roles: "Roles",
        ignore: list[str],
        has_chosen_inputs: bool,
        read_test: Callable[[Path, list[str]], "pd.DataFrame"],
    ) -> None:
        from goodshape.data.dataset import numeric_targets
        from goodshape.data.table import find_columns, to_table
        from goodshape.dynamics.fit import fit_dynamic
        from goodshape.dynamics.scoring import Comparison, linear_remarks
        from goodshape.model.file import save_model
        from goodshape.runtime.monitor import Monitor
        from goodshape.tables.records import read_signals, with_clock, with_skipped_rows

        if roles.classifies:
            raise ValueError(
                f"--dynamic simulates numbers, but {roles.targets[0]!r} holds classes."
            )
        roles, clock = with_clock(roles, frame, ignore, has_chosen_inputs)
        whole, notes = (frame, []) if clock else with_skipped_rows(frame, roles.group)
        u = to_table(whole[roles.inputs], date_order=self.date_order)
        y, groups = numeric_targets(whole[roles.targets]), roles.group and whole[roles.group]
        test_frame = read_test(self.test, u.text_names) if self.test else None
        if test_frame is not None:  # before the wait
            find_columns([*roles.inputs[len(clock) :], *roles.targets], test_frame.columns)
        description = [*roles.describe_job(frame, u, f"simulation of {', '.join(y.names)}"), *notes]
        if not self.as_json:
            print(*description, sep="\n", flush=True)

        monitor, tested = Monitor(), None
        with monitor.catching_signals(), progress(monitor, "Training"):
            say(f"Training on {len(u):,} rows.")
            problem = u, y, groups, self.lags, self.seed, self.jobs, monitor
            model = fit_dynamic(*problem)
            model = replace(model, flat=len(y.names) == 1, group_name=roles.group or "")
            save_model(model, self.output)
            if test_frame is not None and not monitor.interrupted:
                signals, notes = read_signals(test_frame, model)
                for note in notes:
                    say(f"In {self.test}: {note}")
                linear = model if model.is_linear else fit_dynamic(*problem, is_linear=True)
                if not monitor.interrupted:
                    tested = Comparison.of(signals, model, linear, self.jobs)
        validations, cautions = [model.record.validation], model.record.validation["cautions"]
        if tested:
            scheme = f"a free run of {self.test}, {tested.signals.start_in_words}"
            validations.append({"scheme": scheme, "scores": tested.scores(y.names)})
        validation = validations[-1]
        verdict = linear_remarks(validation["scores"], model.is_linear)

        if self.as_json:
            lags = model.leading.members[0].lags
            print_json({
                "model": str(self.output),
                "job": "simulation",
                "rows": len(u),
                "inputs": model.inputs.names,
                "left_out": roles.left_out,
                "lags": [lags.outputs, lags.inputs],
                "members": sum(len(bag.members) for bag in model.bags),
                "stop_reason": model.record.stop_reason,
                "notes": [*description, *model.record.notes],
                "cautions": cautions,
                "scheme": validation["scheme"],
                "validation": validation,
                "verdict": verdict,
                "scores": [s for s in validation["scores"] if s["measure"] in MAIN_MEASURES],
            })  # fmt: skip
        else:
            _print_model(model, validations, [*verdict, *cautions])
            print(f"Saved {self.output}")
        if monitor.interrupted:
            say(f"Interrupted: saved the best model so far to {self.output}.")
            raise typer.Exit(130)
        if self.report:
            from goodshape.diagnosis.dynamic_report import examine_dynamic

            examine_dynamic(model, tested, is_test=True).to_html(self.report)
            say(f"Wrote {self.report}")
