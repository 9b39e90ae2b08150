"""`diagnose`, and the report that it returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from goodshape.diagnosis.assessment import Assessment, assess
from goodshape.diagnosis.base_report import BaseReport
from goodshape.diagnosis.curvature import Curvature, measure_curvature
from goodshape.diagnosis.dynamic_report import DynamicReport, diagnose_dynamic
from goodshape.diagnosis.findings import Finding, find_in_network
from goodshape.diagnosis.fit_findings import find_in_fit, remarks_on
from goodshape.diagnosis.predictions import Predictions, gather_predictions
from goodshape.diagnosis.provenance import Source, provenance_of
from goodshape.diagnosis.readers import subject_of
from goodshape.diagnosis.saturation import Saturation, measure_saturation
from goodshape.diagnosis.subject import Subject
from goodshape.diagnosis.suspects import Suspect, gross_outliers, list_suspects
from goodshape.dynamics.model import DynamicModel
from goodshape.runtime.workers import serial_blas


@dataclass(frozen=True, repr=False)
class Report(BaseReport):
    findings: list[Finding]  # worst first
    saturation: Saturation
    curvature: Curvature
    subject: Subject = field(compare=False)
    predictions: Predictions = field(compare=False)
    assessments: list[Assessment]
    suspects: list[Suspect]

    @property
    def is_confirmed(self) -> bool:
        beats = [each.validation["beats"] for each in self.assessments if each.is_held_out]
        return any(beats) and all(each["baseline"] for b in beats for each in b.values())

    @property
    def remarks(self) -> list[str]:
        found = remarks_on(self.subject, self.assessments[0]) if self.assessments else []
        return [each.message for each in found if not each.is_fault]

    @property
    def noun(self) -> str:
        """What to call all the rows given."""
        is_mixed = self.predictions.n_rows < len(self.subject.given)
        return (Source.GIVEN if is_mixed else self.predictions.source).noun

    @property
    def facts(self) -> dict[str, str]:
        curvature, network = self.curvature, self.subject.network
        bound = "at least " if curvature.is_bound else ""
        rank_bound = (
            "at least " if curvature.is_bound and curvature.n_rows < len(self.subject.rows) else ""
        )
        model = self.subject.model
        members = model.n_members if model else 1
        facts = {
            "Network": f"{':'.join(map(str, network.sizes))}, {network.activations[0]}"
            + (f", the leading one of {members} members" if members > 1 else "")
            + (f", from the bag {model.leading.name!r}" if model and len(model.bags) > 1 else ""),
            "Rows examined": f"{len(self.subject.rows):,}",
            "Gauss-Newton condition number": f"{bound}{curvature.condition_number:.1e}",
            "Gauss-Newton rank": f"{rank_bound}{curvature.rank:,} of {curvature.n_weights:,}",
            "Mean diagonal of each layer's block": ", ".join(
                f"{s:.2g}" for s in curvature.block_sizes
            ),
            "Largest input eigenvalue": f"{curvature.inputs.off_centre_eigenvalue:.3g}, "
            f"and {curvature.inputs.covariance_spectrum[0]:.3g} once centred",
        }
        if len(ends := curvature.hessian_spectrum):
            method = "" if curvature.hessian is not None else ", estimated by Lanczos"
            facts["Exact Hessian's eigenvalues"] = f"{ends[-1]:.2g} to {ends[0]:.2g}{method}"
        if self.saturation.layers:
            shares = (f"{layer.saturated.mean():.0%}" for layer in self.saturation.layers)
            facts["Saturated values in each layer"] = ", ".join(shares)
        if neck := self.saturation.bottleneck:
            facts["Bottleneck"] = (
                f"{neck.entropy:.1f} of 8 bits, {neck.cells_used:.0f} of 256 cells"
            )
        return facts

    @property
    def baseline(self) -> str:
        return "majority" if self.subject.classifies else "mean"

    def _render(self) -> str:
        from goodshape.diagnosis.page import render

        return render(self)


def examine(
    subject: Subject, scored: dict[str, Any] | None = None, is_test: bool = False
) -> Report:
    """`scored` holds held-out scores that the caller has already: of these rows, if `is_test`."""
    predictions = gather_predictions(subject, provenance_of(subject, is_test))
    with serial_blas:
        gross = gross_outliers(subject, predictions)
        # A few glitches would make any network look overfitted or unfinished.
        outliers = np.append(np.flatnonzero(predictions.is_discounted), gross)
        subject = subject.without(predictions.data.take(outliers))
        saturation, curvature = measure_saturation(subject), measure_curvature(subject)
        assessments = assess(subject, predictions, gross, scored or {})
        findings = [
            *find_in_fit(subject, predictions, gross, assessments),
            *find_in_network(subject, saturation, curvature),
        ]
    findings.sort(key=lambda finding: -finding.severity)
    suspects = list_suspects(subject, predictions, gross)
    return Report(findings, saturation, curvature, subject, predictions, assessments, suspects)


def diagnose(model: Any, X: Any, y: Any = None, groups: Any = None) -> Report | DynamicReport:
    """Examine a fitted goodshape model, scikit-learn MLP or torch `Sequential` on these rows.

    `groups` names each row's record, for a dynamic model.
    """
    if isinstance(inner := getattr(model, "model_", model), DynamicModel):
        if y is None or len(y) != len(X):
            raise ValueError("diagnose needs y, with the measured outputs for each row of X.")
        return diagnose_dynamic(inner, inner.signals(X, y, groups))
    if groups is not None:
        raise ValueError("groups applies only to a DynamicRegressor.")
    return examine(subject_of(model, X, y))
