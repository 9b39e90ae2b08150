"""Free runs beside their measurements, and their scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.table import listed
from goodshape.dynamics.model import DynamicModel
from goodshape.dynamics.signals import Signals

MIN_R2 = 0.05  # below which a run is no better than the mean


@dataclass(frozen=True)
class Comparison:
    """Arrays are (rows, outputs) in the user's order and units, and NaN where nothing was run."""

    signals: Signals
    simulated: Array
    linear: Array

    @classmethod
    def of(
        cls,
        signals: Signals,
        model: DynamicModel,
        linear: DynamicModel | None = None,
        n_jobs: int | None = None,
    ) -> "Comparison":
        """Each record's first rows set its state. `linear` has learnt from the same table."""
        started = signals.first_rows_only(signals.start_counts)
        is_given = ~np.isnan(started.outputs)
        if (is_unscored := (is_given | np.isnan(signals.outputs)).all(axis=0)).any():
            raise ValueError(
                f"{model.outputs.names[is_unscored.argmax()]!r} is not measured after the rows "
                "that start the run, so there is nothing to score it by."
            )
        runs = (
            np.where(
                is_given, np.nan, each.simulate(started, None, n_jobs).outputs if each else np.nan
            )
            for each in (model, linear)
        )
        return cls(signals, *runs)

    def scores(self, names: tuple[str, ...]) -> list[dict[str, Any]]:
        scores = []
        for k, name in enumerate(names):
            rows = np.isfinite(self.simulated[:, k] - self.signals.outputs[:, k])
            measured = self.signals.outputs[rows, k]
            runs = self.simulated[rows, k], self.linear[rows, k], measured.mean()
            squares = np.array([np.mean((each - measured) ** 2) for each in runs])
            explained = 1 - squares / (squares[2] or np.nan)
            for measure, values in (("RMSE", np.sqrt(squares)), ("R²", explained)):
                models = zip(("network", "linear", "baseline"), values.tolist(), strict=True)
                scores.append({"target": name, "measure": measure, **dict(models)})
        return scores


def useless_targets(scores: list[dict[str, Any]]) -> list[str]:
    return [s["target"] for s in scores if s["measure"] == "R²" and s["network"] < MIN_R2]


def linear_remarks(scores: list[dict[str, Any]], is_linear: bool) -> list[str]:
    if is_linear:
        return ["No network beat a linear model, so that is what was kept."]
    behind = [s["target"] for s in scores if s["measure"] == "RMSE" and s["network"] >= s["linear"]]
    return [f"The model does not beat the linear one on {listed(behind)}."] * bool(behind)
