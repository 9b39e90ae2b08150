"""Train small feed-forward networks fast and precisely, and learn why one trains badly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from goodshape.estimators.classifier import Classifier
    from goodshape.estimators.loading import load
    from goodshape.estimators.regressor import Regressor

__version__ = "0.1.0"
__all__ = ["Classifier", "Regressor", "load"]

# Names are imported on first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "Classifier": "estimators.classifier",
    "Regressor": "estimators.regressor",
    "load": "estimators.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'goodshape' has no attribute {name!r}")
    return getattr(import_module(f"goodshape.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
