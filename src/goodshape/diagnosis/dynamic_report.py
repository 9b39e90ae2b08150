"""The report on a model of a system over time."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from goodshape.data.table import listed
from goodshape.diagnosis.assessment import Assessment
from goodshape.diagnosis.base_report import BaseReport
from goodshape.diagnosis.findings import Finding
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.scoring import Comparison, linear_remarks, useless_targets
from goodshape.dynamics.signals import Signals

_MUCH_WORSE = 3.0  # times the fit's held-out RMSE
_NEGLIGIBLE = 0.999  # an R² that is no fault, whatever the fit's was


@dataclass(frozen=True, repr=False)
class DynamicReport(BaseReport):
    findings: list[Finding]
    assessments: list[Assessment]  # those of `runs` come first
    model: DynamicModel = field(compare=False)
    runs: Comparison = field(compare=False)

    @property
    def is_confirmed(self) -> bool:
        held = (each.validation["scores"] for each in self.assessments if each.is_held_out)
        return not any(map(useless_targets, held))

    @property
    def remarks(self) -> list[str]:
        return linear_remarks(self.assessments[0].validation["scores"], self.model.is_linear)

    @property
    def facts(self) -> dict[str, str]:
        model, lags = self.model, self.model.leading.members[0].lags
        pairs = zip(model.bags, model.ensemble_weights.mean(axis=1), strict=True)
        rest = f"within {model.settling_steps:,} rows" if model.settling_steps else "never"
        return {
            "Members": "; ".join(f"{len(b.members)} × {b.name} ({w:.0%})" for b, w in pairs),
            "Weights": f"{model.n_weights:,}",
            "Lags of the leading members": f"{lags.outputs} of outputs, {lags.inputs} of inputs",
            "Comes to rest": rest,
        }

    def _render(self) -> str:
        from goodshape.diagnosis.dynamic_page import render

        return render(self)


def _find_in_run(given: Assessment, fit: Assessment) -> Iterator[Finding]:
    remedy = "Check that the rows come from the same system and range, or add them to the fit."
    useless = useless_targets(given.validation["scores"])
    if useless:
        message = f"On these rows, the simulation of {listed(useless)} is no better than its mean."
        yield Finding("no better than the baseline", 0.9, message, remedy)
    usual, explained = fit.values("RMSE"), given.values("R²")
    for name, error in given.values("RMSE").items():
        is_worse = error > _MUCH_WORSE * usual.get(name, np.inf) > 0
        if is_worse and name not in useless and not explained[name] > _NEGLIGIBLE:
            message = f"The error of {name} is {error / usual[name]:.3g} times that of the fit."
            yield Finding("worse on new rows", 0.6, message, remedy)


def examine_dynamic(
    model: DynamicModel, given: Comparison | None = None, is_test: bool = False
) -> DynamicReport:
    """Without `given` runs, of the held-out ones that a fresh fit still has."""
    validation = model.record.validation
    findings = [Finding("caution", 0.5, each, "") for each in validation.get("cautions", ())]
    assessments = []
    if validation.get("scores"):
        assessments.append(Assessment(validation["scheme"], True, validation, is_from_fit=True))
    if given is None:
        assert model.held_out
        return DynamicReport(findings, assessments, model, Comparison(*model.held_out))
    noun = "test rows" if is_test else "rows given"
    rows = f"a free run of the {len(given.simulated):,} {noun}, {given.signals.start_in_words}"
    own = Assessment(rows, is_test, {"scores": given.scores(model.outputs.names)})
    findings[:0] = _find_in_run(own, assessments[0] if assessments else own)
    return DynamicReport(findings, [own, *assessments], model, given)


def diagnose_dynamic(model: DynamicModel, signals: Signals) -> DynamicReport:
    """A fit that is still in memory knows its training rows, and shows their held-out runs."""
    known = model.held_out[0] if model.held_out else None
    is_training = known and all(
        np.array_equal(a, b, equal_nan=True)
        for a, b in ((known.outputs, signals.outputs), (known.inputs.values, signals.inputs.values))
    )
    return examine_dynamic(model, None if is_training else Comparison.of(signals, model))
