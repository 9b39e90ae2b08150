"""Settling every "auto" of one network. No choice reads a clock or the number of cores."""

from dataclasses import dataclass
from typing import Any

from goodshape.network.architecture import Network
from goodshape.objectives.least_squares import bytes_needed
from goodshape.selection.budget import SIZES, WORK, iteration_work
from goodshape.selection.candidates import SmallNetwork
from goodshape.training.design import Design
from goodshape.training.settings import Settings

MAX_LM_BYTES = 4 << 30
MAX_WEIGHTS = 50_000_000
AUTO_LM_BYTES = bytes_needed(2500, 2500)
_FIRST_LAYER_WEIGHTS = 1200
_MAX_MEMBERS = 8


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


def choose_network(candidate: SmallNetwork, design: Design, settings: Settings) -> Network:
    """The candidate's network for this table, where the settings leave it open."""
    n_inputs, n_outputs = design.n_features, design.likelihood.n_outputs
    gain = _chosen(settings.augmentation, candidate.gain)
    activation = settings.activation
    if activation == "auto":
        activation = "tanh" if gain or settings.repulsion else candidate.activation

    def build(widths: tuple[int, ...]) -> Network:
        return Network.uniform((n_inputs, *widths, n_outputs), activation, gain if widths else 0.0)

    if settings.widths is not None:
        return build(settings.widths)
    first, *others = candidate.widths[sum(len(design.data) >= edge for edge in SIZES)]
    others[-1] = max(others[-1], min(2 * n_outputs, 32))
    widths = (min(first, max(8, _FIRST_LAYER_WEIGHTS // n_inputs)), *others)
    cap = (settings.max_weights or MAX_WEIGHTS) // _chosen(settings.n_members, 1)
    while widths and build(widths).n_weights > cap:
        if len(widths) > 1 and max(widths) <= 5:
            widths = (sum(widths),)
        else:
            widths = tuple(filter(None, (w - (w == max(widths)) for w in widths)))
    return build(widths)


def check_size(total: int, settings: Settings) -> None:
    cap = min(settings.max_weights or MAX_WEIGHTS, MAX_WEIGHTS)
    if total > cap:
        limit = "max_weights" if cap == settings.max_weights else "the limit"
        raise ValueError(f"The model would need {total:,} weights, but {limit} is {cap:,}.")


def _solver(network: Network, n_rows: int, need: int, settings: Settings) -> str:
    if settings.solver == "auto":
        return "lm" if need <= AUTO_LM_BYTES else "lbfgs" if n_rows < 1000 else "adam"
    if settings.solver == "lm" and need > MAX_LM_BYTES:
        raise ValueError(
            f"solver='lm' would need {need / 2**30:,.1f} GB of memory for {network.n_weights:,} "
            f"weights, and the limit is {MAX_LM_BYTES >> 30} GB; use solver='adam' or 'lbfgs', "
            "or a smaller network."
        )
    return settings.solver


def make_plan(
    network: Network, n_rows: int, n_factors: int, settings: Settings, lm_iterations: int = 400
) -> Plan:
    need = bytes_needed(network.n_weights, n_rows * n_factors)
    solver = _solver(network, n_rows, need, settings)
    is_bayes, is_stochastic = settings.alpha == "bayes", solver in ("adam", "sgd")
    has_evidence = is_bayes and (solver == "lm" or need <= AUTO_LM_BYTES)

    # An epoch of a small table is only a few steps.
    iterations = (
        lm_iterations if solver == "lm" else 200 if is_stochastic and n_rows >= 1000 else 1000
    )
    affordable = WORK / iteration_work(network, n_rows, n_factors, solver)
    members = 1
    if is_bayes and len(network.sizes) > 2:
        most = _MAX_MEMBERS if iterations < 100 else _MAX_MEMBERS // 2
        members = min(most, 2 * max(1, int(affordable / iterations / 2)))
        members = max(1, min(members, (settings.max_weights or MAX_WEIGHTS) // network.n_weights))
    members = _chosen(settings.n_members, members)
    check_size(network.n_weights * members, settings)
    iterations = int(
        min(iterations, max(affordable / 2, 10 if is_stochastic else iterations / 8, 20))
    )

    tol = 0.0 if is_stochastic else 1e-3 if has_evidence and solver == "lm" else 1e-6
    lm_retunes = 2 if iterations < 100 else 5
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
        retune_every=lm_retunes if solver == "lm" else 10 if is_stochastic else 40,
    )
