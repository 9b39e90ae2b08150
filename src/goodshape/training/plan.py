"""Settling every "auto" from the data. No choice reads a clock or the number of cores."""

from dataclasses import dataclass
from typing import Any

from goodshape.network.architecture import Network
from goodshape.network.gauss_newton import cheapest_sum
from goodshape.objectives.least_squares import bytes_needed, in_residual_space
from goodshape.objectives.objective import row_cost
from goodshape.training.settings import Settings
from goodshape.training.training_set import TrainingSet

MAX_LM_BYTES = 4 << 30
MAX_WEIGHTS = 50_000_000
AUTO_LM_BYTES = bytes_needed(2500, 2500)
_WORK = 5e11  # multiply-adds for a default fit: about ten seconds of one core
_FIRST_LAYER_WEIGHTS = 1200


@dataclass(frozen=True)
class Plan:
    network: Network
    solver: str
    alpha: float | None  # None: by the evidence
    n_members: int
    max_iter: int
    tol: float
    patience: int
    early_stopping: bool
    batch_size: int
    learning_rate: float
    retune_every: int  # iterations between evidence updates


def _chosen(value: Any, automatic: Any) -> Any:
    return automatic if value is None or isinstance(value, str) else value


def _automatic_widths(lesson: TrainingSet, precise: bool) -> tuple[int, ...]:
    n_rows, n_outputs = len(lesson.rows), lesson.outputs.n_features
    size = sum(n_rows >= edge for edge in (100, 2500, 30_000))
    if precise:
        first, *others = ((10, 8), (14, 14, 12), (16, 16, 14), (24, 20, 16))[size]
    else:
        first, *others = ((10, 8), (16, 12), (24, 16), (32, 24))[size]
    others[-1] = max(others[-1], min(2 * n_outputs, 32))
    return (min(first, max(8, _FIRST_LAYER_WEIGHTS // lesson.inputs.n_features)), *others)


def _network(lesson: TrainingSet, settings: Settings, precise: bool) -> Network:
    gain = _chosen(settings.augmentation, 0.0)
    activation = settings.activation
    if activation == "auto":
        best = "silu" if precise else "relu" if lesson.classifies else "tanh"
        activation = "tanh" if gain or settings.repulsion else best

    def build(widths: tuple[int, ...]) -> Network:
        sizes = (lesson.inputs.n_features, *widths, lesson.outputs.n_features)
        return Network.uniform(sizes, activation, gain if widths else 0.0)

    if settings.widths is not None:
        return build(settings.widths)
    widths = _automatic_widths(lesson, precise)
    cap = (settings.max_weights or MAX_WEIGHTS) // _chosen(settings.n_members, 1)
    while widths and build(widths).n_weights > cap:
        if len(widths) > 1 and max(widths) <= 5:
            widths = (sum(widths),)
        else:
            widths = tuple(filter(None, (w - (w == max(widths)) for w in widths)))
    return build(widths)


def _iteration_work(lesson: TrainingSet, network: Network, solver: str, precise: bool) -> float:
    n_rows, size = len(lesson.rows), network.n_weights
    gradient = 3.0 * row_cost(network) * n_rows
    if solver != "lm":
        return 2 * gradient
    residuals = n_rows * lesson.loss.n_factors
    if in_residual_space(size, residuals):
        return 12 * gradient + 2.0 * residuals**2 * size
    if precise:
        matrix = min(n_rows, 30 * size) * cheapest_sum(network, lesson.loss.n_factors).cost
        return 4 * gradient + matrix + size**3 / 2
    return 14 * gradient + size**3


def _check_size(network: Network, n_members: int, settings: Settings) -> None:
    total, cap = (
        network.n_weights * n_members,
        min(settings.max_weights or MAX_WEIGHTS, MAX_WEIGHTS),
    )
    if total > cap:
        limit = "max_weights" if cap == settings.max_weights else "the limit"
        raise ValueError(f"The model would need {total:,} weights, but {limit} is {cap:,}.")


def _solver(lesson: TrainingSet, network: Network, settings: Settings) -> str:
    need = bytes_needed(network.n_weights, len(lesson.rows) * lesson.loss.n_factors)
    if settings.solver == "auto":
        return "lm" if need <= AUTO_LM_BYTES else "lbfgs" if len(lesson.rows) < 1000 else "adam"
    if settings.solver == "lm" and need > MAX_LM_BYTES:
        raise ValueError(
            f"solver='lm' would need {need / 2**30:,.1f} GB of memory for {network.n_weights:,} "
            f"weights, and the limit is {MAX_LM_BYTES >> 30} GB; use solver='adam' or 'lbfgs', "
            "or a smaller network."
        )
    return settings.solver


def make_plan(
    lesson: TrainingSet, settings: Settings, precise: bool = False, network: Network | None = None
) -> Plan:
    """`precise` is for data with so little noise that more digits are there to be had."""
    network = network or _network(lesson, settings, precise)
    n_rows, solver = len(lesson.rows), _solver(lesson, network, settings)
    is_bayes, is_stochastic = settings.alpha == "bayes", solver in ("adam", "sgd")
    need = bytes_needed(network.n_weights, n_rows * lesson.loss.n_factors)
    has_evidence = is_bayes and (solver == "lm" or need <= AUTO_LM_BYTES)

    if solver != "lm":
        # An epoch of a small table is only a few steps.
        iterations = 200 if is_stochastic and n_rows >= 1000 else 1000
    else:
        iterations = 400 if precise or not is_bayes else 30 if n_rows < 2500 else 60
    if solver == "lm" and is_bayes and lesson.classifies and not precise and n_rows < 1000:
        iterations = 8  # further ones only make a few rows' classes look certain
    affordable = _WORK / _iteration_work(lesson, network, solver, precise)
    members = 1
    if is_bayes and len(network.sizes) > 2:
        most = 8 if solver == "lm" and not precise else 4
        members = min(most, 2 * max(1, int(affordable / iterations / 2)))
        members = max(1, min(members, (settings.max_weights or MAX_WEIGHTS) // network.n_weights))
    members = _chosen(settings.n_members, members)
    _check_size(network, members, settings)
    iterations = int(
        min(iterations, max(affordable / 2, 10 if is_stochastic else iterations / 8, 20))
    )

    tol = 0.0 if is_stochastic else 1e-3 if has_evidence and solver == "lm" else 1e-6
    return Plan(
        network=network,
        solver=solver,
        # Where the evidence is out of reach, early stopping and a mild decay stand in for it.
        alpha=None if has_evidence else _chosen(settings.alpha, 0.1),
        n_members=members,
        max_iter=_chosen(settings.max_iter, iterations),
        tol=_chosen(settings.tol, tol),
        patience=10 if solver == "lm" else 30,
        early_stopping=_chosen(settings.early_stopping, is_bayes and not has_evidence)
        and n_rows > 1,
        batch_size=min(n_rows, _chosen(settings.batch_size, min(256, max(16, n_rows // 16)))),
        learning_rate=_chosen(settings.learning_rate_init, min(0.01, 0.3 / max(network.sizes))),
        retune_every=(5 if precise else 2) if solver == "lm" else 10 if is_stochastic else 40,
    )
