"""From a dataset to a fitted model."""

import math
import time
from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.model.model import Model, Record
from goodshape.network.workers import count_threads, serial_blas
from goodshape.solvers.protocol import StopReason
from goodshape.training.calibration import calibrate
from goodshape.training.dataset import Dataset
from goodshape.training.lesson import Course, Lesson
from goodshape.training.member import Job, Member
from goodshape.training.pilot import Character, Pilot
from goodshape.training.plan import Plan, make_plan
from goodshape.training.scaling import count_empty
from goodshape.training.settings import Settings
from goodshape.training.team import Team
from goodshape.training.watch import Watch

_PILOT_TIME = 0.3  # of max_time
_RELEVANCE_ROWS = 256


def _continued(previous: Model, dataset: Dataset, settings: Settings) -> Settings:
    """The settings for a warm start, which keeps the previous model's shape."""
    network = previous.network
    if (
        settings.widths not in (None, network.sizes[1:-1])
        or settings.activation not in ("auto", network.activations[0])
        or settings.augmentation not in ("auto", network.gain)
        or len(dataset.targets.names) != network.sizes[-1]
        or (dataset.labels is not None and dataset.targets.names != previous.outputs.names)
    ):
        raise ValueError(
            "warm_start cannot change the network, the targets or the classes; turn it off."
        )
    if settings.n_members == "auto":
        return replace(settings, n_members=len(previous.members))
    return settings


def _shares(members: list[Member]) -> Array:
    """Equal, but a member whose loss is far above its best fellow's counts for little."""
    shares = np.empty(len(members))
    for temper in {member.temper for member in members}:
        fellows = [i for i, member in enumerate(members) if member.temper == temper]
        losses = np.array([members[i].loss for i in fellows]) + 1e-300
        trust = np.maximum(np.minimum(1.0, 2 * losses.min() / losses) ** 2, 1e-12)
        shares[fellows] = trust / trust.sum() * len(fellows) / len(members)
    return shares


def _notes(dataset: Dataset, lesson: Lesson) -> tuple[str, ...]:
    notes = []
    if empty := count_empty(dataset.inputs):
        notes.append(f"Imputed {empty:,} empty input cells with their columns' means.")
    for role, columns in (("inputs", lesson.inputs), ("targets", lesson.outputs)):
        if names := [column.name for column in columns.columns if column.softness]:
            notes.append(f"Used a log-like scale for the {role} {', '.join(names)}.")
    return tuple(notes)


def _relevance(model: Model, lesson: Lesson) -> Array:
    """The root mean square change of the outputs for a deviation of each input, as shares."""
    features = lesson.rows.sample(_RELEVANCE_ROWS).whole().inputs
    squares = (model.feature_jacobian(features) ** 2).mean(axis=(0, 1)) * features.var(axis=1)
    sizes = np.sqrt(np.bincount(model.inputs.sources, squares))
    return np.asarray(sizes / (sizes.sum() + 1e-300))


def _assemble(
    dataset: Dataset, lesson: Lesson, plan: Plan, members: list[Member], record: Record
) -> Model:
    shares = _shares(members)
    weights = np.array([member.run.weights for member in members])
    model = Model(
        lesson.inputs,
        lesson.outputs,
        plan.network,
        weights,
        shares,
        record,
        dataset.flat,
        dataset.labels,
    )
    determined = float(shares @ [member.determined for member in members])
    record = replace(record, determined=determined, relevance=_relevance(model, lesson))
    if posteriors := [member.posterior for member in members if member.posterior]:
        used = min(1.0, np.nan_to_num(determined) / len(lesson.rows) / plan.network.sizes[-1])
        model = replace(model, error_bars=calibrate(lesson, posteriors, shares, used))
        deviation = np.sqrt(shares @ [each.noise for each in posteriors] + lesson.scatter)
        typical = lesson.outputs.decode(np.zeros((len(deviation), 1)))[0]
        record = replace(record, noise=deviation * lesson.outputs.stretch(typical))
    return replace(model, record=record)


def fit_model(
    dataset: Dataset, settings: Settings, watch: Watch | None = None, previous: Model | None = None
) -> Model:
    """Train a model, from `previous` and with its transforms if one is given."""
    began, allowance = time.time(), settings.max_time or math.inf
    team = Team(
        watch or Watch(), settings.n_jobs, count_threads(settings.n_jobs), began + allowance
    )
    # Spawned up front, so that a member's seed does not depend on what ran before it.
    seeds = np.random.SeedSequence(settings.random_state)
    pilot_seed = np.random.SeedSequence(seeds.entropy, spawn_key=(2**31,))
    pilot = Pilot(settings, replace(team, deadline=began + _PILOT_TIME * allowance), pilot_seed)

    with serial_blas:
        course, character, chosen, starts = Course(dataset), Character(), settings, []
        if previous:
            chosen, starts = _continued(previous, dataset, settings), list(previous.members)
        lesson = (
            course.lesson(previous.inputs, previous.outputs)
            if previous
            else pilot.choose_lesson(course)
        )
        network = previous.network if previous else None
        plan = make_plan(lesson, chosen, False, network)
        if plan.alpha is None:
            is_linear = len(plan.network.sizes) == 2
            character = (
                Character(precise=True)
                if is_linear
                else pilot.choose_character(lesson, plan.n_members)
            )
            plan = make_plan(lesson, chosen, character.precise, network)

        firsts = [
            Job(lesson, plan, settings, index, seeds, temper, wants_posterior=not lesson.classifies)
            for index, temper in enumerate(character.tempers(plan.n_members))
        ]
        jobs = [
            replace(job, seed=seeds.spawn(1)[0], start=starts[i] if i < len(starts) else None)
            for i, job in enumerate(firsts * settings.n_restarts)
        ]
        trained = team.train(jobs, share=0.9)
        members = [
            min(tries, key=lambda member: member.cost)
            for index in range(plan.n_members)
            if (tries := [member for member in trained[index :: plan.n_members] if member])
        ]
        best = min(members, key=lambda member: member.cost).run
        reasons = {member.run.stop_reason for member in members}
        reason = StopReason.DIVERGED if StopReason.DIVERGED in reasons else best.stop_reason
        if team.must_stop and (
            None in trained or reasons & {StopReason.MAX_TIME, StopReason.INTERRUPTED}
        ):
            reason = StopReason.INTERRUPTED if team.watch.interrupted else StopReason.MAX_TIME
        record = Record(
            plan.solver, reason, best.history, _notes(dataset, lesson), settings.to_plain()
        )
        return _assemble(dataset, lesson, plan, members, record)
