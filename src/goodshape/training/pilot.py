"""Short trial fits, judged on held-out rows, that settle what a table's size cannot."""

from dataclasses import dataclass, replace

import numpy as np

from goodshape.arrays import Array
from goodshape.model.model import linked
from goodshape.network.trace import outputs_of
from goodshape.objectives.rows import Block, spread_positions
from goodshape.solvers.protocol import StopReason
from goodshape.training.evidence import BOLD, CAUTIOUS, LITERAL, PRECISE, WARY, Temper
from goodshape.training.lesson import Course, Lesson
from goodshape.training.logarithms import log_softness
from goodshape.training.member import Job
from goodshape.training.plan import make_plan
from goodshape.training.settings import Settings
from goodshape.training.team import Team

_LEAST_ROWS = 12
_MOST_ROWS = 3000
_LEAST_PRECISE_CLASSES = 1000  # rows
_N_FOLDS = 4
_SOME_SIGNAL = 0.9  # of the loss of predicting the mean
_ITERATIONS, _PRECISE_ITERATIONS = 16, 100
_MOST_PILOT_WEIGHTS = 1000
_PRECISE_GAIN = 0.5  # the precise trial's loss over the others', below which it is believed
_LOG_INPUT_LOSS = 1.1  # a skewed input keeps its logarithm unless that costs more than this


@dataclass(frozen=True)
class Character:
    """What the members should be like."""

    precise: bool = False
    bold_share: float = 0.5
    otherwise: Temper = CAUTIOUS

    def tempers(self, count: int) -> list[Temper]:
        if self.precise:
            return [PRECISE] * count
        # Dealt evenly, so that the mix holds even if time runs out before the last members.
        bold = np.diff(np.floor(np.arange(count + 1) * self.bold_share + 0.5))
        return [BOLD if is_bold else self.otherwise for is_bold in bold]


@dataclass(frozen=True)
class _Trial:
    lesson: Lesson
    temper: Temper


@dataclass(frozen=True)
class _Outcome:
    lesson: Lesson
    predicted: Array  # (outputs, held-out rows)
    targets: Array
    weights: Array
    overfits: bool  # whether a fit gave up because the held-out error had stopped falling

    def loss(self, predicted: Array | None = None) -> float:
        predicted = self.predicted if predicted is None else predicted
        if self.lesson.classifies:
            return float(-(self.weights * self.targets * np.log(predicted + 1e-6)).sum(0).mean())
        # Outputs count by their relative improvement, whatever their noise.
        errors = (self.weights * (predicted - self.targets) ** 2).mean(axis=1)
        return float(np.exp(np.log(errors + 1e-30).mean()))

    def typical_square(self, predicted: Array | None = None) -> float:
        """The geometric mean of the squared errors, which a few bad rows cannot sway."""
        errors = (self.predicted if predicted is None else predicted) - self.targets
        return float(np.exp(np.average(np.log(errors**2 + 1e-30), weights=self.weights + 0 * errors)))

    def misfit(self) -> Array:
        """Each target's negative log likelihood in the user's units, so transforms compare."""
        outputs, total = self.lesson.outputs, self.weights.sum(axis=1) + 1e-300
        stretch = outputs.stretch(outputs.decode(self.targets)).T + 1e-300
        error = (self.weights * np.abs(self.predicted - self.targets)).sum(axis=1) / total
        return np.asarray(
            np.log(error + 1e-30) + (self.weights * np.log(stretch)).sum(axis=1) / total
        )


class Pilot:
    def __init__(self, settings: Settings, team: Team, seed: np.random.SeedSequence) -> None:
        self._settings, self._team, self._seed = settings, team, seed

    def _jobs(self, trial: _Trial) -> tuple[list[Job], list[Block]]:
        lesson, settings = trial.lesson, self._settings
        lesson = lesson.part(spread_positions(len(lesson.rows), _MOST_ROWS))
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
            if plan.network.n_weights > _MOST_PILOT_WEIGHTS:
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

    def _run(self, *trials: _Trial) -> list[_Outcome] | None:
        """None if there are too few rows to judge by, or no time."""
        if len(trials[0].lesson.rows) < _LEAST_ROWS or self._team.must_stop:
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
            outcomes.append(_Outcome(trial.lesson, predicted, targets, weights, overfits))
        return outcomes

    def choose_lesson(self, course: Course) -> Lesson:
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
            *(_Trial(each, BOLD) for each in (lesson, *others.values()))
        )
        if not outcomes:
            return lesson
        logged, without = outcomes[0], dict(zip(others, outcomes[1:], strict=True))
        if "targets" in without:
            targets = np.where(without["targets"].misfit() < logged.misfit(), 0.0, targets)
        if "inputs" in without and logged.loss() > _LOG_INPUT_LOSS**2 * without["inputs"].loss():
            inputs = 0 * inputs
        return course.lesson(*course.columns(inputs, targets))

    def choose_character(self, lesson: Lesson, n_members: int) -> Character:
        """Find the best mix of bold and cautious members, unless a precise one beats it."""
        tempers = [PRECISE, BOLD, BOLD, CAUTIOUS, WARY]
        outcomes = self._run(*(_Trial(lesson, temper) for temper in tempers))
        if outcomes is None:
            if len(lesson.rows) >= _LEAST_ROWS:
                return Character(bold_share=0.75)
            # Too few rows to tell noise from signal are taken at their word.
            is_bare = lesson.classifies and lesson.replicates == 1
            return (
                Character(False, 0.0, LITERAL) if is_bare else Character(not lesson.classifies, 1.0)
            )
        precise, first, second, *careful = outcomes
        choice = int(np.argmin([each.loss() for each in careful]))

        def blend(share: float) -> float:
            def loss(bold: Array) -> float:
                return first.loss(share * bold + (1 - share) * careful[choice].predicted)

            # An average's loss falls as 1 / members, so one and two members foretell the rest.
            one = (loss(first.predicted) + loss(second.predicted)) / 2
            two = loss((first.predicted + second.predicted) / 2)
            return max(two - (one - two) * (1 - 2 / max(1.0, share * n_members)), two / 2)

        shares = np.linspace(0, 1, min(n_members, 4) + 1)
        null = first.loss(first.targets.mean(axis=1, keepdims=True))
        usual = 0.75 if min(blend(0), blend(0.5), blend(1)) < _SOME_SIGNAL * null else -1.0
        # Few held-out rows are a noisy judge, so near ties go to the mix that is usually best.
        losses = [blend(share) * (1 + 0.08 * (share - usual) ** 2) for share in shares]
        pair = first.typical_square((first.predicted + second.predicted) / 2)
        is_broadly_better = not lesson.classifies and precise.typical_square() < _PRECISE_GAIN * min(
            pair, careful[choice].typical_square()
        )
        # A trial that gave up has to win by far, or on most rows.
        gain = _PRECISE_GAIN ** (4 if precise.overfits and not is_broadly_better else 1)
        is_precise = precise.loss() < gain * min(losses)
        # A row's class says far less than its number, so a few rows can agree by luck.
        is_precise &= not lesson.classifies or len(lesson.rows) >= _LEAST_PRECISE_CLASSES
        share = float(shares[np.argmin(losses)])
        return Character(is_precise and not self._settings.repulsion, share, tempers[3 + choice])
