"""The report's pictures. Each function draws on one set of axes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from goodshape.arrays import Array
from goodshape.data.rows import spread_positions
from goodshape.diagnosis.curvature import Curvature
from goodshape.diagnosis.saturation import Layer, Saturation
from goodshape.diagnosis.subject import Subject
from goodshape.network.architecture import SIGMOIDS
from goodshape.network.trace import Trace

MAX_TARGETS = 4
MAX_INPUTS = 15
MAX_UNITS = 64
_DOTS: dict[str, Any] = {"marker": ".", "linestyle": "", "markersize": 3, "alpha": 0.5}


def _learning_curve(losses: Array, axes: Axes) -> None:
    axes.semilogy(1 + np.arange(len(losses)), np.maximum(losses, 1e-30))
    axes.set(xlabel="iteration", ylabel="training loss")


def _against_actual(actual: Array, predicted: Array, axes: Axes) -> None:
    axes.plot(actual, predicted, **_DOTS)
    axes.axline((float(np.nanmean(actual)),) * 2, slope=1, color="0.3", linewidth=0.8)
    axes.set(xlabel="actual", ylabel="predicted")


def _residuals(actual: Array, predicted: Array, axes: Axes) -> None:
    axes.plot(predicted, actual - predicted, **_DOTS)
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.set(xlabel="predicted", ylabel="actual − predicted")


def _confusion(actual: Array, predicted: Array, names: tuple[str, ...], axes: Axes) -> None:
    counts = np.zeros((len(names), len(names)), int)
    np.add.at(counts, (predicted.argmax(axis=1), actual.argmax(axis=1)), 1)
    axes.imshow(counts, cmap="Blues", vmax=1.6 * counts.max(), aspect="auto")
    axes.set(xlabel="actual", ylabel="predicted")
    if len(names) <= MAX_INPUTS:
        axes.set_xticks(range(len(names)), [name[:10] for name in names], rotation=30)
        axes.set_yticks(range(len(names)), [name[:20] for name in names])
        for (row, column), count in np.ndenumerate(counts):
            axes.text(column, row, str(count), ha="center", va="center")


def _class_residuals(actual: Array, predicted: Array, axes: Axes) -> None:
    axes.hist(1 - (actual * predicted).sum(axis=1), 20, range=(0, 1), log=True)
    axes.set(xlabel="1 − probability of the actual class", ylabel="rows")


def _relevance(subject: Subject, axes: Axes) -> None:
    if subject.model and subject.model.record.relevance is not None:
        sizes = subject.model.record.relevance
    elif subject.model:
        table = subject.data.inputs.take(spread_positions(len(subject.data), 100))
        slopes = np.sqrt((subject.model.jacobian(table) ** 2).mean(axis=(0, 1)))
        sizes = slopes * np.ma.masked_invalid(table.values).std(axis=0).filled(0.0)
    else:
        inputs = subject.rows.sample(500).whole().inputs
        trace = Trace(subject.network, inputs.shape[1])
        trace.forward(subject.weights, inputs)
        outputs = np.eye(subject.network.sizes[-1])[:, :, None]
        squares = sum(trace.input_gradient(each) ** 2 for each in outputs)
        sizes = np.sqrt(np.mean(squares, axis=1)) * inputs.std(axis=1)
    order = np.argsort(sizes)[-MAX_INPUTS:]
    axes.barh(range(len(order)), sizes[order] / (sizes.sum() + 1e-300))
    axes.set_yticks(range(len(order)), [subject.data.inputs.names[i][:24] for i in order])
    axes.set(xlabel="share of the outputs' sensitivity")


def _histograms(layer: Layer, axes: Axes) -> None:
    values = layer.values[:MAX_UNITS]
    low, high = {"tanh": (-1, 1), "logistic": (0, 1)}.get(
        layer.activation, (values.min(), values.max() + 1e-9)
    )
    counts = np.array([np.histogram(unit, 32, (low, high))[0] for unit in values])
    shades = np.sqrt(counts / counts.max(axis=1, keepdims=True).clip(1))
    axes.imshow(shades, cmap="Blues", aspect="auto", extent=(low, high, len(values) - 0.5, -0.5))
    axes.locator_params(axis="y", integer=True)
    axes.set(xlabel=f"{layer.activation} value", ylabel="unit")


def _codes(layer: Layer, axes: Axes) -> None:
    first, second = np.sort(np.argsort(-layer.codes.std(axis=1))[:2])
    axes.plot(layer.codes[first], layer.codes[second], **_DOTS)
    axes.set(xlabel=f"unit {first}", ylabel=f"unit {second}")
    if layer.activation in SIGMOIDS:
        axes.set(xlim=(0, 1), ylim=(0, 1))


def _spectrum(curvature: Curvature, axes: Axes) -> None:
    axes.semilogy(np.maximum(curvature.spectrum, 1e-40), label="Gauss-Newton")
    if curvature.hessian is not None:
        exact = curvature.hessian_spectrum
        for name, values in (("exact, positive", exact), ("exact, negative", -exact)):
            axes.semilogy(np.where(values > 0, values, np.nan), "--", label=name)
    axes.set(xlabel="rank", ylabel="size of eigenvalue")
    axes.legend(frameon=False)


def plots(
    subject: Subject, saturation: Saturation, curvature: Curvature
) -> Iterator[tuple[str, Callable[[Axes], None]]]:
    """A title and a drawing function for each picture that applies."""
    if len(subject.losses) > 1:
        yield "Learning curve", partial(_learning_curve, subject.losses)
    predicted, targets = subject.outputs().T, subject.data.targets
    if subject.classifies:
        yield (
            "Predicted against actual",
            partial(_confusion, targets.values, predicted, targets.names),
        )
        yield "Residuals", partial(_class_residuals, targets.values, predicted)
    else:
        names = subject.model.outputs.names if subject.model else targets.names
        for name, *pair in zip(names[:MAX_TARGETS], targets.values.T, predicted.T, strict=False):
            yield f"Predicted against actual: {name}", partial(_against_actual, *pair)
            yield f"Residuals: {name}", partial(_residuals, *pair)
    yield "Input relevance", partial(_relevance, subject)
    for place, layer in enumerate(saturation.layers):
        yield f"Unit histograms, hidden layer {place}", partial(_histograms, layer)
    if wide := [layer for layer in saturation.layers if len(layer.values) > 1]:
        yield (
            "Codes in the narrowest layer",
            partial(_codes, min(wide, key=lambda each: len(each.values))),
        )
    yield "Spectrum of the Hessian", partial(_spectrum, curvature)
