"""Plots of numeric predictions: against the measurements, and their residuals."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from goodshape.arrays import Array
from goodshape.diagnosis.picture import BLUE, GREY, ORANGE, RED, Picture, dots, scale_for
from goodshape.diagnosis.predictions import Predictions
from goodshape.model.held_out import LEVEL

_MAX_BINS, _BIN_ROWS = 20, 15


def _mark_discounted(x: Array, y: Array, axes: Axes) -> None:
    """At the edge if they lie beyond it, so that they do not flatten the other rows."""
    if len(x):
        limits = axes.get_xlim(), axes.get_ylim()
        inside = np.clip(x, *limits[0]), np.clip(y, *limits[1])
        is_moved = (inside[0] != x).any() or (inside[1] != y).any()
        label = "discounted" + ", off scale" * bool(is_moved)
        axes.plot(*inside, "x", color=RED, markeredgewidth=1.6, clip_on=False, label=label)
        axes.set(xlim=limits[0], ylim=limits[1])
    if axes.get_legend_handles_labels()[0]:
        axes.figure.legend(loc="outside upper right", ncols=3)


def _against_measured(predictions: Predictions, output: int, rows: Array, axes: Axes) -> None:
    x, y = predictions.data.targets.values[:, output], predictions.predicted[:, output]
    both, gone = np.append(x[rows], y[rows]), predictions.is_discounted
    axes.plot(x[rows], y[rows], color=BLUE, **dots(len(rows)))
    axes.plot(*[[x[rows].min(), x[rows].max()]] * 2, color=GREY, linewidth=0.8, zorder=1)
    axes.set(xlabel="measured", ylabel="predicted", xscale=scale_for(both), yscale=scale_for(both))
    _mark_discounted(x[gone], y[gone], axes)


def _residuals(predictions: Predictions, output: int, rows: Array, axes: Axes) -> None:
    x, measured = predictions.predicted[:, output], predictions.data.targets.values[:, output]
    # Over several decades, differences would show only the largest rows.
    is_ratio = scale_for(np.append(x[rows], measured[rows])) == "log"

    def residual(values: Array) -> Array:
        return np.asarray(
            np.log10(values.clip(1e-300)) - np.log10(x.clip(1e-300)) if is_ratio else values - x
        )

    y = residual(measured)
    style, outside = dots(len(rows)), rows[predictions.is_outside[rows, output]]
    inside, gone = np.setdiff1d(rows, outside), predictions.is_discounted
    if predictions.band is not None:
        # Each row has its own interval, so the band is their median among like predictions.
        order, reach = rows[np.argsort(x[rows])], residual(predictions.band[:, :, output])
        bins = np.array_split(order, int(np.clip(len(rows) // _BIN_ROWS, 1, _MAX_BINS)))
        places = [x[order[0]], *(np.median(x[each]) for each in bins), x[order[-1]]]
        ends = np.array([np.median(reach[:, each], axis=1) for each in (bins[0], *bins, bins[-1])])
        if is_ratio:  # a bound of 0 has no logarithm
            ends = ends.clip(min(y[rows].min(), -1.0))
        label = f"typical {LEVEL:.0%} band"
        axes.fill_between(places, *ends.T, color=BLUE, alpha=0.15, linewidth=0, label=label)
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.plot(x[inside], y[inside], color=BLUE, **style)
    if len(outside):
        style.update(color=ORANGE, alpha=0.9, label="outside its own")
        axes.plot(x[outside], y[outside], **style)
    axes.set(xlabel="predicted", ylabel="measured − predicted")
    if is_ratio:
        axes.set(xscale="log", ylabel="log₁₀(measured / predicted)")
    _mark_discounted(x[gone], y[gone], axes)


def number_pictures(
    predictions: Predictions, outputs: dict[int, str]
) -> Iterator[tuple[Picture, Picture]]:
    """For each of the named `outputs`, its predictions and its residuals."""
    for output, name in outputs.items():
        is_known = np.isfinite(predictions.errors[:, output])
        if len(rows := np.flatnonzero(is_known & ~predictions.is_discounted)) < 2:
            continue
        pairs = predictions.data.targets.values[rows, output], predictions.predicted[rows, output]
        if np.ptp(pairs) <= 1e-12 * np.abs(pairs).max():  # a constant, predicted as such
            continue
        caption = f"{predictions.description}."
        if not is_known.all():
            caption += f" {np.count_nonzero(~is_known):,} of them have no measurement."
        coverage = f" {predictions.coverage(output):.0%} lie in their own {LEVEL:.0%} interval."
        yield (
            Picture(name, caption, partial(_against_measured, predictions, output, rows)),
            Picture(
                name,
                caption + coverage * (predictions.band is not None),
                partial(_residuals, predictions, output, rows),
            ),
        )
