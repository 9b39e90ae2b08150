"""The best model within `max_weights`: a part of the stack, or one network that imitates all of it.

The student learns the teacher's predictions on invented rows that lie between real ones, as in
MUNGE (Buciluă, Caruana and Niculescu-Mizil 2006). Those have no noise and are as many as it needs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from goodshape.arrays import Array
from goodshape.data.dataset import Dataset
from goodshape.data.training_set import make_training_set
from goodshape.model.bag import Bag
from goodshape.model.model import likelihood_of
from goodshape.network.architecture import Network
from goodshape.runtime.executor import Executor
from goodshape.selection.budget import MAX_VALUES, WORK, iteration_work
from goodshape.selection.portfolio import PLAIN, PRECISE
from goodshape.selection.stacking import log_mean_square
from goodshape.selection.trial import Ensemble, OutOfFold, Trial
from goodshape.training.design import Design, Preprocessor
from goodshape.training.member import Job, training_of
from goodshape.training.plan import check_size, make_plan
from goodshape.training.settings import Settings
from goodshape.training.small_network import task_of
from goodshape.training.stack import scaled_errors, stack_trials

_MAX_STUDENT = 1200  # weights
_ROWS_PER_WEIGHT, _MIN_ROWS = 10, 3000
_NEIGHBOURS = 8  # a row is mixed with the nearest of so many random ones
_SHAPES = (("tanh", 1), ("tanh", 2), ("silu", 2), ("silu", 3))  # activation and hidden layers
_ITERATIONS = 150
_DECAY = 1e-3


def _invented(preprocessor: Preprocessor, rows: Array, rng: np.random.Generator) -> Array:
    """A row near each of these: numbers move along to a neighbour's, and other cells may swap."""
    table, columns = preprocessor.data.inputs, preprocessor.inputs()
    own = np.asarray(table.values[rows], np.float64)
    features, other, least = columns.encoding.forward(own.T), own.copy(), np.full(len(rows), np.inf)
    for _ in range(_NEIGHBOURS):
        drawn = table.values[rng.integers(len(table), size=len(rows))]
        distances = ((columns.encoding.forward(drawn.T) - features) ** 2).sum(axis=0)
        is_nearer = (distances < least) & (distances > 0)
        other[is_nearer], least[is_nearer] = drawn[is_nearer], distances[is_nearer]
    steps = rng.uniform(-0.3, 0.7, (len(rows), 1)) + rng.normal(0, 0.15, own.shape)
    mixed = np.clip(own + steps * (other - own), *columns.ranges)
    is_whole = (
        columns.is_text | np.isnan(mixed) | ((own == 0) | (own == 1) | np.isnan(own)).all(axis=0)
    )
    return np.where(is_whole, np.where(steps > 0.5, other, own), mixed)


def _shapes(design: Design, cap: int) -> list[Network]:
    """The widest network of each shape that fits, or a linear one."""
    ends, found = (design.n_features, design.likelihood.n_outputs), []
    for activation, depth in _SHAPES:
        networks = (
            Network.uniform(
                (ends[0], *[-(-(units - k) // depth) for k in range(depth)], ends[1]), activation
            )
            for units in range(100, 2 * depth - 2, -1)
        )
        found += [each for each in networks if each.n_weights <= cap][:1]
    return found or [Network.uniform(ends, "identity")]


def _student(
    teacher: Ensemble, preprocessor: Preprocessor, settings: Settings, executor: Executor
) -> Ensemble:
    data, rng = preprocessor.data, np.random.default_rng(settings.random_state)
    likelihood = likelihood_of(data.labels, len(data.targets.names))
    cap = min(settings.max_weights or 0, max(_MAX_STUDENT, 4 * data.width))

    def taught(values: Array) -> Array:
        pairs = zip(teacher.weights, teacher.trials, strict=True)
        return np.asarray(
            sum(w[:, None] * each.bag.predict(likelihood, values.T) for w, each in pairs)
        )

    count = min(max(_MIN_ROWS, _ROWS_PER_WEIGHT * cap), MAX_VALUES // data.width)
    values = _invented(preprocessor, np.resize(rng.permutation(len(data)), count), rng)
    inputs = replace(data.inputs, values=values, row_numbers=None)
    targets = np.clip(taught(values).T, *preprocessor.targets().ranges)
    examples = Dataset(
        inputs, replace(data.targets, values=targets, row_numbers=None), labels=data.labels
    )
    invented = make_training_set(examples, rng)
    design = Preprocessor(invented, preprocessor.scales, preprocessor.dates).design(PLAIN)

    jobs, task = [], task_of(design)
    for network in _shapes(design, cap):
        check_size(network.n_weights, settings)
        chosen = Settings(alpha=_DECAY)
        plan = make_plan(network, len(task.rows), likelihood.n_factors, chosen, _ITERATIONS)
        work = iteration_work(network, len(task.rows), likelihood.n_factors, plan.solver)
        plan = replace(plan, max_iter=int(np.clip(WORK / 8 / work, 20, plan.max_iter)))
        jobs.append(
            Job(task, plan, chosen, PRECISE.prior, np.random.SeedSequence(rng.integers(2**31)))
        )

    # A student errs as its teacher does, and further by its own departure near each row.
    near = _invented(preprocessor, teacher.rows, rng)
    expected, students = taught(near), []
    for job, member in zip(jobs, executor.map(Job.train, jobs), strict=True):
        bag = Bag(
            "distilled",
            design.inputs,
            job.plan.network,
            member.weights[None],
            np.ones(1),
            design.outputs,
        )
        predicted = teacher.predicted + bag.predict(likelihood, near.T) - expected
        predicted = predicted if likelihood.has_noise else predicted.clip(1e-6, 1.0)
        trial = Trial(
            bag,
            OutOfFold(teacher.rows, predicted, 0 * predicted),
            training_of([member], job.plan.solver, False),
        )
        students.append(replace(teacher, trials=[trial], weights=np.ones((1, len(predicted)))))
    return _best(students, preprocessor)


def _best(options: Sequence[Ensemble], preprocessor: Preprocessor) -> Ensemble:
    rows, is_pooled = (
        min((each.rows for each in options), key=len),
        preprocessor.data.labels is not None,
    )
    predictions = [each.predicted[:, np.searchsorted(each.rows, rows)] for each in options]
    errors = scaled_errors(preprocessor, rows, np.array(predictions))
    losses = [log_mean_square(each[None], np.ones((1, len(each))), is_pooled) for each in errors]
    return options[int(np.argmin(losses))]


def within_size(
    teacher: Ensemble,
    trials: Sequence[Trial],
    preprocessor: Preprocessor,
    settings: Settings,
    executor: Executor,
) -> Ensemble:
    cap = settings.max_weights
    if cap is None or teacher.n_weights <= cap:
        return teacher
    options = [_student(teacher, preprocessor, settings, executor.part(0.8, 1.0))]
    if fitting := [trial for trial in trials if trial.bag.n_weights <= cap]:
        part = stack_trials(fitting, preprocessor, executor, capacity=cap)
        options.insert(0, replace(part, linear=trials[0].out_of_fold.on(part.rows).predicted))
    return _best(options, preprocessor)
