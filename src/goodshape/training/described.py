"""Fitting the network that the user has described, as one bag of members trained on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from goodshape.arrays import Array
from goodshape.data.folds import hold_out
from goodshape.inference.posterior import Posterior, laplace, pooled_errors
from goodshape.inference.priors import INTERPOLATING, Prior
from goodshape.network.architecture import Network
from goodshape.runtime.executor import Executor
from goodshape.selection.candidates import SmallNetwork
from goodshape.selection.portfolio import DESCRIBED, LINEAR, MIN_ROWS, PRECISE, REGULARISED
from goodshape.selection.trial import Ensemble, OutOfFold, Trial
from goodshape.training.design import Design, Preprocessor
from goodshape.training.member import Job, Member, Task, member_shares, training_of
from goodshape.training.plan import Plan, choose_network, make_plan
from goodshape.training.readout import N_DRAWS
from goodshape.training.settings import Settings
from goodshape.training.small_network import CrossFit, bag_draws, best_fit, cross_fit, task_of
from goodshape.training.stack import try_candidate

_MAX_TRIAL_WEIGHTS = 1000  # a larger network's prior is chosen on one of the usual size
_TRIAL_TIME = 0.4  # of max_time
# Forgetting a fold to first order leaves in place the features that it helped to shape.
_OPTIMISM = 0.5


def _train(task: tuple[Job, bool], executor: Executor) -> Member | None:
    job, is_needed = task
    return job.train(executor) if is_needed or not executor.must_stop else None


@dataclass(frozen=True)
class Members:
    """The best of `n_restarts` starts for each member, and the rows that each was validated on."""

    jobs: list[Job]
    members: list[Member]
    validated: list[Array | None]

    @classmethod
    def train(
        cls,
        task: Task,
        clusters: Array,
        plan: Plan,
        settings: Settings,
        prior: Prior,
        starts: Sequence[Array],
        executor: Executor,
    ) -> "Members":
        """The first starts are those given. The first always begins, however late it is."""
        count, jobs, validated = plan.n_members, [], []
        # Spawned up front, so that a member's seed does not depend on what ran before it.
        seeds = np.random.SeedSequence(settings.random_state).spawn(count * settings.n_restarts)
        for index, seed in enumerate(seeds):
            job = Job(
                task, plan, settings, prior, seed, starts[index] if index < len(starts) else None
            )
            held = None
            if plan.early_stopping and clusters.any():
                rng = np.random.default_rng(settings.random_state)
                mask = hold_out(clusters, settings.validation_fraction, index % count, rng)
                held, kept = np.flatnonzero(mask), task.rows.subset(np.flatnonzero(~mask))
                job = replace(job, task=replace(task, rows=kept), validation=task.rows.subset(held))
            jobs.append(job)
            validated.append(held)
        results = executor.map(_train, [(job, job is jobs[0]) for job in jobs])
        trained = {index: member for index, member in enumerate(results) if member}
        tries = ([index for index in trained if index % count == turn] for turn in range(count))
        best = [min(each, key=lambda index: trained[index].cost) for each in tries if each]
        return cls(
            [jobs[i] for i in best], [trained[i] for i in best], [validated[i] for i in best]
        )

    def _posterior(self, design: Design, index: int, executor: Executor) -> Posterior:
        job, member, held = self.jobs[index], self.members[index], self.validated[index]
        folds = design.data.folds if held is None else np.delete(design.data.folds, held)
        outside = None if held is None or not job.validation else (held, job.validation)
        objective, rng = job.objective(member, executor), np.random.default_rng(job.seed)
        return laplace(objective, folds, member.weights, member.hyper, len(self.jobs), rng, outside)

    def trial(self, design: Design, fit: CrossFit | None, executor: Executor) -> Trial:
        """`fit` is a cross-validation of the same network, if there is one."""
        plan, has_noise = self.jobs[0].plan, design.likelihood.has_noise
        training, shares = (
            training_of(self.members, plan.solver, has_noise),
            member_shares(self.members),
        )
        weights, draws = np.array([member.weights for member in self.members]), None
        if fit:
            held = fit.out_of_fold(executor)
            draws = bag_draws(self.jobs, self.members, N_DRAWS, executor) if has_noise else None
        elif has_noise:
            posteriors = executor.workers.map(
                partial(self._posterior, design, executor=executor), range(len(shares))
            )
            rows, errors, variances = pooled_errors(posteriors, shares)
            used = np.nan_to_num(training.effective_parameters) / design.data.targets.values.size
            targets = design.read(rows).targets
            held = OutOfFold(
                rows, targets + errors * (1 + _OPTIMISM * min(used, 1.0)), np.sqrt(variances)
            )
            draws = np.array([each.draws for each in posteriors])
            training = replace(
                training, noise=np.sqrt(shares @ [each.noise for each in posteriors])
            )
        else:
            held = OutOfFold(np.empty(0, np.intp), *np.empty((2, design.likelihood.n_outputs, 0)))
        return design.trial(
            DESCRIBED, plan.network, weights, held, training, draws, shares, bool(fit)
        )


def _try(
    design: Design,
    settings: Settings,
    network: Network | None,
    candidate: SmallNetwork,
    executor: Executor,
) -> CrossFit | None:
    if executor.must_stop:
        return None
    network = network or choose_network(candidate, design, settings)
    if network.n_weights > _MAX_TRIAL_WEIGHTS:
        network = choose_network(candidate, design, replace(settings, hidden_layer_sizes="auto"))
    most = min(candidate.max_iterations, settings.max_iter or candidate.max_iterations)
    first = min(most, candidate.first_iterations)
    candidate = replace(candidate, first_iterations=first, max_iterations=most)
    return cross_fit(
        candidate,
        design,
        network,
        np.random.SeedSequence([settings.random_state or 0, 1]),
        executor,
    )


def fit_described(
    preprocessor: Preprocessor,
    design: Design,
    settings: Settings,
    executor: Executor,
    network: Network | None = None,
    starts: Sequence[Array] = (),
    min_noise: Array | float = 0.0,
) -> Ensemble:
    """A warm start gives the `network`, its `starts`, and the noise that was found before."""
    data, fit = design.data, None

    def planned(candidate: SmallNetwork, *iterations: int) -> Plan:
        shape = network or choose_network(candidate, design, settings)
        return make_plan(shape, len(data), design.likelihood.n_factors, settings, *iterations)

    plan, prior = planned(REGULARISED[0]), PRECISE.prior
    # Whether a cross-validation can speak for the members, and so score and calibrate them.
    is_alike = plan.solver == "lm" and not (plan.early_stopping or settings.repulsion or starts)
    if plan.alpha is None and len(plan.network.sizes) > 2:
        if len(data) < MIN_ROWS and data.replicates == 1:  # they are taken at their word
            plan, prior = planned(PRECISE), prior if design.likelihood.has_noise else INTERPOLATING
        else:
            candidates = REGULARISED if settings.repulsion else (*REGULARISED, PRECISE)
            trying = executor.part(_TRIAL_TIME, 0.0)
            fits = trying.map(
                partial(_try, design, settings, network), candidates * (data.n_folds > 1)
            )
            fit = best_fit([each for each in fits if each], is_alike)
            candidate = fit.candidate if fit else REGULARISED[1]
            iterations = fit.iterations if fit else candidate.max_iterations
            plan, prior = (
                planned(candidate, max(iterations, 2 * candidate.first_iterations)),
                candidate.prior,
            )

    task = replace(task_of(design), min_noise=min_noise)
    members = Members.train(task, data.clusters, plan, settings, prior, starts, executor)
    fit = fit if fit and is_alike and plan.solver == "lm" and fit.network == plan.network else None
    trial = members.trial(design, fit, executor)
    linear = try_candidate(preprocessor, 0, LINEAR, executor) if fit else None
    weights = np.ones((1, len(data.targets.names)))
    return Ensemble(
        [trial],
        weights,
        linear.out_of_fold.on(trial.out_of_fold.rows).predicted if linear else None,
    )
