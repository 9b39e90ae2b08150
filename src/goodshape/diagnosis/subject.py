"""Any supported model and its data, in the one form that diagnosis works on."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.rows import Block, Rows
from goodshape.data.table import Table
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.model.model import Model, likelihood_of
from goodshape.network.architecture import Network
from goodshape.network.trace import outputs_of
from goodshape.selection.portfolio import DESCRIBED


@dataclass(frozen=True)
class Subject:
    network: Network
    weights: Array  # of the leading member of the model's leading bag
    free: Array  # False for a weight that the original does not have, and that is held at 0
    given: Dataset  # all rows that have a target, with codes read as empty
    data: Dataset  # a sample of those, in the user's units
    rows: Rows  # the same, in the network's
    origin: str  # "goodshape", "scikit-learn" or "torch"
    solver: str = ""
    losses: Array = field(default_factory=lambda: np.empty(0))  # the learning curve
    ran_out: bool = False  # of iterations or time
    model: Model | None = None
    coded: Dataset | None = None  # the rows given that have a code in a target, with that code
    is_warm: bool = False  # whether it may have learnt from earlier tables too
    rebuilds: bool = False  # whether the targets are the inputs

    @property
    def validation(self) -> dict[str, Any]:
        return self.model.record.validation if self.model else {}

    @property
    def target_names(self) -> tuple[str, ...]:
        return self.model.outputs.names if self.model else self.data.targets.names

    @property
    def is_limited(self) -> bool:
        """Whether the user cut the fit's iterations or time."""
        settings = self.model.record.settings if self.model else {}
        return bool(settings.get("max_iter") or settings.get("max_time"))

    @property
    def classifies(self) -> bool:
        return self.data.labels is not None

    @property
    def loss(self) -> Likelihood:
        return likelihood_of(self.data.labels, self.network.sizes[-1])

    @property
    def is_bayesian(self) -> bool:
        return self.model is not None and not np.isnan(self.model.record.effective_parameters)

    @property
    def is_selected(self) -> bool:
        """Whether the default fit chose this network on held-out rows, and no user described it."""
        model = self.model
        return model is not None and model.code_layer is None and model.leading.name != DESCRIBED

    def predict(self, inputs: Table) -> Array:
        """The whole model's (rows, outputs) in the user's units; probabilities for classes."""
        if self.model:
            return self.model.predict(inputs)
        x = np.array(inputs.values.T, np.float64, order="C")
        return self.loss.link(outputs_of(self.network, self.weights, x)).T

    def outputs(self) -> Array:
        """`predict` for `data`, as (outputs, rows)."""
        return self.predict(self.data.inputs).T

    def without(self, others: Dataset) -> "Subject":
        """With these rows of `given` left out of the sample."""
        ours, theirs = (each.positions_of(np.arange(len(each))) for each in (self.data, others))
        kept = np.flatnonzero(~np.isin(ours, theirs))
        return replace(self, data=self.data.take(kept), rows=self.rows.subset(kept))

    def whole_fit(self) -> tuple[Block, Array]:
        """The rows and the whole model's outputs, on the scale that all of its bags share."""
        if not self.model:
            return self.rows.whole(), self.outputs()
        encode = self.model.outputs.encoding.forward
        inputs = self.model.inputs.encoding.forward(self.data.inputs.values.T)
        raw = self.data.targets.values
        targets = np.where(np.isnan(raw), np.nan, encode(raw.T).T)
        block, outputs = rows_of(inputs.T, targets).whole(), encode(self.outputs())
        # A mean that is sound in the user's units is biased upwards on a log-like scale, and a
        # few values near 0 would outweigh all other errors there.
        logs = self.model.outputs.encoding.log_columns
        outputs[logs] = np.maximum(outputs[logs], block.targets[logs].min(axis=1)[:, None])
        outputs[logs] -= (block.weights * (outputs - block.targets))[logs].mean(axis=1)[:, None]
        return block, outputs


def rows_of(inputs: Array, targets: Array) -> Rows:
    known = ~np.isnan(targets)
    return Rows.of(inputs, np.nan_to_num(targets), None if known.all() else known)
