"""From a dataset to a fitted model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.inference.calibration import calibrate
from goodshape.inference.evidence import Prior
from goodshape.model.model import Model, Record
from goodshape.runtime.monitor import Monitor
from goodshape.runtime.workers import serial_blas
from goodshape.solvers.protocol import StopReason
from goodshape.training.character import Character
from goodshape.training.member import Job, Member
from goodshape.training.pilot import Pilot
from goodshape.training.plan import Plan, make_plan
from goodshape.training.scaling import count_empty
from goodshape.training.settings import Settings
from goodshape.training.shares import member_shares
from goodshape.training.team import Team
from goodshape.training.training_set import Course, TrainingSet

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


def _notes(dataset: Dataset, lesson: TrainingSet) -> tuple[str, ...]:
    notes = []
    if empty := count_empty(dataset.inputs):
        notes.append(f"Imputed {empty:,} empty input cells with their columns' means.")
    for role, columns in (("inputs", lesson.inputs), ("targets", lesson.outputs)):
        if names := [column.name for column in columns.columns if column.softness]:
            notes.append(f"Used a log-like scale for the {role} {', '.join(names)}.")
    return tuple(notes)


def _relevance(model: Model, lesson: TrainingSet) -> Array:
    """The root mean square change of the outputs for a deviation of each input, as shares."""
    features = lesson.rows.sample(_RELEVANCE_ROWS).whole().inputs
    squares = (model.feature_jacobian(features) ** 2).mean(axis=(0, 1)) * features.var(axis=1)
    sizes = np.sqrt(np.bincount(model.inputs.sources, squares))
    return np.asarray(sizes / (sizes.sum() + 1e-300))


def _assemble(
    dataset: Dataset, lesson: TrainingSet, plan: Plan, members: list[Member], record: Record
) -> Model:
    n_residuals = len(lesson.rows) * plan.network.sizes[-1]
    shares = member_shares(members, n_residuals)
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
        used = min(1.0, np.nan_to_num(determined) / n_residuals)
        model = replace(model, error_bars=calibrate(lesson, posteriors, shares, used))
        deviation = np.sqrt(shares @ [each.noise for each in posteriors] + lesson.scatter)
        typical = lesson.outputs.decode(np.zeros((len(deviation), 1)))[0]
        record = replace(record, noise=deviation * lesson.outputs.stretch(typical))
    return replace(model, record=record)


def train_model(
    dataset: Dataset,
    lesson: TrainingSet,
    plan: Plan,
    settings: Settings,
    team: Team,
    tempers: list[Prior],
    starts: Sequence[Array],
) -> Model:
    """Train each member `n_restarts` times, the first ones from `starts`, and keep its best."""
    # Spawned up front, so that a member's seed does not depend on what ran before it.
    count, has_bars = len(tempers), not (lesson.classifies or lesson.reconstructs)
    seeds = np.random.SeedSequence(settings.random_state).spawn(count * settings.n_restarts)
    jobs = [
        Job(lesson, plan, settings, i % count, seed, tempers[i % count], start, None, has_bars)
        for i, (seed, start) in enumerate(zip(seeds, chain(starts, repeat(None)), strict=False))
    ]
    trained = team.train(jobs, share=0.9)
    members = [
        min(tries, key=lambda member: member.cost)
        for index in range(count)
        if (tries := [member for member in trained[index::count] if member])
    ]
    best = min(members, key=lambda member: member.cost).run
    reasons = {member.run.stop_reason for member in members}
    reason = StopReason.DIVERGED if StopReason.DIVERGED in reasons else best.stop_reason
    if not all(trained) or reasons & {StopReason.MAX_TIME, StopReason.INTERRUPTED}:
        reason = StopReason.INTERRUPTED if team.monitor.interrupted else StopReason.MAX_TIME
    record = Record(plan.solver, reason, best.history, _notes(dataset, lesson), settings.to_plain())
    return _assemble(dataset, lesson, plan, members, record)


def fit_model(
    dataset: Dataset,
    settings: Settings,
    monitor: Monitor | None = None,
    previous: Model | None = None,
) -> Model:
    """Train a model, from `previous` and with its transforms if one is given."""
    team = Team.of(settings, monitor)
    pilot_seed = np.random.SeedSequence(settings.random_state, spawn_key=(2**31,))
    pilot = Pilot(settings, team.with_share_of_time(_PILOT_TIME), pilot_seed)
    with serial_blas:
        course, chosen, network, starts = Course(dataset), settings, None, []
        if previous:
            chosen, network = _continued(previous, dataset, settings), previous.network
            lesson, starts = (
                course.lesson(previous.inputs, previous.outputs),
                list(previous.members),
            )
        else:
            lesson = pilot.choose_lesson(course)
        plan, character = make_plan(lesson, chosen, False, network), Character()
        if plan.alpha is None and len(plan.network.sizes) > 2:
            character = pilot.choose_character(lesson, plan.n_members)
            plan = make_plan(lesson, chosen, character.precise, network)
        return train_model(
            dataset, lesson, plan, settings, team, character.tempers(plan.n_members), starts
        )
