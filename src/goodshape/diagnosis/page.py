"""The report as one page, with its pictures inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader

from goodshape.data.table import listed
from goodshape.diagnosis.assessment import Assessment
from goodshape.diagnosis.base_report import BaseReport
from goodshape.diagnosis.class_plots import class_pictures
from goodshape.diagnosis.effect_plots import effect_pictures, relevance_picture
from goodshape.diagnosis.effects import effect_of, input_relevance
from goodshape.diagnosis.network_plots import network_pictures
from goodshape.diagnosis.number_plots import number_pictures
from goodshape.diagnosis.picture import Picture
from goodshape.selection.scores import CLASSES, MODELS, formatted
from goodshape.selection.verdict import remarks

if TYPE_CHECKING:
    from goodshape.diagnosis.report import Report

MAX_OUTPUTS = 6  # that are plotted
MAX_EFFECT_OUTPUTS, MAX_EFFECT_INPUTS, MAX_EFFECTS = 3, 11, 18
MAX_SCORED_TARGETS, MAX_SUSPECTS = 20, 30


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    groups: list[list[Picture]]  # each starts a new line


def describe_left_out(shown: int, count: int, what: str, rule: str) -> str:
    return f" Shown are the {shown} {rule} of {count:,} {what}; {count - shown:,} are left out." * (
        shown < count
    )


def _outputs(report: "Report", most: int) -> tuple[dict[int, str], str]:
    """The names of the outputs to plot by their places, and a sentence if some are left out."""
    names, predictions = report.subject.target_names, report.predictions
    if report.subject.classifies:
        counts = predictions.data.targets.values.sum(axis=0)
        order = [int(code) for code in np.argsort(counts, kind="stable") if counts[code]]
        if len(names) == 2:  # the other's curves would only mirror it
            return {order[0]: names[order[0]]}, ""
        rule = "classes", "rarest"
    else:
        rows = ~predictions.is_discounted
        errors, measured = (
            np.ma.masked_invalid(each[rows])
            for each in (predictions.errors, predictions.data.targets.values)
        )
        relative = abs(errors).mean(axis=0) / abs(measured - measured.mean(axis=0)).mean(axis=0)
        order = np.argsort(-relative.filled(0.0), kind="stable").tolist()
        rule = "targets", "worst predicted"
    chosen = order[:most] if len(order) > most else sorted(order)
    return {place: names[place] for place in chosen}, describe_left_out(
        len(chosen), len(order), *rule
    )


def _prediction_sections(report: "Report") -> list[Section]:
    outputs, left_out = _outputs(report, MAX_OUTPUTS)
    if report.subject.classifies:
        return [Section("Classes", left_out, [list(class_pictures(report.predictions, outputs))])]
    pairs = list(number_pictures(report.predictions, outputs))
    if len(pairs) == 1:  # side by side
        title = "Predicted against measured, and residuals"
        return [Section(title, left_out, [list(pairs[0])])]
    return [
        Section("Predicted against measured", left_out, [[pair[0] for pair in pairs]]),
        Section("Residuals", "", [[pair[1] for pair in pairs]]),
    ]


def _effect_section(report: "Report") -> Section:
    subject = report.subject
    groups: list[list[Picture]] = []
    relevance, names = input_relevance(subject), subject.data.inputs.names
    outputs, left_out = _outputs(report, MAX_EFFECT_OUTPUTS)
    most = 0 if subject.rebuilds else min(MAX_EFFECT_INPUTS, MAX_EFFECTS // len(outputs))
    each = (effect_of(subject, column) for column in np.argsort(-relevance, kind="stable"))
    text = ""
    if effects := list(islice(filter(None, each), most)):
        for output, name in outputs.items():
            label = f"P({name})" if subject.classifies else name
            groups += filter(None, [list(effect_pictures(effects, output, label, report.noun))])
        text = (
            "One input varies while the others stay put. Grey is one row, and blue the mean. "
            "Where inputs move together, such a row may be unlike any measured one."
            + describe_left_out(len(effects), len(names), "inputs", "most relevant")
            + left_out
        )
    if len(names) > 1 and relevance.any() and (groups or subject.rebuilds):
        is_stored = subject.model and subject.model.record.relevance is not None
        bars = relevance_picture(relevance, names, "training rows" if is_stored else report.noun)
        groups = [*groups[:-1], [*groups[-1], bars]] if groups else [[bars]]
    return Section("Each input's effect", text, groups)


def _score_table(assessment: Assessment, baseline: str) -> dict[str, Any]:
    scores, counts = assessment.validation["scores"], assessment.validation.get("counts", {})
    keys = [*MODELS, *["with_outliers"] * any("with_outliers" in each for each in scores)]
    groups: dict[str, list[list[str]]] = {}
    for each in scores:
        name, measure = each["target"], each["measure"]
        line = [measure, *(formatted(measure, each[key]) for key in keys)]
        if measure == "recall":
            line[0] = f"recall of {name} ({counts[name][0]:,} rows)"
        groups.setdefault(CLASSES if counts else name, []).append(line)
    if counts:
        n_left_out = max(0, len(assessment.values("recall")) - MAX_SCORED_TARGETS)
        groups = {"": groups[CLASSES][: len(groups[CLASSES]) - n_left_out]}
    else:
        n_left_out = max(0, len(groups) - MAX_SCORED_TARGETS)
    return {
        "assessment": assessment,
        "header": ["model", "linear", baseline, "with outliers"][: len(keys)],
        "groups": list(groups.items())[:MAX_SCORED_TARGETS],
        "left_out": f"{n_left_out:,} more {'classes' if counts else 'targets'}" * bool(n_left_out),
    }


def _notes(report: "Report") -> list[str]:
    """The fit's own, without those that the verdict has made already."""
    if not (model := report.subject.model):
        return []
    said = {each.message for each in remarks(model.record.validation, model.is_linear)}
    return [
        note
        for note in model.record.notes
        if note not in said and not note.startswith("Discounted")
    ]


def fill_page(report: BaseReport, names: Sequence[str], **parts: Any) -> str:
    templates = Environment(
        loader=PackageLoader("goodshape.diagnosis", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    tables = [_score_table(each, report.baseline) for each in report.assessments]
    page = templates.get_template("page.html")
    return page.render(report=report, names=listed(names, 4), tables=tables, **parts)


def render(report: "Report") -> str:
    subject = report.subject
    inside = network_pictures(subject, report.saturation, report.curvature, report.noun)
    names = subject.target_names
    if subject.classifies:
        names = (subject.model.label_name if subject.model else "class",)
    return fill_page(
        report,
        names,
        notes=_notes(report),
        predictions=_prediction_sections(report),
        suspects=report.suspects[:MAX_SUSPECTS],
        effects=_effect_section(report),
        details="Inside the network: saturation and curvature",
        inside=list(inside),
    )
