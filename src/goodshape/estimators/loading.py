"""From a model file to its estimator."""

from typing import Any

from goodshape.dynamics.file import load_any_model
from goodshape.dynamics.model import DynamicModel
from goodshape.estimators.autoencoder import Autoencoder
from goodshape.estimators.base import SavedEstimator
from goodshape.estimators.classifier import Classifier
from goodshape.estimators.dynamic import DynamicRegressor
from goodshape.estimators.regressor import Regressor
from goodshape.files import StrPath


def load(path: StrPath) -> SavedEstimator:
    """The fitted estimator that `save` or `goodshape fit` wrote. No code in the file is run."""
    model = load_any_model(path)
    estimator: Any
    if isinstance(model, DynamicModel):
        estimator = DynamicRegressor()
    elif model.code_layer is not None:
        estimator = Autoencoder(model.leading.network.sizes[1 + model.code_layer])
    else:
        estimator = Regressor() if model.labels is None else Classifier()
    known = estimator.get_params()
    for name, value in model.record.settings.items():
        if name in known:
            setattr(estimator, name, tuple(value) if isinstance(value, list) else value)
    fitted: SavedEstimator = estimator._adopt(model)
    return fitted
