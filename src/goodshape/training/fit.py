"""From a dataset to a fitted model."""

import math
import time

import numpy as np

from goodshape.model.model import Model, Record
from goodshape.solvers.protocol import StopReason
from goodshape.training.dataset import Dataset
from goodshape.training.lesson import make_lesson, tidy
from goodshape.training.member import Job
from goodshape.training.plan import make_plan
from goodshape.training.scaling import count_empty
from goodshape.training.settings import Settings
from goodshape.training.team import Team
from goodshape.training.watch import Watch


def fit_model(
    dataset: Dataset, settings: Settings, watch: Watch | None = None, previous: Model | None = None
) -> Model:
    """Train a model, from `previous` and with its transforms if one is given."""
    team = Team(watch or Watch(), settings.n_jobs, time.time() + (settings.max_time or math.inf))
    notes = []
    if empty := count_empty(dataset.inputs):
        notes.append(f"Imputed {empty:,} empty input cells with their columns' means.")
    lesson = make_lesson(*tidy(dataset), previous and (previous.inputs, previous.outputs))
    plan = make_plan(lesson, settings, previous and previous.network)
    starts = list(previous.members) if previous else []
    seeds = iter(
        np.random.SeedSequence(settings.random_state).spawn(plan.n_members * settings.n_restarts)
    )
    jobs = [
        Job(
            lesson,
            plan,
            settings,
            index,
            next(seeds),
            starts[index] if index < len(starts) and not restart else None,
        )
        for restart in range(settings.n_restarts)
        for index in range(plan.n_members)
    ]
    trained = team.train(jobs)
    members = [
        min(tries, key=lambda member: member.cost)
        for index in range(plan.n_members)
        if (tries := [member for member in trained[index :: plan.n_members] if member])
    ]
    best = min(members, key=lambda member: member.cost).run
    reason = StopReason.INTERRUPTED if team.watch.interrupted else best.stop_reason
    record = Record(plan.solver, reason, best.history, tuple(notes), settings.to_plain())
    weights = np.array([member.run.weights for member in members])
    shares = np.full(len(members), 1 / len(members))
    return Model(lesson.inputs, lesson.outputs, plan.network, weights, shares, record, dataset.flat)
