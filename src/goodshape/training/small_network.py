"""The small network: members trained by Levenberg-Marquardt and the evidence, without a fold each.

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
_JUDGING_ROWS = 100  # held-out ones that are enough to judge a long run by
_LONG_RUN_MEMBERS = 4
_UPDATES = 12  # of the evidence in one round, at most
_MAX_FINAL_ROWS = 400_000


def task_of(design: Design, positions: Array | None = None) -> Task:
    data, rows = design.data, design.rows
    rows = rows if positions is None else rows.subset(positions)
    return Task(rows, design.likelihood, data.sample_size_per_row, data.replicates)


def _continued(job: Job, member: Member, iterations: int) -> Job:
    every = max(job.plan.retune_every, iterations // _UPDATES)
    plan = replace(job.plan, max_iter=iterations, retune_every=every)
    return replace(job, plan=plan, start=member.weights, hyper=member.hyper)


def _joined(before: Member, after: Member) -> Member:
    history = after.run.history.copy()
    for name in ("iteration", "seconds"):
        history[name] += before.run.history[name].max(initial=0)
    return replace(after, run=replace(after.run, history=np.append(before.run.history, history)))


def bag_draws(jobs: list[Job], members: list[Member], count: int, executor: Executor) -> Array:
    """About `count` draws for all the members together."""

    def draws(pair: tuple[Job, Member]) -> Array:
        (job, member), share = pair, max(2, count // len(jobs))
        assert member.hyper is not None
        objective, rng = job.objective(member, executor), np.random.default_rng(job.seed)
        return posterior_draws(objective, member.weights, member.hyper.temperature, share, rng)

    return np.array(executor.workers.map(draws, list(zip(jobs, members, strict=True))))


@dataclass(frozen=True)
class CrossFit:
    candidate: SmallNetwork
    design: Design
    folds: list[int]  # the one that each member has not seen
    jobs: list[Job]
    members: list[Member]
    iterations: int

    @property
    def network(self) -> Network:
        return self.jobs[0].plan.network

    @cached_property
    def is_predicted(self) -> Array:
        return np.isin(self.design.data.folds[self.design.data.held], self.folds)

    def out_of_fold(self, executor: Executor | None = None) -> OutOfFold:
        """Each fold as its members' average predicts it; with an executor, with its deviation."""
        data, network = self.design.data, self.network
        outputs, variances = np.zeros((2, *self.design.held.targets.shape))
        for fold in set(self.folds):
            mine = [place for place, each in enumerate(self.folds) if each == fold]
            jobs, members = [self.jobs[i] for i in mine], [self.members[i] for i in mine]
            held, shares = np.flatnonzero(data.folds[data.held] == fold), member_shares(members)
            x = np.ascontiguousarray(self.design.held.inputs[:, held])
            each = np.array([outputs_of(network, member.weights, x) for member in members])
            outputs[:, held] = np.tensordot(shares, each, 1)
            if executor and self.design.likelihood.has_noise:
                squares = (each - outputs[:, held]) ** 2
                all_draws = bag_draws(jobs, members, N_DRAWS, executor)
                for total, member, draws in zip(squares, members, all_draws, strict=True):
                    total += (output_changes(network, member.weights, draws, x) ** 2).mean(axis=0)
                variances[:, held] = np.tensordot(shares, squares, 1)
        kept = self.is_predicted
        rows = data.held if kept.all() else data.held[kept]
        return OutOfFold(rows, outputs[:, kept], np.sqrt(variances[:, kept]))

    @cached_property
    def misfit(self) -> float:
        return self.design.misfit(self.out_of_fold().predicted, self.is_predicted)

    def continued(self, iterations: int, executor: Executor) -> "CrossFit":
        jobs = [_continued(*pair, iterations) for pair in zip(self.jobs, self.members, strict=True)]
        members = list(map(_joined, self.members, executor.map(Job.train, jobs)))
        return replace(self, members=members, iterations=self.iterations + iterations)

    def _trial(self, members: list[Member], held: OutOfFold, draws: Array | None) -> Trial:
        training = training_of(members, "lm", self.design.likelihood.has_noise)
        weights, name = np.array([member.weights for member in members]), self.candidate.name
        return self.design.trial(
            name, self.network, weights, held, training, draws, member_shares(members)
        )

    def trial(self) -> Trial:
        trial = self._trial(self.members, self.out_of_fold(), None)
        return replace(trial, completion=self._on_all_rows)

    def _on_all_rows(self, executor: Executor) -> Trial:
        task = task_of(self.design, spread_positions(len(self.design.data), _MAX_FINAL_ROWS))
        iterations = max(self.candidate.first_iterations, self.iterations // 3)
        work = iteration_work(self.network, len(task.rows), task.likelihood.n_factors, "lm")
        count = max(2, int(WORK / 2 / (iterations * work)))
        chosen = np.argsort([member.loss for member in self.members])[:count].tolist()
        members = [self.members[i] for i in chosen]
        jobs = [
            _continued(replace(self.jobs[i], task=task), self.members[i], iterations)
            for i in chosen
        ]
        if not executor.must_stop:
            members = list(map(_joined, members, executor.map(Job.train, jobs)))
        draws = bag_draws(jobs, members, N_DRAWS, executor) if task.likelihood.has_noise else None
        return self._trial(members, self.out_of_fold(executor), draws)


def best_fit(fits: list[CrossFit], calibrates: bool) -> CrossFit | None:
    """Among fits of one design, on the rows that all have held out."""

    def misfit(fit: CrossFit) -> float:
        common = min((each.is_predicted for each in fits), key=np.count_nonzero)
        return fit.design.misfit(
            fit.out_of_fold().predicted[:, common[fit.is_predicted]], common, calibrates
        )

    return min(fits, key=misfit, default=None)


def _jobs(
    candidate: SmallNetwork,
    design: Design,
    network: Network,
    folds: list[int],
    seed: np.random.SeedSequence,
) -> list[Job]:
    data, n_factors, jobs = design.data, design.likelihood.n_factors, []
    n_rows = len(data) - len(data.held) // data.n_folds
    count = affordable_rows(network, n_rows, n_factors, 2 * candidate.first_iterations * len(folds))
    for place, own in enumerate(seed.spawn(len(folds) if count else 0)):
        rows = np.flatnonzero(data.folds != folds[place])
        task = task_of(
            design, rows[spread_positions(len(rows), count, place)] if count < n_rows else rows
        )
        plan = make_plan(network, len(task.rows), n_factors, _LM)
        plan = replace(
            plan, max_iter=candidate.first_iterations, retune_every=candidate.retune_every
        )
        jobs.append(Job(task, plan, _LM, candidate.prior, own))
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

    `rival` is the `relative_error` to beat. The members of a long run all leave out the same fold
    if that has rows enough, because their average errs far less than any one of them.
    """
    data, quiet, iterations = design.data, executor.part(1.0, 0.0), candidate.first_iterations
    n_scouts = -(-_JUDGING_ROWS * data.n_folds // len(data.held))
    is_shared = candidate.is_long_run and n_scouts == 1 and data.is_independent
    folds = [0] * _LONG_RUN_MEMBERS if is_shared else list(range(data.n_folds))
    if not (jobs := _jobs(candidate, design, network, folds, seed)):
        return None
    members: list[Member] = []
    if candidate.is_long_run:
        members = quiet.map(Job.train, jobs[:n_scouts])
        before = CrossFit(candidate, design, folds[:n_scouts], jobs[:n_scouts], members, iterations)
        after = before.continued(iterations, quiet)
        if before.misfit - after.misfit < MIN_GAIN or executor.must_stop:
            return None
        iterations, members = after.iterations, after.members
    rest = [
        replace(job, plan=replace(job.plan, max_iter=iterations)) for job in jobs[len(members) :]
    ]
    fit = CrossFit(candidate, design, folds, jobs, members + quiet.map(Job.train, rest), iterations)

    work = len(jobs) * iteration_work(
        network, len(jobs[0].task.rows), design.likelihood.n_factors, "lm"
    )
    most = min(candidate.max_iterations, max(WORK / work, 2 * candidate.first_iterations))
    while 1.25 * fit.iterations <= most and not executor.must_stop:
        hope = MAX_GAIN ** (1 + np.log2(most / fit.iterations))
        if rival < np.inf and relative_error(data, [fit.trial()]) > hope * rival:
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
