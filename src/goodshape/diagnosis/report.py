"""`diagnose`, and the report that it returns."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from goodshape.diagnosis.assessment import Assessment, assess
from goodshape.diagnosis.curvature import Curvature, measure_curvature
from goodshape.diagnosis.findings import Finding, find_in_network
from goodshape.diagnosis.fit_findings import DISCOUNTED, find_in_fit, remarks_on
from goodshape.diagnosis.predictions import Predictions, gather_predictions
from goodshape.diagnosis.provenance import Source, provenance_of
from goodshape.diagnosis.readers import subject_of
from goodshape.diagnosis.saturation import Saturation, measure_saturation
from goodshape.diagnosis.subject import Subject
from goodshape.diagnosis.suspects import Suspect, gross_outliers, list_suspects
from goodshape.files import PAGE, StrPath, atomic_write
from goodshape.runtime.workers import serial_blas
from goodshape.selection.scores import MODELS, formatted

_MAIN_MEASURES, _MAX_PRINTED_SCORES = ("RMSE", "log loss"), 10


@dataclass(frozen=True, repr=False)
class Report:
    findings: list[Finding]  # worst first
    saturation: Saturation
    curvature: Curvature
    subject: Subject = field(compare=False)
    predictions: Predictions = field(compare=False)
    assessments: list[Assessment]
    suspects: list[Suspect]

    @property
    def is_confirmed(self) -> bool:
        """Whether the model clearly beats the baseline on held-out rows, for every target."""
        beats = [each.validation["beats"] for each in self.assessments if each.is_held_out]
        return any(beats) and all(each["baseline"] for b in beats for each in b.values())

    @property
    def is_healthy(self) -> bool:
        return self.is_confirmed and not self.findings

    @property
    def verdict(self) -> str:
        if self.is_healthy:
            return "Healthy: nothing was found, and held-out rows bear that out."
        if not self.findings:
            return "Nothing was found, but no held-out rows confirm that the model is sound."
        if self.is_confirmed and [each.kind for each in self.findings] == [DISCOUNTED]:
            return "Some rows were discounted. On the rest, held-out rows bear the model out."
        count = "1 finding" if len(self.findings) == 1 else f"{len(self.findings)} findings"
        return f"{count} to look into before you rely on this model."

    @property
    def remarks(self) -> list[str]:
        """What the first scores show that is no fault."""
        found = remarks_on(self.subject, self.assessments[0]) if self.assessments else []
        return [each.message for each in found if not each.is_fault]

    @property
    def noun(self) -> str:
        """What to call all the rows given."""
        is_mixed = self.predictions.n_rows < len(self.subject.given)
        return (Source.GIVEN if is_mixed else self.predictions.source).noun

    @property
    def facts(self) -> dict[str, str]:
        """The main measurements, in words."""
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

    def _score_lines(self) -> Iterator[str]:
        for assessment in self.assessments:
            yield f"Scores on {assessment.rows}:"
            main = [s for s in assessment.validation["scores"] if s["measure"] in _MAIN_MEASURES]
            for each in main[:_MAX_PRINTED_SCORES]:
                own, linear, baseline = (formatted(each["measure"], each[key]) for key in MODELS)
                rivals = f"linear {linear}, {self.baseline} {baseline}"
                yield f"  {each['target']}: {each['measure']} {own} ({rivals})"
            if len(main) > _MAX_PRINTED_SCORES:
                yield f"  and {len(main) - _MAX_PRINTED_SCORES:,} more targets"

    @property
    def baseline(self) -> str:
        return "majority" if self.subject.classifies else "mean"

    def __repr__(self) -> str:
        findings = (f"{n}. {finding}" for n, finding in enumerate(self.findings, 1))
        facts = (f"{name}: {value}" for name, value in self.facts.items())
        parts = [self.verdict, *findings, *self.remarks], self._score_lines(), facts
        return "\n\n".join(filter(None, map("\n".join, parts)))

    def to_html(self, path: StrPath | None = None) -> str:
        """The report as one self-contained page, which is also written to `path` if given."""
        from goodshape.diagnosis.page import render

        if path is not None:
            PAGE.check(path)
        page = render(self)
        if path is not None:
            with atomic_write(path) as file:
                file.write(page.encode())
        return page

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        return f'<iframe srcdoc="{html.escape(self.to_html())}" width="100%" height="900"></iframe>'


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


def diagnose(model: Any, X: Any, y: Any = None) -> Report:
    """Examine a fitted goodshape model, scikit-learn MLP or torch `Sequential` on these rows."""
    return examine(subject_of(model, X, y))
