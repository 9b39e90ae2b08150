"""The page of a dynamic model's report."""

import numpy as np

from goodshape.diagnosis.dynamic_report import DynamicReport
from goodshape.diagnosis.page import MAX_OUTPUTS, Section, describe_left_out, fill_page
from goodshape.diagnosis.run_plots import run_pictures
from goodshape.diagnosis.step_plots import step_pictures

_MAX_STEP_PICTURES = 18


def render(report: DynamicReport) -> str:
    model, names = report.model, report.model.outputs.names
    explained = report.assessments[0].values("R²")
    worst = sorted(range(len(names)), key=lambda k: explained.get(names[k], 0.0))
    outputs = sorted(worst[:MAX_OUTPUTS])
    others = describe_left_out(len(outputs), len(names), "outputs", "worst simulated")
    runs = Section(
        "Simulated and measured",
        f"From {report.assessments[0].rows}.{others}",
        [list(run_pictures(model, report.runs, k)) for k in outputs],
    )
    varying = np.flatnonzero(np.ptp(model.inputs.ranges, axis=0)).tolist()
    inputs = varying[: _MAX_STEP_PICTURES // len(outputs)]
    steps = Section(
        "Step responses",
        "Each input steps from the middle of its training range, while the others stay at theirs, "
        "or at their first category. Shown is the difference from a run with no step."
        + describe_left_out(len(inputs), len(varying), "inputs", "first"),
        [[each for place in inputs for each in step_pictures(model, place, outputs)]],
    )
    said = {each.message for each in report.findings}
    notes = [note for note in model.record.notes if note not in said]
    return fill_page(report, names, notes=notes, predictions=[runs, steps], details="The model")
