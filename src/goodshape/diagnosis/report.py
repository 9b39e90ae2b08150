"""`diagnose`, and the report that it returns."""

import html
from dataclasses import dataclass, field
from typing import Any

from goodshape.diagnosis.curvature import Curvature, measure_curvature
from goodshape.diagnosis.findings import Finding, find
from goodshape.diagnosis.saturation import Saturation, measure_saturation
from goodshape.diagnosis.subject import Subject, subject_of
from goodshape.files import StrPath, atomic_write
from goodshape.runtime.workers import serial_blas


@dataclass(frozen=True, repr=False)
class Report:
    findings: list[Finding]  # worst first; a healthy model has none
    saturation: Saturation
    curvature: Curvature
    subject: Subject = field(compare=False)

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

    def __repr__(self) -> str:
        findings = [f"{n}. {finding}" for n, finding in enumerate(self.findings, 1)]
        facts = (f"{name}: {value}" for name, value in self.facts.items())
        return "\n".join([*(findings or ["No findings: the network looks healthy."]), "", *facts])

    def to_html(self, path: StrPath | None = None) -> str:
        """The report as one self-contained page, which is also written to `path` if given."""
        from goodshape.diagnosis.page import render

        page = render(self.findings, self.facts, self.subject, self.saturation, self.curvature)
        if path is not None:
            with atomic_write(path) as file:
                file.write(page.encode())
        return page

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        return f'<iframe srcdoc="{html.escape(self.to_html())}" width="100%" height="900"></iframe>'


def diagnose(model: Any, X: Any, y: Any = None) -> Report:
    """Examine a fitted goodshape model, scikit-learn MLP or torch `Sequential` on these rows."""
    subject = subject_of(model, X, y)
    with serial_blas:
        saturation, curvature = measure_saturation(subject), measure_curvature(subject)
        return Report(find(subject, saturation, curvature), saturation, curvature, subject)
