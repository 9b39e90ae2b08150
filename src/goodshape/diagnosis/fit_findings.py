"""Findings about what a model predicts, whatever the network inside it."""

from collections.abc import Iterator

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import listed
from goodshape.diagnosis.assessment import Assessment
from goodshape.diagnosis.findings import Finding
from goodshape.diagnosis.predictions import Predictions
from goodshape.diagnosis.provenance import MIN_SCORED_ROWS
from goodshape.diagnosis.subject import Subject
from goodshape.model.held_out import LEVEL
from goodshape.selection.verdict import Remark, remarks

DISCOUNTED = "discounted outliers"
_CONSTANT = 1e-3  # the predictions' deviation over the target's
_MIN_CLASS_ROWS = 5  # among the rows given, to say that a class is ignored
_MIN_COVERAGE, _MAX_ERROR_RATIO = 0.5, 2.0
_MORE_DATA = "Check that the inputs bear on the target, and add inputs or rows that do."
_SEVERITIES = {"no better than the baseline": 0.95, "worse than linear": 0.9, "ignored class": 0.7}


def _remedy(kind: str, subject: Subject) -> str:
    if kind == "ignored class":
        return "Lower the threshold on predict_proba, give those rows more weight, or collect more."
    if subject.is_selected and subject.ran_out and subject.is_limited:
        return "Raise max_time or max_iter."
    if subject.is_selected:
        return "Add rows, or use a linear model." if kind == "worse than linear" else _MORE_DATA
    training = "Scale the data, train for longer, or try goodshape's default fit."
    if subject.model:
        training = 'Set solver="lm" and alpha="bayes", or raise max_iter.'
    if kind == "worse than linear":
        return training
    return f"{training} If that does not help, check that the inputs bear on the target."


def _constant(subject: Subject) -> Iterator[Finding]:
    inputs = np.ma.masked_invalid(subject.data.inputs.values)
    if len(inputs) < MIN_SCORED_ROWS or not (inputs.max(axis=0) > inputs.min(axis=0)).any():
        return
    targets = np.asarray(subject.data.targets.values, np.float64)
    spread = np.zeros(targets.shape[1])
    for output, column in enumerate(targets.T):
        if len(known := column[~np.isnan(column)]):  # quartiles, since glitches inflate a range
            spread[output] = np.ptp(np.quantile(known, [0.25, 0.75])) or np.ptp(known)
    is_flat = np.ptp(subject.outputs(), axis=1) < _CONSTANT * spread
    if subject.classifies or subject.rebuilds:
        which, is_constant = "", is_flat.any() and is_flat[spread > 0].all()
    else:
        names = [subject.target_names[output] for output in np.flatnonzero(is_flat)]
        which, is_constant = f" of {listed(names)}", is_flat.any()
    if is_constant:
        message = f"The model is constant: its prediction{which} is the same for every row."
        yield Finding("constant model", 0.98, message, _remedy("constant model", subject))


def remarks_on(subject: Subject, assessment: Assessment) -> list[Remark]:
    validation = assessment.validation
    if not assessment.is_from_fit and (counts := validation.get("counts")):
        scores = [
            each | {"network": np.nan}
            if each["measure"] == "recall" and counts[each["target"]][0] < _MIN_CLASS_ROWS
            else each
            for each in validation["scores"]
        ]
        validation = validation | {"scores": scores}
    is_linear = bool(subject.model and subject.model.is_linear)
    found = remarks(validation, is_linear)
    # That a linear model succeeds where this one has learnt nothing points to the training.
    beats = {name: each | {"baseline": True} for name, each in validation["beats"].items()}
    return found + [
        r for r in remarks({"beats": beats}, is_linear) if r.is_fault and r not in found
    ]


def _scores(subject: Subject, assessments: list[Assessment]) -> Iterator[Finding]:
    """Each kind once, from the first scores that show it."""
    said = set()
    for assessment in assessments:
        for remark in remarks_on(subject, assessment):
            if remark.is_fault and remark.kind not in said:
                said.add(remark.kind)
                where = f" That is on {assessment.rows}." * (len(assessments) > 1)
                severity, remedy = _SEVERITIES.get(remark.kind, 0.7), _remedy(remark.kind, subject)
                yield Finding(remark.kind, severity, remark.message + where, remedy)


def _shift(
    subject: Subject, predictions: Predictions, assessments: list[Assessment]
) -> Iterator[Finding]:
    if len(assessments) < 2 or predictions.band is None:
        return
    here, before = (each.values("RMSE") for each in assessments)
    if names := [
        name
        for output, name in enumerate(subject.target_names)
        if here.get(name, 0.0) > _MAX_ERROR_RATIO * before.get(name, np.inf)
        and predictions.coverage(output) < _MIN_COVERAGE
    ]:
        message = (
            f"The errors of {listed(names)} are over twice those out of fold, and most of these "
            f"rows lie outside their {LEVEL:.0%} interval."
        )
        remedy = "Check their units and their flags, or fit again with rows like them."
        yield Finding("shifted rows", 0.8, message, remedy)


def _count(labels: list[int | str], noun: str = "row") -> str:
    return f"1 {noun}" if len(labels) == 1 else f"{len(labels):,} {noun}s"


def _outliers(subject: Subject, predictions: Predictions, gross: Array) -> Iterator[Finding]:
    if labels := subject.validation.get("outlier_rows"):
        count = _count(labels, "training row")
        message = (
            f"The fit discounted {count} far outside the errors of the rest: {listed(labels)}."
        )
        remedy = 'Check those measurements; if they are real, set outliers="keep".'
        yield Finding(DISCOUNTED, 0.25, message, remedy)
    if labels := predictions.data.inputs.labels_of(gross):
        message = f"The errors of {_count(labels)} stand far outside the rest: {listed(labels)}."
        remedy = "Check those measurements, and mend or drop the wrong ones."
        if predictions.source.is_training:
            remedy = 'The model has learnt from them: mend or drop them, or set outliers="auto".'
        elif not subject.model:
            remedy += " If the model has learnt from them, train it again."
        yield Finding("outliers", 0.5 if predictions.source.is_new else 0.97, message, remedy)


def find_in_fit(
    subject: Subject, predictions: Predictions, gross: Array, assessments: list[Assessment]
) -> list[Finding]:
    return [
        *_constant(subject),
        *_scores(subject, assessments),
        *_shift(subject, predictions, assessments),
        *_outliers(subject, predictions, gross),
    ]
