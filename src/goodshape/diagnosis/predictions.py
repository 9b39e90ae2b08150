"""The predictions that a report shows: held-out ones wherever there are any."""

from dataclasses import dataclass

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.rows import spread_positions
from goodshape.diagnosis.provenance import Provenance, Source
from goodshape.diagnosis.subject import Subject
from goodshape.model.held_out import LEVEL

MAX_ROWS, MIN_ROWS = 10_000, 500
MAX_CELLS = 2_000_000
_FAR = 5.0  # times the median error, which a discounted row exceeds


@dataclass(frozen=True)
class Predictions:
    source: Source
    n_rows: int  # of that source among those given; `data` may be a sample of them
    data: Dataset
    predicted: Array  # (rows, outputs) in the user's units; probabilities for classes
    band: Array | None  # (2, rows, outputs): the interval of probability `LEVEL`
    is_discounted: Array  # for each row

    @property
    def description(self) -> str:
        count = f"{len(self.data):,} of " * (len(self.data) < self.n_rows)
        return f"{count}{self.n_rows:,} {self.source.value}"

    @property
    def errors(self) -> Array:
        """Measured minus predicted; NaN where a target is empty."""
        return np.asarray(self.data.targets.values - self.predicted)

    @property
    def is_outside(self) -> Array:
        """Which cells lie outside their band."""
        if self.band is None:
            return np.zeros(self.predicted.shape, bool)
        measured = self.data.targets.values
        return np.asarray((measured < self.band[0]) | (measured > self.band[1]))

    def coverage(self, output: int) -> float:
        """The fraction of a target's measurements inside their band, without the discounted."""
        rows = ~self.is_discounted & ~np.isnan(self.data.targets.values[:, output])
        return float(1 - self.is_outside[rows, output].mean()) if rows.any() else np.nan

    def sizes(self) -> Array:
        """Each cell's error over its target's median error, and 0 for an empty one."""
        errors = np.ma.masked_invalid(np.abs(self.errors))
        unit = np.maximum(np.ma.median(errors, axis=0), 1e-9 * errors.max(axis=0)) + 1e-300
        return np.asarray((errors / unit).filled(0.0))


def _named_as_outliers(subject: Subject, provenance: Provenance) -> Array:
    """Which of the provenance's rows have the label of a row that the fit discounted."""
    named = subject.validation.get("outlier_rows") if provenance.source.is_training else None
    if not named:
        return np.zeros(len(provenance.rows), bool)
    labels, wanted = subject.given.inputs.labels_of(provenance.rows), set(named)
    is_named = np.array([each in wanted for each in labels])
    return is_named if provenance.places is None else is_named & (provenance.places < 0)


def _own(subject: Subject, data: Dataset) -> tuple[Array, Array | None]:
    """The whole model's predictions, and their band."""
    model = subject.model
    band = np.array(model.interval(data.inputs, LEVEL)) if model and model.error_bars else None
    return subject.predict(data.inputs), band


def gather_predictions(subject: Subject, provenance: Provenance) -> Predictions:
    given, places = subject.given, provenance.places
    is_named = _named_as_outliers(subject, provenance)
    width = len(given.inputs.names) + len(given.targets.names)
    chosen = np.flatnonzero(~is_named if places is None else places >= 0)
    chosen = chosen[spread_positions(len(chosen), min(MAX_ROWS, max(MIN_ROWS, MAX_CELLS // width)))]
    named = np.flatnonzero(is_named)
    data = given.take(provenance.rows[np.append(chosen, named)])

    held = subject.model and subject.model.held_out
    if places is None or not held:
        predicted, band = _own(subject, data)
    else:
        predicted, band = held.predicted[places[chosen]], None
        if held.low is not None and held.high is not None:
            band = np.array([held.low[places[chosen]], held.high[places[chosen]]])
        if len(named):  # these have no entry, but the model has not learnt from them
            theirs, their_band = _own(subject, given.take(provenance.rows[named]))
            predicted = np.vstack([predicted, theirs])
            if band is not None and their_band is not None:
                band = np.concatenate([band, their_band], axis=1)

    is_discounted = np.arange(len(data)) >= len(chosen)
    found = Predictions(
        provenance.source, len(provenance.rows), data, predicted, band, is_discounted
    )
    if len(named):  # in a reordered table, another row may have a discounted row's label
        is_discounted &= found.sizes().max(axis=1) > _FAR
    return found
