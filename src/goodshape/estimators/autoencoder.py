"""Networks that squeeze their inputs through a few units and rebuild them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, checked_weights, make_dataset
from goodshape.data.table import to_table
from goodshape.estimators.base import NetworkEstimator
from goodshape.model.codes import from_codes, to_codes
from goodshape.model.model import Model
from goodshape.objectives.repulsion import Layers
from goodshape.runtime.monitor import Monitor
from goodshape.training.autoencoder import fit_autoencoder
from goodshape.training.settings import Settings


class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NetworkEstimator):
    """A nonlinear PCA with `n_components` codes in [0, 1].

    Like PCA, it minimises the squared error in the columns' own units. `hidden_layer_sizes` are
    the encoder's layers, which the decoder mirrors. docs/reference.md describes the rest.
    """

    n_components: int

    def __init__(
        self,
        n_components: int = 2,
        hidden_layer_sizes: Sequence[int] | int | str = "auto",
        activation: str = "auto",
        *,
        augmentation: float | str = "auto",
        solver: str = "auto",
        alpha: float | str = "bayes",
        n_restarts: int = 1,
        repulsion: float | str = 0.0,
        repulsion_kind: str = "pairwise",
        repulsion_layers: Layers = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        tol: float | None = None,
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        batch_size: int | str = "auto",
        learning_rate_init: float | str = "auto",
        momentum: float = 0.9,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool | int = False,
    ) -> None:
        self._keep(locals())

    def _train(self, dataset: Dataset, settings: Settings, monitor: Monitor) -> Model:
        return fit_autoencoder(dataset, settings, self.n_components, monitor, self._previous)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn to rebuild `X`. `y` is ignored."""
        table = self._inputs(X) if self._previous else to_table(X)
        if table.text_names:
            raise ValueError(
                f"An autoencoder takes only numbers, but {table.text_names[0]!r} is text."
            )
        if table.dates:
            name = table.names[table.dates[0].place]
            raise ValueError(
                f"An autoencoder takes only numbers, but {name!r} holds dates or times."
            )
        return self._fit(make_dataset(table, table, sample_weight, groups, allow_gaps=True))

    @property
    def _n_features_out(self) -> int:
        return self._model.leading.network.sizes[1 + (self._model.code_layer or 0)]

    def transform(self, X: Any) -> Array:
        """The codes, as (rows, n_components)."""
        return to_codes(self._model, self._table(X), self.n_jobs)

    def inverse_transform(self, X: Any) -> Array:
        """The rows that these codes stand for."""
        return from_codes(self._model, X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of the variance of `X` that its reconstruction explains."""
        table = self._table(X)
        values = np.ma.masked_invalid(np.asarray(table.values, np.float64))
        weights = checked_weights(sample_weight, len(table))
        if weights is not None:
            weights = np.broadcast_to(weights[:, None], values.shape)
        errors = values - self._model.predict(table, self.n_jobs)
        deviations = values - np.ma.average(values, 0, weights)
        error, spread = (np.ma.average(each**2, weights=weights) for each in (errors, deviations))
        return float(1 - error / (spread or 1.0))
