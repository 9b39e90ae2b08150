"""Findings about a network and its training, each with the parameter that mends it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from goodshape.diagnosis.curvature import Curvature
from goodshape.diagnosis.saturation import Saturation
from goodshape.diagnosis.subject import Subject
from goodshape.network.architecture import SIGMOIDS
from goodshape.objectives.objective import Objective

_SCALER = "Put a StandardScaler before the network; goodshape's estimators scale by themselves."


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: float  # from 0 to 1
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".rstrip()


def _inputs(subject: Subject, curvature: Curvature) -> Iterator[Finding]:
    inputs = curvature.inputs
    if subject.model or not inputs.deviations.any():
        return
    if (ratio := inputs.off_centre_eigenvalue / inputs.covariance_spectrum[0]) > 40:
        message = f"The inputs' mean adds an eigenvalue {ratio:,.0f} times their largest other."
        yield Finding("uncentred inputs", 0.85, message, _SCALER)
    varying = inputs.deviations[inputs.deviations > 1e-9 * np.abs(inputs.means)]
    if len(varying) and (ratio := varying.max() / np.quantile(varying, 0.1, method="lower")) > 50:
        message = f"The inputs' scales differ {ratio:,.0f}-fold, and the Hessian squares that."
        yield Finding("unequal scales", 0.85, message, _SCALER)


def _units(subject: Subject, saturation: Saturation) -> Iterator[Finding]:
    if subject.is_selected:
        return
    ours = subject.model is not None
    decay = 'Set alpha="bayes"' if ours else "Scale the inputs, or raise the weight decay (alpha)"
    for place, layer in enumerate(saturation.layers):
        is_sigmoid, width = layer.activation in SIGMOIDS, len(layer.dead)
        stuck = (layer.saturated > 0.9) & is_sigmoid
        faults = (
            ("saturated", stuck, 0.3, "are saturated on over 90% of the rows",
             f'{decay}, or spread them with repulsion="auto".'),
            ("dead", layer.dead & ~stuck, 0.1 if is_sigmoid else 0.3, "are dead: they never change",
             'Set activation="tanh", or lower learning_rate_init.'),
            ("duplicate", layer.duplicate, 0.0, "duplicate another unit",
             "Lower hidden_layer_sizes, or start anew with another random_state."),
            ("paralysed", layer.paralysed, 0.1, "are paralysed by a tiny outgoing weight",
             'Set augmentation=0.1 or solver="lm", or lower hidden_layer_sizes.'),
        )  # fmt: skip
        for kind, units, least, phrase, remedy in faults:
            # The evidence switches off, on purpose, the units that the data does not need.
            is_pruning = subject.is_bayesian and kind != "saturated"
            if units.any() and units.mean() >= least and not is_pruning:
                message = f"{units.sum()} of the {width} units of hidden layer {place} {phrase}."
                yield Finding(f"{kind} units", 0.3 + 0.5 * float(units.mean()), message, remedy)

    neck = saturation.bottleneck
    if neck and len(subject.rows) >= 100 and (neck.independence < 0.4 or neck.entropy < 2.5):
        fault = "lie along one curve" if neck.independence < 0.4 else "crowd together"
        message = f"The bottleneck's codes {fault}, in {neck.cells_used:.0f} of 256 cells."
        yield Finding(
            "unused bottleneck", 0.75, message, 'Set repulsion="auto" with repulsion_kind="joint".'
        )


def _training(subject: Subject, curvature: Curvature) -> Iterator[Finding]:
    model, losses = subject.model, subject.losses
    if model and model.record.stop_reason == "diverged":
        yield Finding(
            "diverged", 1.0, "Training diverged.", 'Lower learning_rate_init, or set solver="lm".'
        )
        return
    block, outputs = subject.whole_fit()
    targets, known = block.targets, block.weights
    spread = (known * (targets - targets.mean(axis=1, keepdims=True)) ** 2).sum() + 1e-300
    error = (known * (outputs - targets) ** 2).sum() / spread
    is_rough = error > 1e-3

    # A default fit ends when its planned work is done, and its members overfit by design.
    is_regularised = subject.is_bayesian or subject.is_selected
    if is_regularised and not subject.is_limited:
        return
    if subject.ran_out and is_rough and len(losses) > 1:
        fall = 1 - losses[-1] / (losses[-1 - max(1, len(losses) // 4)] + 1e-300)
        if fall > 0.15:
            message = (
                f"Training stopped while the loss still fell, by {fall:.0%} in its last quarter."
            )
            remedy = "Raise max_iter or max_time."
            if subject.solver != "lm":
                condition = f"{curvature.condition_number:.0e} or more"
                message += f" A condition number of {condition} makes {subject.solver} slow."
                remedy = 'Raise max_iter, or set solver="lm" in a goodshape estimator.'
            yield Finding("unfinished", 0.6, message, remedy)
    if len(losses) and not is_regularised and error > 0.03:
        here = Objective(subject.network, subject.rows, subject.loss).mean_loss(subject.weights)
        # scikit-learn's squared loss is a mean over outputs, and ours a sum.
        per_output = subject.origin == "scikit-learn" and not subject.classifies
        trained = losses[-1] * (len(targets) if per_output else 1) + 1e-300
        if here > 5 * trained:
            message = f"It overfits: the loss here is {here / trained:.2g} times that in training."
            yield Finding("overfitted", 0.8, message, 'Set alpha="bayes" or early_stopping=True.')


def _blocks(subject: Subject, curvature: Curvature) -> Iterator[Finding]:
    sizes = curvature.block_sizes
    if subject.solver == "lm" or subject.is_selected:
        return
    if (ratio := sizes.max() / (sizes.min() + 1e-300)) > 1e3:
        message = (
            f"The layers' blocks of the Hessian differ {min(ratio, 1e99):.0e} times in size, so "
            f"layer {sizes.argmin()} hardly learns by gradient steps."
        )
        yield Finding(
            "uneven layers",
            0.5,
            message,
            'Set solver="lm" or augmentation=0.1, and scale the data.',
        )


def find_in_network(
    subject: Subject, saturation: Saturation, curvature: Curvature
) -> list[Finding]:
    return [
        *_inputs(subject, curvature),
        *_units(subject, saturation),
        *_training(subject, curvature),
        *_blocks(subject, curvature),
    ]
