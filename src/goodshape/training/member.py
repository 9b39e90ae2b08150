"""Training one network from one start."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Rows
from goodshape.inference.evidence import Evidence, Hyperparameters
from goodshape.inference.priors import Prior
from goodshape.likelihoods.gaussian import Gaussian
from goodshape.likelihoods.likelihood import Likelihood
from goodshape.objectives.least_squares import LeastSquares
from goodshape.objectives.objective import Objective
from goodshape.objectives.repulsion import Repulsion
from goodshape.runtime.executor import Executor
from goodshape.selection.trial import Training
from goodshape.solvers.adam import adam
from goodshape.solvers.backpropagation import backpropagation
from goodshape.solvers.basin_hopping import basin_hopping
from goodshape.solvers.conjugate_gradient import conjugate_gradient
from goodshape.solvers.driver import Driver, Limits, Run
from goodshape.solvers.lbfgs import lbfgs
from goodshape.solvers.levenberg_marquardt import RELAXING, levenberg_marquardt
from goodshape.solvers.protocol import Solver, StopReason
from goodshape.solvers.stochastic import Epochs
from goodshape.training.plan import Plan
from goodshape.training.settings import Settings

_HOPPING_PATIENCE = 60
_SETTLING_UPDATES = 4  # that find the hyperparameters which go with given weights


@dataclass(frozen=True)
class Member:
    run: Run
    hyper: Hyperparameters | None  # None without the evidence
    loss: float  # on its validation rows if it has any, with every output counting alike
    cost: float  # what ranks restarts: lower is better

    @property
    def weights(self) -> Array:
        return self.run.weights


@dataclass(frozen=True)
class Task:
    """What a network learns from, and what the evidence needs to know about that."""

    rows: Rows
    likelihood: Likelihood
    sample_size_per_row: float = 1.0
    replicates: float = 1.0
    min_noise: Array | float = 0.0
    shares_noise: bool = False
    unexplained: float = 1.0  # the share of the loss that a start leaves


@dataclass(frozen=True)
class Job:
    """One start of one member. It can be sent to another process."""

    task: Task
    plan: Plan
    settings: Settings
    prior: Prior
    seed: np.random.SeedSequence
    start: Array | None = None
    hyper: Hyperparameters | None = None  # that go with `start`
    validation: Rows | None = None

    def _parts(self, executor: Executor) -> tuple[LeastSquares, Evidence | None]:
        task, plan = self.task, self.plan
        decay = (plan.alpha or 0.0) / len(task.rows) / task.replicates * plan.network.connections
        objective = LeastSquares(
            plan.network,
            task.rows,
            task.likelihood,
            decay,
            executor.workers,
            None,
            task.unexplained,
        )
        if plan.alpha is not None:
            return objective, None
        size = task.sample_size_per_row * len(task.rows)
        return objective, Evidence(objective, self.prior, size, task.min_noise, task.shares_noise)

    def objective(self, member: Member, executor: Executor) -> LeastSquares:
        """The one that the member minimised, without any repulsion."""
        objective, evidence = self._parts(executor)
        return evidence.applied(objective, member.hyper) if evidence and member.hyper else objective

    def _solver(self, rng: np.random.Generator, is_fixed: bool) -> Solver:
        plan = self.plan
        epochs = Epochs(
            plan.max_iter, len(self.task.rows), plan.batch_size, plan.learning_rate, rng
        )
        is_separable = (
            isinstance(self.task.likelihood, Gaussian)
            and plan.network.activations[-1] == "identity"
        )
        project = LeastSquares.with_outputs_solved if is_separable else None
        to_minimum = partial(levenberg_marquardt, schedule=RELAXING, project=project)
        solvers: dict[str, Solver] = {
            "lm": to_minimum if is_fixed else levenberg_marquardt,
            "cg": conjugate_gradient,
            "lbfgs": lbfgs,
            "adam": partial(adam, epochs=epochs),
            "sgd": partial(backpropagation, epochs=epochs, momentum=self.settings.momentum),
        }
        return solvers[plan.solver]

    def train(self, executor: Executor) -> Member:
        plan, settings, rng = self.plan, self.settings, np.random.default_rng(self.seed)
        network, (objective, evidence), hyper = plan.network, self._parts(executor), self.hyper
        start = network.initial_weights(rng) if self.start is None else self.start
        if evidence:
            if hyper is None:
                hyper = evidence.first()
                for _ in range(0 if self.start is None else _SETTLING_UPDATES):
                    hyper = evidence.updated(hyper, start, 1e6)
            objective = evidence.applied(objective, hyper)
        waiting = None
        if settings.repulsion:
            repulsion = Repulsion.on(network, settings.repulsion_layers, settings.repulsion_kind)
            if isinstance(settings.repulsion, str):
                waiting = repulsion
            else:
                repulsion = replace(repulsion, strength=float(settings.repulsion))
                objective = objective.retuned(repulsion=repulsion)
        warm_up = max(1, min(plan.max_iter // 10, plan.patience // 2))

        def retune(old: LeastSquares, weights: Array, iteration: int) -> LeastSquares | None:
            nonlocal hyper
            new = old
            if evidence and hyper and iteration % plan.retune_every == 0:
                hyper = evidence.updated(hyper, weights)
                new = evidence.applied(new, hyper)
            if waiting and iteration == warm_up:
                new = new.retuned(
                    repulsion=waiting.balanced(new.mean_loss(weights), weights, new.rows)
                )
            return None if new is old else new

        validation = None
        if self.validation:
            validation = Objective(
                network, self.validation, self.task.likelihood, workers=executor.workers
            )
        is_fixed = not (evidence or validation or settings.repulsion)
        solver = self._solver(rng, is_fixed)
        limits = Limits(plan.max_iter, plan.tol, plan.patience, executor.deadline)
        if plan.solver == "lm" and len(network.sizes) > 2 and is_fixed:
            solver = partial(basin_hopping, solver, network, rng)
            limits = replace(limits, patience=_HOPPING_PATIENCE)
        driver = Driver(objective, limits, executor.monitor, executor.progress, validation, retune)
        run = driver.run(solver, start)

        if run.stop_reason == StopReason.MAX_TIME:
            executor.cut_short.add(True)
        if evidence and hyper and not hyper.effective_parameters:  # it ended before any update
            hyper = evidence.updated(hyper, run.weights)
        cost = loss = (validation or self._parts(executor)[0]).mean_loss(run.weights)
        if not (validation or evidence):
            cost += driver.objective.penalty(run.weights)
        elif not validation and evidence and hyper and settings.n_restarts > 1:
            cost = -evidence.log_evidence(hyper, run.weights)
        return Member(run, hyper, loss, cost)


def member_shares(members: list[Member]) -> Array:
    """Equal, but a member that is stuck at a loss far above the best one's counts for little."""
    losses = np.array([member.loss for member in members]) + 1e-300
    trust = np.maximum(np.minimum(1.0, 2 * losses.min() / losses) ** 2, 1e-12)
    return np.asarray(trust / trust.sum())


def training_of(members: list[Member], solver: str, has_noise: bool) -> Training:
    best, shares = min(members, key=lambda member: member.loss).run, member_shares(members)
    reasons = {member.run.stop_reason for member in members}
    reason = StopReason.DIVERGED if StopReason.DIVERGED in reasons else best.stop_reason
    if not (hypers := [member.hyper for member in members if member.hyper]):
        return Training(solver, reason, best.history)
    gamma = float(shares @ [hyper.effective_parameters for hyper in hypers])
    noise = np.sqrt(shares @ [hyper.noise for hyper in hypers]) if has_noise else None
    return Training(solver, reason, best.history, gamma, noise)
