"""What reports on static and dynamic models share: a verdict, findings, scores and a page."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator

from goodshape.diagnosis.assessment import Assessment
from goodshape.diagnosis.findings import Finding
from goodshape.diagnosis.fit_findings import DISCOUNTED
from goodshape.files import PAGE, StrPath, atomic_write
from goodshape.selection.scores import MODELS, formatted

_MAIN_MEASURES, _MAX_PRINTED_SCORES = ("RMSE", "log loss"), 10


class BaseReport(ABC):
    findings: list[Finding]  # worst first
    assessments: list[Assessment]

    @property
    @abstractmethod
    def is_confirmed(self) -> bool:
        """Whether the model clearly beats the baseline on held-out rows, for every target."""

    @property
    @abstractmethod
    def remarks(self) -> list[str]:
        """What the first scores show that is no fault."""

    @property
    @abstractmethod
    def facts(self) -> dict[str, str]:
        """The main measurements, in words."""

    @abstractmethod
    def _render(self) -> str: ...

    @property
    def baseline(self) -> str:
        return "mean"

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

    def __repr__(self) -> str:
        findings = (f"{n}. {finding}" for n, finding in enumerate(self.findings, 1))
        facts = (f"{name}: {value}" for name, value in self.facts.items())
        parts = [self.verdict, *findings, *self.remarks], self._score_lines(), facts
        return "\n\n".join(filter(None, map("\n".join, parts)))

    def to_html(self, path: StrPath | None = None) -> str:
        """The report as one self-contained page, which is also written to `path` if given."""
        if path is not None:
            PAGE.check(path)
        page = self._render()
        if path is not None:
            with atomic_write(path) as file:
                file.write(page.encode())
        return page

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        return f'<iframe srcdoc="{html.escape(self.to_html())}" width="100%" height="900"></iframe>'
