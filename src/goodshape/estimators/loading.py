"""From a model file to its estimator."""

from goodshape.estimators.autoencoder import Autoencoder
from goodshape.estimators.base import NetworkEstimator
from goodshape.estimators.classifier import Classifier
from goodshape.estimators.regressor import Regressor
from goodshape.files import StrPath
from goodshape.model.file import load_model


def load(path: StrPath) -> NetworkEstimator:
    """The fitted estimator that `save` or `goodshape fit` wrote. No code in the file is run."""
    model = load_model(path)
    estimator: NetworkEstimator = Regressor() if model.labels is None else Classifier()
    if model.code_layer is not None:
        estimator = Autoencoder(model.leading.network.sizes[1 + model.code_layer])
    known = estimator.get_params()
    for name, value in model.record.settings.items():
        if name in known:
            setattr(estimator, name, tuple(value) if isinstance(value, list) else value)
    return estimator._adopt(model)
