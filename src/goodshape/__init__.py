"""Train small feed-forward networks fast and precisely, and learn why one trains badly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goodshape.diagnosis.report import diagnose
    from goodshape.estimators.autoencoder import Autoencoder
    from goodshape.estimators.classifier import Classifier
    from goodshape.estimators.dynamic import DynamicRegressor
    from goodshape.estimators.loading import load
    from goodshape.estimators.regressor import Regressor
    from goodshape.explore.optimize import optimize
    from goodshape.explore.sensitivity import sensitivity
    from goodshape.explore.suggest import suggest
    from goodshape.objectives.repulsion import repulsion

__version__ = "0.1.0"
__all__ = [
    "Autoencoder",
    "Classifier",
    "DynamicRegressor",
    "Regressor",
    "diagnose",
    "load",
    "optimize",
    "repulsion",
    "sensitivity",
    "suggest",
]

# Names are imported on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "Autoencoder": "estimators.autoencoder",
    "Classifier": "estimators.classifier",
    "DynamicRegressor": "estimators.dynamic",
    "Regressor": "estimators.regressor",
    "diagnose": "diagnosis.report",
    "load": "estimators.loading",
    "optimize": "explore.optimize",
    "repulsion": "objectives.repulsion",
    "sensitivity": "explore.sensitivity",
    "suggest": "explore.suggest",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'goodshape' has no attribute {name!r}")
    return getattr(import_module(f"goodshape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
