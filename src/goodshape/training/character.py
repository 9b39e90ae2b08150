"""From the trial fits' held-out errors to the members' tempers."""

from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np

from goodshape.arrays import Array
from goodshape.inference.evidence import LITERAL, MEDIUM, PRECISE, STRONG, WEAK, Prior
from goodshape.training.training_set import TrainingSet

TRIED = (PRECISE, WEAK, WEAK, MEDIUM, STRONG)
MAX_TRIAL_ROWS = 3000

MIN_PRECISE_CLASSES = 1000  # rows
_SOME_SIGNAL = 0.9  # of the loss of predicting the mean
_PRECISE_GAIN = 0.5  # the precise trial's loss over the others', below which it is believed
_USUAL_FOR_CLASSES = ((WEAK, MEDIUM), (MEDIUM, WEAK, STRONG))
_OTHERS_FOR_CLASSES = ((WEAK,), (MEDIUM,), (MEDIUM, STRONG), (STRONG,))


@dataclass(frozen=True)
class Character:
    """The tempers that members take in turn, so that the mix holds even if time runs out."""

    mix: tuple[Prior, ...] = (PRECISE,)

    @property
    def precise(self) -> bool:
        return self.mix == (PRECISE,)

    def tempers(self, count: int) -> list[Prior]:
        return list(islice(cycle(self.mix), count))


@dataclass(frozen=True)
class Outcome:
    """One trial's predictions."""

    lesson: TrainingSet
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

    def shows_signal(self, loss: float) -> bool:
        return loss < _SOME_SIGNAL * self.loss(self.targets.mean(axis=1, keepdims=True))

    def typical_squares(self, predicted: Array) -> Array:
        """Each output's geometric mean squared error, which a few bad rows cannot sway."""
        logs, total = np.log((predicted - self.targets) ** 2 + 1e-30), self.weights.sum(axis=1)
        means = (self.weights * logs).sum(axis=1) / (total + 1e-300)
        return np.where(total > 0, np.exp(means), 1e-30)

    def misfit(self) -> Array:
        """Each target's negative log likelihood in the user's units, so transforms compare."""
        outputs, total = self.lesson.outputs, self.weights.sum(axis=1) + 1e-300
        stretch = outputs.stretch(outputs.decode(self.targets)).T + 1e-300
        error = (self.weights * np.abs(self.predicted - self.targets)).sum(axis=1) / total
        return np.asarray(
            np.log(error + 1e-30) + (self.weights * np.log(stretch)).sum(axis=1) / total
        )


def untried_character(lesson: TrainingSet, is_tiny: bool) -> Character:
    """Without trials. Too few rows to tell noise from signal are taken at their word."""
    if not is_tiny:
        return Character((WEAK, WEAK, MEDIUM, WEAK))
    if not lesson.classifies:
        return Character((PRECISE,))
    return Character((LITERAL if lesson.replicates == 1 else WEAK,))


def _for_numbers(outcomes: list[Outcome], n_members: int, may_be_precise: bool) -> Character:
    precise, first, second, *others = outcomes
    careful, temper = min(zip(others, TRIED[3:], strict=True), key=lambda pair: pair[0].loss())
    pair = (first.predicted + second.predicted) / 2

    def blend(share: float) -> float:
        def loss(bold: Array) -> float:
            return first.loss(share * bold + (1 - share) * careful.predicted)

        # An average's loss falls as 1 / members, so one and two members foretell the rest.
        one, two = (loss(first.predicted) + loss(second.predicted)) / 2, loss(pair)
        return max(two - (one - two) * (1 - 2 / max(1.0, share * n_members)), two / 2)

    period = min(n_members, 4)
    shares = np.linspace(0, 1, period + 1)
    usual = 0.75 if first.shows_signal(min(blend(0), blend(0.5), blend(1))) else -1.0
    # Few held-out rows are a noisy judge, so near ties go to the mix that is usually best.
    losses = [blend(share) * (1 + 0.08 * (share - usual) ** 2) for share in shares]

    typical = np.minimum(first.typical_squares(pair), first.typical_squares(careful.predicted))
    gains = precise.typical_squares(precise.predicted) / typical
    if may_be_precise and _believed(precise, min(losses), float(np.exp(np.log(gains).mean()))):
        return Character()
    # Left alone, a bold member can explain all the noise away, and then interpolates it. The
    # typical square is 0.28 of a Gaussian's variance, and more rows than the trials' lower it.
    floor = typical * min(1.0, MAX_TRIAL_ROWS / len(first.lesson.rows))
    held = replace(WEAK, least_noise=tuple(floor))
    bold = np.diff(np.floor(np.arange(period + 1) * shares[np.argmin(losses)] + 0.5))
    return Character(tuple(held if is_bold else temper for is_bold in bold))


def _for_classes(outcomes: list[Outcome], n_members: int, may_be_precise: bool) -> Character:
    precise, first, second, cautious, wary = outcomes
    bold = (first.predicted + second.predicted) / 2
    chances = {WEAK: bold, MEDIUM: cautious.predicted, STRONG: wary.predicted}
    losses = {
        mix: first.loss(np.mean([chances[temper] for temper in mix[:n_members]], axis=0))
        for mix in _USUAL_FOR_CLASSES + _OTHERS_FOR_CLASSES
    }
    least = min(losses.values())
    # A row's class says far less than its number, so a few rows can agree by luck.
    may_be_precise &= len(first.lesson.rows) >= MIN_PRECISE_CLASSES
    if may_be_precise and _believed(precise, least, 1.0):
        return Character()
    # Another mix has to win by more than luck, unless there seems to be nothing to learn.
    luck = np.sqrt(least / bold.shape[1]) / 2 * first.shows_signal(least)
    return Character(min(losses, key=lambda mix: losses[mix] - luck * (mix in _USUAL_FOR_CLASSES)))


def _believed(precise: Outcome, rival: float, typical: float) -> bool:
    """`typical` is its typical squared error over the others'. Noise would keep that near 1."""
    if typical < _PRECISE_GAIN**2:  # a few held-out rows at the edge can rule its loss
        return precise.loss() < 2 * rival
    # A trial that gave up has to win by far, or on most rows.
    power = 4 if precise.overfits and typical >= _PRECISE_GAIN else 1
    return precise.loss() < _PRECISE_GAIN**power * rival


def judged_character(outcomes: list[Outcome], n_members: int, may_be_precise: bool) -> Character:
    """The best mix of bold and careful members, unless a precise one beats it.

    `outcomes` are those of the tempers in `TRIED`.
    """
    judge = _for_classes if outcomes[0].lesson.classifies else _for_numbers
    return judge(outcomes, n_members, may_be_precise)
