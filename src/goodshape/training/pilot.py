"""Short trial fits, judged on held-out rows, that settle what a table's size cannot."""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.data.rows import Block, spread_positions
from goodshape.inference.evidence import PRECISE, WEAK, Prior
from goodshape.model.model import linked
from goodshape.network.trace import outputs_of
from goodshape.solvers.protocol import StopReason
from goodshape.training.character import (
    MAX_TRIAL_ROWS,
    TRIED,
    Character,
    Outcome,
    judged_character,
    untried_character,
)
from goodshape.training.logarithms import log_softness
from goodshape.training.member import Job
from goodshape.training.plan import make_plan
from goodshape.training.settings import Settings
from goodshape.training.team import Team
from goodshape.training.training_set import Course, TrainingSet

MIN_ROWS = 12
_N_FOLDS = 4
_ITERATIONS, _PRECISE_ITERATIONS = 16, 100
MAX_PILOT_WEIGHTS = 1000
_LOG_INPUT_LOSS = 1.1  # a skewed input keeps its logarithm unless that costs more than this


@dataclass(frozen=True)
class _Trial:
    lesson: TrainingSet
    temper: Prior


class Pilot:
    def __init__(self, settings: Settings, team: Team, seed: np.random.SeedSequence) -> None:
        self._settings, self._team, self._seed = settings, team, seed

    def _jobs(self, trial: _Trial) -> tuple[list[Job], list[Block]]:
        lesson, settings = trial.lesson, self._settings
        lesson = lesson.part(spread_positions(len(lesson.rows), MAX_TRIAL_ROWS))
        # A small or dependent table is judged on more folds, as one would say too little.
        n_rows = len(lesson.rows)
        n_fits = _N_FOLDS if n_rows < 150 else 2 if n_rows < 500 or lesson.clusters else 1
        is_precise = trial.temper is PRECISE
        quick = replace(
            settings,
            repulsion=0.0,
            solver="auto",
            alpha="bayes",
            n_members=1,
            early_stopping=False,
            tol=None,
        )
        jobs, held_out = [], []
        for fold in range(n_fits):
            kept, held = lesson.split(_N_FOLDS, 2 * fold + fold // 2)
            part = lesson.part(kept)
            plan = make_plan(part, quick, is_precise)
            if plan.network.n_weights > MAX_PILOT_WEIGHTS:
                plan = make_plan(part, replace(quick, hidden_layer_sizes="auto"), is_precise)
            most = _PRECISE_ITERATIONS if is_precise else _ITERATIONS
            plan = replace(
                plan,
                max_iter=min(most, plan.max_iter),
                retune_every=min(2 + is_precise, plan.retune_every),
            )
            watched = lesson.rows.subset(held) if is_precise else None
            jobs.append(
                Job(part, plan, quick, 0, self._seed.spawn(1)[0], trial.temper, trial_rows=watched)
            )
            held_out.append(lesson.rows.subset(held))
        return jobs, [rows.whole() for rows in held_out]

    def _run(self, *trials: _Trial) -> list[Outcome] | None:
        """None if there are too few rows to judge by, or no time."""
        if len(trials[0].lesson.rows) < MIN_ROWS or self._team.must_stop:
            return None
        prepared = [self._jobs(trial) for trial in trials]
        members = iter(self._team.train([job for jobs, _ in prepared for job in jobs], share=0.05))
        outcomes = []
        for trial, (jobs, blocks) in zip(trials, prepared, strict=True):
            parts, overfits = [], False
            for job, block in zip(jobs, blocks, strict=True):
                if (member := next(members)) is None:
                    return None
                overfits |= member.run.stop_reason == StopReason.EARLY_STOPPING
                outputs = outputs_of(job.plan.network, member.run.weights, block.inputs)
                parts.append(
                    (linked(outputs, trial.lesson.classifies), block.targets, block.weights)
                )
            predicted, targets, weights = map(np.hstack, zip(*parts, strict=True))
            outcomes.append(Outcome(trial.lesson, predicted, targets, weights, overfits))
        return outcomes

    def choose_lesson(self, course: Course) -> TrainingSet:
        """Try a log-like scale for the targets that span decades, and then for the inputs."""
        dataset, settings = course.dataset, self._settings
        inputs = log_softness(dataset.inputs, settings.log_inputs)
        targets = log_softness(dataset.targets, dataset.labels is None and settings.log_targets)
        lesson = course.lesson(*course.columns(inputs, targets))
        others = {}
        if targets.any() and isinstance(settings.log_targets, str):
            others["targets"] = course.lesson(*course.columns(inputs, 0 * targets))
        if inputs.any() and isinstance(settings.log_inputs, str):
            others["inputs"] = course.lesson(*course.columns(0 * inputs, targets))
        outcomes = others and self._run(
            *(_Trial(each, WEAK) for each in (lesson, *others.values()))
        )
        if not outcomes:
            return lesson
        logged, without = outcomes[0], dict(zip(others, outcomes[1:], strict=True))
        if "targets" in without:
            targets = np.where(without["targets"].misfit() < logged.misfit(), 0.0, targets)
        if "inputs" in without and logged.loss() > _LOG_INPUT_LOSS**2 * without["inputs"].loss():
            inputs = 0 * inputs
        return course.lesson(*course.columns(inputs, targets))

    def choose_character(self, lesson: TrainingSet, n_members: int) -> Character:
        outcomes = self._run(*(_Trial(lesson, temper) for temper in TRIED))
        if outcomes is None:
            return untried_character(lesson, len(lesson.rows) < MIN_ROWS)
        return judged_character(outcomes, n_members, not self._settings.repulsion)
