"""What a user may choose about a fit, and the checks on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from goodshape.network.architecture import ACTIVATIONS
from goodshape.objectives.repulsion import KINDS, Layers

SOLVERS = ("lm", "cg", "lbfgs", "adam", "sgd")


def _is_count(value: Any, least: int = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def _is_size(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf


def _is_positive(value: Any) -> bool:
    return _is_size(value) and value > 0


def _is_fraction(value: Any) -> bool:
    return _is_size(value) and value < 1


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _are_widths(value: Any) -> bool:
    return _is_count(value) or (np.iterable(value) and all(map(_is_count, value)))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if np.iterable(value) and not isinstance(value, str):
        return [_plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


# These leave the choice of networks to the portfolio, or mean nothing without another setting.
_FOR_ANY_FIT = (
    *("max_weights", "log_inputs", "log_targets", "outliers", "max_time", "n_jobs", "random_state"),
    *("repulsion_kind", "repulsion_layers", "validation_fraction", "momentum"),
)

_COUNT = (_is_count, "a whole number above 0")
_SIZE = (_is_size, "a number from 0 up")
_COLUMNS = (lambda v: _is_flag(v) or np.iterable(v), "True, False or a list of columns")
_POSITIVE = (_is_positive, "a number above 0")

# For each setting: the words that it takes, a test of other values, and that test in words.
_RULES: dict[str, tuple[tuple[str | None, ...], Any, str]] = {
    "hidden_layer_sizes": (("auto",), _are_widths, "a tuple of whole numbers above 0"),
    "activation": (("auto", *(name for name in ACTIVATIONS if name != "sine")), None, ""),
    "augmentation": (("auto",), *_SIZE),
    "solver": (("auto", *SOLVERS), None, ""),
    "alpha": (("bayes",), *_SIZE),
    "n_members": (("auto",), *_COUNT),
    "n_restarts": ((), *_COUNT),
    "max_weights": ((None,), *_COUNT),
    "log_inputs": (("auto",), *_COLUMNS),
    "log_targets": (("auto",), *_COLUMNS),
    "outliers": (
        ("auto", "keep"),
        lambda v: _is_size(v) and v < 0.5,
        "a fraction from 0 to below 0.5",
    ),
    "repulsion": (("auto",), *_SIZE),
    "repulsion_kind": (KINDS, None, ""),
    "repulsion_layers": (
        (None,),
        lambda v: isinstance(v, Integral) or np.iterable(v),
        "hidden layers",
    ),
    "max_iter": ((None,), *_COUNT),
    "max_time": ((None,), *_POSITIVE),
    "tol": ((None,), *_SIZE),
    "early_stopping": (("auto",), _is_flag, "True or False"),
    "validation_fraction": ((), lambda v: _is_fraction(v) and v > 0, "between 0 and 1"),
    "batch_size": (("auto",), *_COUNT),
    "learning_rate_init": (("auto",), *_POSITIVE),
    "momentum": ((), _is_fraction, "from 0 to below 1"),
    "n_jobs": ((None,), lambda v: isinstance(v, Integral) and v != 0, "a whole number but 0"),
}


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters; docs/reference.md describes each."""

    hidden_layer_sizes: Sequence[int] | int | str = "auto"
    activation: str = "auto"
    augmentation: float | str = "auto"
    solver: str = "auto"
    alpha: float | str = "bayes"
    n_members: int | str = "auto"
    n_restarts: int = 1
    max_weights: int | None = None
    log_inputs: Sequence[str | int] | bool | str = "auto"
    log_targets: Sequence[str | int] | bool | str = "auto"
    outliers: float | str = "auto"
    repulsion: float | str = 0.0
    repulsion_kind: str = "pairwise"
    repulsion_layers: Layers = None
    max_iter: int | None = None
    max_time: float | None = None
    tol: float | None = None
    early_stopping: bool | str = "auto"
    validation_fraction: float = 0.1
    batch_size: int | str = "auto"
    learning_rate_init: float | str = "auto"
    momentum: float = 0.9
    n_jobs: int | None = None
    random_state: int | None = None

    def __post_init__(self) -> None:
        for name, (words, test, phrase) in _RULES.items():
            value = getattr(self, name)
            is_word = value is None or isinstance(value, str)
            if not (value in words if is_word else test and test(value)):
                allowed = " or ".join([*map(repr, words), *filter(None, [phrase])])
                raise ValueError(f"{name} must be {allowed}, not {value!r}.")

    @property
    def widths(self) -> tuple[int, ...] | None:
        """The hidden layers' sizes, if the user chose them."""
        if isinstance(self.hidden_layer_sizes, str):
            return None
        return tuple(int(width) for width in np.atleast_1d(self.hidden_layer_sizes))

    @property
    def describes_network(self) -> bool:
        """Whether the user has said anything about the network or its training."""
        values = ((each, getattr(self, each.name)) for each in fields(self))
        return any(
            each.name not in _FOR_ANY_FIT and _plain(value) != each.default
            for each, value in values
            if not (each.name == "early_stopping" and not value)
        )

    def to_plain(self) -> dict[str, Any]:
        """The settings that shape the model, as JSON can hold them."""
        names = (each.name for each in fields(self) if each.name != "n_jobs")
        return {name: _plain(getattr(self, name)) for name in names}
