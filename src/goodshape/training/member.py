"""Training one network from one start."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import Rows
from goodshape.inference.evidence import WEAK, Evidence, Prior
from goodshape.inference.posterior import Posterior, laplace
from goodshape.objectives.least_squares import LeastSquares
from goodshape.objectives.objective import Objective
from goodshape.objectives.repulsion import Repulsion
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import workers
from goodshape.solvers.adam import adam
from goodshape.solvers.backpropagation import backpropagation
from goodshape.solvers.basin_hopping import basin_hopping
from goodshape.solvers.conjugate_gradient import conjugate_gradient
from goodshape.solvers.driver import Driver, Limits, Run, Solver
from goodshape.solvers.lbfgs import lbfgs
from goodshape.solvers.levenberg_marquardt import levenberg_marquardt
from goodshape.solvers.protocol import Step
from goodshape.solvers.stochastic import Epochs
from goodshape.training.plan import Plan
from goodshape.training.settings import Settings
from goodshape.training.training_set import TrainingSet

_ESCAPE_PATIENCE = 60


@dataclass(frozen=True)
class Member:
    run: Run
    temper: Prior
    loss: float  # on its validation rows if it has any, with every output counting alike
    cost: float  # what decides between restarts: lower is better
    determined: float  # the effective number of parameters; NaN without the evidence
    posterior: Posterior | None


@dataclass(frozen=True)
class Job:
    """One start of one member. It can be sent to another process."""

    lesson: TrainingSet
    plan: Plan
    settings: Settings
    index: int  # of the member
    seed: np.random.SeedSequence
    temper: Prior = WEAK
    start: Array | None = None
    trial_rows: Rows | None = None  # held-out rows that a pilot watches, to give up early
    wants_posterior: bool = False

    def _solver(self, objective: LeastSquares, rng: np.random.Generator) -> Solver:
        plan = self.plan
        epochs = Epochs(
            plan.max_iter, len(objective.rows), plan.batch_size, plan.learning_rate, rng
        )
        solvers: dict[str, Solver] = {
            "lm": partial(levenberg_marquardt, objective),
            "cg": partial(conjugate_gradient, objective),
            "lbfgs": partial(lbfgs, objective),
            "adam": partial(adam, objective, epochs=epochs),
            "sgd": partial(
                backpropagation, objective, epochs=epochs, momentum=self.settings.momentum
            ),
        }
        return solvers[plan.solver]

    def _evidence(self, objective: LeastSquares) -> Evidence:
        lesson = self.lesson
        amount, least_noise = (
            lesson.amount_per_row * len(objective.rows),
            lesson.scatter / lesson.replicates,
        )
        evidence = Evidence(objective, self.temper, amount, least_noise, lesson.reconstructs)
        if self.start is not None:  # find the precisions that go with these weights
            for _ in range(4):
                evidence.update(
                    self.start, objective.linearise(self.start).effective_parameters(), 1e6
                )
        return evidence

    def _retuner(
        self, objective: LeastSquares, evidence: Evidence | None
    ) -> Callable[[Step, int], float | None]:
        """Set the objective's repulsion, and return what changes the objective between steps."""
        plan, settings, waiting = self.plan, self.settings, None
        if settings.repulsion:
            repulsion = Repulsion.on(
                plan.network, settings.repulsion_layers, settings.repulsion_kind
            )
            if isinstance(settings.repulsion, str):
                waiting = repulsion
            else:
                objective.repulsion = replace(repulsion, strength=float(settings.repulsion))
        warm_up = max(1, min(plan.max_iter // 10, plan.patience // 2))

        def retune(step: Step, iteration: int) -> float | None:
            weights, is_due = step.weights, iteration % plan.retune_every == 0
            if evidence and is_due:
                evidence.update(
                    weights, (step.curvature or objective.linearise(weights)).effective_parameters()
                )
            if waiting and iteration == warm_up:
                objective.repulsion = waiting.balanced(
                    objective.mean_loss(weights), weights, objective.rows
                )
            elif not (evidence and is_due):
                return None
            return objective.mean_loss(weights) + objective.penalty(weights)

        return retune

    def train(self, monitor: Monitor, share: float, deadline: float, threads: int) -> Member:
        lesson, plan, network = self.lesson, self.plan, self.plan.network
        rng = np.random.default_rng(self.seed)
        start = network.initial_weights(rng) if self.start is None else self.start
        held, watched = None, self.trial_rows
        if plan.early_stopping:
            n_folds = max(2, round(1 / self.settings.validation_fraction))
            kept, held = lesson.split(n_folds, self.index)
            lesson, watched = lesson.part(kept), lesson.rows.subset(held)

        with workers(threads) as pool:
            decay = (plan.alpha or 0.0) / len(lesson.rows) / lesson.replicates * network.connections
            objective = LeastSquares(network, lesson.rows, lesson.loss, decay, pool)
            validation = watched and Objective(network, watched, lesson.loss, workers=pool)
            limits = Limits(plan.max_iter, plan.tol, plan.patience, deadline)
            objective.unexplained = lesson.unexplained
            evidence = self._evidence(objective) if plan.alpha is None else None
            solver, retune = self._solver(objective, rng), self._retuner(objective, evidence)
            is_fixed = not (evidence or validation or self.settings.repulsion)
            if plan.solver == "lm" and len(network.sizes) > 2 and is_fixed:
                solver = partial(basin_hopping, solver, network, rng)
                limits = replace(limits, patience=_ESCAPE_PATIENCE)
            run = Driver(objective, limits, monitor, share, validation or None, retune).run(
                solver, start
            )

            loss = (validation or Objective(network, lesson.rows, lesson.loss)).mean_loss(
                run.weights
            )
            cost = loss if validation or evidence else loss + objective.penalty(run.weights)
            posterior = None
            if self.wants_posterior:
                outside = None if held is None else (held, self.lesson.rows.subset(held))
                posterior = laplace(
                    objective, lesson, run.weights, evidence, plan.n_members, rng, outside
                )
        determined = evidence.determined if evidence else np.nan
        return Member(run, self.temper, loss, cost, determined, posterior)
