"""What the estimators share."""

import warnings
from dataclasses import fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags, check_random_state

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset, count_empty
from goodshape.data.table import Table
from goodshape.export import export_model
from goodshape.files import MODEL, StrPath
from goodshape.model.file import save_model
from goodshape.model.model import Model
from goodshape.runtime.monitor import Monitor
from goodshape.selection.verdict import remarks
from goodshape.solvers.protocol import StopReason
from goodshape.training.fit import fit_model
from goodshape.training.settings import Settings

_SETTINGS = {each.name for each in fields(Settings)}


class SavedEstimator(BaseEstimator):
    """An estimator around a fitted model that has a file."""

    verbose: bool | int
    n_jobs: int | None
    random_state: Any

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's arguments, given its `locals()`."""
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _model(self) -> Any:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet; call fit."
            ) from None

    def _require(self, y: Any) -> None:
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")

    def _seed(self) -> Any:
        if isinstance(self.random_state, Integral):
            return self.random_state
        return int(check_random_state(self.random_state).randint(2**31))

    def _adopt(self, model: Any) -> Self:
        self.model_ = model
        self.n_features_in_ = len(model.inputs.names)
        self.__dict__.pop("feature_names_in_", None)
        if model.inputs.named:
            self.feature_names_in_ = np.array(model.inputs.names, object)
        self.notes_, self.n_weights_ = model.record.notes, model.n_weights
        return self

    @property
    def cv_scores_(self) -> Any:
        """Out-of-fold scores as a data frame, or None if the fit has held no row out."""
        import pandas as pd

        scores = self._model.record.validation.get("scores")
        return pd.DataFrame(scores).set_index(["target", "measure"]) if scores else None

    def save(self, path: StrPath) -> None:
        """Write the fitted model to exactly `path`, for `goodshape.load` or the command line.

        The file is an .npz, so a suffix that promises another format, such as .mat, is refused.
        """
        MODEL.check(path)
        save_model(self._model, path)

    def export(self, path: StrPath, dtype: str = "double") -> None:
        """Write the model in the format of `path`'s suffix.

        That is a MATLAB function (.m), an Excel workbook (.xlsx), C99 (.c) or ONNX (.onnx). For
        the last two, `dtype` may be "float" in place of "double".
        """
        export_model(self._model, path, dtype)


class NetworkEstimator(SavedEstimator):
    """An estimator that takes each row by itself."""

    warm_start: bool

    @property
    def _model(self) -> Model:
        model: Model = super()._model
        return model

    @property
    def _previous(self) -> Model | None:
        """The model that a warm start continues from."""
        return getattr(self, "model_", None) if self.warm_start else None

    def _inputs(self, X: Any) -> Any:
        """`X` with the columns of the model being continued, if there is one."""
        return self._previous.table(X, type(self).__name__) if self._previous else X

    def _settings(self) -> Settings:
        chosen = {name: value for name, value in vars(self).items() if name in _SETTINGS}
        return Settings(**chosen | {"random_state": self._seed()})

    def _train(self, dataset: Dataset, settings: Settings, monitor: Monitor) -> Model:
        return fit_model(dataset, settings, monitor, self._previous)

    def _fit(self, dataset: Dataset) -> Self:
        settings, monitor = self._settings(), Monitor()
        with monitor.showing("Training", bool(self.verbose)):
            model = self._train(dataset, settings, monitor)
        if empty := count_empty(dataset.inputs):
            warnings.warn(f"Imputed {empty:,} empty input cells.", stacklevel=3)
        if model.record.stop_reason == StopReason.DIVERGED:
            message = f"Training stopped: {StopReason.DIVERGED.message}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        for remark in remarks(model.record.validation, model.is_linear):
            warnings.warn(remark.message, stacklevel=3)
        return self._adopt(model)

    def _adopt(self, model: Model) -> Self:
        self.history_ = model.record.history
        self.n_iter_ = len(self.history_)
        self.stop_reason_ = model.record.stop_reason
        self.solver_ = model.record.solver
        self.hidden_layer_sizes_ = model.leading.network.sizes[1:-1]
        self.n_members_ = model.n_members
        self.n_effective_parameters_ = model.record.effective_parameters
        self.relevance_ = model.record.relevance
        self.outliers_ = np.array(model.record.validation.get("outliers", ()), np.intp)
        return super()._adopt(model)

    def _table(self, X: Any) -> Table:
        return self._model.table(X, type(self).__name__)

    def jacobian(self, X: Any) -> Array:
        """Each output's derivative by each input, in raw units, as (rows, outputs, inputs)."""
        return self._model.jacobian(self._table(X), self.n_jobs)

    def flags(self, X: Any) -> Array:
        """For each row, "" or the cells that were imputed, unseen or outside the data."""
        return self._model.flags(self._table(X))

    def to_torch(self) -> Any:
        """The model as a differentiable float64 `torch.nn.Module`, in raw units."""
        from goodshape.export.torch import FittedNetwork

        return FittedNetwork(self._model)
