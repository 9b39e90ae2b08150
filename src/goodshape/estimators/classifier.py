"""Networks that predict classes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from goodshape.arrays import Array
from goodshape.data.dataset import class_targets, make_dataset
from goodshape.data.frames import as_pandas
from goodshape.estimators.base import NetworkEstimator
from goodshape.objectives.repulsion import Layers


def _labels(y: Any) -> Any:
    """As NumPy's own types, since scikit-learn would turn nullable booleans into floats."""
    y = as_pandas(y)
    return y.astype(object).infer_objects().to_numpy() if hasattr(y, "iloc") else y


class Classifier(ClassifierMixin, NetworkEstimator):
    """A small feed-forward network with softmax outputs, for labels of any kind.

    docs/reference.md describes the parameters and the fitted attributes.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int | str = "auto",
        activation: str = "auto",
        *,
        solver: str = "auto",
        alpha: float | str = "bayes",
        n_members: int | str = "auto",
        n_restarts: int = 1,
        max_weights: int | None = None,
        log_inputs: Sequence[str | int] | bool | str = "auto",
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
        """Learn the labels `y` from `X`. Rows that share a value of `groups` are dependent."""
        import pandas as pd

        self._require(y)
        y = column_or_1d(_labels(y), warn=True)
        if (empty := pd.isna(y)).any():
            raise ValueError(f"There is an empty label (NaN) in y, row {empty.argmax()}.")
        check_classification_targets(y)
        labels, codes = np.unique(y, return_inverse=True)
        if self._previous and np.isin(labels, self.classes_).all():  # a few rows lack some classes
            labels, codes = self.classes_, np.searchsorted(self.classes_, labels)[codes]
        targets = class_targets(codes, labels)
        return self._fit(
            make_dataset(self._inputs(X), targets, sample_weight, groups, labels=labels)
        )

    @property
    def classes_(self) -> Array:
        return np.asarray(self._model.labels)

    def predict_proba(self, X: Any) -> Array:
        """Each class's probability, in the order of `classes_`."""
        return self._model.predict(X, self.n_jobs, "Classifier")

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of rows that get the right label."""
        return float(super().score(X, _labels(y), as_pandas(sample_weight)))

    def predict(self, X: Any) -> Array:
        """The most probable label for each row."""
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
