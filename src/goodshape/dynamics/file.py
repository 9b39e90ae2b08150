"""Opening a model file of either kind."""

from goodshape.dynamics.model import DynamicModel
from goodshape.files import StrPath
from goodshape.model.file import load_model_of
from goodshape.model.model import Model


def load_any_model(path: StrPath) -> Model | DynamicModel:
    model: Model | DynamicModel = load_model_of(path, (Model, DynamicModel))
    return model
