"""Plots of the network inside a model: its training, its units and its curvature."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from goodshape.arrays import Array
from goodshape.diagnosis.curvature import Curvature
from goodshape.diagnosis.picture import BLUE, Picture, dots
from goodshape.diagnosis.saturation import Layer, Saturation
from goodshape.diagnosis.subject import Subject
from goodshape.network.architecture import SIGMOIDS

MAX_UNITS, MAX_LAYERS = 64, 6
_MIN_POINTS = 4  # that make a curve
_MIN_LOG_RATIO = 100  # below it, a logarithmic axis has too few ticks


def _learning_curve(losses: Array, axes: Axes) -> None:
    axes.plot(1 + np.arange(len(losses)), losses, color=BLUE)
    is_wide = 0 < _MIN_LOG_RATIO * losses.min() < losses.max()
    axes.set(xlabel="iteration", ylabel="training loss", yscale="log" if is_wide else "linear")
    axes.locator_params(axis="x", integer=True)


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
    axes.plot(layer.codes[first], layer.codes[second], color=BLUE, **dots(layer.codes.shape[1]))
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
    axes.locator_params(axis="x", integer=True)
    axes.legend()


def network_pictures(
    subject: Subject, saturation: Saturation, curvature: Curvature, noun: str
) -> Iterator[Picture]:
    """Those that say something. `noun` is what to call the rows given."""
    losses, rows = subject.losses[np.isfinite(subject.losses)], f"{len(subject.rows):,} {noun}."
    if len(losses) >= _MIN_POINTS and np.ptp(losses) > 0.01 * np.abs(losses).max():
        caption = "The rows that this network was trained on."
        yield Picture("Learning curve", caption, partial(_learning_curve, losses))
    for place, layer in enumerate(saturation.layers[:MAX_LAYERS]):
        if len(layer.values) > 1 and layer.activation != "sine":  # a sine cannot saturate
            some = f" The first {MAX_UNITS} of {len(layer.values):,} units."
            caption = rows + some * (len(layer.values) > MAX_UNITS)
            title = f"Unit histograms, hidden layer {place}"
            yield Picture(title, caption, partial(_histograms, layer))
    if neck := saturation.bottleneck:
        layer = saturation.layers[neck.layer]
        yield Picture("Codes in the bottleneck", rows, partial(_codes, layer))
    spectrum = curvature.spectrum
    is_spread = len(spectrum) >= _MIN_POINTS and spectrum[0] > _MIN_LOG_RATIO * spectrum[-1]
    if saturation.layers and is_spread:
        if curvature.n_rows < len(subject.rows):
            rows += f" The Gauss-Newton matrix is of {curvature.n_rows:,} of them."
        yield Picture("Spectrum of the Hessian", rows, partial(_spectrum, curvature))
