"""Training one network from one start."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from goodshape.arrays import Array
from goodshape.network.architecture import Network
from goodshape.network.workers import workers
from goodshape.objectives.least_squares import LeastSquares
from goodshape.objectives.objective import Objective
from goodshape.solvers.adam import adam
from goodshape.solvers.backpropagation import backpropagation
from goodshape.solvers.conjugate_gradient import conjugate_gradient
from goodshape.solvers.lbfgs import lbfgs
from goodshape.solvers.levenberg_marquardt import levenberg_marquardt
from goodshape.solvers.stochastic import Epochs
from goodshape.training.driver import Driver, Limits, Run, Solver
from goodshape.training.escape import escaping
from goodshape.training.lesson import Lesson
from goodshape.training.plan import Plan
from goodshape.training.settings import Settings
from goodshape.training.watch import Watch


@dataclass(frozen=True)
class Member:
    run: Run
    cost: float  # what decides between restarts: lower is better


def connections(network: Network) -> Array:
    """1 for each weight, and 0 for each bias."""
    mask = np.zeros(network.n_weights)
    for matrix, before in zip(network.layers(mask), network.sizes, strict=False):
        matrix[:, :before] = 1.0
    return mask


def _solver(
    objective: LeastSquares, plan: Plan, momentum: float, rng: np.random.Generator
) -> Solver:
    epochs = Epochs(plan.max_iter, len(objective.rows), plan.batch_size, plan.learning_rate, rng)
    solvers: dict[str, Solver] = {
        "lm": partial(levenberg_marquardt, objective),
        "cg": partial(conjugate_gradient, objective),
        "lbfgs": partial(lbfgs, objective),
        "adam": partial(adam, objective, epochs=epochs),
        "sgd": partial(backpropagation, objective, epochs=epochs, momentum=momentum),
    }
    return solvers[plan.solver]


@dataclass(frozen=True)
class Job:
    """One start of one member. It can be sent to another process."""

    lesson: Lesson
    plan: Plan
    settings: Settings
    index: int  # of the member
    seed: np.random.SeedSequence
    start: Array | None = None

    def train(self, watch: Watch, share: float, deadline: float, threads: int) -> Member:
        lesson, plan, network = self.lesson, self.plan, self.plan.network
        rng = np.random.default_rng(self.seed)
        start = network.initial_weights(rng) if self.start is None else self.start
        with workers(threads) as pool:
            rows, validation = lesson.rows, None
            if plan.early_stopping:
                n_folds = max(2, round(1 / self.settings.validation_fraction))
                rows, held = lesson.split(n_folds, self.index)
                validation = Objective(network, held, lesson.loss, workers=pool)
            decay = plan.alpha / len(rows) * connections(network)
            objective = LeastSquares(network, rows, lesson.loss, decay, pool)
            solver = _solver(objective, plan, self.settings.momentum, rng)
            patience = 10 if plan.solver == "lm" else 30
            if plan.solver == "lm" and len(network.sizes) > 2 and not validation:
                solver, patience = partial(escaping, solver, network, rng), 60
            limits = Limits(plan.max_iter, plan.tol, patience, deadline)
            driver = Driver(objective, limits, watch, share, validation)
            run = driver.run(solver, start)
            if validation:
                return Member(run, validation.mean_loss(run.weights))
            return Member(run, objective.mean_loss(run.weights) + objective.penalty(run.weights))
