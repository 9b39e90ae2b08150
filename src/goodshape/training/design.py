"""The training set as one candidate meets it: transformed on the way in and out."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Block, Rows, spread_positions
from goodshape.data.training_set import TrainingSet
from goodshape.inference.smearing import smearing_factors
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.model.bag import Bag
from goodshape.model.columns import Columns
from goodshape.model.model import likelihood_of
from goodshape.network.architecture import Network
from goodshape.selection.budget import MAX_VALUES
from goodshape.selection.candidates import Features
from goodshape.selection.trial import OutOfFold, Training, Trial
from goodshape.training.cycles import fit_dates, unheld, with_waves
from goodshape.training.features import fit_inputs, leading_axes, output_bounds
from goodshape.training.scaling import fit_columns
from goodshape.transforms.dates import Dates
from goodshape.transforms.decoding import Decoding
from goodshape.transforms.encoding import CENTRE, SCALE, Encoding
from goodshape.transforms.projection import Projection
from goodshape.transforms.transform import OutputTransform, Transform, forward, stages

_SAMPLE_ROWS = 4000  # that quantiles and principal components are taken from


@dataclass(frozen=True)
class Design:
    data: TrainingSet
    inputs: tuple[Transform, ...]
    targets: tuple[Transform, ...]  # from users' targets to the network's
    outputs: tuple[OutputTransform, ...]  # and back

    @property
    def n_features(self) -> int:
        return self.inputs[-1].n_outputs

    @cached_property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.data.labels, self.targets[-1].n_outputs)

    @property
    def feature_columns(self) -> Array:
        """Numbers from 0, equal for features that come from one column, or one date's wave."""
        columns = np.arange(self.inputs[0].n_inputs)
        for transform in self.inputs:
            if isinstance(transform, Dates | Projection):
                columns = np.arange(transform.n_outputs)
            else:
                columns = columns[getattr(transform, "sources", slice(None))]
        return np.unique(columns, return_inverse=True)[1]

    def read(self, rows: Array) -> Block:
        encoding = next(each for each in self.inputs if isinstance(each, Encoding))
        data, size = self.data, max(1, MAX_VALUES // (4 * encoding.n_outputs))
        parts = [
            forward(self.inputs, data.inputs.values[rows[start : start + size]].T)
            for start in range(0, max(1, len(rows)), size)
        ]
        targets = forward(self.targets, data.targets.values[rows].T)
        return Block(np.hstack(parts) if parts[1:] else parts[0], targets, data.weights_of(rows))

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.read, range(len(self.data)))

    @cached_property
    def held(self) -> Block:
        return self.read(self.data.held)

    def misfit(
        self, outputs: Array, among: Array | slice = slice(None), calibrates: bool = True
    ) -> float:
        """Of a network's outputs on the held-out rows, or some `among` them."""
        likelihood = self.likelihood
        targets, weights = self.held.targets[:, among], self.held.weights[:, among]
        if calibrates:
            gain, offsets = likelihood.sharpening(outputs, targets, weights)
            outputs = gain * outputs + offsets[:, None]
        return likelihood.misfit(likelihood.link(outputs), targets, weights)

    def _deviation(self, outputs: tuple[OutputTransform, ...], at: Array, spread: Array) -> Array:
        for transform, values in zip(outputs, stages(outputs, at), strict=False):
            spread = transform.deviation(values, spread)
        return spread

    def giving_means(self, held: OutOfFold) -> tuple[OutputTransform, ...]:
        """`outputs`, with each log-like one raised from the median to the mean."""
        decoding = self.outputs[-1] if self.outputs else None
        if not (isinstance(decoding, Decoding) and decoding.amplitude.any()):
            return self.outputs
        seen = self.data.targets_of(held.rows), self.data.weights_of(held.rows)
        factors = smearing_factors(forward(self.outputs, held.predicted), *seen, decoding.amplitude)
        return *self.outputs[:-1], replace(decoding, amplitude=decoding.amplitude * factors)

    def trial(
        self,
        name: str,
        network: Network,
        members: Array,
        held: OutOfFold,
        training: Training,
        draws: Array | None = None,
        shares: Array | None = None,
        calibrates: bool = True,
    ) -> Trial:
        """`held` and the noise are in the network's units, and the result's in the user's."""
        members, likelihood, predicted = np.array(members), self.likelihood, held.predicted
        if calibrates:
            block = self.held if held.rows is self.data.held else self.read(held.rows)
            gain, offsets = likelihood.sharpening(predicted, block.targets, block.weights)
            predicted = gain * predicted + offsets[:, None]
            for last in (network.layers(weights)[-1] for weights in members):
                last *= gain
                last[:, -1] += offsets
        outputs = self.giving_means(held)
        shares = np.full(len(members), 1 / len(members)) if shares is None else shares
        deviation = self._deviation(outputs, predicted, held.deviation)
        if (noise := training.noise) is not None:
            noise = self._deviation(outputs, np.zeros((len(noise), 1)), noise[:, None])[:, 0]
        return Trial(
            Bag(name, self.inputs, network, members, shares, outputs, draws),
            OutOfFold(held.rows, forward(outputs, likelihood.link(predicted)), deviation),
            replace(training, noise=noise),
        )


@dataclass(frozen=True)
class Scales:
    """Each column's softness, or 0 for a linear one."""

    inputs: Array
    targets: Array
    # Whether the user chose them, so that no candidate may do without.
    fixes_inputs: bool = False
    fixes_targets: bool = False


@dataclass(frozen=True)
class Preprocessor:
    data: TrainingSet
    scales: Scales
    given_dates: Dates | None = None  # for rows that are partly invented, and so have no sampling
    _columns: dict[tuple[bool, bool], Columns] = field(default_factory=dict, init=False)

    @cached_property
    def dates(self) -> Dates | None:
        return self.given_dates or fit_dates(self.data.inputs)

    def _fitted(self, of_inputs: bool, softness: Array) -> Columns:
        key, data = (of_inputs, bool(softness.any())), self.data
        if key not in self._columns:
            weights = None if data.weights is None else data.weights.max(axis=1)
            table = data.inputs if of_inputs else data.targets
            self._columns[key] = fit_columns(table, weights, softness)
        return self._columns[key]

    def inputs(self, is_log: bool = True) -> Columns:
        return self._fitted(True, self.scales.inputs * (is_log or self.scales.fixes_inputs))

    def targets(self, is_log: bool = True) -> Columns:
        columns = self._fitted(False, self.scales.targets * (is_log or self.scales.fixes_targets))
        if self.data.labels is None:
            return columns
        recipe = columns.encoding.recipe.copy()
        recipe[:, [CENTRE, SCALE]] = 0.0, 1.0
        return replace(columns, encoding=Encoding(len(recipe), recipe))

    def _input_transforms(
        self, x: Array, wanted: Features, extrapolates: bool
    ) -> tuple[Transform, ...]:
        encoding, dates = self.inputs(wanted.log_inputs).encoding, self.dates
        if dates is None:
            return fit_inputs(encoding, x, wanted)
        rest = fit_inputs(
            with_waves(encoding, dates, x), dates.forward(x), wanted, len(dates.columns)
        )
        return unheld(dates) if extrapolates else dates, *rest

    def design(self, wanted: Features, extrapolates: bool = False) -> Design:
        """Unless it `extrapolates`, elapsed time is held within the span of the training dates."""
        data = self.data
        sample = spread_positions(len(data), min(_SAMPLE_ROWS, MAX_VALUES // data.width))
        inputs = self._input_transforms(data.inputs.values[sample].T, wanted, extrapolates)
        columns = self.targets(wanted.log_targets)
        if data.labels is not None:
            return Design(data, inputs, (columns.encoding,), ())
        targets: list[Transform] = [columns.encoding]
        outputs: list[OutputTransform] = [columns.decoding]
        if wanted.bounds_targets and columns.encoding.log_columns.size:
            outputs.insert(0, output_bounds(columns))
        is_complete = data.weights is None or data.weights.shape[1] == 1
        if is_complete and len(columns.names) > (wanted.max_outputs or np.inf):
            values = columns.encoding.forward(data.targets.values[sample].T)
            variances, axes = leading_axes(values, wanted.max_outputs or 1)
            size = np.sqrt(variances[0] + 1e-30)
            targets.append(Projection(axes / size))
            outputs.insert(0, Projection(np.ascontiguousarray(axes.T * size)))
        return Design(data, inputs, tuple(targets), tuple(outputs))
