"""Networks that predict numbers."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from goodshape.arrays import Array
from goodshape.data.dataset import make_dataset, numeric_targets
from goodshape.data.frames import as_pandas, is_frame
from goodshape.data.table import find_columns
from goodshape.estimators.base import NetworkEstimator
from goodshape.model.model import Model
from goodshape.objectives.repulsion import Layers


def _in_order_of(model: Model | None, y: Any) -> Any:
    """`y`, with its columns matched to the model's targets if both have names."""
    y = as_pandas(y)
    if model and model.outputs.named and is_frame(y):
        return y.iloc[:, find_columns(model.outputs.names, y.columns)]
    return y


class Regressor(MultiOutputMixin, RegressorMixin, NetworkEstimator):
    """A small feed-forward network for one or many numeric targets, in raw units.

    docs/reference.md describes the parameters and the fitted attributes.

    >>> X = np.linspace(0, 3, 50)[:, None]
    >>> Regressor(random_state=0).fit(X, np.sin(X[:, 0])).predict([[1.0]]).round(2)
    array([0.84])
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int | str = "auto",
        activation: str = "auto",
        *,
        augmentation: float | str = "auto",
        solver: str = "auto",
        alpha: float | str = "bayes",
        n_members: int | str = "auto",
        n_restarts: int = 1,
        max_weights: int | None = None,
        log_inputs: Sequence[str | int] | bool | str = "auto",
        log_targets: Sequence[str | int] | bool | str = "auto",
        outliers: float | str = "auto",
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn `y` from `X`. Rows that share a value of `groups` are not independent."""
        self._require(y)
        y = _in_order_of(self._previous, y)
        flat = (y if hasattr(y, "ndim") else np.asarray(y)).ndim == 1
        targets = numeric_targets(y)
        return self._fit(make_dataset(self._inputs(X), targets, sample_weight, groups, flat=flat))

    @property
    def noise_(self) -> Any:
        """Each target's estimated noise, as a standard deviation in its own units."""
        noise = self._model.record.noise
        return noise[0] if noise is not None and self._model.flat else noise

    def _shaped(self, values: Array) -> Array:
        return values.ravel() if self.model_.flat else values

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """A prediction for each row, and if asked the standard deviation of a new observation.

        A data frame's columns are matched by name.
        """
        predicted = self._shaped(self._model.predict(X, self.n_jobs, "Regressor"))
        if not return_std:
            return predicted
        return predicted, self._shaped(self._model.deviation(self._table(X), self.n_jobs))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets. Several in a data frame are matched by name."""
        y = as_pandas(y)
        if is_frame(y) and y.shape[1] > 1 and all(isinstance(name, str) for name in y.columns):
            y = _in_order_of(self._model, y)
        return float(super().score(X, y, as_pandas(sample_weight)))

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Array, Array]:
        """Low and high bounds that hold a new observation with probability `level`."""
        low, high = self._model.interval(self._table(X), level, self.n_jobs)
        return self._shaped(low), self._shaped(high)
