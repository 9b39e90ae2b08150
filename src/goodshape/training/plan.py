"""Settling every "auto" from the data. No choice reads a clock or the number of cores."""

from dataclasses import dataclass
from typing import Any

from goodshape.network.architecture import Network
from goodshape.objectives.least_squares import bytes_needed
from goodshape.training.lesson import Lesson
from goodshape.training.settings import Settings

MOST_LM_BYTES = 4 << 30
MOST_WEIGHTS = 50_000_000
_AUTO_LM_BYTES = bytes_needed(2500, 2500)


@dataclass(frozen=True)
class Plan:
    network: Network
    solver: str
    alpha: float
    n_members: int
    max_iter: int
    tol: float
    early_stopping: bool
    batch_size: int
    learning_rate: float


def _chosen(value: Any, automatic: Any) -> Any:
    return automatic if value is None or isinstance(value, str) else value


def make_plan(lesson: Lesson, settings: Settings, network: Network | None) -> Plan:
    n_rows = len(lesson.rows)
    if network is None:
        widths = (16, 12) if settings.widths is None else settings.widths
        activation = "tanh" if settings.activation == "auto" else settings.activation
        sizes = (lesson.inputs.n_features, *widths, lesson.outputs.n_features)
        network = Network.uniform(sizes, activation, _chosen(settings.augmentation, 0.0))
    elif settings.widths not in (None, network.sizes[1:-1]) or (
        settings.activation not in ("auto", network.activations[0])
    ):
        raise ValueError("warm_start cannot change hidden_layer_sizes or activation; turn it off.")
    need = bytes_needed(network.n_weights, n_rows * lesson.loss.n_factors)
    solver = settings.solver
    if solver == "auto":
        solver = "lm" if need <= _AUTO_LM_BYTES else "lbfgs" if n_rows < 2000 else "adam"
    if solver == "lm" and need > MOST_LM_BYTES:
        raise ValueError(
            f"solver='lm' would need {need / 2**30:,.1f} GB of memory for {network.n_weights:,} "
            f"weights, and the limit is {MOST_LM_BYTES >> 30} GB; use solver='adam' or 'lbfgs', "
            "or a smaller network."
        )
    is_stochastic = solver in ("adam", "sgd")
    return Plan(
        network=network,
        solver=solver,
        alpha=_chosen(settings.alpha, 0.01),
        n_members=_chosen(settings.n_members, 1),
        max_iter=_chosen(settings.max_iter, 200 if is_stochastic or solver == "lm" else 1000),
        tol=_chosen(settings.tol, 0.0 if is_stochastic else 1e-5),
        early_stopping=_chosen(settings.early_stopping, False) and n_rows > 1,
        batch_size=min(n_rows, _chosen(settings.batch_size, 128)),
        learning_rate=_chosen(settings.learning_rate_init, 0.01),
    )
