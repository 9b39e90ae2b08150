"""Which of the rows given a model has learnt from, as far as it can tell."""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.duplicates import row_keys
from goodshape.diagnosis.subject import Subject
from goodshape.model.model import Model

MIN_SCORED_ROWS = 10


class Source(Enum):
    """Each value is what to call such rows."""

    OUT_OF_FOLD = "training rows, predicted out of fold"
    SEEN = "training rows, which the model has seen"
    NEW = "new rows"
    TEST = "test rows"
    GIVEN = "rows given, which the model may have seen"

    @property
    def is_training(self) -> bool:
        return self in (Source.OUT_OF_FOLD, Source.SEEN)

    @property
    def is_new(self) -> bool:
        return self in (Source.NEW, Source.TEST)

    @property
    def noun(self) -> str:
        """Without how they were predicted."""
        return self.value.split(",")[0]


@dataclass(frozen=True)
class Provenance:
    source: Source
    rows: Array  # those of `subject.given` that are of this kind
    places: Array | None = None  # of each in `model.held_out`, or −1; only for OUT_OF_FOLD


def _is_rounded_copy(model: Model, given: Dataset, n_training_rows: int) -> bool:
    """Whether this may be the training table with other keys, as after a cast to float32."""
    if len(given) != n_training_rows:
        return False
    values, ranges = given.inputs.values, model.inputs.ranges
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)], np.float64)
    is_far = np.abs(ends - ranges) > 1e-4 * np.abs(ranges).max(axis=0)
    return not is_far[:, ~model.inputs.is_text].any()


def provenance_of(subject: Subject, is_test: bool = False) -> Provenance:
    """Where training rows and enough new ones are mixed, the new ones are chosen."""
    model, everything = subject.model, np.arange(len(subject.given))
    if is_test or model is None:
        return Provenance(Source.TEST if is_test else Source.GIVEN, everything)
    keys, held = row_keys(subject.given), model.held_out
    if held is None:
        is_training = f"{keys.sum():x}" == model.record.validation.get("digest")
        return Provenance(Source.SEEN if is_training else Source.GIVEN, everything)

    is_known = np.isin(keys, held.training_keys)
    known, others = everything[is_known], everything[~is_known]
    if len(others) >= MIN_SCORED_ROWS or not len(known):
        # A warm start remembers only its last table.
        if subject.is_warm or _is_rounded_copy(model, subject.given, len(held.training_keys)):
            return Provenance(Source.GIVEN, everything)
        return Provenance(Source.NEW, others)
    if not (has_entry := np.isin(keys[known], held.keys)).any():
        return Provenance(Source.SEEN, known)
    order = np.argsort(held.keys)
    places = order[np.searchsorted(held.keys[order], keys[known]).clip(max=len(order) - 1)]
    return Provenance(Source.OUT_OF_FOLD, known, np.where(has_entry, places, -1))
