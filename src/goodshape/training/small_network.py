"""The small network: one member for each fold, by Levenberg-Marquardt and the evidence.

The iterations double for as long as that cuts the out-of-fold error fast, so noisy data gets a
short run and exact data a long one. If the candidate is chosen, its members go on with all rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from goodshape.arrays import Array
from goodshape.data.rows import spread_positions
from goodshape.inference.posterior import posterior_draws
from goodshape.network.architecture import Network
from goodshape.network.trace import output_changes, outputs_of
from goodshape.runtime.executor import Executor
from goodshape.selection.budget import MAX_GAIN, MIN_GAIN, WORK, affordable_rows, iteration_work
from goodshape.selection.candidates import SmallNetwork
from goodshape.selection.trial import OutOfFold, Trial, relative_error
from goodshape.training.design import Design
from goodshape.training.member import Job, Member, Task, member_shares, training_of
from goodshape.training.plan import choose_network, make_plan
from goodshape.training.readout import N_DRAWS
from goodshape.training.settings import Settings

_LM = Settings(solver="lm")
_PROBATION_ROWS = 100  # held-out ones, from as few folds as have them
_MAX_FINAL_ROWS = 400_000


def task_of(design: Design, positions: Array | None = None) -> Task:
    data, rows = design.data, design.rows
    rows = rows if positions is None else rows.subset(positions)
    return Task(rows, design.likelihood, data.sample_size_per_row, data.replicates)


def _continued(job: Job, member: Member, iterations: int) -> Job:
    plan = replace(job.plan, max_iter=iterations)
    return replace(job, plan=plan, start=member.weights, hyper=member.hyper)


def _joined(before: Member, after: Member) -> Member:
    history = after.run.history.copy()
    for name in ("iteration", "seconds"):
        history[name] += before.run.history[name].max(initial=0)
    return replace(after, run=replace(after.run, history=np.append(before.run.history, history)))


@dataclass(frozen=True)
class CrossFit:
    candidate: SmallNetwork
    design: Design
    jobs: list[Job]  # one for each fold
    members: list[Member]
    iterations: int

    @property
    def network(self) -> Network:
        return self.jobs[0].plan.network

    def _held_features(self, fold: int) -> tuple[Array, Array]:
        held = np.flatnonzero(self.design.data.folds[self.design.data.held] == fold)
        return held, np.ascontiguousarray(self.design.held.inputs[:, held])

    def outputs(self) -> Array:
        outputs = np.empty(self.design.held.targets.shape)
        for fold, member in enumerate(self.members):
            held, features = self._held_features(fold)
            outputs[:, held] = outputs_of(self.network, member.weights, features)
        return outputs

    @cached_property
    def misfit(self) -> float:
        data = self.design.data
        is_predicted = data.folds[data.held] < len(self.members)
        return self.design.misfit(self.outputs()[:, is_predicted], is_predicted)

    def continued(self, iterations: int, executor: Executor) -> "CrossFit":
        jobs = [_continued(*pair, iterations) for pair in zip(self.jobs, self.members, strict=True)]
        members = list(map(_joined, self.members, executor.map(Job.train, jobs)))
        return replace(self, members=members, iterations=self.iterations + iterations)

    def out_of_fold(self, executor: Executor) -> OutOfFold:
        """With each member's posterior deviation at the rows that it has not seen."""
        outputs = self.outputs()
        deviation = np.zeros(outputs.shape)
        if self.design.likelihood.has_noise:
            for fold, (job, member) in enumerate(zip(self.jobs, self.members, strict=True)):
                (held, features), draws = self._held_features(fold), _draws(job, member, executor)
                changes = output_changes(self.network, member.weights, draws, features)
                deviation[:, held] = np.sqrt((changes**2).mean(axis=0))
        return OutOfFold(self.design.data.held, outputs, deviation)

    def _trial(self, members: list[Member], held: OutOfFold, draws: Array | None) -> Trial:
        training = training_of(members, "lm", self.design.likelihood.has_noise)
        weights = np.array([member.weights for member in members])
        return self.design.trial(
            self.candidate.name,
            self.network,
            weights,
            held,
            training,
            draws,
            member_shares(members),
        )

    def trial(self) -> Trial:
        outputs = self.outputs()
        trial = self._trial(
            self.members, OutOfFold(self.design.data.held, outputs, 0 * outputs), None
        )
        return replace(trial, completion=self._on_all_rows)

    def _on_all_rows(self, executor: Executor) -> Trial:
        design, count = self.design, len(self.members)
        task = task_of(design, spread_positions(len(design.data), _MAX_FINAL_ROWS))
        iterations = max(self.candidate.first_iterations, self.iterations // 2)
        work = iterations * iteration_work(
            self.network, len(task.rows), task.likelihood.n_factors, "lm"
        )
        chosen = np.argsort([member.loss for member in self.members])[
            : int(np.clip(WORK / work, 2, count))
        ]
        members = [self.members[fold] for fold in chosen]
        jobs = [
            _continued(replace(self.jobs[fold], task=task), self.members[fold], iterations)
            for fold in chosen
        ]
        if not executor.must_stop:
            members = list(map(_joined, members, executor.map(Job.train, jobs)))
        draws = bag_draws(jobs, members, executor) if task.likelihood.has_noise else None
        return self._trial(members, self.out_of_fold(executor), draws)


def _draws(job: Job, member: Member, executor: Executor) -> Array:
    assert member.hyper is not None
    objective, rng = job.objective(member, executor), np.random.default_rng(job.seed)
    return posterior_draws(objective, member.weights, member.hyper.temperature, N_DRAWS, rng)


def bag_draws(jobs: list[Job], members: list[Member], executor: Executor) -> Array:
    count, pairs = max(2, N_DRAWS // len(jobs)), list(zip(jobs, members, strict=True))
    return np.array(executor.workers.map(lambda pair: _draws(*pair, executor)[:count], pairs))


def _fold_jobs(
    candidate: SmallNetwork, design: Design, network: Network, seed: np.random.SeedSequence
) -> list[Job]:
    data, jobs = design.data, []
    iterations = 2 * candidate.first_iterations * data.n_folds
    n_rows = len(data) - len(data.held) // data.n_folds
    if not (count := affordable_rows(network, n_rows, design.likelihood.n_factors, iterations)):
        return []
    for fold, fold_seed in enumerate(seed.spawn(data.n_folds)):
        rows = np.flatnonzero(data.folds != fold)
        task = task_of(
            design, rows[spread_positions(len(rows), count if count < n_rows else len(rows), fold)]
        )
        plan = make_plan(network, len(task.rows), task.likelihood.n_factors, _LM)
        plan = replace(
            plan, max_iter=candidate.first_iterations, retune_every=candidate.retune_every
        )
        jobs.append(Job(task, plan, _LM, candidate.prior, fold_seed))
    return jobs


def cross_fit(
    candidate: SmallNetwork,
    design: Design,
    network: Network,
    seed: np.random.SeedSequence,
    executor: Executor,
    rival: float = np.inf,
) -> CrossFit | None:
    """None if the candidate is too large for this table, or fails its probation.

    `rival` is the `relative_error` to beat.
    """
    jobs, quiet = _fold_jobs(candidate, design, network, seed), executor.part(1.0, 0.0)
    iterations, scouted = candidate.first_iterations, []
    if not jobs:
        return None
    if candidate.is_on_probation:
        scouts = jobs[: -(-_PROBATION_ROWS * len(jobs) // len(design.data.held))]
        before = CrossFit(candidate, design, scouts, quiet.map(Job.train, scouts), iterations)
        after = before.continued(iterations, quiet)
        if before.misfit - after.misfit < MIN_GAIN or executor.must_stop:
            return None
        iterations, scouted = after.iterations, after.members
    rest = [
        replace(job, plan=replace(job.plan, max_iter=iterations)) for job in jobs[len(scouted) :]
    ]
    fit = CrossFit(candidate, design, jobs, scouted + quiet.map(Job.train, rest), iterations)

    task = jobs[0].task
    work = len(jobs) * iteration_work(network, len(task.rows), task.likelihood.n_factors, "lm")
    most = min(candidate.max_iterations, max(WORK / work, 2 * candidate.first_iterations))
    while 1.25 * fit.iterations <= most and not executor.must_stop:
        hope = MAX_GAIN ** (1 + np.log2(most / fit.iterations))
        if rival < np.inf and relative_error(design.data, [fit.trial()]) > hope * rival:
            break
        longer = fit.continued(int(min(fit.iterations, most - fit.iterations)), quiet)
        gain = fit.misfit - longer.misfit
        fit = longer if gain > 0 else fit
        if not gain >= MIN_GAIN:
            break
    return fit


def fit_small_network(
    candidate: SmallNetwork,
    design: Design,
    seed: np.random.SeedSequence,
    executor: Executor,
    rival: float,
) -> Trial | None:
    fit = cross_fit(
        candidate, design, choose_network(candidate, design, _LM), seed, executor, rival
    )
    return fit.trial() if fit else None
